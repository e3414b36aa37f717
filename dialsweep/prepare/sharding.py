"""Tokenises a set into Arrow shards, once for each content and tokenizer."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pyarrow as pa

from dialsweep.batches.shards import SCHEMA, Corpus
from dialsweep.dialogue import Json
from dialsweep.files import cache_folder, check_format, fingerprint, new_folder, source_fingerprint
from dialsweep.location import Location
from dialsweep.prepare.encoders import BaseEncoder
from dialsweep.prepare.phrases import phrase_finder
from dialsweep.prepare.spool import BATCH, Spool, parse
from dialsweep.prepare.tokenizing import ShardEncoder
from dialsweep.progress import counting, meter
from dialsweep.training.recipe import PhraseSource

FORMAT = 1
_SUMMARY = "summary.json"


@dataclass(frozen=True)
class Shards:
    folder: Path

    @property
    def key(self) -> str:
        return self.folder.name

    def open(self) -> Corpus:
        return Corpus.open(self.folder)

    def summary(self) -> Json:
        """The annotations that could not be aligned, and the tokens that could not be read."""
        return json.loads((self.folder / _SUMMARY).read_text())


@cache
def _code(with_phrases: bool) -> str:
    phrases = ["prepare/phrases"] if with_phrases else []
    return source_fingerprint(
        "batches/shards.py", "prepare/tokenizing.py", "standalone.py", *phrases
    )


def make_shards(
    spool: Spool,
    base: BaseEncoder,
    phrases: PhraseSource | None = None,
    storage: Location | None = None,
) -> Shards:
    """From this machine's cache, or else from `storage`, or else made anew and put in both."""
    key = fingerprint([spool.fingerprint, base.tokenizer.name, phrases, _code(bool(phrases))])
    folder = cache_folder() / "shards" / key
    stored = storage / "shards" / key if storage else None
    if not _is_whole(folder):
        with new_folder(folder, replace=folder.exists()) as partial:
            if stored and (stored / _SUMMARY).size():  # it is uploaded last
                stored.download(partial)
            else:
                texts = (
                    turn.text for each in counting(spool, "Reading text") for turn in each.turns
                )
                finder = phrase_finder(phrases, texts) if phrases else None
                _write(spool, ShardEncoder(base.tokenizer, base.vocabulary, finder), key, partial)
    if stored:
        stored.upload(folder.iterdir())
    return Shards(folder)


def _sizes(folder: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in folder.glob("*.arrow")}


def _is_whole(folder: Path) -> bool:
    try:
        summary = Shards(folder).summary()
    except (OSError, ValueError):
        return False
    check_format(summary["format"], FORMAT, folder)
    return summary["sizes"] == _sizes(folder)


def _write(spool: Spool, encoder: ShardEncoder, key: str, folder: Path) -> None:
    import datasets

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
    summary = {
        "format": FORMAT,
        "sizes": _sizes(folder),
        "misses": encoder.misses,
        "unknown_tokens": encoder.unknown_tokens,
    }
    (folder / _SUMMARY).write_text(json.dumps(summary))
