"""The commands that export and use models."""

import io
import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from dialsweep import api
from dialsweep.cli.options import AsJson, Data, Folder, ModelFolder, ReadSets, overrides_of
from dialsweep.messages.progress import write_data

REGRESSION = 4
"""The exit status under `--fail-if-worse`."""


class Format(StrEnum):
    jsonl = "jsonl"
    csv = "csv"


def export(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A sweep's folder, or an exported model.")
    ],
    to: Annotated[Path, typer.Option(help="Where config.yaml and model/ go.")],
    top: Annotated[int, typer.Option(min=1, help="Also writes the configs down to this rank.")] = 1,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="winner, or a distilled student's name."),
    ] = None,
    onnx: Annotated[
        bool, typer.Option("--onnx", help="Also writes onnx/, which predicts without torch.")
    ] = False,
    int8: Annotated[
        bool, typer.Option("--int8", help="Like --onnx, with the encoder's weights in 8 bits.")
    ] = False,
    dev: Annotated[
        str | None,
        typer.Option(metavar="DATA", help="For a model: labelled dialogues to score the graph on."),
    ] = None,
    assignments: ReadSets = None,
) -> None:
    """Writes a sweep's best model and its config, or converts a model to ONNX."""
    from dialsweep.cli import model_lines

    result = api.export(
        folder,
        to,
        top=top,
        model=model,
        onnx=onnx,
        int8=int8,
        dev=dev,
        overrides=overrides_of(assignments),
    )
    print("\n".join(model_lines.exported(result)))


def evaluate(
    model: ModelFolder, data: Data, as_json: AsJson = False, assignments: ReadSets = None
) -> None:
    """Scores a model on labelled dialogues."""
    from dialsweep.cli import model_lines

    result = api.load(model, overrides=overrides_of(assignments)).evaluate(data)
    print(json.dumps(result) if as_json else "\n".join(model_lines.evaluated(result)))


def predict(
    model: ModelFolder,
    data: Data,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Adds each act's probability.")
    ] = False,
    form: Annotated[
        Format, typer.Option("--format", help="csv gives your table, with columns added.")
    ] = Format.jsonl,
    assignments: ReadSets = None,
) -> None:
    """Writes the dialogues with predicted labels, as JSON Lines or as a table."""
    from dialsweep.serving.standalone import json_line

    predictor = api.load(model, overrides=overrides_of(assignments))
    if form == Format.csv:
        table = io.StringIO(newline="")
        predictor.write_csv(data, table, probabilities=probabilities)
        write_data(table.getvalue())
    else:
        for dialogue in predictor.stream(data, probabilities=probabilities):
            write_data(json_line(dialogue).decode())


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
    from dialsweep.cli import model_lines

    overrides = overrides_of(assignments)
    result = api.compare(old, new, data, metric=metric, changes=changes, overrides=overrides)
    print(json.dumps(result) if as_json else "\n".join(model_lines.compared(result)))
    if fail_if_worse and result["regression"]:
        raise typer.Exit(REGRESSION)


def suggest(
    folder: Folder,
    to: Annotated[Path, typer.Option(help="The table to write: a .csv or .xlsx file.")],
    count: Annotated[int, typer.Option(help="How many turns to ask about.")] = 50,
) -> None:
    """Writes a table of the unlabelled turns most worth labelling."""
    from dialsweep.cli import model_lines

    print("\n".join(model_lines.suggested(api.suggest(folder, to, count=count), count)))
