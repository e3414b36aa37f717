"""The rules for a single value, which every format that users write shares."""

import json
import reprlib
from collections.abc import Iterable
from functools import lru_cache

from dialsweep.dialogue import Speaker
from dialsweep.errors import InputError
from dialsweep.prepare.readers.options import Speakers, plain_name

NO_ACT = "-"

_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 70
_SHORT.maxlevel = 2


def shown(value: object) -> str:
    return _SHORT.repr(value)


def checked_text(value: object, name: str, place: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{place}: {name} is {shown(value)}. Write it as text, in quotes.")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"{place}: {name} holds {value[error.start]!a} at character {error.start}, a lone "
            "surrogate. It is often half of an emoji that was cut in two: remove it."
        ) from None
    return value


def checked_name(value: object, name: str, place: str) -> str:
    """An id, a speaker or a label, for which a whole number will do as well."""
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    if text := checked_text(value, name, place).strip():
        return text
    raise InputError(f"{place}: {name} is blank. Fill it in.")


_sides = lru_cache(maxsize=16)(Speakers.sides)


def side_of(name: str, speakers: Speakers) -> Speaker | None:
    return _sides(speakers).get(plain_name(name))


def checked_speaker(value: object, speakers: Speakers, place: str) -> Speaker:
    name = checked_name(value, "the speaker", place)
    if side := side_of(name, speakers):
        return side
    user, system = (
        json.dumps([*names, name], ensure_ascii=False) for names in (speakers.user, speakers.system)
    )
    raise InputError(
        f"{place}: unknown speaker {shown(name)}. Under `data:`, add one of these lines:\n"
        f"  speakers: {{user: {user}}}\n"
        f"  speakers: {{system: {system}}}"
    )


def distinct(acts: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(acts)))


def checked_acts(value: object, separator: str, place: str) -> tuple[str, ...] | None:
    """Reads a list of acts, or acts joined by `separator`. Nothing at all is an unlabelled turn."""
    if value is None:
        return None
    if isinstance(value, list | tuple):
        acts = [checked_name(act, "an act", place) for act in value if act != ""]
    elif isinstance(value, str) and not value.replace(separator, "").strip():
        return None
    else:
        acts = [act.strip() for act in checked_name(value, "acts", place).split(separator)]
    if not any(acts) and value:
        return None
    return distinct(act.lower() for act in acts if act not in ("", NO_ACT))
