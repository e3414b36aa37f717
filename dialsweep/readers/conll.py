"""Files with a tag for each word: CoNLL, and folders of `seq.in`, `seq.out` and `label`."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from dialsweep.messages.errors import InputError
from dialsweep.readers.reading import SAMPLE_ROWS, Reading
from dialsweep.readers.rows import FileRow
from dialsweep.readers.streams import id_stem, read_lines
from dialsweep.readers.tags import Span, joined_words, tagged_slots
from dialsweep.readers.values import shown

MAX_WORDS = 10_000  # in one utterance
WORDS_FILE = "seq.in"
_SEQ_FILES = {"text": WORDS_FILE, "slots": "seq.out", "acts": "label"}

_TAG = re.compile(r"O|[BIESLUM]-\S.*")
_COMMENT = re.compile(r"#\s?([\w.-]{1,40}) ?[=:](.*)")
_COMMENT_KEYS = {
    **dict.fromkeys(("intent", "intents", "label", "acts"), "acts"),
    **dict.fromkeys(("id", "sent_id"), "id"),
    **{key: key for key in ("text", "speaker", "dialogue_id")},
}
_LABEL_STUDIO_COLUMNS = " -X- _ "


class _Block(NamedTuple):
    """One utterance: what its comments say, and the number and the fields of each other line."""

    comments: dict[str, str]
    words: list[tuple[int, list[str]]]


def _fields(line: str) -> list[str]:
    if _LABEL_STUDIO_COLUMNS in line:  # its labels may hold spaces
        return line.strip().split(_LABEL_STUDIO_COLUMNS, 1)
    if "\t" in line.strip():
        return [field.strip() for field in line.strip().split("\t")]
    return re.findall(r"[^ \t\n]+", line)


def _is_comment(line: str) -> bool:
    """`#` may also be a word, and then a tag follows it."""
    if not line.startswith("#"):
        return False
    fields = _fields(line)
    is_word = (len(fields) == 2 and fields[0] == "#") or _TAG.fullmatch(fields[-1])
    return bool(_COMMENT.match(line)) or (line.startswith("# ") and not is_word)


def _tag_counts(rows: list[list[str]]) -> list[int]:
    """How many rows start with a tag, and how many end with one."""
    return [sum(bool(_TAG.fullmatch(row[at])) for row in rows) for at in (0, -1)]


def looks_like_conll(top: Sequence[str]) -> bool:
    """Whether most of a file's first lines start or end with a tag."""
    rows = [_fields(line) for line in top if line.strip() and not _is_comment(line)]
    rows = [row for row in rows if len(row) > 1]
    if not rows or len({len(row) for row in rows}) > 2:
        return False
    tagged = max(_tag_counts(rows))
    return 2 * tagged > len(rows) or (4 * tagged > len(rows) and not all(map(str.strip, top)))


def _blocks(path: Path) -> Iterator[_Block]:
    block = _Block({}, [])
    for number, line in enumerate(chain(read_lines(path), [""]), 1):
        line = line.lstrip("\ufeff")
        if not line.strip() or line.startswith("-DOCSTART-"):
            if block.words:
                yield block
                block = _Block({}, [])
        elif not _is_comment(line) or (block.words and not _COMMENT.match(line)):
            block.words.append((number, _fields(line)))
            if len(block.words) > MAX_WORDS:
                problem = f"the utterance passes the limit of {MAX_WORDS:,} words"
                raise InputError(f"{path}, line {number}: {problem}. End each with a blank line.")
        elif (found := _COMMENT.match(line)) and (key := _COMMENT_KEYS.get(found[1].lower())):
            if block.words and key in block.comments:
                raise InputError(f"{path}, line {number}: put a blank line before this comment.")
            block.comments[key] = found[2].strip()


def _take_intent(block: _Block) -> _Block:
    """The intent may stand alone on the last line, as in the usual copies of ATIS and SNIPS."""
    if len(block.words) > 1 and len(block.words[-1][1]) == 1 < len(block.words[0][1]):
        return _Block({"acts": block.words[-1][1][0], **block.comments}, block.words[:-1])
    return block


def read_rows(path: Path, reading: Reading) -> Iterator[FileRow]:
    blocks = map(_take_intent, _blocks(path))
    sample = list(islice(blocks, SAMPLE_ROWS))
    first, last = _tag_counts([fields for block in sample for _, fields in block.words])
    unlabeled = {"acts": None} if any("acts" in block.comments for block in sample) else {}
    for number, block in enumerate(chain(sample, blocks), 1):
        place = f"{path}, line {block.words[0][0]}"
        words, tags = _words_and_tags(block, path, tag_first=first > last)
        text, spans = _aligned(block.comments.get("text", ""), words) or joined_words(words)
        slots = tagged_slots(text, spans, tags, place) if tags and reading.labels else None
        name = block.comments.get("id") or f"{id_stem(path)}:{number}"
        yield FileRow(place, name, {**unlabeled, **block.comments, "text": text, "slots": slots})


def _words_and_tags(block: _Block, path: Path, *, tag_first: bool) -> tuple[list[str], list[str]]:
    rows = [fields for _, fields in block.words]
    width = len(rows[0])
    for number, fields in block.words:
        if len(fields) != width or (width > 1 and " " in fields[0] and " " in fields[-1]):
            raise InputError(
                f"{path}, line {number}: {shown(fields)} is not one word with its tag. Give every "
                "line of an utterance the same columns, and put a blank line after the utterance."
            )
    is_numbered = width > 2 and all(row[0] == str(at) for at, row in enumerate(rows, 1))
    word, tag = (-1, 0) if tag_first else (int(is_numbered), -1)
    return [row[word] for row in rows], [row[tag] for row in rows if width > 1]


def _aligned(text: str, words: Sequence[str]) -> tuple[str, list[Span]] | None:
    """Finds the words in the text that a comment gives, which keeps its own spacing."""
    spans, end = [], 0
    for word in words:
        start = text.find(word, end)
        if start < 0 or text[end:start].strip():
            return None
        spans.append((start, end := start + len(word)))
    return None if text[end:].strip() else (text, spans)


def folder_rows(path: Path, reading: Reading) -> Iterator[FileRow]:
    """The files of the folder have one line for each utterance."""
    folder = path if path.is_dir() else path.parent
    paths = {
        key: folder / name
        for key, name in _SEQ_FILES.items()
        if key == "text" or (reading.labels and (folder / name).is_file())
    }
    if reading.labels and len(paths) == 1:
        raise InputError(f"{folder} has no labels. Put `label` or `seq.out` beside {WORDS_FILE}.")
    for number, row in enumerate(zip_longest(*map(read_lines, paths.values())), 1):
        values = {key: line and line.strip() for key, line in zip(paths, row, strict=True)}
        if any(values.values()):
            place = f"{paths['text']}, line {number}"
            if None in values.values() or "" in (values["text"], values.get("slots")):
                raise InputError(f"{place}: only some of the folder's files have this line.")
            yield FileRow(place, f"{id_stem(folder.absolute())}:{number}", values)
