"""Tokenises a set into Arrow shards, once for each content and tokenizer."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from dialsweep.batches.shards import SCHEMA, Corpus
from dialsweep.batches.streaming import OUTLINE, WINDOW, open_corpus, write_streamed
from dialsweep.core.dialogue import Json
from dialsweep.data import words
from dialsweep.data.dialogue_set import BATCH, DialogueSet, parse
from dialsweep.data.encoders import BaseEncoder
from dialsweep.data.tokenizing import ShardEncoder
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import counting, meter
from dialsweep.phrases import phrase_finder
from dialsweep.settings.recipe import PhraseSource, Recipe
from dialsweep.storage.files import cache_folder, check_format, fingerprint, new_folder
from dialsweep.storage.location import Location

FORMAT = 1
VERSION = 3
"""Raise this when the same dialogues give other shards, so that none in a cache is reused."""
_SUMMARY = "summary.json"
MANY_TURNS = 20_000
"""A set with fewer is tokenized sooner than a cluster's worker could start."""

Chunk = tuple[int, pa.Array]
"""The number of its first dialogue, and some consecutive lines of a dialogue set."""
Encoded = tuple[pa.Table, Json]
"""A chunk's rows, and the counts of what could not be aligned or read in it."""
Encode = Callable[[Chunk], Encoded]
Mapper = Callable[[Encode, Iterable[Chunk]], Iterator[Encoded]]

_mapper: ContextVar[Mapper] = ContextVar("mapper", default=map)


@contextmanager
def encoding_with(mapper: Mapper) -> Iterator[None]:
    """In this block, `mapper` takes the place of `map` for the chunks of large sets."""
    token = _mapper.set(mapper)
    try:
        yield
    finally:
        _mapper.reset(token)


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

    @property
    def location(self) -> Location:
        """Where every worker can read the shards, once they have been shared."""
        return self.storage / "shards" / self.key if self.storage else Location(str(self.folder))

    def ensure(self) -> "Shards":
        """Takes the shards from the storage if the cache lacks them, or else makes them anew."""
        stored = self.location if self.storage else None
        if not _is_whole(self.folder):
            with new_folder(self.folder, replace=self.folder.exists()) as unfinished:
                if stored and (stored / _SUMMARY).size():  # it is uploaded last
                    stored.download(unfinished)
                else:
                    summary = self.write(unfinished)
                    summary |= {"format": FORMAT, "sizes": _sizes(unfinished)}
                    (unfinished / _SUMMARY).write_text(json.dumps(summary))
            if stored:
                stored.upload(self.folder.iterdir())
        return self

    def share(self) -> "Shards":
        """Like `ensure`, and also puts shards that were already in the cache into the storage."""
        self.ensure()
        if self.storage:
            self.location.upload(self.folder.iterdir())
        return self

    def open(self) -> Corpus:
        return open_corpus(Location(str(self.ensure().folder)))

    def summary(self) -> Json:
        """Counts the annotations that could not be aligned, the unknown tokens and the verbs."""
        return _read_summary(self.ensure().folder)

    @cached_property
    def counts(self) -> dict[str, int]:
        """The numbers of dialogues, turns and tokens."""
        shards = self.open().shards
        return {
            "dialogues": sum(len(each.numbers) for each in shards),
            "turns": sum(len(each.speakers) for each in shards),
            "tokens": sum(int(each.token_offsets[-1]) for each in shards),
        }


def _tokens_of(encoder: ShardEncoder, chunk: Chunk) -> Encoded:
    encoder.reset()
    table = encoder(parse(chunk[1]), chunk[0])
    return table, {key: getattr(encoder, key) for key in ("misses", "unknown_tokens", "verbs")}


def _words_of(chunk: Chunk) -> Encoded:
    return words.encode_words(parse(chunk[1]), chunk[0]), {}


