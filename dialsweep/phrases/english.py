"""English verbs and noun chunks: TextBlob's lexicon, with repairs for the way people talk.

The lexicon gives each word its commonest tag in newspapers, where "book", "need" and "schedule" are
nouns. The repairs look at a word's neighbours.
"""

import re
from functools import cache

from dialsweep.phrases.found import Span
from dialsweep.phrases.words import Word, has_chinese


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_FIXED_TAGS = {
    **dict.fromkeys(
        _set("""alright bye goodbye hello hey hi nah nope ok okay please sorry thank thanks thx
        welcome yeah yep yes yup"""),
        "UH",
    ),
    **dict.fromkeys(_set("anyone anything everything nothing someone something"), "PRP"),
    **dict.fromkeys(_set("a.m. p.m. a.m p.m pm o'clock"), "NN"),
    **dict.fromkeys(_set("today tomorrow tonight yesterday"), "DAY"),
    **dict.fromkeys("$£€", "$"),
    **dict.fromkeys(_set("cannot cant wont"), "MD"),
    **dict.fromkeys(_set("whats wheres thats youre im"), "PRP"),
    "else": "RB",
    "dont": "VBP",
}
_SUBJECTS = _set("i we you they")
_AUXILIARIES = _set("do does did dont")
_BEFORE_IS = _set("he here how it she that there what when where who")
_ARTICLES = _set("a an the")
_OBJECT_TAGS = _set("DT PRP PRP$ RP")

_CLASSES = {
    **dict.fromkeys(_set("DT PRP$"), "D"),
    **dict.fromkeys(_set("JJ JJR JJS"), "J"),
    **dict.fromkeys(_set("NN NNS NNP NNPS"), "N"),
    "CD": "C",
    "POS": "P",
    "DAY": "T",
    "$": "$",
}
_CHUNK = re.compile(
    r"""
      (?:D|TP)? [JC]{0,6} N (?: (?:P[JC]{0,3})? N )* (?: C(?![JC]{0,5}N) )?  # my son's gate 4
    | D [JC]{0,6} C  # the cheapest one
    | \$ C
    | T
    """,
    re.VERBOSE,
)


@cache
def _lexicon() -> dict[str, str]:
    from textblob.en import lexicon

    len(lexicon)  # it loads on first use, which `items` does not count as
    return {word: tag.split("|")[0] for word, tag in dict.items(lexicon)}


def is_english_word(word: str) -> bool:
    """The lexicon also lists the foreign words and names that newspapers quote."""
    if word in _FIXED_TAGS or _lexicon().get(word, "FW") not in ("FW", "NNP"):
        return True
    return len(word) > 3 and word.title() in _lexicon()  # a name in lower case


def _can_be_verb(word: str) -> bool:
    """Whether the lexicon knows an inflection of it as a verb."""
    stems = (word, word.removesuffix("e"), word + word[-1])
    forms = (stem + ending for stem in stems for ending in ("ed", "ing"))
    return any(_lexicon().get(form, "").startswith("VB") for form in forms)


def _guess(word: str) -> str:
    if not word[0].isalnum() or has_chinese(word):
        return "."
    if word[0].isdigit():
        return "NN" if word[-1].isalpha() else "CD"
    return "RB" if word.islower() and word.endswith("ly") else "NN"


def _look_up(word: str, opens_sentence: bool) -> str:
    lexicon, lower = _lexicon(), word.lower()
    if lower in _FIXED_TAGS:
        return _FIXED_TAGS[lower]
    if not word[0].isalpha() and word[0] != "'":
        return _guess(word)
    if opens_sentence or word.isupper():
        return lexicon.get(lower) or lexicon.get(word) or _guess(word)
    tag = lexicon.get(word) or lexicon.get(lower) or lexicon.get(word.title()) or _guess(word)
    return "NNP" if word.istitle() and tag.startswith("VB") else tag


def _acts_as_verb(words: list[str], tags: list[str], at: int) -> bool:
    before = at - 2 if tags[at - 1] == "RB" else at - 1
    noun = tags[at] in ("NN", "NNP")
    if words[before] in _SUBJECTS:
        inverted = tags[before - 1] == "MD" or words[before - 1] in _AUXILIARIES
        governed = words[before] == "you" and tags[before - 1][:2] in ("VB", "IN", "TO", "UH")
        return inverted or (not governed and (noun or words[at] == "like"))
    if tags[before] == "MD" or (before < at - 1 and words[before] in _AUXILIARIES):
        return noun or words[at] == "like"
    has_object = tags[at + 1] in _OBJECT_TAGS
    if words[before] in ("to", "please"):
        return tags[at] == "NN" or has_object
    return has_object and noun and tags[before] in (".", "UH", "CC")


def _repair(words: list[str], tags: list[str], at: int) -> str:
    word, tag = words[at], tags[at]
    if word == "'s":
        return "PRP" if words[at - 1] == "let" else "VBZ" if words[at - 1] in _BEFORE_IS else "POS"
    if word in ("am", "may", "march") and tags[at - 1] in ("CD", "IN"):
        return "NN"
    if word == "thank" and words[at + 1] == "you":
        return "VB"
    if word == "that" and tags[at + 1] == "NN":
        return "DT"
    if word == "right" and words[at - 1] in ("all", ",", "'s", "is"):
        return "UH"
    if tag == "VB" and words[at - 1].isdigit():
        return "NN"
    if tag.startswith("VB") and (tags[at - 1] == "PRP$" or words[at - 1] in _ARTICLES):
        return "JJ" if tag in ("VBG", "VBN") and tags[at + 1].startswith("NN") else "NN"
    if tag in ("NN", "NNP", "JJ", "IN") and _acts_as_verb(words, tags, at) and _can_be_verb(word):
        return "VB"
    return tag


def _tags(words: list[Word]) -> list[str]:
    # Full stops on both sides spare the repairs every check of bounds.
    texts = [".", ".", ".", *(word.text.replace("’", "'") for word in words), "."]
    tags = [_look_up(text, texts[at - 1] in ".?!") for at, text in enumerate(texts)]
    lowered = [text.lower() for text in texts]
    for at in range(3, len(texts) - 1):
        tags[at] = _repair(lowered, tags, at)
    return tags[3:-1]


def tag_english(words: list[Word]) -> tuple[list[Span], list[Span]]:
    """The verbs and the noun chunks, as character offsets."""
    tags = _tags(words)
    verbs = [(word.start, word.end) for word, tag in zip(words, tags, strict=True) if "VB" in tag]
    matches = _CHUNK.finditer("".join(_CLASSES.get(tag, "-") for tag in tags))
    return verbs, [(words[match.start()].start, words[match.end() - 1].end) for match in matches]
