"""The blocks of the schema that training reads, and their base. None of them needs torch."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from dialsweep.messages.errors import suggest


class UnknownKey(ValueError):
    """Carries the misspelt key through pydantic, so that the message can give its line."""

    def __init__(self, key: str, valid: list[str]) -> None:
        super().__init__(f"unknown key. {suggest(key, valid)}")
        self.key = key


class Settings(BaseModel):
    """A block of a config. It cannot be changed, and it refuses a key that it does not know."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if given is None:  # a YAML key with nothing under it
            return {}
        if isinstance(given, dict):
            for key in given:
                if key not in cls.model_fields:
                    raise UnknownKey(str(key), list(cls.model_fields))
        return given


class Switchable(Settings):
    """A block that is on once it is listed. `name: false` is short for `enabled: false`."""

    enabled: bool = True

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, given: Any) -> Any:
        return {"enabled": given} if isinstance(given, bool) else given


def listed(given: Any) -> Any:
    """One name is short for a list of one."""
    return [given] if isinstance(given, str | int) else given


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


_Number = BeforeValidator(_not_boolean)
Count = Annotated[int, Field(ge=1), _Number]
Natural = Annotated[int, Field(ge=0), _Number]
Seed = Annotated[int, Field(ge=0, lt=2**31), _Number]
Positive = Annotated[float, Field(gt=0), _Number]
NonNegative = Annotated[float, Field(ge=0), _Number]
Share = Annotated[float, Field(ge=0, le=1), _Number]
