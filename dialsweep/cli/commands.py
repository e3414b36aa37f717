"""The commands and their flags."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from dialsweep import api
from dialsweep.dialogue import Json
from dialsweep.errors import InputError, Interrupted

app = typer.Typer(
    help="Finds the best way to adapt a dialogue-understanding model to a new domain.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A sweep's folder.")]
ConfigFile = Annotated[
    Path, typer.Argument(metavar="CONFIG", help="A config, or a space for its defaults.")
]
ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="An exported model's folder.")]
Data = Annotated[str, typer.Argument(metavar="DATA", help="A file, a glob, a corpus name, or -.")]
Sets = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Overrides a key. Repeatable."),
]
ReadSets = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Overrides data.columns, data.speakers or data.sheet."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Prints JSON, with scores as fractions.")]


class Format(StrEnum):
    text = "text"
    csv = "csv"
    latex = "latex"


def _overrides(assignments: list[str] | None) -> Json:
    from dialsweep.config.yaml_file import parse_overrides

    return parse_overrides(assignments or ())


@app.command()
def run(
    space: Annotated[
        Path | None, typer.Argument(metavar="[SPACE]", help="Default: the quick start.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The sweep's folder. Default: sweeps/NAME.")
    ] = None,
    trials: Annotated[int | None, typer.Option(min=1, help="How many trials in all.")] = None,
    hours: Annotated[
        float | None, typer.Option(help="A time limit, confirmation included.")
    ] = None,
    assignments: Sets = None,
    cluster: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Runs on the head that `ray up FILE` made.")
    ] = None,
) -> None:
    """Searches, confirms the winner and writes a report. Resumes or extends an existing folder."""
    from dialsweep.cli import printing

    out = out or api.default_folder(space)
    overrides = _overrides(assignments)
    try:
        api.run(space, out, trials=trials, hours=hours, overrides=overrides, cluster=cluster)
    except Interrupted as stop:
        print(f"{stop} Nothing is lost: the same command resumes {out}.", file=sys.stderr)
        raise typer.Exit(stop.exit_status) from None
    printing.closing_lines(api.open_folder(out))


@app.command()
def status(
    folder: Folder,
    as_json: AsJson = False,
    form: Annotated[
        Format, typer.Option("--format", help="Writes only the table, in this form.")
    ] = Format.text,
) -> None:
    """Shows the leaderboard, during or after a run."""
    from dialsweep.cli import printing

    if as_json:
        print(json.dumps(api.status(folder)))
    else:
        print(printing.status(api.open_sweep(folder)[1], form))


@app.command()
def stop(folder: Folder) -> None:
    """Stops a sweep that runs on a cluster."""
    api.stop(folder)
    print("Stopped. The same `dialsweep run` resumes it.")


@app.command(hidden=True)
def head() -> None:
    """Answers `run --cluster` on a cluster's head."""
    from dialsweep.cluster.head import serve

    serve()


@app.command()
def export(
    folder: Folder,
    to: Annotated[Path, typer.Option(help="Where config.yaml and model/ go.")],
    top: Annotated[int, typer.Option(min=1, help="Also writes the configs down to this rank.")] = 1,
) -> None:
    """Writes the winner's config and model."""
    from dialsweep.cli import printing

    printing.exported(api.export(folder, to, top=top))


@app.command()
def train(
    config: ConfigFile,
    out: Annotated[Path, typer.Option(help="The model goes to OUT/model.")],
    assignments: Sets = None,
    as_json: AsJson = False,
) -> None:
    """Trains one config in this process, without Ray."""
    from dialsweep.cli import printing

    result = api.train(config, out, overrides=_overrides(assignments))
    print(json.dumps(result) if as_json else printing.trained(result))


@app.command()
def pretrain(
    config: ConfigFile,
    out: Annotated[Path, typer.Option(help="A new folder for the encoder.")],
    assignments: Sets = None,
) -> None:
    """Runs only the pretraining, and writes an encoder that transformers loads."""
    print(f"Wrote the encoder to {api.pretrain(config, out, overrides=_overrides(assignments))}.")


@app.command()
def evaluate(
    model: ModelFolder, data: Data, as_json: AsJson = False, assignments: ReadSets = None
) -> None:
    """Scores a model on labelled dialogues."""
    from dialsweep.cli import printing

    result = api.load(model, overrides=_overrides(assignments)).evaluate(data)
    print(json.dumps(result) if as_json else printing.scores(result))


@app.command()
def predict(
    model: ModelFolder,
    data: Data,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Adds each act's probability.")
    ] = False,
    assignments: ReadSets = None,
) -> None:
    """Writes the dialogues with predicted labels, as JSON Lines."""
    predictor = api.load(model, overrides=_overrides(assignments))
    for dialogue in predictor.stream(data, probabilities=probabilities):
        sys.stdout.buffer.write(json.dumps(dialogue, ensure_ascii=False).encode() + b"\n")
    sys.stdout.buffer.flush()


@app.command()
def report(
    folder: Folder,
    examples: Annotated[
        bool, typer.Option("--examples", help="Shows some of the winner's errors, with their text.")
    ] = False,
) -> None:
    """Writes DIR/report.html."""
    print(api.write_report(folder, examples=examples))


@app.command()
def check(
    space: Annotated[Path, typer.Argument(metavar="SPACE", help="A space or a config.")],
    assignments: Sets = None,
    as_json: AsJson = False,
) -> None:
    """Checks a space and its data, and estimates the sweep's time, memory and disk."""
    from dialsweep.cli import checking

    result = api.check(space, overrides=_overrides(assignments))
    print(json.dumps(result) if as_json else checking.describe(result))


@app.command()
def init(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="A shipped space. Without it, lists them."),
    ] = None,
    data: Annotated[str | None, typer.Option(help="Your labelled dialogues.")] = None,
    unlabeled: Annotated[str | None, typer.Option(help="Raw dialogues of the new domain.")] = None,
    target: Annotated[
        str | None, typer.Option(help="Labelled dialogues of the new domain, for dev and test.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("space.yaml"),
    assignments: Sets = None,
) -> None:
    """Lists the shipped spaces, or writes a commented space to edit."""
    from dialsweep.cli import starting

    if data and not name:
        starting.write_own_space(data, unlabeled, target, out, _overrides(assignments))
    elif data or unlabeled or target or assignments:
        raise InputError("--unlabeled, --target and --set go with --data, and a NAME goes alone.")
    elif name:
        starting.copy_space(name, out)
    else:
        starting.list_spaces()
