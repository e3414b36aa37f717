"""Runs a dialsweep model that was exported to ONNX, with onnxruntime, tokenizers and numpy alone.

    python predict.py < dialogues.jsonl > labelled.jsonl

    from predict import Model
    Model().predict_text("A table for two")

`dialsweep export --onnx` copies this file into the ONNX folder as `predict.py`. dialsweep imports
it too, and trains and predicts with the functions above `Model`. That is why it is one file, which
imports nothing from dialsweep.
"""

import argparse
import json
import math
import os
import re
import sys
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

Json = dict[str, Any]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]

GRAPH, DESCRIPTION, TOKENIZER = "model.onnx", "dialsweep-onnx.json", "tokenizer.json"
SPEAKERS = ("user", "system")
MAX_TURNS = 10_000
ADDED = -1
"""The source of a token that belongs to no turn, such as [CLS]."""
OTHER_SPEAKER = 1
"""The position, in a sequence with a predicate, of the token that stands for the other speaker."""
_SKIN_TONE = re.compile("[\U0001f3fb-\U0001f3ff]")
# Thai, Lao, Tibetan, Burmese, Khmer, Chinese and Japanese, and Korean with its joined particles.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7ff\uf900-\ufaff"
    "\uff66-\uff9f\U00020000-\U0003ffff]"
)
_TAGS_TRIED = 5  # a label is considered only if it has one of some token's best tags


# From text to tokens. All offsets count characters, and ends are exclusive.


def load_tokenizer(file: Path) -> Any:
    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # "[MASK]" in a user's text is only text
    return tokenizer


def trim(text: str, start: int, end: int) -> tuple[int, int]:
    """The span without the spaces at its edges, unless it holds nothing else."""
    piece = text[start:end]
    if piece.isspace():
        return start, end
    return end - len(piece.lstrip()), start + len(piece.rstrip())


def is_attached(character: str) -> bool:
    """Whether a character is written as a part of the one before it, as an accent is."""
    is_joiner = character in "\u200c\u200d" or "\U000e0020" <= character <= "\U000e007f"
    return is_joiner or unicodedata.category(character)[0] == "M"


def _belongs_to_last_token(character: str) -> bool:
    """For a character that no token covers. A letter or a sign can only have been merged."""
    is_visible = unicodedata.category(character)[0] not in "CZ" and character != "\ufffd"
    return is_visible or is_attached(character)


def cuts_word(text: str, at: int) -> bool:
    """Whether an offset lies inside a word. In a script without spaces, a character is a word."""
    if not 0 < at < len(text):
        return False
    pair = text[at - 1 : at + 1]
    are_letters = pair.isalnum() or (pair[1].isalnum() and is_attached(pair[0]))
    return (are_letters and not _UNSPACED.search(pair)) or is_attached(pair[1])


def inside_words(text: str, starts: list[int], ends: list[int]) -> list[bool]:
    """For each token, whether it goes on with the word, or the character, of the one before."""
    pairs = zip(starts[1:], ends, strict=False)
    return [False, *(at < end or (at == end and cuts_word(text, at)) for at, end in pairs)]


def token_offsets(
    text: str, offsets: Iterable[tuple[int, int]], origins: list[int] | None = None
) -> tuple[list[int], list[int]]:
    """The starts and the ends of a turn's tokens, given the offsets that the tokenizer reports.

    The speaker token comes first, with offsets that no span can reach. A tokenizer may drop an
    accent or a vowel sign, or merge two characters and report only the first. Such characters go
    to the token before them, so that a span never ends in the middle of a written character.
    `origins` is from `spelled_out`.
    """
    starts, ends = [-1], [-1]
    for start, end in offsets:
        if origins:
            start, end = origins[min(start, len(origins) - 1)], origins[max(end - 1, 0)] + 1
        if text[start : start + 1].isspace():  # SentencePiece counts the space before a word
            start, end = trim(text, start, end)
        starts.append(start)
        ends.append(end)
    if not text.isascii():
        for token, following in enumerate([*starts[1:], len(text)]):
            while token and ends[token] < following and _belongs_to_last_token(text[ends[token]]):
                ends[token] += 1
    return starts, ends


