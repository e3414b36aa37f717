"""Dialogues to the shards that the baselines read, whose tokens are the hashes of whole words."""

import re
import zlib
from collections.abc import Sequence

import pyarrow as pa

from dialsweep.batches import shards
from dialsweep.core.dialogue import SPEAKERS, Dialogue, Json, Turn

VERSION = 3
"""Raise this when the same dialogues give other word shards."""

# Chinese, Japanese and Thai put no spaces between words, so there each character is one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
# Python's \w leaves out combining marks, which would cut the words of Indic scripts apart.
_MARKS = "\u0300-\u036f\u0900-\u0dff"
WORD = re.compile(f"(?:(?![{_UNSPACED}])[\\w{_MARKS}])+|\\S")

# A turn here has its text too, since the CRF reads the letters of its words.
_TURN = pa.struct([*shards.SCHEMA.field("turns").type.value_type, ("text", pa.string())])
_SCHEMA = pa.schema([shards.SCHEMA.field("number"), ("turns", pa.list_(_TURN))])


def _turn(turn: Turn) -> Json:
    words = WORD.findall(turn.text.casefold())
    tokens = [zlib.crc32(word.encode(errors="replace")) >> 1 for word in words]
    return {
        "speaker": SPEAKERS.index(turn.speaker),
        "text": turn.text.encode(errors="replace"),
        "tokens": tokens,
        "acts": turn.acts,
        "slots": [slot.to_json() for slot in turn.slots] if turn.has_slot_labels else None,
        **dict.fromkeys(("starts", "ends", "flags"), [0] * len(tokens)),
        **dict.fromkeys(("predicates", "phrases"), ()),
    }


def encode_words(dialogues: Sequence[Dialogue], first_number: int = 0) -> pa.Table:
    rows = [[_turn(turn) for turn in dialogue.turns] for dialogue in dialogues]
    numbers = range(first_number, first_number + len(rows))
    return pa.table({"number": numbers, "turns": rows}, _SCHEMA)
