"""BANKING77 (Casanueva et al. 2020): single utterances with one intent each."""

import csv
from collections.abc import Iterator

from dialsweep.core.dialogue import Dialogue, Turn
from dialsweep.readers.corpora import one_of
from dialsweep.readers.corpora.download import fetch
from dialsweep.readers.corpora.nlupp import UPSTREAM


def read(part: str) -> Iterator[Dialogue]:
    split = one_of("banking77", part, ("train", "test"))
    path = fetch(f"banking77/{split}.csv", f"{UPSTREAM}/banking_data/{split}.csv")
    with path.open(encoding="utf-8") as file:
        for number, row in enumerate(csv.DictReader(file), 1):
            turn = Turn("user", row["text"], (row["category"],))
            yield Dialogue(f"{split}:{number}", (turn,))