def spelled_out(text: str, is_unknown: Callable[[str], bool]) -> tuple[str, list[int] | None]:
    """Writes each symbol that the tokenizer lacks as its name, so that 👍 and 👎 differ.

    It also returns where each new character stands in `text`, or None if nothing has changed.
    """
    names = {
        symbol: " " if _SKIN_TONE.match(symbol) else f" {unicodedata.name(symbol, '').lower()} "
        for symbol in (() if text.isascii() else set(text))
        if not symbol.isascii() and unicodedata.category(symbol)[0] in "SPN" and is_unknown(symbol)
    }
    if not names:
        return text, None
    pieces = [names.get(character, character) for character in text]
    return "".join(pieces), [at for at, piece in enumerate(pieces) for _ in piece]


def unknown_test(encode: Callable[[str], Any], unknown: Iterable[int]) -> Callable[[str], bool]:
    """What `spelled_out` takes, for a tokenizer whose `unknown` tokens are given."""
    tokens = set(unknown)
    return lru_cache(4096)(lambda symbol: not tokens.isdisjoint(encode(symbol).ids))


def covering(starts: Sequence[int], ends: Sequence[int], start: int, end: int) -> tuple[int, int]:
    """The first token of a turn that a span of characters touches, and the one after the last."""
    return bisect_right(ends, start, 1), bisect_left(starts, end, 1)


# From turns to the sequence that the encoder reads.


def sequence_sources(
    turn_starts: Any,
    turn: int,
    earliest: int,
    added: int,
    max_length: int,
    context_turns: int | None,
) -> Ints:
    """Which tokens make the sequence for one turn: `added` new ones, its context, and the turn.

    The turns' tokens are numbered straight through, and `turn_starts` gives each turn's first.
    The context reaches back to turn `earliest` at most, and its oldest tokens are cut to fit
    `max_length`. The turn itself is never cut: `windows` splits one that is too long.
    """
    if context_turns is not None:
        earliest = max(earliest, turn - context_turns)
    opener, stop = int(turn_starts[turn]), int(turn_starts[turn + 1])
    start = min(opener, max(int(turn_starts[earliest]), stop - max_length + added))
    sources = np.arange(start - added, stop)
    sources[:added] = ADDED
    return sources


def windows(length: int, opener: int, max_length: int) -> list[tuple[Ints, int]]:
    """Splits a sequence into passes of the encoder. Its last turn starts at position `opener`.

    Each window is the positions that it reads, and how many of the first ones it only repeats:
    [CLS], the speaker's token and the end of the window before. A turn's labels come from the first
    window, and its spans from them all.
    """
    found, overlap = [(np.arange(min(length, max_length)), 0)], max_length // 4
    for start in range(max_length, length, max_length - 2 - overlap):
        stop = min(length, start + max_length - 2 - overlap)
        found.append((np.r_[0, opener, start - overlap : stop], 2 + overlap))
    return found


def locate(sources: Ints, first: int, stop: int) -> tuple[int, int] | None:
    """The positions of a run of tokens in a sequence, or None if any of them was cut."""
    low, high = sources.searchsorted((first, stop)).tolist()
    return (low, high) if high - low == stop - first else None


def slot_positions(ordinary: Mask, current: Mask) -> Ints:
    """The positions that can be tagged with a slot: the words of the current turn."""
    return np.flatnonzero(ordinary & current)


def role_positions(ordinary: Mask, current: Mask, sequence_starts: Ints | int) -> Ints:
    """The positions that can be tagged with a role: every word, and a token for each speaker."""
    wanted = ordinary | current
    wanted[sequence_starts + OTHER_SPEAKER] = True
    return np.flatnonzero(wanted)


