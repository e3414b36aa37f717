"""What a user can say about the layout of their files."""

import re
import unicodedata
from functools import lru_cache
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from dialsweep.core.dialogue import SPEAKERS, Speaker
from dialsweep.settings import Settings, listed


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """The form in which names are compared, so that `Dialogue ID` is `dialogue_id`."""
    return re.sub(r"[\s_\-\ufeff]+", "", unicodedata.normalize("NFKC", name)).casefold()


_Names = Annotated[tuple[str, ...], BeforeValidator(listed)]
_Column = Annotated[str | Literal[False], Field(union_mode="left_to_right")]


class Speakers(Settings):
    """`data.speakers`: the names that stand for the user and for the system."""

    user: _Names = ("user", "customer", "human")
    system: _Names = ("system", "agent", "assistant")
    others: Speaker | None = None
    """The side of every name that is not listed. Without it, such a name is refused."""

    @model_validator(mode="after")
    def _one_side_each(self) -> Self:
        users = {plain_name(name) for name in ("user", *self.user)}
        for name in ("system", *self.system):
            if plain_name(name) in users:
                raise ValueError(
                    f"{name!r} stands for both the user and the system. "
                    "Write out both lists, with that name in one of them."
                )
        return self

    def sides(self) -> dict[str, Speaker]:
        return {
            plain_name(name): side for side in SPEAKERS for name in (side, *getattr(self, side))
        }


class Columns(Settings):
    """`data.columns`: the user's names for columns and JSON keys. `false` says there is none."""

    dialogue_id: _Column = "dialogue_id"
    speaker: _Column = "speaker"
    text: str = "text"
    acts: _Column = "acts"
    turn: _Column = "turn"
    slots: _Column | None = None

    def name(self, key: str) -> str:
        """The user's name for a key, or else the key itself."""
        return getattr(self, key) or key


class ReadOptions(Settings):
    """The keys under `data` that say how files are read. An exported model keeps them."""

    speakers: Speakers = Speakers()
    columns: Columns = Columns()
    label_separator: Annotated[str, Field(min_length=1)] = "|"
    inline_slots: bool = False
    """Whether `[value](slot)` in a text marks a slot."""
    tsv_quotes: bool = True
    """False makes a quote in a tab-separated file an ordinary character."""
    sheet: str | None = None
    """Needed only where several sheets of a workbook hold dialogues."""
