"""Tokenises a set into Arrow shards, once for each content and tokenizer."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from dialsweep.batches.shards import SCHEMA, Corpus, map_tables
from dialsweep.dialogue import Dialogue, Json
from dialsweep.files import cache_folder, check_format, fingerprint, new_folder
from dialsweep.location import Location
from dialsweep.prepare.encoders import BaseEncoder
from dialsweep.prepare.phrases import phrase_finder
from dialsweep.prepare.spool import BATCH, Spool, parse
from dialsweep.prepare.tokenizing import ShardEncoder
from dialsweep.prepare.words import encode_words
from dialsweep.progress import counting, meter
from dialsweep.training.recipe import PhraseSource

FORMAT = 1
VERSION = 1
"""Raise this when the same dialogues give other shards, so that none in a cache is reused."""
_SUMMARY = "summary.json"


@dataclass(frozen=True)
class Shards:
    """One tokenized set in this machine's cache. If the cache is deleted, it is made again."""

    folder: Path
    write: Callable[[Path], Json] = field(compare=False)
    """Writes the shards into a folder, and returns their summary."""
    storage: Location | None = field(default=None, compare=False)

    @property
    def key(self) -> str:
        return self.folder.name

    def ensure(self) -> "Shards":
        """Takes the shards from the storage if the cache lacks them, or else makes them anew."""
        stored = self.storage and self.storage / "shards" / self.key
        if not _is_whole(self.folder):
            with new_folder(self.folder, replace=self.folder.exists()) as partial:
                if stored and (stored / _SUMMARY).size():  # it is uploaded last
                    stored.download(partial)
                else:
                    summary = self.write(partial) | {"format": FORMAT, "sizes": _sizes(partial)}
                    (partial / _SUMMARY).write_text(json.dumps(summary))
            if stored:
                stored.upload(self.folder.iterdir())
        return self

    def share(self) -> "Shards":
        """Like `ensure`, and also puts shards that were already in the cache into the storage."""
        self.ensure()
        if self.storage:
            (self.storage / "shards" / self.key).upload(self.folder.iterdir())
        return self

    def tables(self) -> list[pa.Table]:
        return map_tables(self.ensure().folder)

    def open(self) -> Corpus:
        return Corpus(self.tables())

    def summary(self) -> Json:
        """The annotations that could not be aligned, and the tokens that could not be read."""
        return _read_summary(self.ensure().folder)

    @cached_property
    def counts(self) -> dict[str, int]:
        """The numbers of dialogues, turns and tokens."""
        shards = self.open().shards
        columns = {"dialogues": "numbers", "turns": "speakers", "tokens": "tokens"}
        return {k: sum(len(getattr(each, name)) for each in shards) for k, name in columns.items()}


def make_shards(
    spool: Spool,
    base: BaseEncoder,
    phrases: PhraseSource | None = None,
    storage: Location | None = None,
    find_again: Callable[[], BaseEncoder] | None = None,
) -> Shards:
    """The set in an encoder's tokens. `find_again` restores a tokenizer that has been deleted."""

    def write(folder: Path) -> Json:
        texts = (turn.text for each in counting(spool, "Reading text") for turn in each.turns)
        finder = phrase_finder(phrases, texts) if phrases else None
        tokenizer = (find_again() if find_again else base).tokenizer
        _write(spool, encoder := ShardEncoder(tokenizer, base.vocabulary, finder), folder)
        return {"misses": encoder.misses, "unknown_tokens": encoder.unknown_tokens}

    key = fingerprint([spool.fingerprint, base.tokenizer.name, phrases, VERSION])
    return Shards(cache_folder() / "shards" / key, write, storage).share()


def make_word_shards(spool: Spool, storage: Location | None = None) -> Shards:
    """The set in whole words, which is the same for every encoder."""

    def write(folder: Path) -> Json:
        _write(spool, encode_words, folder)
        return {}

    key = fingerprint([spool.fingerprint, "words", VERSION])
    return Shards(cache_folder() / "shards" / key, write, storage).share()


def _read_summary(folder: Path) -> Json:
    return json.loads((folder / _SUMMARY).read_text())


def _sizes(folder: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in folder.glob("*.arrow")}


def _is_whole(folder: Path) -> bool:
    try:
        summary = _read_summary(folder)
    except (OSError, ValueError):
        return False
    check_format(summary["format"], FORMAT, folder)
    return summary["sizes"] == _sizes(folder)


def _write(
    spool: Spool, encoder: Callable[[Sequence[Dialogue], int], pa.Table], folder: Path
) -> None:
    import datasets

    key = fingerprint(str(folder))
    had_bars = datasets.is_progress_bar_enabled()
    datasets.disable_progress_bars()
    scratch = spool.file.with_name(f"{key}.arrow")
    with meter("Tokenising", spool.counts["dialogues"]) as advance:

        def encode(batch: pa.Table, numbers: list[int]) -> pa.Table:
            advance(len(numbers))
            return encoder(parse(batch["dialogue"]), numbers[0])

        try:
            dialogues = datasets.Dataset.from_file(str(spool.file)).with_format("arrow")
            dialogues.map(
                encode,
                batched=True,
                batch_size=BATCH,
                with_indices=True,
                remove_columns=["dialogue"],
                features=datasets.Features.from_arrow_schema(SCHEMA),
                cache_file_name=str(scratch),
                new_fingerprint=key,
            ).save_to_disk(folder, max_shard_size="64MB")
        finally:
            scratch.unlink(missing_ok=True)
            if had_bars:
                datasets.enable_progress_bars()