# From logits to labels. Tag 0 is O, and label i has B at 2i + 1 and I at 2i + 2.


def softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=np.float64)
    return powers / powers.sum(axis=-1, keepdims=True)


def label_probabilities(logits: Floats, single: bool) -> Floats:
    return softmax(logits) if single else np.exp(-np.logaddexp(0, -logits, dtype=np.float64))


def choose_labels(probabilities: Floats, rule: Json, is_empty: bool) -> list[int]:
    """One turn's labels: all that pass the threshold, or else the most probable if it needs one."""
    if is_empty:
        return []
    passing = [] if rule["single"] else (probabilities > rule["threshold"]).nonzero()[0].tolist()
    needs_one = rule["single"] or rule.get("at_least_one")
    return passing or ([int(probabilities.argmax())] if needs_one else [])


def spans_of(tags: Ints) -> Iterator[tuple[int, int, int]]:
    """(label, first token, last token) of each span in valid tags."""
    listed = tags.tolist()
    for first, tag in enumerate(listed):
        if tag % 2:
            last = first
            while last + 1 < len(listed) and listed[last + 1] == tag + 1:
                last += 1
            yield tag // 2, first, last


class SpanDecoder:
    """Finds the most probable spans that are shaped like those of the training data.

    A span keeps to whole words, unless its label cut words there. It is unlikely to follow another
    without a gap, unless their labels did so there. `habits` has, for each label, its `count`,
    whether it `cuts_words`, and how often it was `followed_by` each label.
    """

    def __init__(self, labels: Sequence[str], habits: Mapping[str, Json]) -> None:
        self._labels = labels
        unknown = {"count": 0, "cuts_words": False, "followed_by": {}}
        self._habits = [habits.get(label, unknown) for label in labels]

    def _adjacent(self, first: int, second: int) -> float:
        """The log of how readily a span of the `second` label directly follows one of the first."""
        together = self._habits[first]["followed_by"].get(self._labels[second], 0)
        chances = min(self._habits[label]["count"] for label in (first, second))
        return math.log((together + 1) / (chances + 1)) * (1 if first == second else 0.5)

    def _transitions(self, labels: list[int]) -> Floats:
        """[between words or inside one, from a tag, to a tag], over O and these labels' tags."""
        scores = np.full((2, 1 + 2 * len(labels), 1 + 2 * len(labels)), -np.inf)
        scores[0, :, 0] = scores[0, 0, 1::2] = 0
        adjacent = [[self._adjacent(first, second) for second in labels] for first in labels]
        scores[0, 1::2, 1::2] = scores[0, 2::2, 1::2] = adjacent
        cuts = [self._habits[label]["cuts_words"] for label in labels]
        may_cut = np.append(True, np.repeat(cuts, 2))
        scores[1] = np.where(np.outer(may_cut, may_cut), scores[0], -np.inf)
        goes_on = np.arange(2, len(may_cut), 2)
        scores[:, goes_on - 1, goes_on] = scores[:, goes_on, goes_on] = 0
        return scores

    def _viterbi(self, logits: Floats, inside: Mask) -> Ints:
        tried = np.argsort(-logits, axis=1)[:, :_TAGS_TRIED]
        labels = np.unique((tried[tried > 0] - 1) // 2)
        tags = np.append(0, 2 * labels[:, None] + [1, 2])
        transitions = self._transitions(labels.tolist())
        best, trail = transitions[0, 0] + logits[0, tags], []
        for scores, is_inside in zip(logits[1:, tags], inside[1:].tolist(), strict=True):
            paths = best[:, None] + transitions[int(is_inside)]
            trail.append(paths.argmax(axis=0))
            best = paths.max(axis=0) + scores
        path = [best.argmax()]
        for previous in reversed(trail):
            path.append(previous[path[-1]])
        return tags[path[::-1]]

    def best_tags(self, logits: Floats, opens: Mask, inside: Mask) -> Ints:
        """`opens` marks the tokens that no span can run on into, and `inside` those in a word."""
        tags = logits.argmax(axis=1)
        before = np.where(opens, 0, np.roll(tags, 1))
        goes_on = tags == before + before % 2
        is_plain = goes_on | (~inside & ((tags == 0) | ((before == 0) & (tags % 2 == 1))))
        for start, stop in pairwise([*np.flatnonzero(opens).tolist(), len(tags)]):
            if not is_plain[start:stop].all():  # otherwise each token's best tag is the best path
                tags[start:stop] = self._viterbi(logits[start:stop], inside[start:stop])
        return tags

    def __call__(
        self, logits: Floats, positions: Ints, ordinary: Mask, inside: Mask
    ) -> Iterator[tuple[int, int, int, float]]:
        """(label, first position, last position, probability) of each span, from [positions, tags].

        A span's probability is that of all its tags, and of the next token not continuing it.
        """
        opens = ~(ordinary[positions] & ordinary[positions - 1])
        tags, shares = self.best_tags(logits, opens, inside[positions]), softmax(logits)
        for label, first, last in spans_of(tags):
            probability = math.prod(float(shares[at, tags[at]]) for at in range(first, last + 1))
            if last + 1 < len(tags) and not opens[last + 1]:
                probability *= 1 - float(shares[last + 1, 2 * label + 2])
            yield label, int(positions[first]), int(positions[last]), probability


def synonym_key(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def slot_fields(slot: Json, turn: str, synonyms: Mapping[str, Mapping[str, str]]) -> Json:
    """A slot's `text` and `value`. `synonyms` go by label, and those under "" serve all labels."""
    key = synonym_key(text := turn[slot["start"] : slot["end"]])
    values = (synonyms.get(label, {}).get(key) for label in (slot["label"], ""))
    return {"text": text, "value": next(filter(None, values), text)}


def tagged_speaker(position: int, ordinary: bool, own: int) -> int | None:
    """The speaker whom a role tagged at this position means, or None if it is on a word."""
    if ordinary:
        return None
    return 1 - own if position == OTHER_SPEAKER else own


def log_odds(probability: float) -> float:
    bounded = min(max(probability, 1e-9), 1 - 1e-9)
    return math.log(bounded / (1 - bounded))


def confidence(probability: float, calibration: Sequence[float] | None) -> float:
    """How often predictions with this probability were right on dev, by Platt's (slope, shift)."""
    slope, shift = calibration or (1, 0)
    return round(0.5 + 0.5 * math.tanh((slope * log_odds(probability) + shift) / 2), 3)


def probability_fields(labels: Sequence[str], probabilities: Floats) -> Json:
    rounded = (round(each, 6) for each in probabilities.tolist())
    return {"probabilities": dict(zip(labels, rounded, strict=True))}


def scope_fields(distance: float) -> Json:
    """The distance is scaled so that the limit, which was chosen on dev, is 1."""
    return {"out_of_scope": distance > 1, "scope_distance": round(distance, 3)}


TRUNCATED = "truncated"
"""The field that marks a turn whose labels come from its first `max_length` tokens alone."""
_FIRST_FIELDS = ("speaker", "text", "acts", "slots", "predicates")


def in_order(turn: Json) -> Json:
    """The turn with the fields of the dialogue format first."""
    return {key: turn[key] for key in _FIRST_FIELDS if key in turn} | turn


def with_given(ours: Json, given: Mapping[str, Any]) -> Json:
    """Adds the user's own fields to ours. One that has a name of ours becomes `given_NAME`.

    What an earlier prediction added is replaced instead, so that output can be read in again.
    """
    for key, value in given.items():
        is_table = key in ("confidence", "probabilities") and isinstance(value, Mapping)
        is_scope = key in ("out_of_scope", "scope_distance") and "scope_distance" in given
        if is_table or is_scope or (key == TRUNCATED and "confidence" in given):
            continue
        name = key
        while name in ours or (name != key and name in given):
            name = f"given_{name}"
        ours[name] = value
    return ours


def utterances(texts: str | Iterable[str], speakers: Sequence[int]) -> list[Json]:
    """Each text as a dialogue of one turn, by the user unless only the system has labels."""
    listed = [texts] if isinstance(texts, str) else texts
    return [{"turns": [{"speaker": SPEAKERS[min(speakers)], "text": text}]} for text in listed]


NEEDS_PREDICATES = (
    "This model finds the arguments of given predicates, so text alone is not enough. Give "
    '`predict` turns such as {"speaker": "user", "text": "I like it", "predicates": [{"start": 2, '
    '"end": 6}]}.'
)


def json_line(dialogue: Json) -> bytes:
    """A lone surrogate, which a user's own field may hold, is written as JSON's escape for it."""
    return json.dumps(dialogue, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


# The exported model. dialsweep itself uses what follows only to check an export.


class InputError(ValueError):
    """A dialogue cannot be read. The message gives the place and the fix."""


class _Turn(NamedTuple):
    speaker: int
    text: str
    predicates: list[Json]
    given: Json
    """The user's own fields."""


class _Tokenized(NamedTuple):
    """A dialogue's tokens, numbered straight through. Each turn opens with its speaker's token."""

    ids: Ints
    starts: list[int]
    ends: list[int]
    inside: list[bool]
    turn_starts: list[int]
    vectors: list[Floats]
    """In a pooled model, the vector of each turn that has been encoded so far."""


class _Sequence(NamedTuple):
    turn: int
    speaker: int
    sources: Ints
    current: Mask


def _field(fields: Any, place: str, kind: type, *keys: str) -> Any:
    """The value of the first of the keys that has one."""
    if not isinstance(fields, Mapping):
        raise InputError(f"{place} is {fields!r:.70}. Write it as an object, in {{...}}.")
    for key in keys:
        if (value := fields.get(key)) is not None:
            if not isinstance(value, kind):
                raise InputError(f"{place}: {key} is {value!r:.70}. Write a {kind.__name__}.")
            return value
    raise InputError(f"{place}: no {keys[-1]!r} among the keys {list(fields)!r:.200}. Add it.")


def _offset(fields: Any, key: str, place: str) -> int:
    value = _field(fields, place, object, key)
    if type(value) not in (int, float) or not abs(value) < 2**31 or value != int(value):
        raise InputError(f"{place}: {key} is {value!r:.70}. Write a whole number, without quotes.")
    return int(value)


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return re.sub(r"[\s_\-\ufeff]+", "", unicodedata.normalize("NFKC", name)).casefold()


def _text_encoder(file: Path, *, needs_offsets: bool) -> Callable[[str], Any]:
    """A plain `pip install tokenizers` gives 1.x, which has another interface and no offsets."""
    if not hasattr(Tokenizer, "compile"):
        return partial(load_tokenizer(file).encode, add_special_tokens=False)
    if needs_offsets:
        raise ImportError(
            "This model finds spans, and tokenizers 1.x does not say where its tokens are in the "
            "text. Run: pip install 'tokenizers<1'"
        )
    options = {"encode_special_tokens": True, "padding": None, "truncation": None}
    editable: Any = Tokenizer.from_file(str(file))
    return partial(editable.compile().encode, add_special_tokens=False, **options)


class Model:
    """An exported ONNX folder, ready to label dialogues. By default it is this file's folder.

    It gives what `dialsweep.load(...).predict` gives for dialogues in the native format. Several
    threads may share one. `threads` is how many cores one call may use.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None, *, threads: int = 1) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        path = Path(__file__).parent if folder is None else Path(folder)
        self._about: Json = json.loads((path / DESCRIPTION).read_bytes())
        self._heads: list[Json] = self._about["heads"]
        self._has_predicates = any(head["kind"] == "roles" for head in self._heads)
        self._has_spans = self._heads[-1]["kind"] != "acts"
        self._decoder = SpanDecoder(self._heads[-1]["labels"], self._heads[-1].get("habits", {}))
        self._encode_text = _text_encoder(path / TOKENIZER, needs_offsets=self._has_spans)
        self._is_unknown = unknown_test(self._encode_text, self._about.get("spelled_tokens", ()))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(
            path / GRAPH, options, providers=["CPUExecutionProvider"]
        )
        self._outputs = [head["output"] for head in self._heads]
        self._outputs += ["scope_distance"] * self._about["reject"]
        shapes = {each.name: each.shape for each in self._session.get_inputs()}
        self._earlier_shape: list[int] | None = shapes.get("earlier")
        self._outputs += ["turn_vector"] * bool(self._earlier_shape)

    @overload
    def predict_text(self, text: str, *, probabilities: bool = False) -> Json: ...
    @overload
    def predict_text(self, text: list[str], *, probabilities: bool = False) -> list[Json]: ...
    def predict_text(self, text: Any, *, probabilities: bool = False) -> Any:
        """Labels one utterance, or each of a list, without context. Each result is a turn."""
        if self._has_predicates:
            raise InputError(NEEDS_PREDICATES)
        dialogues = utterances(text, self._about["speakers"])
        turns = [each["turns"][0] for each in self.predict(dialogues, probabilities=probabilities)]
        return turns[0] if isinstance(text, str) else turns

    def predict(self, data: Json | Iterable[Json], *, probabilities: bool = False) -> list[Json]:
        """Labels one dialogue or several, and returns a list. Given labels are replaced."""
        return [
            self._label(dialogue, f"dialogue {number}", f"dialogue {number}", probabilities)
            for number, dialogue in enumerate([data] if isinstance(data, Mapping) else data, 1)
        ]

    def predict_lines(
        self, lines: Iterable[bytes], *, probabilities: bool = False
    ) -> Iterator[Json]:
        """Labels JSON Lines, each line as soon as it arrives."""
        for number, line in enumerate(lines, 1):
            try:
                content = line.decode().lstrip("\ufeff").strip()
                dialogue = json.loads(content, strict=False) if content else {"turns": []}
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"line {number}: not valid JSON in UTF-8 ({error}). JSON Lines has one whole "
                    "dialogue on each line."
                ) from None
            result = self._label(dialogue, f"line {number}", f"line:{number}", probabilities)
            if result["turns"]:  # raw logs hold conversations in which nothing was said
                yield result

    def run(
        self, tokens: Ints, current: Mask, predicate: Mask, earlier: Sequence[Floats] = ()
    ) -> list[Floats]:
        """The graph's outputs for one sequence: each head's logits, then any scope distance.

        A pooled model with context takes the vectors of the `earlier` turns, oldest first, and its
        last output is this turn's vector.
        """
        fixed = {}
        if self._earlier_shape:
            latest = earlier[: -self._earlier_shape[0] - 1 : -1]
            fixed["earlier"] = np.zeros(self._earlier_shape, np.float32)
            for row, vector in enumerate(latest):
                fixed["earlier"][row] = vector
        outputs: list[Floats] = []
        for at, repeated in windows(len(tokens), int(current.argmax()), self._about["max_length"]):
            inputs = {"tokens": tokens[at], "current": current[at], "predicate": predicate[at]}
            own = self._session.run(self._outputs, inputs | fixed)
            outputs = [
                np.concatenate([old, new[repeated:]]) if old.ndim == 2 else old
                for old, new in zip(outputs, own, strict=False)
            ] or own
        return outputs

    def _read_turn(self, fields: Any, place: str) -> _Turn:
        reading = self._about["reading"]
        text = _field(fields, place, str, reading["text"], "text")
        name = "user"
        if reading["speaker"]:
            name = str(_field(fields, place, object, reading["speaker"], "speaker")).strip()
        side = reading["sides"].get(_plain(name), reading["others"])
        if side is None:
            raise InputError(f"{place}: unknown speaker {name!r:.70}. Write user or system.")
        if not text.isascii() and re.search("[\ud800-\udfff]", text):
            raise InputError(f"{place}: the text holds a lone surrogate. Remove it.")
        listed = fields.get("predicates") and _field(fields, place, list, "predicates")
        predicates = [
            {key: _offset(each, key, f"{place}.predicates[{index}]") for key in ("start", "end")}
            for index, each in enumerate(listed or ())
        ]
        given = {key: value for key, value in fields.items() if key not in reading["known"]}
        if name not in SPEAKERS:
            given = {"given_speaker" if "speaker_name" in given else "speaker_name": name} | given
        return _Turn(SPEAKERS.index(side), text, predicates, given)

    def _label(self, fields: Any, place: str, default_id: str, probabilities: bool) -> Json:
        if probabilities and not any(head["kind"] == "acts" for head in self._heads):
            raise InputError("Probabilities are those of turn labels, and this model has none.")
        if isinstance(fields, Mapping) and "turns" not in fields:
            raise InputError(
                f"{place}: no 'turns' among the keys {list(fields)!r:.200}. This file reads only "
                'dialogues such as {"turns": [{"speaker": "user", "text": "Hello"}]}.'
            )
        listed = _field(fields, place, list, "turns")
        if len(listed) > MAX_TURNS:
            raise InputError(f"{place}: the dialogue has more than {MAX_TURNS:,} turns. Split it.")
        turns = [self._read_turn(each, f"{place}, turns[{at}]") for at, each in enumerate(listed)]
        tokens = self._tokenize(turns)
        results = [self._label_turn(tokens, *each, probabilities) for each in enumerate(turns)]
        keys = self._about["reading"]["ids"]
        id_key = next((key for key in keys if fields.get(key) is not None), "id")
        name = str(default_id if fields.get(id_key) in (None, "") else fields[id_key]).strip()
        given = {key: value for key, value in fields.items() if key not in (id_key, "turns")}
        return with_given({"id": name, "turns": results}, given)

    def _tokenize(self, turns: list[_Turn]) -> _Tokenized:
        ids, starts, ends, inside, turn_starts = [], [], [], [], [0]
        for turn in turns:
            text, origins = spelled_out(turn.text, self._is_unknown)
            encoding = self._encode_text(text)
            ids += [self._about["speaker_tokens"][turn.speaker], *encoding.ids]
            turn_starts.append(len(ids))
            if self._has_spans:
                own_starts, own_ends = token_offsets(turn.text, encoding.offsets, origins)
                starts += own_starts
                ends += own_ends
                inside += inside_words(turn.text, own_starts, own_ends)
        return _Tokenized(np.array(ids, np.int64), starts, ends, inside, turn_starts, [])

    def _label_turn(self, tokens: _Tokenized, at: int, turn: _Turn, probabilities: bool) -> Json:
        result: Json = {"speaker": SPEAKERS[turn.speaker], "text": turn.text}
        if self._has_predicates:
            for predicate in turn.predicates:
                if marked := self._predicate_tokens(tokens, at, turn.text, **predicate):
                    sequence, [logits] = self._encode(tokens, at, turn.speaker, marked)
                    predicate["arguments"] = self._spans(turn, tokens, sequence, logits)
        elif turn.speaker in self._about["speakers"]:
            sequence, outputs = self._encode(tokens, at, turn.speaker)
            result["acts"] = []
            for head, logits in zip(self._heads, outputs, strict=False):
                if head["kind"] == "acts":
                    result |= self._acts(head, logits, probabilities, sequence.current.sum() == 1)
                    if len(sequence.sources) > self._about["max_length"]:
                        result[TRUNCATED] = True
                else:
                    result["slots"] = self._spans(turn, tokens, sequence, logits)
            if self._about["reject"]:
                result |= scope_fields(float(outputs[len(self._heads)]))
        elif self._earlier_shape:
            self._encode(tokens, at, turn.speaker)
        if turn.predicates:
            result["predicates"] = turn.predicates
        return with_given(in_order(result), turn.given)

    @staticmethod
    def _predicate_tokens(
        tokens: _Tokenized, turn: int, text: str, start: int, end: int
    ) -> tuple[int, int] | None:
        if not 0 <= start < end <= len(text):
            return None
        own = slice(*tokens.turn_starts[turn : turn + 2])
        first, stop = covering(tokens.starts[own], tokens.ends[own], *trim(text, start, end))
        return (own.start + first, own.start + stop) if first < stop else None

    def _encode(
        self, tokens: _Tokenized, turn: int, speaker: int, marked: tuple[int, int] | None = None
    ) -> tuple[_Sequence, list[Floats]]:
        about = self._about
        added = [about["cls"], about["speaker_tokens"][1 - speaker]] if marked else [about["cls"]]
        context = 0 if about.get("pooled") else about["context_turns"]
        sources = sequence_sources(
            tokens.turn_starts, turn, 0, len(added), about["max_length"], context
        )
        ids, predicate = tokens.ids[sources], np.zeros(len(sources), bool)
        ids[: len(added)] = added
        if marked and (place := locate(sources, *marked)):
            predicate[slice(*place)] = True
        sequence = _Sequence(turn, speaker, sources, sources >= tokens.turn_starts[turn])
        outputs = self.run(ids, sequence.current, predicate, tokens.vectors)
        if self._earlier_shape:
            tokens.vectors.append(outputs[-1])
        return sequence, outputs

    @staticmethod
    def _acts(head: Json, logits: Floats, with_probabilities: bool, is_empty: bool) -> Json:
        shares = label_probabilities(logits, head["single"])
        chosen = {
            head["labels"][index]: confidence(float(shares[index]), head["calibration"])
            for index in choose_labels(shares, head, is_empty)
        }
        fields = {"acts": list(chosen), "confidence": chosen}
        return fields | probability_fields(head["labels"], shares) if with_probabilities else fields

    def _spans(
        self, turn: _Turn, tokens: _Tokenized, sequence: _Sequence, logits: Floats
    ) -> list[Json]:
        head = self._heads[-1]
        sources, are_slots = sequence.sources.tolist(), head["kind"] == "slots"
        inside = np.array([tokens.inside[each] for each in sources])
        ordinary = np.array([each != ADDED and tokens.starts[each] >= 0 for each in sources])
        positions = (
            slot_positions(ordinary, sequence.current)
            if are_slots
            else role_positions(ordinary, sequence.current, 0)
        )
        found, spans = [], self._decoder(logits[positions], positions, ordinary, inside)
        for label, first, last, probability in spans:
            span = {"label" if are_slots else "role": head["labels"][label]}
            speaker = tagged_speaker(first, ordinary[first], sequence.speaker)
            if speaker is not None:
                span["speaker"] = SPEAKERS[speaker]
            else:
                if not are_slots:
                    span["turn"] = bisect_right(tokens.turn_starts, sources[first]) - 1
                span |= {"start": tokens.starts[sources[first]], "end": tokens.ends[sources[last]]}
            span |= slot_fields(span, turn.text, head.get("synonyms", {})) if are_slots else {}
            found.append(span | {"confidence": confidence(probability, head["calibration"])})
        return found


def main() -> None:
    parser = argparse.ArgumentParser(description="Labels JSON Lines dialogues on standard input.")
    parser.add_argument("--probabilities", action="store_true", help="adds each act's probability")
    parser.add_argument("--threads", type=int, default=1, help="how many cores to use (default: 1)")
    flags = parser.parse_args()
    try:
        model = Model(threads=flags.threads)
        for dialogue in model.predict_lines(sys.stdin.buffer, probabilities=flags.probabilities):
            sys.stdout.buffer.write(json_line(dialogue))
            sys.stdout.buffer.flush()
    except (InputError, ImportError) as error:
        parser.exit(2, f"Error: {error}\n")
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os._exit(0)


if __name__ == "__main__":
    main()
