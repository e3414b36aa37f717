"""The commands that export and use models."""

import io
import json
import shlex
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from dialsweep import api
from dialsweep.cli.options import AsJson, Data, ModelFolder, ReadSets, overrides_of
from dialsweep.core.dialogue import Json
from dialsweep.messages.progress import write_data


class Format(StrEnum):
    jsonl = "jsonl"
    csv = "csv"


def _rejection_line(scores: Json) -> str:
    from dialsweep.report.words import percent

    parts = []
    if scores["examples"]:
        parts.append(f"catches {percent(scores['caught'])}% of {scores['examples']:,} such turns")
    if inside := scores["in_scope_examples"]:
        parts.append(
            f"wrongly rejects {percent(scores['wrongly_rejected'])}% of {inside:,} in scope"
        )
    auroc = "" if scores["auroc"] is None else f" (AUROC {scores['auroc']:.3f})"
    return f"Out of scope: it {', and '.join(parts)}{auroc}."


def _forms_table(forms: list[Json]) -> str:
    from dialsweep.report.tables import Table
    from dialsweep.report.words import percent

    key, title = ("agreement", "agreement") if forms[0]["dev_f1"] is None else ("dev_f1", "dev F1")
    rows = [[f["form"], percent(f[key]), f"{f['ms']:.2f}", f"{f['mb']:.1f}"] for f in forms]
    table = Table(["form", title, "ms a turn", "MB"], rows, {1, 2, 3}).as_text()
    if forms[0]["agreement"] is None:
        return f"{table}\nWith no dev set, the graph was checked on made-up text."
    return table


def _exported(result: Json) -> Iterator[str]:
    from dialsweep.report.words import percent

    if "trial" in result:
        student = "" if result["name"] == "winner" else f", student {result['name']!r}"
        yield f"Trial {result['trial']}{student}, seed {result['seed']}: {result['summary']}."
    if error := result.get("calibration_error"):
        before, after = percent(error["before"]), percent(error["after"])
        yield f"Calibration error on dev: {before} points before calibrating, {after} after."
        if error["after"] > error["before"]:
            yield "It can rise by chance when dev is small, since few predictions fall in each bin."
    if "out_of_scope" in result:
        yield _rejection_line(result["out_of_scope"])
    if "forms" in result:
        yield f"\n{_forms_table(result['forms'])}\n"
    for key, title in (("config", "Config:"), ("model", "Model: "), ("onnx", "ONNX:  ")):
        if key in result:
            yield f"{title} {result[key]}"
    if "onnx" in result:
        yield f"Next:   python {shlex.quote(result['onnx'] + '/predict.py')} < DIALOGUES.jsonl"
    else:
        yield f"Next:   dialsweep predict {shlex.quote(result['model'])} DIALOGUES.jsonl"


def _scores(result: Json) -> Iterator[str]:
    from dialsweep.report.tables import label_table
    from dialsweep.report.words import percent

    labels, totals = result["labels"], "(all)"
    while totals in labels:
        totals = f"({totals})"
    support = sum(each["support"] for each in labels.values())
    yield label_table(labels | {totals: result | {"support": support}}).as_text()
    parts = [
        f"{key.removesuffix('_f1')} {percent(value)}"
        for key, value in result.items()
        if key.endswith("_f1")
    ]
    yield f"\nF1 {percent(result['f1'])} ({', '.join(parts)})"
    if "out_of_scope" in result:
        yield _rejection_line(result["out_of_scope"])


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
    print("\n".join(_exported(result)))


def evaluate(
    model: ModelFolder, data: Data, as_json: AsJson = False, assignments: ReadSets = None
) -> None:
    """Scores a model on labelled dialogues."""
    result = api.load(model, overrides=overrides_of(assignments)).evaluate(data)
    print(json.dumps(result) if as_json else "\n".join(_scores(result)))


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
