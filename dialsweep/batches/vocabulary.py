"""The little that training needs to know of a tokenizer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Vocabulary:
    size: int
    cls: int
    mask: int
    speakers: list[int]
    """The tokens that open a user's turn and a system's."""
    speaker_words: list[list[int]]
    """For each of those, the ordinary tokens whose mean embedding it starts from."""
    spells_symbols: bool = True
    """Whether a symbol that the tokenizer lacks, such as an emoji, is read as its name."""

    @property
    def specials(self) -> list[int]:
        return [self.cls, self.mask, *self.speakers]
