"""Sets of the `datasets` library: a saved folder, or a name on the Hugging Face Hub."""

from collections.abc import Iterator
from pathlib import Path

from dialsweep.messages.errors import InputError
from dialsweep.readers.arrow import table_records
from dialsweep.readers.keys import JsonRecord
from dialsweep.readers.streams import id_stem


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
