"""What a user can say about the layout of their files."""

import re
import unicodedata
from functools import lru_cache
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from dialsweep.dialogue import SPEAKERS, Speaker
from dialsweep.settings import Settings, listed


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """The form in which names are compared, so that `Dialogue ID` is `dialogue_id`."""
    return re.sub(r"[\s_\-\ufeff]+", "", unicodedata.normalize("NFKC", name)).casefold()


_Names = Annotated[tuple[str, ...], BeforeValidator(listed)]


class Speakers(Settings):
    user: _Names = ("user", "customer", "human")
    system: _Names = ("system", "agent", "assistant")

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
    dialogue_id: str = "dialogue_id"
    speaker: str = "speaker"
    text: str = "text"
    acts: str = "acts"
    turn: str = "turn"


class ReadOptions(Settings):
    speakers: Speakers = Speakers()
    columns: Columns = Columns()
    label_separator: Annotated[str, Field(min_length=1)] = "|"
    sheet: str | None = None
    """Needed only where several sheets of a workbook hold dialogues."""
