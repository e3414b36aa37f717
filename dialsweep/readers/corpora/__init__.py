"""The public corpora, named like `gsim:sim-M/train`."""

import csv
from collections.abc import Callable, Iterator
from zipfile import BadZipFile

from dialsweep.core.dialogue import Dialogue, Given
from dialsweep.messages.errors import InputError
from dialsweep.readers.corpora import (
    banking77,
    clinc150,
    convlab,
    crosswoz,
    csrl,
    gsim,
    multidogo,
    nlupp,
    sgd,
)
from dialsweep.readers.corpora.download import data_folder

READERS: dict[str, Callable[[str], Iterator[Dialogue]]] = {
    "banking77": banking77.read,
    "clinc150": clinc150.read,
    "convlab": convlab.read,
    "crosswoz": crosswoz.read,
    "csrl": csrl.read,
    "gsim": gsim.read,
    "multidogo": multidogo.read,
    "nlupp": nlupp.read,
    "sgd": sgd.read,
}

_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, csv.Error, BadZipFile)


def is_name(source: str) -> bool:
    corpus, colon, _ = source.partition(":")
    return bool(colon) and corpus.lower() in READERS


def read(source: str, *, labels: bool) -> Iterator[Dialogue]:
    corpus, _, part = source.partition(":")
    corpus = corpus.lower()
    try:
        for each in READERS[corpus](part.strip()):
            dialogue = Dialogue(each.id, each.turns, Given(source))
            yield dialogue if labels else dialogue.without_labels(keep_predicates=True)
    except _DAMAGE as error:
        raise InputError(
            f"{source}: its files under {data_folder() / corpus} cannot be read "
            f"({type(error).__name__}: {error}). Delete them to have them downloaded again."
        ) from None
