"""Chat logs, as model providers and fine-tuning tools store them.

Beside its turns, a log holds instructions and tool traffic, which are left out.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dialsweep.readers.keys import Fields, checked_object, first_of, required
from dialsweep.readers.options import plain_name
from dialsweep.readers.reading import Reading
from dialsweep.readers.values import checked_name, checked_text

TURN_LISTS: tuple[str, ...] = (
    "turns",
    "messages",
    "conversations",
    "conversation",
    "contents",
    "chat",
)
TURN_LISTS += ("dialogue", "dialog", "utterances", "prompt", "input", "completion", "chosen")
"""The keys under which an object may list its turns, the surest first."""

ROLE_KEYS = ("role", "from", "author", "type")
_TEXT_KEYS = ("value", "parts", "message")
_NOT_SPEAKERS = {"developer", "function", "tool", "ipython", "observation", "reasoning"}
_NOT_SPEAKERS |= {"functioncall", "functionresponse", "functioncalloutput"}
_NOT_SPEAKERS |= {"toolcall", "toolresponse", "toolresult"}
_CALL_KEYS = ("tool_calls", "function_call")
_TOOL_PARTS = ("tool", "function", "thinking")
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
    allowed = {"role", "content", "from", "value", "name", "acts", "slots", "weight"}
    allowed |= {*_CALL_KEYS, "tool_call_id"}
    return bool(items) and all(
        isinstance(each, Mapping) and each.keys() <= allowed and ("role" in each or "from" in each)
        for each in items
    )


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
    roles = [checked_name(required(m, at, *role_keys), "the role", at) for m, at in messages]
    system_speaks = _system_speaks(roles, reading)
    for role, (message, place) in zip(roles, messages, strict=True):
        name = plain_name(role)
        if name in _NOT_SPEAKERS and not reading.listed_side(role):
            continue
        if name == "system" and not system_speaks and message.get("acts") is None:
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


def _key_of(message: Fields, keys: Sequence[str]) -> str:
    return next((key for key in keys if message.get(key) is not None), keys[0])


def _system_speaks(roles: list[str], reading: Reading) -> bool:
    """Whether `system` is this log's name for the one who answers the user."""
    others = reading.options.speakers.others
    sides = [
        reading.listed_side(role, in_log=True) or (plain_name(role) not in _NOT_SPEAKERS and others)
        for role in roles
    ]
    answering = {plain_name(r) for r, side in zip(roles, sides, strict=True) if side == "system"}
    return answering == {"system"} and "user" in sides and "system" in sides[sides.index("user") :]


def _text(message: Fields, keys: Sequence[str], place: str) -> str | None:
    content = first_of(message, *keys)
    if not content and first_of(message, *_CALL_KEYS):
        return None
    if content is None and any(key in message for key in keys):
        return ""
    if isinstance(content, list | tuple):
        return _joined(content, place)
    return checked_text(required(message, place, *keys), "the content", place)


def _is_said(part: Fields) -> bool:
    """Most tools give a part a `type`. Gemini and Bedrock name its only key after its kind."""
    filled = [key for key, value in part.items() if value is not None]
    kind = str(part.get("type") or ("" if "text" in filled else filled)).lower()
    return not part.get("thought") and not any(word in kind for word in _TOOL_PARTS)


def _joined(content: Sequence[object], place: str) -> str | None:
    parts = [
        {"text": part} if isinstance(part, str) else checked_object(part, "a part", place)
        for part in content
    ]
    said = list(filter(_is_said, parts))
    if parts and not said:
        return None
    texts = [part["text"] for part in said if part.get("text") is not None]
    return "\n".join(checked_text(text, "a part's text", place) for text in texts)
