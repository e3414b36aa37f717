"""The command that says which turns to label."""

from pathlib import Path
from typing import Annotated

import typer

from dialsweep import api
from dialsweep.cli.options import Folder

_LABELS_SHOWN = 30


def suggest(
    folder: Folder,
    to: Annotated[Path, typer.Option(help="The table to write: a .csv or .xlsx file.")],
    count: Annotated[int, typer.Option(help="How many turns to ask about.")] = 50,
) -> None:
    """Writes a table of the unlabelled turns most worth labelling."""
    from dialsweep.readers.values import escaped_label

    result = api.suggest(folder, to, count=count)
    labels = ", ".join(map(escaped_label, result["labels"][:_LABELS_SHOWN]))
    more = len(result["labels"]) - _LABELS_SHOWN
    only = "" if result["asked"] == count else " There are no more that differ."
    print(f"Wrote {result['table']}. Turns to label: {result['asked']}.{only}")
    how = (
        "Write exactly one label, or leave it blank if none fits."
        if result["single"]
        else f"Join several labels with {result['separator']}, and write - for none."
    )
    print(f"Fill in `acts` where `ask` is ?. {how} A `guess` is never read.")
    if result["slots"]:
        print("Fill in `slots` on the same rows, as in `guess_slots`. A blank says there are none.")
    print(f"Known labels: {labels}{f' and {more:,} more' * (more > 0)}. You may add others.")
    print("Next: give the table as data.target, and run a new sweep with --from this one.")
