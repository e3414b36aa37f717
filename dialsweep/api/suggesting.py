"""The function that says which turns to label."""

from pathlib import Path

from dialsweep.api.opening import PathLike, open_sweep
from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError

CONTEXT_TURNS = 3
"""The table has at least so many earlier turns, for the reader and for the next sweep's trials."""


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
