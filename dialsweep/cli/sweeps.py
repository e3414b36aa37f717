"""The commands that train, and those that read a sweep."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from dialsweep import api
from dialsweep.api.sweeps import run_to_end
from dialsweep.cli.options import AsJson, ConfigFile, Folder, Sets, overrides_of
from dialsweep.messages.errors import Interrupted
from dialsweep.messages.progress import say, write_data


class Format(StrEnum):
    text = "text"
    csv = "csv"
    latex = "latex"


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
    start_from: Annotated[
        Path | None,
        typer.Option("--from", metavar="DIR", help="Starts from what that sweep found."),
    ] = None,
) -> None:
    """Searches, confirms the winner and writes a report. Resumes or extends an existing folder."""
    from dialsweep.cli import printing
    from dialsweep.record import offers

    out = out or api.default_folder(space)
    overrides = overrides_of(assignments)
    try:
        run_to_end(space, out, trials, hours, overrides, cluster, start_from)
    except Interrupted as stop:
        say(f"{stop} Nothing is lost: the same command resumes {out}.")
        if (record := api.open_folder(out).find()) and offers.exported(record):
            say("Its best model so far can already be exported.")
        raise typer.Exit(stop.exit_status) from None
    printing.closing_lines(api.open_folder(out))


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
    elif form == Format.csv:
        write_data(printing.status(api.open_sweep(folder)[1], form) + "\n")
    else:
        opened, record = api.open_sweep(folder)
        print(printing.status(record, form, opened))


def stop(folder: Folder) -> None:
    """Stops a sweep that runs on a cluster."""
    api.stop(folder)
    print("Stopped. The same `dialsweep run` resumes it.")


def head() -> None:
    """Answers `run --cluster` on a cluster's head."""
    from dialsweep.cluster.head import serve

    serve()


def train(
    config: ConfigFile,
    out: Annotated[Path, typer.Option(help="The model goes to OUT/model.")],
    assignments: Sets = None,
    as_json: AsJson = False,
) -> None:
    """Trains one config in this process, without Ray."""
    from dialsweep.cli import printing

    result = api.train(config, out, overrides=overrides_of(assignments))
    print(json.dumps(result) if as_json else printing.trained(result))


def pretrain(
    config: ConfigFile,
    out: Annotated[Path, typer.Option(help="A new folder for the encoder.")],
    assignments: Sets = None,
) -> None:
    """Runs only the pretraining, and writes an encoder that transformers loads."""
    print(f"Wrote the encoder to {api.pretrain(config, out, overrides=overrides_of(assignments))}.")


def report(
    folder: Folder,
    examples: Annotated[
        bool, typer.Option("--examples", help="Adds the text of some errors in the weakest labels.")
    ] = False,
) -> None:
    """Writes DIR/report.html."""
    print(api.write_report(folder, examples=examples))


def check(
    space: Annotated[Path, typer.Argument(metavar="SPACE", help="A space or a config.")],
    assignments: Sets = None,
    cluster: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Estimates for that cluster's nodes.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Checks a space and its data, and estimates the sweep's time, memory and disk."""
    from dialsweep.cli import checking

    result = api.check(space, overrides=overrides_of(assignments), cluster=cluster)
    print(json.dumps(result) if as_json else checking.describe(result))
