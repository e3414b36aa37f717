"""Turns dialogues into the rows of a shard: tokens, with the annotations aligned to them."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa

from dialsweep.batches.shards import INSIDE_WORD, SCHEMA, SPECIAL, UNUSABLE, VERB, WORD_START
from dialsweep.batches.vocabulary import Vocabulary
from dialsweep.core.dialogue import ABSENT, SPEAKERS, Argument, Dialogue, Json, Predicate, Turn
from dialsweep.data.places import SHOWN
from dialsweep.phrases import Phrases
from dialsweep.readers.values import shown
from dialsweep.serving.standalone import (
    covering,
    inside_words,
    is_attached,
    load_tokenizer,
    spelled_out,
    token_offsets,
    trim,
    unknown_test,
)

PhraseFinder = Callable[[Sequence[str]], list[Phrases]]

# Why an annotation will count as a miss, in words that follow a count.
NOT_IN_TEXT = "with a value that is not in the text"
OUTSIDE = "outside their text, or empty"
OVERLAPPING = "overlapping another"
INSIDE_TOKEN = "starting or ending inside a token"

_HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff]")


@dataclass
class _Tokens:
    """One turn. The speaker token comes first, with offsets that no span can reach."""

    text: str
    ids: list[int]
    starts: list[int]
    ends: list[int]
    flags: list[int]
    place: str

    def covering(self, start: int, end: int) -> tuple[int, int]:
        return covering(self.starts, self.ends, start, end)

    def snap(self, start: int, end: int, first: int, stop: int) -> tuple[int, int]:
        """Moves a span's edges to those of its tokens, where no model could tell the two apart.

        That is so for characters that no token covers, such as a zero-width space, and for an
        accent that the span leaves out although it has the letter.
        """
        last_end = self.ends[stop - 1]
        is_whole = all(map(is_attached, self.text[end:last_end]))
        return max(start, self.starts[first]), last_end if is_whole else end


def _tokens(
    text: str, encoding: Any, origins: list[int] | None, speaker_token: int, place: str
) -> _Tokens:
    starts, ends = token_offsets(text, encoding.offsets, origins)
    flags, previous, has_han = [SPECIAL], None, bool(_HAN.search(text))
    for (before, start), word in zip(pairwise(starts), encoding.word_ids, strict=True):
        opens = word != previous or (has_han and start > before and _HAN.match(text, start))
        flags.append(WORD_START if opens else 0)
        previous = word
    inside = inside_words(text, starts, ends)
    flags = [flag | INSIDE_WORD * is_in for flag, is_in in zip(flags, inside, strict=True)]
    return _Tokens(text, [speaker_token, *encoding.ids], starts, ends, flags, place)


class ShardEncoder:
    """Tokenises dialogues, for the shards that training reads and for a `Predictor`.

    No annotation is dropped. One that cannot be tagged is stored as unusable, so that it still
    counts as a miss in the scores, and its reason is counted in `misses`.
    """

    def __init__(
        self, tokenizer: Path, vocabulary: Vocabulary, find_phrases: PhraseFinder | None = None
    ) -> None:
        self._tokenizer = load_tokenizer(tokenizer / "tokenizer.json")
        self._speaker_tokens = dict(zip(SPEAKERS, vocabulary.speakers, strict=True))
        unknown = map(self._tokenizer.token_to_id, ("[UNK]", "<unk>"))
        self._unknown = {token for token in unknown if token is not None}
        self.spelled_tokens = sorted(self._unknown) if vocabulary.spells_symbols else []
        """A symbol that would become one of these is read as its name instead."""
        self._find_phrases = find_phrases
        self.reset()

    def reset(self) -> None:
        """Starts the counts again."""
        kinds = ("slots", "predicates", "arguments")
        self.unknown_tokens = self.verbs = 0
        self.misses: dict[str, Counter[str]] = {kind: Counter() for kind in kinds}
        self.places: dict[str, list[str]] = {kind: [] for kind in kinds}
        """Where the first few misses of each kind stand. They quote the user's text."""

    def __call__(self, dialogues: Sequence[Dialogue], first_number: int = 0) -> pa.Table:
        turns = [turn for dialogue in dialogues for turn in dialogue.turns]
        places = (each.place(at) for each in dialogues for at in range(len(each.turns)))
        texts = [turn.text for turn in turns]
        encode = partial(self._tokenizer.encode, add_special_tokens=False)
        is_unknown = unknown_test(encode, self.spelled_tokens)
        spelled = [spelled_out(text, is_unknown) for text in texts]
        encodings = self._tokenizer.encode_batch(
            [text for text, _ in spelled], add_special_tokens=False
        )
        tokenized = (
            _tokens(turn.text, encoding, origins, self._speaker_tokens[turn.speaker], place)
            for turn, encoding, (_, origins), place in zip(
                turns, encodings, spelled, places, strict=True
            )
        )
        phrases = iter(self._find_phrases(texts) if self._find_phrases else ())
        rows = []
        for dialogue in dialogues:
            tokens = list(islice(tokenized, len(dialogue.turns)))
            numbered = enumerate(dialogue.turns)
            rows.append(
                [self._turn(turn, at, tokens, next(phrases, None)) for at, turn in numbered]
            )
        numbers = range(first_number, first_number + len(rows))
        return pa.table({"number": numbers, "turns": rows}, SCHEMA)

    def _turn(
        self, turn: Turn, index: int, dialogue: list[_Tokens], phrases: Phrases | None
    ) -> Json:
        tokens = dialogue[index]
        self.unknown_tokens += sum(map(tokens.ids.count, self._unknown))
        self.verbs += len(phrases.verbs) if phrases else 0
        taken: set[tuple[int, int]] = set()
        slots = [
            {"label": slot.label, "turn": index}
            | self._align("slots", tokens, index, slot.start, slot.end, taken)
            for slot in turn.slots
        ]
        return {
            "speaker": SPEAKERS.index(turn.speaker),
            "acts": turn.acts,
            "slots": slots if turn.has_slot_labels else None,
            "predicates": [self._predicate(each, index, dialogue) for each in turn.predicates],
            "phrases": _mark_phrases(tokens, phrases) if phrases else [],
            "tokens": tokens.ids,
            "starts": tokens.starts,
            "ends": tokens.ends,
            "flags": tokens.flags,
        }

    def _predicate(self, predicate: Predicate, turn: int, dialogue: list[_Tokens]) -> Json:
        place = self._align(
            "predicates", dialogue[turn], turn, predicate.start, predicate.end, set()
        )
        if predicate.arguments is None:
            return place
        taken: set[tuple[int, int]] = set()
        arguments = [
            {"label": argument.role} | self._argument(argument, turn, dialogue, taken)
            for argument in predicate.arguments
        ]
        return place | {"arguments": arguments}

    def _argument(
        self, argument: Argument, latest: int, dialogue: list[_Tokens], taken: set[tuple[int, int]]
    ) -> Json:
        turn, miss = argument.turn, partial(self._miss, "arguments", dialogue[latest])
        if argument.speaker:
            speaker = SPEAKERS.index(argument.speaker)
            if (ABSENT, speaker) in taken:
                return {"turn": ABSENT} | miss(OVERLAPPING, speaker, speaker)
            taken.add((ABSENT, speaker))
            return {"turn": ABSENT, "start": speaker, "end": speaker, "first": 0, "stop": 1}
        if not 0 <= turn <= latest:
            return {"turn": latest + 1} | miss(OUTSIDE, argument.start, argument.end)
        place = self._align("arguments", dialogue[turn], turn, argument.start, argument.end, taken)
        return {"turn": turn} | place

    def _miss(self, kind: str, tokens: _Tokens, reason: str, start: int, end: int) -> Json:
        self.misses[kind][reason] += 1
        if len(self.places[kind]) < SHOWN:
            span = f"{start}-{end} is {shown(tokens.text[start:end])} in " * (0 <= start < end)
            self.places[kind].append(f"{tokens.place}: {span}{shown(tokens.text)}")
        return {"start": start, "end": end, "first": UNUSABLE, "stop": UNUSABLE}

    def _align(
        self,
        kind: str,
        tokens: _Tokens,
        turn: int,
        start: int,
        end: int,
        taken: set[tuple[int, int]],
    ) -> Json:
        """Finds a span's tokens. Of two spans that overlap, the first is kept."""
        if start == end == ABSENT:
            return self._miss(kind, tokens, NOT_IN_TEXT, start, end)
        if not 0 <= start < end <= len(tokens.text):
            return self._miss(kind, tokens, OUTSIDE, start, end)
        start, end = trim(tokens.text, start, end)
        first, stop = tokens.covering(start, end)
        if first >= stop:
            return self._miss(kind, tokens, OUTSIDE, start, end)
        covered = {(turn, token) for token in range(first, stop)}
        if covered & taken:
            return self._miss(kind, tokens, OVERLAPPING, start, end)
        taken |= covered
        start, end = tokens.snap(start, end, first, stop)
        if kind != "predicates" and (tokens.starts[first], tokens.ends[stop - 1]) != (start, end):
            self._miss(kind, tokens, INSIDE_TOKEN, start, end)  # its whole tokens are still learnt
        cuts = any(flag & INSIDE_WORD for flag in tokens.flags[first : stop + 1 : stop - first])
        return {"start": start, "end": end, "first": first, "stop": stop, "cuts_word": cuts}


def _mark_phrases(tokens: _Tokens, phrases: Phrases) -> list[Json]:
    """Flags the verbs' tokens, and returns the noun phrases."""
    for start, end in phrases.verbs:
        for token in range(*tokens.covering(start, end)):
            tokens.flags[token] |= VERB
    spans = ((*tokens.covering(start, end), weight) for start, end, weight in phrases.spans)
    return [{"first": a, "stop": b, "weight": weight} for a, b, weight in spans if a < b]
