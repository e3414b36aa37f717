"""Finds the turns among a chat log's messages, which also hold instructions and tool traffic."""

from collections.abc import Iterator, Sequence

from dialsweep.prepare.readers.keys import Fields, checked_object, first_of, required
from dialsweep.prepare.readers.options import ReadOptions, plain_name
from dialsweep.prepare.readers.values import checked_name, checked_text, side_of

_NOT_SPEAKERS = {"developer", "function", "tool", "ipython"}
_CALL_KEYS = ("tool_calls", "function_call")
_TOOL_PARTS = ("tool", "function", "thinking")


def spoken(
    messages: Sequence[tuple[Fields, str]], options: ReadOptions
) -> Iterator[tuple[Fields, str]]:
    """Yields each message that is a turn, as the fields of a native turn, with its place."""
    roles = [_role(message, options, place) for message, place in messages]
    system_speaks = _system_speaks(roles, options)
    for role, (message, place) in zip(roles, messages, strict=True):
        name = plain_name(role)
        if name in _NOT_SPEAKERS and not side_of(role, options.speakers):
            continue
        if name == "system" and not system_speaks and message.get("acts") is None:
            continue
        if (text := _text(message, options, place)) is not None:
            mapped = {options.columns.speaker: role, options.columns.text: text}
            yield {**message, **mapped}, place


def _role(message: Fields, options: ReadOptions, place: str) -> str:
    role = required(message, place, "role", options.columns.speaker, "speaker")
    return checked_name(role, "the role", place)


def _system_speaks(roles: list[str], options: ReadOptions) -> bool:
    """Whether `system` is this log's name for the one who answers the user."""
    sides = [side_of(role, options.speakers) for role in roles]
    answering = {plain_name(r) for r, side in zip(roles, sides, strict=True) if side == "system"}
    return answering == {"system"} and "user" in sides and "system" in sides[sides.index("user") :]


def _text(message: Fields, options: ReadOptions, place: str) -> str | None:
    keys = ("content", options.columns.text, "text")
    content = first_of(message, *keys)
    if not content and first_of(message, *_CALL_KEYS):
        return None
    if content is None and any(key in message for key in keys):
        return ""
    if isinstance(content, list | tuple):
        return _joined(content, place)
    return checked_text(required(message, place, *keys), "the content", place)


def _joined(content: Sequence[object], place: str) -> str | None:
    parts = [
        {"text": part} if isinstance(part, str) else checked_object(part, "a part", place)
        for part in content
    ]
    said = [part for part in parts if not any(w in str(part.get("type")) for w in _TOOL_PARTS)]
    if parts and not said:
        return None
    texts = [part["text"] for part in said if part.get("text") is not None]
    return "\n".join(checked_text(text, "a part's text", place) for text in texts)
