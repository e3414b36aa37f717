"""Chinese verbs and noun chunks, from jieba's dictionary tags."""

import re

from dialsweep.phrases.found import Span
from dialsweep.phrases.words import Word

# Demonstrative, Count, Quantifier or unit, adJective, dE (的), Noun, Verb.
_CHUNK = re.compile(r"D?(?:C{1,4}Q?)?(?:J{1,3}E?)?N+|C{1,4}Q")
_CLASSES = {
    **dict.fromkeys(["vn", "an", "s", "t", "j"], "N"),
    "m": "C",
    "mq": "C",
    "q": "Q",
    "a": "J",
    "b": "J",
    "uj": "E",
}
_UNIT = re.compile("[分元块点号天晚人岁年月日米]|小时|分钟|公里")
_DEMONSTRATIVE = re.compile("[这那][个家部些道]?")
_FILLER = re.compile("谢谢[你您]?|再见|拜拜|不?客气|一下")
_SUBJECT = re.compile("[我你您他她它这那]们?(?=.)")


def _segment(text: str) -> tuple[list[Word], list[str]]:
    import rjieba

    # A lone surrogate cannot cross into Rust. One character for another keeps the offsets.
    text = re.sub(r"[\ud800-\udfff]", " ", text)
    words, tags, end = [], [], 0
    for piece, tag in rjieba.tag(text):
        start = text.index(piece, end)
        end = start + len(piece)
        if not piece.isspace():
            words.append(Word(piece, start, end))
            tags.append(tag)
    return words, tags


def _word_class(word: str, tag: str, before: str) -> str:
    if before == "C" and _UNIT.fullmatch(word):
        return "Q"
    if _DEMONSTRATIVE.fullmatch(word):
        return "D"
    if _FILLER.fullmatch(word):
        return "-"
    if tag.startswith("n") or (tag == "v" and before == "E" and len(word) > 1):
        return "N"
    return _CLASSES.get(tag, "V" if tag.startswith("v") else "-")


def _verb(word: Word) -> Span:
    """jieba joins some verbs to their subject: 我查, 这是."""
    subject = _SUBJECT.match(word.text)
    return word.start + (subject.end() if subject else 0), word.end


def tag_chinese(text: str) -> tuple[list[Span], list[Span]]:
    """The verbs and the noun chunks, as character offsets."""
    words, tags = _segment(text)
    classes: list[str] = []
    for word, tag in zip(words, tags, strict=True):
        classes.append(_word_class(word.text, tag, classes[-1] if classes else "-"))
    verbs = [_verb(word) for word, kind in zip(words, classes, strict=True) if kind == "V"]
    matches = _CHUNK.finditer("".join(classes))
    return verbs, [(words[match.start()].start, words[match.end() - 1].end) for match in matches]
