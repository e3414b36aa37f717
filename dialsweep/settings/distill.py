"""The `distill` block of a config."""

from typing import Annotated

from pydantic import Field, field_validator

from dialsweep.core.dialogue import Json
from dialsweep.settings import Count, Share, Switchable

WINNER = "winner"
"""The name under which the winning config's own model is offered beside the students."""


class DistillSettings(Switchable):
    """`distill`: which runs are blended into a teacher, and which students learn from it."""

    teachers: Count | Annotated[list[Json], Field(min_length=1)] = 4
    """At most this many of a sweep's best runs. An exported config lists each one's overrides."""
    students: Annotated[dict[str, Json | None], Field(min_length=1)] = Field(default={"same": {}})
    """Each student is the winner's config with these overrides."""
    mask_rate: Share = 0.1
    """The share of a student's unlabelled tokens that is masked. The teacher sees them all."""
    max_turns: Count = 20_000
    """The teachers label about this many unlabelled turns at most."""

    @field_validator("students")
    @classmethod
    def _names_are_free(cls, students: dict[str, Json | None]) -> dict[str, Json | None]:
        if taken := sorted(students.keys() & {WINNER, "linear"}):
            raise ValueError(f"{taken[0]!r} is the name of another model. Choose another name.")
        return students
