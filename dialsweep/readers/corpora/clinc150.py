"""CLINC150 (Larson et al. 2019): single utterances with one intent, or none if out of scope."""

import json
from collections.abc import Iterator

from dialsweep.core.dialogue import Dialogue, Turn
from dialsweep.readers.corpora import one_of
from dialsweep.readers.corpora.download import fetch

UPSTREAM = "clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de/data"
PARTS = [split + scope for scope in ("", "/in_scope") for split in ("train", "val", "test")]


def read(part: str) -> Iterator[Dialogue]:
    split, _, only_in_scope = one_of("clinc150", part, PARTS).partition("/")
    path = fetch("clinc150/data_full.json", f"{UPSTREAM}/data_full.json")
    corpus = json.loads(path.read_bytes())
    for name in [split] if only_in_scope else [split, f"oos_{split}"]:
        for number, (text, intent) in enumerate(corpus[name], 1):
            acts = (intent,) if name == split else ()
            yield Dialogue(f"{name}:{number}", (Turn("user", text, acts),))
