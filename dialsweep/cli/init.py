"""The `init` command and its flags."""

from pathlib import Path
from typing import Annotated

import typer

from dialsweep.cli.options import Sets, overrides_of
from dialsweep.errors import InputError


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
        starting.write_own_space(data, unlabeled, target, out, overrides_of(assignments))
    elif data or unlabeled or target or assignments:
        raise InputError("--unlabeled, --target and --set go with --data, and a NAME goes alone.")
    elif name:
        starting.copy_space(name, out)
    else:
        starting.list_spaces()
