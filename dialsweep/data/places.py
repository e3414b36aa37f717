"""Finds the turns that a warning about data is about, and says where they stand."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from dialsweep.batches.shards import UNUSABLE, Corpus, Shard
from dialsweep.core.dialogue import ABSENT, Dialogue, Json, Turn
from dialsweep.readers.values import shown

SHOWN = 5
"""How many places a warning lists."""


class SpanAt(NamedTuple):
    """A span as a shard stores it, with the numbers of its dialogue and of the turn that has it."""

    dialogue: int
    turn: int
    span: Json


def with_places(warning: str, places: Iterable[str]) -> str:
    """Adds the first few places to a warning, one a line."""
    return "\n  ".join([warning, *islice(places, SHOWN)])


def quoted(dialogue: Dialogue, turn: int) -> str:
    return f"{dialogue.place(turn)}: {shown(dialogue.turns[turn].text)}"


def turns_where(dialogues: Iterable[Dialogue], test: Callable[[Turn], object]) -> Iterator[str]:
    for dialogue in dialogues:
        yield from (quoted(dialogue, at) for at, turn in enumerate(dialogue.turns) if test(turn))


def label_places(dialogues: Iterable[Dialogue], labels: Collection[str]) -> Iterator[str]:
    """The first turn with each label. A label may have its head's prefix, as in `slot:city`."""
    wanted = {name: label for label in labels for name in (label, label.partition(":")[2])}
    missing = set(labels)
    for dialogue in dialogues:
        for at, turn in enumerate(dialogue.turns):
            roles = (each.role for own in turn.predicates for each in own.arguments or ())
            for name in (*(turn.acts or ()), *(slot.label for slot in turn.slots), *roles):
                if wanted.get(name) in missing:
                    missing.remove(wanted[name])
                    yield f"{shown(name)} at {quoted(dialogue, at)}"
        if not missing:
            return


def misaligned_spans(corpus: Corpus, kind: str) -> Iterator[SpanAt]:
    """The slots, predicates or arguments that the tokenizer's pass counted as misses."""
    for shard in corpus.shards:
        for index, number in enumerate(shard.numbers.tolist()):
            first, stop = shard.turn_offsets[index : index + 2].tolist()
            for turn in range(first, stop):
                for span in _spans(shard, turn, kind):
                    if _is_misaligned(shard, first, span):
                        yield SpanAt(number, turn - first, span)


def _spans(shard: Shard, turn: int, kind: str) -> list[Json]:
    if kind == "slots":
        return shard.slots[turn].as_py()
    predicates = shard.predicates[slice(*shard.predicate_offsets[turn : turn + 2])].to_pylist()
    if kind == "predicates":
        return predicates
    return [argument for each in predicates for argument in each["arguments"] or ()]


def _is_misaligned(shard: Shard, first_turn: int, span: Json) -> bool:
    if span["first"] == UNUSABLE:
        return True
    if span.get("turn", ABSENT) == ABSENT:  # a predicate or a speaker, which need no whole tokens
        return False
    base = shard.token_offsets[first_turn + span["turn"]]
    edges = shard.starts[base + span["first"]], shard.ends[base + span["stop"] - 1]
    return edges != (span["start"], span["end"])


def span_places(
    dialogues: Iterable[Dialogue], spans: Iterable[SpanAt], first: int = 0
) -> Iterator[str]:
    """`dialogues` are those that the spans' corpus was made of, numbered from `first`."""
    wanted = sorted(islice(spans, SHOWN), key=lambda each: each[:2])
    stop = wanted[-1].dialogue + 1 if wanted else first
    for number, dialogue in zip(range(first, stop), dialogues, strict=False):
        for _, turn, span in (each for each in wanted if each.dialogue == number):
            yield f"{dialogue.place(turn)}: {_span_in_words(dialogue, turn, span)}"


def _span_in_words(dialogue: Dialogue, turn: int, span: Json) -> str:
    own, start, end = span.get("turn", turn), span["start"], span["end"]
    label, text = span.get("label", "the predicate"), dialogue.turns[turn].text
    if not 0 <= own <= turn or start == end:
        return f"{label} has no span in {shown(text)}"
    text = dialogue.turns[own].text
    return f"{label} at {start}-{end} is {shown(text[max(start, 0) : end])} in {shown(text)}"
