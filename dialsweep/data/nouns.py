"""The user's own words for their data, for messages and reports. It needs no torch."""

from typing import NamedTuple


class Nouns(NamedTuple):
    """What to call a label, a turn and a dialogue. Each is singular, and takes `s` in the plural.

    `Sets.nouns` has those of a config's data. The defaults suit any data.
    """

    label: str = "label"
    turn: str = "turn"
    dialogue: str = "dialogue"


def nouns_for(dialogues: int, turns: int) -> Nouns:
    """Data in which every dialogue has one turn was given as utterances and their intents."""
    return Nouns("intent", "utterance", "utterance") if dialogues == turns else Nouns()
