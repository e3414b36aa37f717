"""The functions that export and load models."""

from pathlib import Path
from typing import TYPE_CHECKING

from dialsweep.api.opening import Overrides, PathLike, open_sweep
from dialsweep.dialogue import Json

if TYPE_CHECKING:
    from dialsweep.models.predictor import Predictor


def export(folder: PathLike, to: PathLike, *, top: int = 1, model: str | None = None) -> Json:
    """Writes the winner's `config.yaml` and `model`, and the configs of `top` - 1 runners-up."""
    opened, record = open_sweep(folder, models=True)
    from dialsweep.models.exporting import export as export_to

    return export_to(opened, record, Path(to), top, model=model)


def load(model: PathLike, *, overrides: Overrides = None) -> "Predictor":
    """An exported model, with `predict`, `stream` and `evaluate`.

    It reads files as its training data was read. `overrides` may change `data.columns`,
    `data.speakers` and `data.sheet`.
    """
    from dialsweep.config.validation import with_reading
    from dialsweep.models.predictor import Predictor
    from dialsweep.models.saving import find_model, open_model

    folder = find_model(Path(model))
    loaded, options = open_model(folder)
    return Predictor(loaded, folder, with_reading(options, overrides or {}))
