"""The `compare` command."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from dialsweep import api
from dialsweep.cli.options import AsJson, Data, ReadSets, overrides_of
from dialsweep.core.dialogue import Json

REGRESSION = 4
"""The exit status under `--fail-if-worse`."""
_MOST_ROWS = 10
_VERDICTS = {"better": "better", "worse": "worse", "unclear": "not clearly better or worse"}


def _lines(result: Json) -> Iterator[str]:
    """The verdicts come last, where the eye lands."""
    from dialsweep.core.criterion import METRIC_NAMES
    from dialsweep.data.nouns import nouns_for
    from dialsweep.report.tables import Table
    from dialsweep.report.words import counted, difference_line, percent

    def scores(each: Json) -> str:
        pair = f"{percent(each['old'])} to {percent(each['new'])}"
        difference = difference_line(each["difference"], each["interval"])
        return (
            f"{_VERDICTS[each['verdict']]}: {METRIC_NAMES[result['metric']]} {pair}. {difference}"
        )

    lower = {k: v for k, v in result["labels"].items() if v["new"] < v["old"]}
    rows = [
        [
            name,
            percent(v["old"]),
            percent(v["new"]),
            str(v["support"]),
            "worse" if v["worse"] else "may be chance",
        ]
        for at, (name, v) in enumerate(lower.items())
        if v["worse"] or at < _MOST_ROWS
    ]
    if rows:
        yield Table(
            ["label that fell", "old F1", "new F1", "support", ""], rows, {1, 2, 3}
        ).as_text()
        yield f"And {len(lower) - len(rows)} more, which --json lists.\n" * (len(lower) > len(rows))
    turns = counted(result["turns"], nouns_for(result["dialogues"], result["turns"]).turn)
    yield (
        f"Of {turns}, the new model fixed {result['fixed']:,} and broke {result['broken']:,}. "
        f"{result['still_wrong']:,} changed and stayed wrong."
    )
    for name, part in result["parts"].items() if len(result["parts"]) > 1 else ():
        yield f"Its {name} score is {scores(part)}"
    yield f"The new model is {scores(result)}"
    worse = ", ".join(result["worse_labels"])
    yield f"It is clearly worse on {worse}." if worse else "No single label is clearly worse."


def compare(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The exported model in use.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The one that may replace it.")],
    data: Data,
    metric: Annotated[str, typer.Option(metavar="NAME", help="f1 or macro_f1.")] = "f1",
    changes: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Writes the changed turns to a new .csv or .xlsx file."),
    ] = None,
    fail_if_worse: Annotated[
        bool,
        typer.Option(
            "--fail-if-worse",
            help=f"Exits with {REGRESSION} if NEW is clearly worse, even on one label.",
        ),
    ] = False,
    as_json: AsJson = False,
    assignments: ReadSets = None,
) -> None:
    """Compares two models on labelled dialogues that neither was trained on."""
    overrides = overrides_of(assignments)
    result = api.compare(old, new, data, metric=metric, changes=changes, overrides=overrides)
    print(json.dumps(result) if as_json else "\n".join(_lines(result)))
    if fail_if_worse and result["regression"]:
        raise typer.Exit(REGRESSION)
