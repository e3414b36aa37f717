"""The public corpora, named like `gsim:sim-M/train`. Each has a module, with a function `read`."""

import csv
from collections.abc import Iterable, Iterator
from importlib import import_module
from pkgutil import iter_modules
from zipfile import BadZipFile

from dialsweep.core.dialogue import Dialogue, Given
from dialsweep.messages.errors import InputError
from dialsweep.readers.corpora.download import data_folder

NAMES = [each.name for each in iter_modules(__path__) if each.name != "download"]

_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, csv.Error, BadZipFile)


def is_name(source: str) -> bool:
    corpus, colon, _ = source.partition(":")
    return bool(colon) and corpus.lower() in NAMES


def read(source: str, *, labels: bool) -> Iterator[Dialogue]:
    corpus, _, part = source.partition(":")
    corpus = corpus.lower()
    try:
        for each in import_module(f"{__name__}.{corpus}").read(part.strip()):
            dialogue = Dialogue(each.id, each.turns, Given(source))
            yield dialogue if labels else dialogue.without_labels(keep_predicates=True)
    except _DAMAGE as error:
        raise InputError(
            f"{source}: its files under {data_folder() / corpus} cannot be read "
            f"({type(error).__name__}: {error}). Delete them to have them downloaded again."
        ) from None


def one_of(corpus: str, part: str, valid: Iterable[str]) -> str:
    """The valid part of a name, after the colon, that matches `part` in any letter case."""
    parts = {each.lower(): each for each in valid}
    if part.lower() not in parts:
        names = ", ".join(f"{corpus}:{each}" for each in parts.values())
        raise InputError(f"There is no corpus {corpus}:{part}. Valid names: {names}.")
    return parts[part.lower()]
