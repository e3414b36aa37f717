"""The arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from dialsweep.core.dialogue import Json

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
        "--set",
        metavar="KEY=VALUE",
        help="Changes how files are read, as with data.columns.text or data.label_separator.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Prints JSON, with scores as fractions.")]


def overrides_of(assignments: list[str] | None) -> Json:
    from dialsweep.config.yaml_file import parse_overrides

    return parse_overrides(assignments or ())
