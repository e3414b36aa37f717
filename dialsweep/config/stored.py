"""The space that a sweep's folder holds."""

import os
from collections.abc import Mapping
from glob import glob
from pathlib import Path
from typing import Any

from dialsweep.config import trees
from dialsweep.config.space import Space
from dialsweep.config.validation import Origin
from dialsweep.core.dialogue import Json


def stored_space(
    tree: Json,
    folder: Path,
    last_folder: str,
    overrides: Mapping[str, Any] | None = None,
    *,
    import_plugins: bool = False,
) -> Space:
    """Opens a record's space. The folder may have been moved, together with its data or without.

    Only a command that is going to train asks for `import_plugins`.
    """

    def resolve(text: str) -> str:
        here, before = (os.path.normpath(Path(base, text)) for base in (folder, last_folder))
        return here if Path(here).exists() or glob(here) else before  # noqa: PTH207

    origin = Origin(f"the space of {folder}")
    return Space.with_overrides(
        trees.change_paths(tree, resolve), origin, overrides or {}, import_plugins=import_plugins
    )
