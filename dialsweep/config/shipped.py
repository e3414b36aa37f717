"""The spaces that come with dialsweep."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
QUICKSTART = _PACKAGE / "quickstart" / "quickstart.yaml"


def shipped_spaces() -> dict[str, Path]:
    """By name. A wheel has them inside the package, and a checkout beside it."""
    folder = next(
        each
        for each in (_PACKAGE / "search_spaces", _PACKAGE.parent / "search_spaces")
        if each.is_dir()
    )
    files = sorted(folder.rglob("*.yaml"), key=lambda file: (len(file.parts), file))
    return {"quickstart": QUICKSTART} | {
        file.relative_to(folder).with_suffix("").as_posix(): file for file in files
    }
