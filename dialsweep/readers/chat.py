"""Chat logs, as model providers and fine-tuning tools store them.

Beside its turns, a log holds instructions and tool traffic, which are left out.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dialsweep.readers.keys import Fields, first_of, required
from dialsweep.readers.options import plain_name
from dialsweep.readers.reading import Reading
from dialsweep.readers.values import checked_name, checked_text

OWN_LISTS = ("turns", "messages")
"""Whatever stands under these keys is meant as turns."""
_LOG_LISTS = ("conversations", "conversation", "contents", "chat", "dialogue", "dialog")
TURN_LISTS = (*OWN_LISTS, *_LOG_LISTS, "utterances", "prompt", "input", "completion", "chosen")
"""The keys under which an object may list its turns, the surest first."""

ROLE_KEYS = ("role", "from", "author", "type")
_TEXT_KEYS = ("value", "parts", "message")
_NOT_A_SPEAKER = re.compile(
    r"developer|ipython|observation|reasoning|thinking|compaction|item_reference"
    r"|(tool|function|mcp)(_?(call|response|result)|_.*)?|.*_call(_output)?|functioncalloutput"
)
_NOT_SAID = re.compile("tool|function|thinking|thought|reasoning|executable|execution")
"""The kinds of part, and the keys of a message, that hold what the user never saw."""
_PAIRS = (
    ("instruction", "output"),
    ("instruction", "response"),
    ("prompt", "completion"),
    ("prompt", "response"),
    ("prompt", "chosen"),
    ("input", "output"),
    ("query", "response"),
    ("question", "answer"),
    ("human", "assistant"),
    ("user", "assistant"),
)


def is_bare_log(items: Sequence[object]) -> bool:
    """Whether a list holds only messages, with nothing that would make them a table's rows."""
    allowed = {"role", "content", "from", "value", "parts", "name", "acts", "slots", "weight"}

    def is_message(fields: Fields) -> bool:
        keys = {key for key in fields if key != "refusal" and not _NOT_SAID.search(key)}
        is_item = fields.get("type") == "message" or _is_no_speaker(str(fields.get("type")))
        return (keys <= allowed and bool(keys & {"role", "from"})) or (
            is_item and "text" not in keys
        )

    return bool(items) and all(isinstance(each, Mapping) and is_message(each) for each in items)


def _is_no_speaker(role: str) -> bool:
    return bool(_NOT_A_SPEAKER.fullmatch(re.sub(r"[\s-]", "_", role.lower())))


def pair_keys(fields: Fields) -> tuple[str, str] | None:
    """The keys of the request and of the answer, in an object such as Alpaca's."""
    fitting = (pair for pair in _PAIRS if all(isinstance(fields.get(key), str) for key in pair))
    return next(fitting, None)


def pair_messages(fields: Fields) -> tuple[list[Any], set[str]]:
    """The messages of a request and its answer, after their `history`, and the keys they took."""
    request, answer = keys = pair_keys(fields) or ("", "")
    asked, used = fields[request], set(keys)
    if request == "instruction" and isinstance(more := fields.get("input"), str):
        asked, used = "\n".join(filter(None, (asked, more))), used | {"input"}
    history = fields.get("history")
    pairs = [[asked, fields[answer]]]
    if isinstance(history, list) and all(isinstance(e, list) and len(e) == 2 for e in history):
        pairs, used = history + pairs, used | {"history"}
    messages = [
        {"role": role, "content": text}
        for pair in pairs
        for role, text in zip(("user", "system"), pair, strict=True)
    ]
    return messages, used


def spoken(
    messages: Sequence[tuple[Fields, str]], reading: Reading
) -> Iterator[tuple[Fields, str]]:
    """Yields each message that is a turn, as the fields of a native turn, with its place."""
    columns = reading.options.columns
    speaker = columns.name("speaker")
    role_keys = ("role", speaker, "speaker", *ROLE_KEYS)
    roles = [_role(message, role_keys, place) for message, place in messages]
    system_speaks = _system_speaks(roles, reading)
    for role, (message, place) in zip(roles, messages, strict=True):
        if _is_no_speaker(role) and not reading.listed_side(role):
            continue
        if plain_name(role) == "system" and not system_speaks and message.get("acts") is None:
            continue
        text_keys: tuple[str, ...] = ("content", columns.text, "text")
        if not any(key in message for key in text_keys):
            text_keys += _TEXT_KEYS
        if (text := _text(message, text_keys, place)) is not None:
            taken = (_key_of(message, role_keys), _key_of(message, text_keys))
            rest = {key: value for key, value in message.items() if key not in taken}
            if rest.get(speaker) not in (None, role):  # a name beside the role
                rest.setdefault("speaker_name", rest[speaker])
            yield rest | {speaker: role, columns.text: text}, place


def _role(message: Fields, keys: Sequence[str], place: str) -> str:
    if "parts" in message and not first_of(message, *keys):
        return "user"  # Gemini's default
    return checked_name(required(message, place, *keys), "the role", place)


def _key_of(message: Fields, keys: Sequence[str]) -> str:
    return next((key for key in keys if message.get(key) is not None), keys[0])


def _system_speaks(roles: list[str], reading: Reading) -> bool:
    """Whether `system` is this log's name for the one who answers the user."""
    others = reading.options.speakers.others
    sides = [
        reading.listed_side(role, in_log=True) or (not _is_no_speaker(role) and others)
        for role in roles
    ]
    answering = {plain_name(r) for r, side in zip(roles, sides, strict=True) if side == "system"}
    return answering == {"system"} and "user" in sides and "system" in sides[sides.index("user") :]


def _text(message: Fields, keys: Sequence[str], place: str) -> str | None:
    """What was said, a refusal included. None is a message with only reasoning or tool traffic."""
    content = first_of(message, *keys)
    if not content and isinstance(message.get("refusal"), str):
        content = message["refusal"]
    has_more = any(value and _NOT_SAID.search(str(key)) for key, value in message.items())
    if content is None and not has_more and not any(key in message for key in keys):
        required(message, place, *keys)
    listed = content if isinstance(content, list | tuple) else [content]
    parts = [part if isinstance(part, Mapping) else {"text": part} for part in listed]
    said = list(filter(_is_said, parts))
    texts = (first_of(part, "text", "refusal", "transcript") for part in said)
    text = "\n".join(checked_text(each, "the content", place) for each in texts if each is not None)
    return text if text.strip() or not (has_more or len(said) < len(parts)) else None


def _is_said(part: Fields) -> bool:
    """Most tools give a part a `type`. Gemini and Bedrock name its only key after its kind."""
    filled = [key for key, value in part.items() if value is not None]
    kind = str(part.get("type") or ("" if "text" in filled else filled)).lower()
    return not part.get("thought") and not _NOT_SAID.search(kind)
