"""The functions that export, load and compare models, and that ask one what to label."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from dialsweep.api.opening import Overrides, PathLike, open_sweep
from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import warn
from dialsweep.storage.replacing import recover_around

if TYPE_CHECKING:
    from dialsweep.models.predictor import Dialogues, Predictor

CONTEXT_TURNS = 3
"""The table has at least so many earlier turns, for the reader and for the next sweep's trials."""


def _is_model(path: Path) -> bool:
    """A sweep's folder may hold a model too, if the user exported into it."""
    recover_around(path)
    has_model = any((each / "dialsweep.json").is_file() for each in (path, path / "model"))
    return str(path).startswith("hf:") or (has_model and not (path / "record.json").exists())


def export(
    folder: PathLike,
    to: PathLike,
    *,
    top: int = 1,
    model: str | None = None,
    onnx: bool = False,
    int8: bool = False,
    dev: PathLike | None = None,
    overrides: Overrides = None,
) -> Json:
    """Writes a sweep's best `config.yaml` and `model`, and the configs of `top` - 1 runners-up.

    `model` names the winner or a student, in place of the best of them.
    With `onnx` it also writes `onnx`, a folder that predicts without dialsweep, and `int8` makes
    that smaller. `folder` may be an exported model instead, and `dev` then gives labelled
    dialogues to check the graph on, and `overrides` says how to read them.
    """
    if overrides and dev is None:
        raise InputError("--set says how to read the file that --dev names, and there is none.")
    if _is_model(Path(folder)):
        if top != 1 or model:
            raise InputError(f"--top and --model choose from a sweep, and {folder} is a model.")
        from dialsweep.models.packaging import convert_model
        from dialsweep.models.saving import find_model

        data = None if dev is None else os.fspath(dev)
        return convert_model(
            find_model(Path(folder)),
            Path(to),
            onnx=onnx,
            int8=int8,
            dev=data,
            reading=overrides or {},
        )
    opened, record = open_sweep(folder, models=True)
    if dev is not None:
        raise InputError(f"--dev is for a model's folder. The sweep {folder} has its own dev set.")
    from dialsweep.models.exporting import export as export_to

    return export_to(opened, record, Path(to), top, model=model, onnx=onnx, int8=int8)


def load(model: PathLike, *, overrides: Overrides = None) -> "Predictor":
    """Opens an exported model, which has `predict_text`, `predict`, `stream` and `evaluate`.

    `model` is a folder, or `hf:OWNER/NAME` on the Hugging Face Hub. No code in it is ever run.
    The model reads files as its training data was read. `overrides` may change that, with keys
    such as `data.columns.text`.
    """
    from dialsweep.config.validation import with_reading
    from dialsweep.models.predictor import Predictor
    from dialsweep.models.saving import find_model, open_model

    folder = find_model(Path(model))
    loaded, options = open_model(folder)
    return Predictor(loaded, folder, with_reading(options, overrides or {}))


def compare(
    old: PathLike,
    new: PathLike,
    data: "Dialogues",
    *,
    metric: str = "f1",
    changes: PathLike | None = None,
    overrides: Overrides = None,
) -> Json:
    """Scores two exported models on labelled dialogues that neither was trained on.

    Returns what `dialsweep compare --json` prints. `changes` names a new `.csv` or `.xlsx` file for
    the turns whose answers differ. `data` is read as the new model's training data was.
    """
    from dialsweep.config.validation import with_reading
    from dialsweep.models.comparing import COLUMNS, ModelComparison, learnt_turns
    from dialsweep.models.predictor import Predictor
    from dialsweep.models.running import Runner
    from dialsweep.models.saving import find_model, open_model
    from dialsweep.models.spreadsheets import check_writable, write_table

    if metric not in ("f1", "macro_f1"):
        raise InputError(f"--metric is {metric!r}. Give f1 or macro_f1.")
    if changes is not None:
        check_writable(Path(changes), "--changes")
    folders = {"old": find_model(Path(old)), "new": find_model(Path(new))}
    opened = {name: open_model(folder) for name, folder in folders.items()}
    model, options = opened["new"]
    reader = Predictor(model, folders["new"], with_reading(options, overrides or {}))
    dialogues = list(reader.read(data))
    before, after = (Runner(opened[name][0], folder) for name, folder in folders.items())
    comparison = ModelComparison(before, after, dialogues)
    learnt = {k: learnt_turns(folders[k], opened[k][1], dialogues) for k in folders}
    for name in filter(learnt.get, learnt):
        warn(
            f"The {name} model was trained on at least {learnt[name]:,} of these labelled turns, "
            "so its score is too high. Compare on labels that neither model has learnt."
        )
    if changes is not None:
        write_table(COLUMNS, sorted(comparison.changes(), key=lambda row: row[0]), Path(changes))
    return comparison.result("f1" if metric == "f1" else "macro_f1") | {"trained_on": learnt}


def suggest(folder: PathLike, to: PathLike, *, count: int = 50) -> Json:
    """Writes the `count` unlabelled turns most worth labelling to a `.csv` or `.xlsx` table.

    Returns the `table`, how many turns are `asked` in it, and the `labels` that the model knows.
    """
    from dialsweep.data.sets import Sets
    from dialsweep.models.exporting import winning_model
    from dialsweep.models.running import Runner
    from dialsweep.models.spreadsheets import check_writable, write_table
    from dialsweep.models.suggesting import MAX_COUNT, suggestions
    from dialsweep.models.suggestion_table import table_rows

    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"--count is {count}. Give a number from 1 to {MAX_COUNT:,}.")
    check_writable(file := Path(to), "--to")
    model, tokenizer, config = winning_model(*open_sweep(folder, models=True))
    if not model.turn_head:
        raise InputError(
            f"suggest asks for the labels of whole turns, and task {config.task} has none. "
            "Label some dialogues as JSON Lines, and give them as data.target."
        )
    if not config.data.unlabeled:
        raise InputError(
            f"The sweep in {folder} has no data.unlabeled to choose turns from. "
            "Add the new domain's dialogues under that key, and run it in a new folder."
        )
    sets, runner = Sets(config.data, config.wanted_folds), Runner(model, tokenizer)
    chosen = suggestions(runner, sets.unlabeled or (), sets.train, sets.target or (), count)
    if not chosen:
        raise InputError(
            "data.target already has a label for every turn of data.unlabeled that the model "
            "would label. Add more unlabelled dialogues."
        )
    own = config.model.context_turns
    context = None if own == "all" else max(own, CONTEXT_TURNS)
    separator = config.data.label_separator
    rows = list(table_rows(chosen, context, separator))
    write_table(list(rows[0]), [list(row.values()) for row in rows], file)
    return {
        "table": str(file),
        "asked": len(chosen),
        "labels": model.turn_head.labels,
        "single": model.turn_head.single,
        "separator": separator,
        "slots": "slots" in chosen[0].guess,
    }
