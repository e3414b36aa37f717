"""Files whose name does not give their format, and plain lines of text."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from dialsweep.messages.errors import InputError
from dialsweep.readers.columns import named_columns
from dialsweep.readers.conll import looks_like_conll
from dialsweep.readers.delimited import find_header
from dialsweep.readers.json_files import holds_lines
from dialsweep.readers.options import Columns
from dialsweep.readers.reading import SAMPLE_ROWS, Reading
from dialsweep.readers.rows import FileRow
from dialsweep.readers.streams import id_stem, read_lines

_JSON_START = re.compile(r'\{\s*("|$)|\[\s*(\{|$)')
_SEPARATOR = re.compile(r"\t|[,;|](?! )")


def _top(path: Path) -> list[str]:
    return list(islice(read_lines(path), SAMPLE_ROWS))


def tsv_format(path: Path, columns: Columns) -> str:
    """CoNLL files are often named .tsv."""
    top = _top(path)
    is_table = find_header(top, columns)[0].known > 1 or not looks_like_conll(top)
    return "delimited" if is_table else "conll"


def text_format(path: Path, columns: Columns) -> str:
    """Tells JSON, a table, CoNLL and plain lines apart by the first lines."""
    if holds_lines(path):
        return "lines"
    top = _top(path)
    filled = [line.strip() for line in top if line.strip()]
    (known, _), header, separator = find_header(top, columns)
    if known < 2 and looks_like_conll(top):
        return "conll"
    if filled and _JSON_START.match(filled[0]):
        return "document"
    # A table whose header we do not know gets the error that lists its columns.
    counts = {len(_SEPARATOR.findall(line)) for line in filled}
    is_even = len(filled) > 1 and len(counts) == 1 and counts != {0}
    has_columns = all(separator in line for line in filled) or named_columns([header], columns)
    is_named = known and header.strip() == filled[0] and has_columns
    return "delimited" if known > 1 or is_even or is_named else "plain"


def plain_rows(path: Path, reading: Reading) -> Iterator[FileRow]:
    """Each line that is not blank is one utterance of the user."""
    if reading.labels and not reading.options.inline_slots:
        raise InputError(
            f"{path} holds plain lines of text, which have no labels. Give it as data.unlabeled, "
            "or make it a table with a header such as `text,intent`."
        )
    names = [line.partition(":")[0][:40] for line in _top(path) if ":" in line]
    if {reading.listed_side(name, in_log=True) for name in names} >= {"user", "system"}:
        raise InputError(
            f"{path} is a transcript, whose lines start with the speakers' names, but each plain "
            "line is one utterance of the user. Make a table with dialogue_id, speaker and text."
        )
    for number, line in enumerate(read_lines(path), 1):
        place, utterance = f"{path}, line {number}", line.lstrip("\ufeff").strip()
        if "\0" in utterance:
            raise InputError(f"{place}: this is not text in UTF-8. Save the file as UTF-8.")
        if utterance:
            yield FileRow(place, f"{id_stem(path)}:{number}", {"text": utterance})