def make_shards(
    dialogue_set: DialogueSet,
    base: BaseEncoder,
    phrases: PhraseSource | None = None,
    storage: Location | None = None,
    find_again: Callable[[], BaseEncoder] | None = None,
    stream_above: int | None = None,
) -> Shards:
    """The set in an encoder's tokens. `find_again` restores a tokenizer that has been deleted.

    A set of more than `stream_above` dialogues is streamed, in windows of a quarter of that many.
    """
    is_large = stream_above and dialogue_set.counts["dialogues"] > stream_above
    shard_size = max(1, stream_above // (4 * WINDOW)) if stream_above and is_large else None

    def write(folder: Path) -> Json:
        texts = (
            turn.text for each in counting(dialogue_set, "Reading text") for turn in each.turns
        )
        finder = phrase_finder(phrases, texts) if phrases else None
        tokenizer = (find_again() if find_again else base).tokenizer
        encoder = ShardEncoder(tokenizer, base.vocabulary, finder)
        return _write(dialogue_set, partial(_tokens_of, encoder), folder, shard_size)

    layout = [shard_size] if shard_size else []
    key = fingerprint([dialogue_set.fingerprint, base.tokenizer.name, phrases, VERSION, *layout])
    return Shards(cache_folder() / "shards" / key, write, storage).share()


def make_word_shards(dialogue_set: DialogueSet, storage: Location | None = None) -> Shards:
    """The set in whole words, which is the same for every encoder."""
    key = fingerprint([dialogue_set.fingerprint, "words", VERSION, words.VERSION])
    return Shards(
        cache_folder() / "shards" / key, partial(_write, dialogue_set, _words_of), storage
    ).share()


def check_verbs(recipe: Recipe, text: Shards) -> None:
    """Raises `InputError` if an objective needs verbs, and the pretraining text has none marked."""
    for name, objective in recipe.pretrain.objectives.enabled().items():
        if objective.reads_verbs and text.summary().get("verbs") == 0:
            raise InputError(
                f"pretrain.objectives.{name} learns from verbs, and none was found in the text. "
                f"Only English and Chinese can be tagged. Leave `{name}` out."
            )


def _read_summary(folder: Path) -> Json:
    return json.loads((folder / _SUMMARY).read_text())


def _sizes(folder: Path) -> dict[str, int]:
    return {
        file.name: file.stat().st_size for file in (*folder.glob("*.arrow"), *folder.glob(OUTLINE))
    }


def _is_whole(folder: Path) -> bool:
    try:
        summary = _read_summary(folder)
    except (OSError, ValueError):
        return False
    check_format(summary["format"], FORMAT, folder)
    return summary["sizes"] == _sizes(folder)


def _write(
    dialogue_set: DialogueSet, encode: Encode, folder: Path, shard_size: int | None = None
) -> Json:
    """Returns the sums of the counts that `encode` gave."""
    mapper = _mapper.get() if shard_size or dialogue_set.counts["turns"] > MANY_TURNS else map
    totals: Json = {}

    def tables() -> Iterator[pa.Table]:
        with meter("Tokenising", dialogue_set.counts["dialogues"]) as advance:
            for table, counts in mapper(encode, dialogue_set.batches(shard_size or BATCH)):
                for kind, reasons in counts.pop("misses", {}).items():
                    totals.setdefault("misses", {}).setdefault(kind, Counter()).update(reasons)
                totals.update({key: totals.get(key, 0) + count for key, count in counts.items()})
                advance(len(table))
                yield table

    (write_streamed if shard_size else _save_dataset)(tables(), folder)
    return totals


def _save_dataset(tables: Iterator[pa.Table], folder: Path) -> None:
    """The folder is one that `datasets.load_from_disk` opens."""
    import datasets

    had_bars = datasets.is_progress_bar_enabled()
    datasets.disable_progress_bars()
    try:
        with TemporaryDirectory(dir=folder) as scratch:
            first = next(tables, SCHEMA.empty_table())
            with pa.ipc.new_stream(file := f"{scratch}/all.arrow", first.schema) as writer:
                for table in chain([first], tables):
                    writer.write_table(table)
            datasets.Dataset.from_file(file).save_to_disk(folder, max_shard_size="8MB")
    finally:
        if had_bars:
            datasets.enable_progress_bars()
