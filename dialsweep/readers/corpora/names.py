"""Checks the part of a corpus name that follows the colon."""

from collections.abc import Iterable

from dialsweep.messages.errors import InputError


def one_of(corpus: str, part: str, valid: Iterable[str]) -> str:
    """The valid part that matches in any letter case."""
    parts = {each.lower(): each for each in valid}
    if part.lower() not in parts:
        names = ", ".join(f"{corpus}:{each}" for each in parts.values())
        raise InputError(f"There is no corpus {corpus}:{part}. Valid names: {names}.")
    return parts[part.lower()]
