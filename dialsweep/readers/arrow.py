"""Parquet, Arrow and the sets of the `datasets` library, with a turn or a dialogue in each row."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from dialsweep.messages.errors import InputError
from dialsweep.readers.keys import JsonRecord
from dialsweep.readers.streams import format_suffix, id_stem, open_bytes

_BATCH_ROWS = 2048
_FILE_MAGIC = b"ARROW1"


def file_records(path: Path) -> Iterator[JsonRecord]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    suffix = format_suffix(path)
    with open_bytes(path) as stream:
        try:
            if suffix in (".parquet", ".pq"):
                batches = pq.ParquetFile(stream).iter_batches(_BATCH_ROWS)
            elif stream.peek(len(_FILE_MAGIC)).startswith(_FILE_MAGIC):
                reader = pa.ipc.open_file(stream)
                batches = map(reader.get_batch, range(reader.num_record_batches))
            else:
                batches = pa.ipc.open_stream(stream)
            yield from _records(batches, str(path), id_stem(path))
        except (pa.ArrowException, UnicodeDecodeError) as error:
            raise InputError(f"{path} cannot be read as {suffix[1:].title()}: {error}") from None


def folder_records(path: Path) -> Iterator[JsonRecord]:
    if not any((path / name).is_file() for name in ("state.json", "dataset_dict.json")):
        raise InputError(
            f"{path} is neither a Rasa project nor a folder that `datasets` saved. "
            f"Name a file in it, or several with a pattern such as {path / '*.csv'}."
        )
    import datasets

    try:
        saved = datasets.load_from_disk(str(path))
    except Exception as error:  # `datasets` has no common base for its errors
        raise InputError(f"{path} cannot be loaded ({error}). Save the set again.") from None
    if isinstance(saved, dict):
        if len(saved) != 1:
            splits = ", ".join(str(path / split) for split in saved)
            raise InputError(f"{path} holds several splits. Name one of them: {splits}.")
        [saved] = saved.values()
    return table_records(saved, str(path), id_stem(path))


def hub_records(source: str) -> Iterator[JsonRecord]:
    parts = source.removeprefix("hf:").split("/")
    if len(parts) not in (3, 4) or not all(parts):
        raise InputError(f"{source}: write hf:OWNER/NAME/SPLIT or hf:OWNER/NAME/CONFIG/SPLIT.")
    owner, name, *config, split = parts
    import datasets

    try:
        loaded = datasets.load_dataset(f"{owner}/{name}", *config, split=split)
    except Exception as error:  # `datasets` has no common base for its errors
        raise InputError(f"{source} cannot be loaded: {error}") from None
    return table_records(loaded, source, split)


def table_records(table: Any, name: str, stem: str) -> Iterator[JsonRecord]:
    """Takes a `datasets.Dataset`, or any table that Arrow can, such as polars'."""
    import pyarrow as pa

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
