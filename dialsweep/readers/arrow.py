"""Parquet and Arrow files and tables, with one turn or one dialogue a row."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from dialsweep.messages.errors import InputError
from dialsweep.readers.keys import JsonRecord
from dialsweep.readers.streams import format_suffix, id_stem, open_bytes

_BATCH_ROWS = 2048
_FILE_MAGIC = b"ARROW1"


def file_records(path: Path) -> Iterator[JsonRecord]:
    suffix = format_suffix(path)
    with open_bytes(path) as stream:
        try:
            yield from _records(_batches(stream, suffix), str(path), id_stem(path))
        except (pa.ArrowException, UnicodeDecodeError) as error:
            raise InputError(f"{path} cannot be read as {suffix[1:].title()}: {error}") from None


def _batches(stream: BinaryIO, suffix: str) -> Iterable[Any]:
    if suffix in (".parquet", ".pq"):
        return pq.ParquetFile(stream).iter_batches(_BATCH_ROWS)
    magic = stream.read(len(_FILE_MAGIC))
    stream.seek(0)
    if magic != _FILE_MAGIC:
        return pa.ipc.open_stream(stream)
    reader = pa.ipc.open_file(stream)
    return map(reader.get_batch, range(reader.num_record_batches))


def table_records(table: Any, name: str, stem: str) -> Iterator[JsonRecord]:
    """Takes a `datasets.Dataset`, or any table that Arrow can, such as polars'."""
    if hasattr(table, "with_format"):
        return _records(table.with_format("arrow").iter(_BATCH_ROWS), name, stem)
    return _records(pa.table(table).to_batches(), name, stem)


def _records(batches: Iterable[Any], name: str, stem: str) -> Iterator[JsonRecord]:
    rows = (
        _named(fields, features)
        for batch in batches
        for features in [_features(batch.schema)]
        for start in range(0, batch.num_rows, _BATCH_ROWS)
        for fields in batch.slice(start, _BATCH_ROWS).to_pylist()
    )
    for number, fields in enumerate(rows, 1):
        yield JsonRecord(fields, f"{name}, row {number}", f"{stem}:{number}")


def _features(schema: Any) -> Any:
    """The column types that `datasets` recorded, if any of them stores names as numbers."""
    recorded = (schema.metadata or {}).get(b"huggingface", b"")
    return json.loads(recorded)["info"]["features"] if b'"ClassLabel"' in recorded else None


def _named(value: Any, feature: Any) -> Any:
    """Puts names in the place of `ClassLabel` numbers, of which -1 means unlabelled."""
    if feature is None or value is None:
        return value
    if isinstance(value, list):
        inner = feature[0] if isinstance(feature, list) else feature.get("feature")
        return [_named(each, inner) for each in value]
    if isinstance(value, dict):
        return {key: _named(each, feature.get(key)) for key, each in value.items()}
    if feature.get("_type") == "ClassLabel":
        return feature["names"][value] if 0 <= value < len(feature["names"]) else None
    return value
