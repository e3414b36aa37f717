"""Runs a dialsweep model that was exported to ONNX, with onnxruntime, tokenizers and numpy alone.

    python predict.py < dialogues.jsonl > labelled.jsonl

    from predict import Model
    Model().predict_text("A table for two")

`dialsweep export --onnx` copies this file into the ONNX folder as `predict.py`. dialsweep imports
it too, as `dialsweep.standalone`, and trains and predicts with the functions above `Model`. That
is why it is one file, which imports nothing from dialsweep.
"""

import json
import math
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

Json = dict[str, Any]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]

GRAPH, DESCRIPTION, TOKENIZER = "model.onnx", "model.json", "tokenizer.json"
SPEAKERS = ("user", "system")
MAX_TURNS = 10_000
ADDED = -1
"""The source of a token that belongs to no turn, such as [CLS]."""
OTHER_SPEAKER = 1
"""The position, in a sequence with a predicate, of the token that stands for the other speaker."""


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


def token_offsets(text: str, offsets: Iterable[tuple[int, int]]) -> tuple[list[int], list[int]]:
    """The starts and the ends of a turn's tokens, given the offsets that the tokenizer reports.

    The speaker token comes first, with offsets that no span can reach. A tokenizer may drop an
    accent or a vowel sign, or merge two characters and report only the first. Such characters go
    to the token before them, so that a span never ends in the middle of a written character.
    """
    starts, ends = [-1], [-1]
    for start, end in offsets:
        if text[start : start + 1].isspace():  # SentencePiece counts the space before a word
            start, end = trim(text, start, end)
        starts.append(start)
        ends.append(end)
    if not text.isascii():
        for token, following in enumerate([*starts[1:], len(text)]):
            while token and ends[token] < following and _belongs_to_last_token(text[ends[token]]):
                ends[token] += 1
    return starts, ends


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
    The context reaches back to turn `earliest` at most, and its oldest tokens are cut first.
    """
    if context_turns is not None:
        earliest = max(earliest, turn - context_turns)
    opener, stop = int(turn_starts[turn]), int(turn_starts[turn + 1])
    start = max(int(turn_starts[earliest]), stop - max_length + added)
    sources = np.arange(start - added, stop)
    sources[:added] = ADDED
    sources[added] = min(start, opener)  # a turn that is itself cut keeps its speaker token
    return sources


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


def choose_labels(probabilities: Floats, single: bool, threshold: float) -> list[int]:
    """One turn's labels: the most probable, or else all that pass the threshold."""
    if single:
        return [int(probabilities.argmax())]
    return (probabilities > threshold).nonzero()[0].tolist()


def _viterbi(logits: Floats) -> list[int]:
    inside = np.arange(2, logits.shape[1], 2)
    best = logits[0].astype(float)
    best[inside] = -np.inf
    trail = []
    for scores in logits[1:]:
        previous = np.full(len(best), best.argmax())
        previous[inside] = inside - (best[inside - 1] >= best[inside])
        best = best[previous] + scores
        trail.append(previous)
    tags = [int(best.argmax())]
    for previous in reversed(trail):
        tags.append(int(previous[tags[-1]]))
    return tags[::-1]


def best_tags(logits: Floats, opens: Mask) -> Ints:
    """The best valid tags. `opens` marks the tokens that no span can run on into."""
    tags = logits.argmax(axis=1)
    before = np.zeros_like(tags)
    before[1:] = tags[:-1]
    before[opens] = 0
    invalid = (tags > 0) & (tags % 2 == 0) & (before != tags) & (before != tags - 1)
    if invalid.any():
        for start, stop in pairwise([*np.flatnonzero(opens).tolist(), len(tags)]):
            if invalid[start:stop].any():
                tags[start:stop] = _viterbi(logits[start:stop])
    return tags


def spans_of(tags: Ints) -> Iterator[tuple[int, int, int]]:
    """(label, first token, last token) of each span in valid tags."""
    listed = tags.tolist()
    for first, tag in enumerate(listed):
        if tag % 2:
            last = first
            while last + 1 < len(listed) and listed[last + 1] == tag + 1:
                last += 1
            yield tag // 2, first, last


def decode_spans(
    logits: Floats, positions: Ints, ordinary: Mask
) -> Iterator[tuple[int, int, int, float]]:
    """(label, first position, last position, probability) of each span, from [positions, tags].

    A span's probability is that of all its tags, and of the next token not continuing it.
    """
    opens = ~(ordinary[positions] & ordinary[positions - 1])
    tags = best_tags(logits, opens)
    shares = softmax(logits)
    for label, first, last in spans_of(tags):
        probability = math.prod(float(shares[at, tags[at]]) for at in range(first, last + 1))
        if last + 1 < len(tags) and not opens[last + 1]:
            probability *= 1 - float(shares[last + 1, 2 * label + 2])
        yield label, int(positions[first]), int(positions[last]), probability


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


def with_given(ours: Json, given: Mapping[str, Any]) -> Json:
    """Our fields, and then the user's own. One that has a name of ours becomes `given_NAME`."""
    for key, value in given.items():
        name = key
        while name in ours or (name != key and name in given):
            name = f"given_{name}"
        ours[name] = value
    return ours


def json_line(dialogue: Json) -> bytes:
    """A lone surrogate, which a user's own field may hold, is written as JSON's escape for it."""
    return json.dumps(dialogue, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
