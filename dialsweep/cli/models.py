"""The commands that export and use models."""

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from dialsweep import api
from dialsweep.cli.options import (
    AsJson,
    Data,
    Folder,
    ModelFolder,
    ReadSets,
    overrides_of,
)
from dialsweep.dialogue import Json


def _print_exported(result: Json) -> None:
    from dialsweep.report import words

    print(
        f"Trial {result['trial']}, seed {result['seed']}: {words.percent(result['score'])} on dev."
    )
    print(f"Config: {result['config']}\nModel:  {result['model']}")
    print(f"Next:   dialsweep predict {shlex.quote(result['model'])} DIALOGUES.jsonl")


def _scores(result: Json) -> str:
    from dialsweep.report import words
    from dialsweep.report.tables import label_table

    support = sum(each["support"] for each in result["labels"].values())
    table = label_table(result["labels"] | {"(all)": result | {"support": support}})
    parts = [
        f"{key.removesuffix('_f1')} {words.percent(value)}"
        for key, value in result.items()
        if key.endswith("_f1")
    ]
    return f"{table.as_text()}\n\nF1 {words.percent(result['f1'])} ({', '.join(parts)})"


def export(
    folder: Folder,
    to: Annotated[Path, typer.Option(help="Where config.yaml and model/ go.")],
    top: Annotated[int, typer.Option(min=1, help="Also writes the configs down to this rank.")] = 1,
) -> None:
    """Writes the winner's config and model."""
    _print_exported(api.export(folder, to, top=top))


def evaluate(
    model: ModelFolder, data: Data, as_json: AsJson = False, assignments: ReadSets = None
) -> None:
    """Scores a model on labelled dialogues."""
    result = api.load(model, overrides=overrides_of(assignments)).evaluate(data)
    print(json.dumps(result) if as_json else _scores(result))


def predict(
    model: ModelFolder,
    data: Data,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Adds each act's probability.")
    ] = False,
    assignments: ReadSets = None,
) -> None:
    """Writes the dialogues with predicted labels, as JSON Lines."""
    predictor = api.load(model, overrides=overrides_of(assignments))
    for dialogue in predictor.stream(data, probabilities=probabilities):
        sys.stdout.buffer.write(json.dumps(dialogue, ensure_ascii=False).encode() + b"\n")
    sys.stdout.buffer.flush()
