"""The `init` command and its flags."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dialsweep.cli.options import Sets, overrides_of
from dialsweep.messages.errors import InputError
from dialsweep.messages.hints import on_command_line

_FLAGS = {
    "data.columns.text": "--text-column",
    "data.columns.acts": "--label-column",
    "data.columns.slots": "--slots-column",
    "data.columns.dialogue_id": "--id-column",
    "data.columns.speaker": "--speaker-column",
    "data.label_separator": "--label-separator",
}
"""The keys that have a flag of their own."""


def _set(about: str) -> Any:
    return typer.Option(metavar="FILE", help=about)


def _column(holds: str) -> Any:
    return typer.Option(metavar="NAME", help=f"The column with {holds}.")


def init(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="A shipped space. Without it, lists them."),
    ] = None,
    *,
    data: Annotated[str | None, _set("Your labelled dialogues.")] = None,
    unlabeled: Annotated[str | None, _set("Raw dialogues of the new domain.")] = None,
    target: Annotated[
        list[str] | None, _set("Labelled dialogues of the new domain. May be repeated.")
    ] = None,
    dev: Annotated[str | None, _set("Labelled dialogues to choose by, and then to learn.")] = None,
    test: Annotated[str | None, _set("Labelled dialogues for the final scores.")] = None,
    labels: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="All of the new domain's labels and slots.")
    ] = None,
    hours: Annotated[
        float | None,
        typer.Option(help="Sizes the sweep for this time.", show_default="0.5"),
    ] = None,
    cluster: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Sizes it for that cluster, and not for this machine."),
    ] = None,
    whole_space: Annotated[
        bool,
        typer.Option(
            "--whole-space", help="Searches every way to learn from raw text, whatever the time."
        ),
    ] = False,
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("space.yaml"),
    assignments: Sets = None,
    text_column: Annotated[str | None, _column("the text")] = None,
    label_column: Annotated[str | None, _column("the labels")] = None,
    slots_column: Annotated[str | None, _column("a slot tag for each word")] = None,
    id_column: Annotated[str | None, _column("the dialogue's id")] = None,
    speaker_column: Annotated[str | None, _column("the speaker")] = None,
    label_separator: Annotated[
        str | None,
        typer.Option(help="What stands between the labels of one turn."),
    ] = None,
) -> None:
    """Lists the shipped spaces, or writes a commented space to edit."""
    from dialsweep.cli import starting

    values = text_column, label_column, slots_column, id_column, speaker_column, label_separator
    flags = dict(zip(_FLAGS, values, strict=True))
    overrides = overrides_of(assignments) | {k: v for k, v in flags.items() if v is not None}
    if labels is not None:
        overrides["model.keep_labels"] = list(filter(None, map(str.strip, labels.split(","))))
    given = {"train": data, "target": target, "unlabeled": unlabeled, "dev": dev, "test": test}
    sources = {key: source for key, source in given.items() if source}
    if data and not name:
        with on_command_line(_FLAGS):
            starting.write_own_space(sources, out, overrides, hours, cluster, is_whole=whole_space)
    elif sources or overrides or cluster or whole_space or hours is not None:
        raise InputError("A NAME takes only --out, and the other flags go with --data.")
    elif name:
        starting.copy_space(name, out)
    else:
        starting.list_spaces()
