"""Dialogues to shards whose tokens are the hashes of whole words, for the linear baseline."""

import re
import zlib
from collections.abc import Sequence

import pyarrow as pa

from dialsweep.batches.shards import SCHEMA
from dialsweep.core.dialogue import SPEAKERS, Dialogue, Json, Turn

# Chinese, Japanese and Thai put no spaces between words, so there each character is one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
# Python's \w leaves out combining marks, which would cut the words of Indic scripts apart.
_MARKS = "\u0300-\u036f\u0900-\u0dff"
_WORD = re.compile(f"(?:(?![{_UNSPACED}])[\\w{_MARKS}])+|\\S")


def _turn(turn: Turn) -> Json:
    words = _WORD.findall(turn.text.casefold())
    tokens = [zlib.crc32(word.encode(errors="replace")) >> 1 for word in words]
    unused = dict.fromkeys(("starts", "ends", "flags"), [0] * len(tokens))
    empty: Json = {key: [] for key in ("slots", "predicates", "phrases")}
    return (
        {"speaker": SPEAKERS.index(turn.speaker), "acts": turn.acts, "tokens": tokens}
        | unused
        | empty
    )


def encode_words(dialogues: Sequence[Dialogue], first_number: int = 0) -> pa.Table:
    rows = [[_turn(turn) for turn in dialogue.turns] for dialogue in dialogues]
    return pa.table(
        {"number": range(first_number, first_number + len(rows)), "turns": rows}, SCHEMA
    )
