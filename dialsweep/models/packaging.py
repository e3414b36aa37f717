"""Makes a trained model ready for use, and writes it. `export` and `train` both end here."""

import math
from collections.abc import Iterable, Mapping
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from dialsweep.config.schema import Config
from dialsweep.config.validation import with_reading
from dialsweep.core.dialogue import Dialogue, Json
from dialsweep.data.dialogue_set import DialogueSet
from dialsweep.data.sets import Sets
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import counting, warn
from dialsweep.models import rejection
from dialsweep.models.calibration import calibration_error, fit_calibration, outcomes
from dialsweep.models.card import with_usage
from dialsweep.models.onnx_folder import write_onnx
from dialsweep.models.onnx_graph import require_exporter
from dialsweep.models.running import Reading, Runner
from dialsweep.models.saving import (
    CARD,
    check_replaceable,
    open_model,
    save_description,
    save_model,
)
from dialsweep.readers import ReadOptions, read_dialogues
from dialsweep.serving import standalone
from dialsweep.tasks import TASKS
from dialsweep.tasks.model import Model

MOST_TURNS = 10_000
"""How much of each set an export reads. Of a larger one it takes a random sample of dialogues."""

_FEW_TURNS = 20


def check_destination(out: Path, *, onnx: bool = False) -> None:
    """Raises what would stop `write_model`, so that a caller can ask before it does any work."""
    check_replaceable(out / "model")
    if onnx:
        require_exporter()
        check_replaceable(out / "onnx", standalone.DESCRIPTION)


def write_model(
    model: Model,
    tokenizer: Path,
    config: Config,
    card: str,
    out: Path,
    *,
    onnx: bool = False,
    int8: bool = False,
    sets: Sets | None = None,
) -> Json:
    """Calibrates the model, fits `model.reject`, and writes `out/model` and perhaps `out/onnx`.

    Without `sets` it reads those of the config. If they are gone, the model is still written,
    with its own probabilities as confidences, unless it has to reject turns.
    """
    check_destination(out, onnx=onnx or int8)
    runner, sets = Runner(model, tokenizer), sets or _read_sets(config)
    dev = _sample(sets.dev) if sets else []
    readings = list(runner.read(counting(dev, "Calibrating on dev"), labeled=True))
    facts = _calibrate(model, readings)
    if sets and config.model.reject:
        facts |= _fit_rejection(runner, config, sets, readings)
    facts |= _write_graph(runner, config.data, dev if readings else [], out, onnx, int8)
    save_model(model, tokenizer, config.data, card, out / "model")
    return facts | {"model": str(out / "model")}


def convert_model(
    folder: Path, out: Path, *, onnx: bool, int8: bool, dev: str | None, reading: Mapping[str, Any]
) -> Json:
    """Exports a model's folder. `dev` scores its forms, and calibrates it if nothing did before.

    Where `out` holds that very folder, or is it, the model stays in place with all its files.
    """
    check_destination(out, onnx=onnx or int8)
    model, options = open_model(folder)
    runner = Runner(model, folder)
    dialogues = (
        _sample(DialogueSet(read_dialogues(dev, with_reading(options, reading)))) if dev else []
    )
    readings = list(runner.read(dialogues, labeled=True))
    if dev and not readings:
        raise InputError(
            f"--dev: {dev} has nothing to score. Task {model.task} needs {TASKS[model.task].needs}."
        )
    calibrated = {} if model.calibration else _calibrate(model, readings)
    facts = calibrated | _write_graph(runner, options, dialogues, out, onnx, int8)
    if folder.resolve() in (out.resolve(), (out / "model").resolve()):
        if calibrated:
            save_description(model, options, folder)
        return facts | {"model": str(folder)}
    card = (folder / CARD).read_text("utf-8", "replace") if (folder / CARD).is_file() else ""
    save_model(model, folder, options, with_usage(card, model.task), out / "model")
    return facts | {"model": str(out / "model")}


def _write_graph(
    runner: Runner, options: ReadOptions, dev: list[Dialogue], out: Path, onnx: bool, int8: bool
) -> Json:
    """It comes before the model is saved, so that a graph that is refused changes nothing."""
    folder = out / "onnx"
    if onnx or int8:
        return {"onnx": str(folder), "forms": write_onnx(runner, options, dev, folder, int8=int8)}
    if (folder / standalone.DESCRIPTION).is_file():
        warn(f"{folder} is from an earlier export. Run `export` with --onnx to replace it.")
    return {}


def _read_sets(config: Config) -> Sets | None:
    unused: Json = {} if config.model.reject else {"test": {}, "unlabeled": None}
    try:
        return Sets(config.data.model_copy(update=unused))
    except (InputError, OSError) as error:
        if config.model.reject:
            raise InputError(
                f"model.reject is fitted on the data, which cannot be read. {error}"
            ) from None
        warn(f"The confidences are not calibrated, because the data cannot be read. {error}")
        return None


def _sample(dialogue_set: DialogueSet) -> list[Dialogue]:
    count = dialogue_set.counts["dialogues"]
    wanted = math.ceil(count * MOST_TURNS / max(dialogue_set.counts["turns"], 1))
    chosen = np.random.default_rng(0).permutation(count) < wanted
    return list(compress(dialogue_set, chosen))


def _calibrate(model: Model, dev: list[Reading]) -> Json:
    results = [each for reading in dev for each in outcomes(model, reading)]
    if not results:
        return {}
    model.calibration = fit_calibration(results)
    before, after = (calibration_error(results, each) for each in ({}, model.calibration))
    return {"calibration_error": {"before": before, "after": after}}


def _fit_rejection(runner: Runner, config: Config, sets: Sets, dev: list[Reading]) -> Json:
    model = runner.model
    marks = (each for reading in dev for each in rejection.in_scope(model, reading))
    is_inside = np.fromiter(marks if model.turn_head else (), bool)
    if not is_inside.any():
        raise InputError(
            "model.reject needs turns with acts in data.train and in data.dev, and there are none. "
            "Label some, or remove the key."
        )
    if is_inside.sum() < _FEW_TURNS:
        warn(
            f"model.reject sets its limit from only {is_inside.sum()} dev turns, so it may reject "
            "many that are in scope. Give a larger dev set."
        )

    def read(dialogues: Iterable[Dialogue], *, labeled: bool) -> Iterable[Reading]:
        return runner.read(counting(dialogues, "Fitting model.reject"), labeled=labeled)

    # A dev set that may come from the old domain cannot say how far the new domain's turns lie.
    unlabeled = _sample(sets.unlabeled) if sets.unlabeled else []
    is_old_domain = not config.data.dev or config.choose_by == "unlabeled"
    held_out = unlabeled[::5] if is_old_domain else []
    rest = [each for number, each in enumerate(unlabeled) if number % 5 or not is_old_domain]
    classes = rejection.predicted_classes(model, read(rest, labeled=False))
    for dialogue_set in filter(None, (sets.train, sets.target)):
        classes += rejection.labeled_classes(model, read(_sample(dialogue_set), labeled=True))
    scope = rejection.fit_scope(classes, model.encoder.width)

    share = rejection.WRONGLY_REJECTED if config.model.reject is True else config.model.reject
    far = rejection.distances(scope, dev)
    limit = rejection.choose_limit(far[is_inside], far[~is_inside], share)
    if len(new := rejection.distances(scope, read(held_out, labeled=False))):
        limit = max(limit, rejection.choose_limit(new, new[:0], share))
    model.scope = scope.scaled(limit).to(model.encoder.device)
    return {"out_of_scope": rejection.rejection_scores(far / limit, is_inside)}
