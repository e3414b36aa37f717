"""Chinese verbs and noun chunks, from jieba's dictionary tags."""

import re

from dialsweep.prepare.phrases.found import Span
from dialsweep.prepare.phrases.words import Word

_CHUNK = re.compile(r"D?(?:C{1,4}Q?)?(?:J{1,3}E?)?N+|C{1,4}Q")
_UNITS = frozenset(
    [
        "分",
        "元",
        "块",
        "点",
        "号",
        "天",
        "晚",
        "人",
        "岁",
        "年",
        "月",
        "日",
        "小时",
        "分钟",
        "公里",
        "米",
    ]
)
_DEMONSTRATIVES = frozenset(
    ["这", "那", "这个", "那个", "这家", "那家", "这部", "那部", "这些", "那些", "该"]
)
_NOUNS = frozenset(["vn", "an", "s", "t", "j", "eng"])
_CLASSES = {"m": "C", "mq": "C", "q": "Q", "a": "J", "b": "J", "uj": "E"}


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
    if before == "C" and word in _UNITS:
        return "Q"
    if word in _DEMONSTRATIVES:
        return "D"
    if tag.startswith("n") or tag in _NOUNS:
        return "N"
    return "V" if tag.startswith("v") else _CLASSES.get(tag, "-")


def tag_chinese(text: str) -> tuple[list[Span], list[Span]]:
    """The verbs and the noun chunks, as character offsets."""
    words, tags = _segment(text)
    classes = ["-"]
    for word, tag in zip(words, tags, strict=True):
        classes.append(_word_class(word.text, tag, classes[-1]))
    kinds = "".join(classes[1:])
    verbs = [(word.start, word.end) for word, kind in zip(words, kinds, strict=True) if kind == "V"]
    matches = _CHUNK.finditer(kinds)
    return verbs, [(words[match.start()].start, words[match.end() - 1].end) for match in matches]
