"""Tables in memory: a pandas DataFrame, a `datasets.Dataset`, or an Arrow table."""

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dialsweep.messages.errors import InputError
from dialsweep.readers.arrow import table_records
from dialsweep.readers.keys import JsonRecord
from dialsweep.readers.values import json_value, shown
from dialsweep.storage.files import cache_folder, write_file


def is_frame(value: object) -> bool:
    """Goes by attributes, so that no library has to be imported to ask."""
    has_columns = hasattr(type(value), "columns") or hasattr(type(value), "column_names")
    return has_columns and not isinstance(value, dict)


def frame_records(frame: Any) -> Iterator[JsonRecord]:
    name = type(frame).__name__
    is_pandas = hasattr(frame, "itertuples")
    return _pandas_records(frame, name) if is_pandas else table_records(frame, name, name)


def _pandas_records(frame: Any, name: str) -> Iterator[JsonRecord]:
    """Goes by rows, since Arrow refuses a column that mixes texts with numbers or lists."""
    if levels := [each for each in frame.index.names if each and each not in frame.columns]:
        frame = frame.reset_index(levels)
    header = list(map(str, frame.columns))
    if repeated := [each for each in header if header.count(each) > 1]:
        raise InputError(f"{name}: several columns are named {shown(repeated[0])}. Rename them.")
    cells = frame.astype(object).where(frame.notna(), None)
    for number, row in enumerate(cells.itertuples(index=False, name=None), 1):
        place = f"{name}, row {number}"
        fields = {key: json_value(cell, place) for key, cell in zip(header, row, strict=True)}
        yield JsonRecord(fields, place, f"{name}:{number}")


def store_frames(value: Any, folder: Path | None = None) -> Any:
    """Replaces each table in a config by the path of a copy, and each path object by its text.

    A sweep stores its config and may be resumed by another process, so its sets must be files. A
    copy is named after its content: the same table gives the same config. The copies go in
    `folder`, or else in the cache.
    """
    if is_frame(value):
        return _stored(value, folder or cache_folder() / "frames")
    if isinstance(value, dict):
        return {key: store_frames(each, folder) for key, each in value.items()}
    if isinstance(value, list):
        return [store_frames(each, folder) for each in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _stored(frame: Any, parent: Path) -> str:
    rows = (json_value(each.fields, each.place) for each in frame_records(frame))
    content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    folder = parent / hashlib.sha256(content).hexdigest()[:16]
    if not (path := folder / f"{type(frame).__name__}.jsonl").exists():
        write_file(path, content)
    return str(path)
