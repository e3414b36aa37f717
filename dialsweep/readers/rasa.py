"""Rasa's NLU training data in YAML. Rasa itself is far too large to depend on for this."""

from collections.abc import Iterator
from pathlib import Path

import yaml

from dialsweep.messages.errors import InputError
from dialsweep.readers.limits import MAX_YAML_CHARACTERS, MAX_YAML_DEPTH
from dialsweep.readers.reading import Reading
from dialsweep.readers.rows import FileRow
from dialsweep.readers.streams import id_stem, whole_text
from dialsweep.readers.values import checked_name, shown

_NOT_UTTERANCES = {"synonym", "regex", "lookup"}
_MULTI_INTENT = "+"


def read_rows(path: Path, reading: Reading) -> Iterator[FileRow]:
    """Yields each example of each intent. A file of stories or rules has none."""
    root = _compose(whole_text(path, MAX_YAML_CHARACTERS, "Split it into several files."), path)
    blocks = _keys(root, path).get("nlu") if isinstance(root, yaml.MappingNode) else None
    if blocks is None or not blocks.value:
        return
    examples = (each for block in _items(blocks, path) for each in _examples(block, path))
    for number, (intent, marked, place) in enumerate(examples, 1):
        text, slots = reading.marked_slots(marked.strip("\n\r "), place)
        acts = [part.strip() for part in intent.split(_MULTI_INTENT)]
        yield FileRow(
            place, f"{id_stem(path)}:{number}", {"text": text, "acts": acts, "slots": slots}
        )


def _compose(content: str, path: Path) -> yaml.Node | None:
    """Parses to nodes, which keep their lines, and in which `yes` and `007` stay text."""
    try:
        depth = 0
        for event in yaml.parse(content, yaml.CBaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_YAML_DEPTH:
                raise InputError(
                    f"{_place(event, path)}: nested deeper than the limit of {MAX_YAML_DEPTH} "
                    "levels. Remove the nested value."
                )
            if isinstance(event, yaml.AliasEvent):  # a few can stand for billions of examples
                raise InputError(
                    f"{_place(event, path)}: *{event.anchor} is an alias. Write its value out."
                )
        return yaml.compose(content, yaml.CBaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML ({error.problem}).") from None
    except yaml.reader.ReaderError as error:
        line = content.encode().count(b"\n", 0, error.position) + 1
        raise InputError(f"{path}, line {line}: not valid YAML ({error.reason}).") from None


def _place(node: yaml.Node | yaml.Event, path: Path, lines_down: int = 0) -> str:
    return f"{path}, line {(node.start_mark.line if node.start_mark else 0) + 1 + lines_down}"


def _unexpected(node: yaml.Node, path: Path) -> InputError:
    return InputError(
        f"{_place(node, path)}: this is not Rasa's NLU format. Under `nlu:`, each item is "
        "`- intent: NAME` with `examples: |`, and then one `- example` on each line."
    )


def _items(node: yaml.Node, path: Path) -> list[yaml.Node]:
    if not isinstance(node, yaml.SequenceNode):
        raise _unexpected(node, path)
    return node.value


def _scalar(node: yaml.Node, path: Path) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise _unexpected(node, path)
    return node.value


def _keys(node: yaml.Node, path: Path) -> dict[str, yaml.Node]:
    if not isinstance(node, yaml.MappingNode):
        raise _unexpected(node, path)
    found = {}
    for key, value in node.value:
        if (name := _scalar(key, path)) in found:
            raise InputError(
                f"{_place(key, path)}: the key {shown(name)} stands twice in one block, and only "
                "one could be read. Merge the two, or start a new item with `- `."
            )
        found[name] = value
    return found


def _examples(block: yaml.Node, path: Path) -> Iterator[tuple[str, str, str]]:
    """Yields the intent, the marked text and the place of each example."""
    keys = _keys(block, path)
    if "intent" not in keys and keys.keys() & _NOT_UTTERANCES:
        return
    if not keys.keys() >= {"intent", "examples"}:
        raise _unexpected(block, path)
    intent = checked_name(_scalar(keys["intent"], path), "the intent", _place(block, path))
    if isinstance(examples := keys["examples"], yaml.SequenceNode):
        for item in examples.value:
            text = _keys(item, path).get("text") if isinstance(item, yaml.MappingNode) else None
            if text is None:
                raise _unexpected(item, path)
            yield intent, _scalar(text, path), _place(item, path)
    else:
        yield from ((intent, *each) for each in _block_examples(examples, path))


def _block_examples(node: yaml.Node, path: Path) -> Iterator[tuple[str, str]]:
    content = _scalar(node, path)
    if getattr(node, "style", None) == ">":  # which joins all the examples into one line
        raise _unexpected(node, path)
    for number, line in enumerate(content.split("\n"), 1):
        example, place = line.strip(" "), _place(node, path, number)
        if example.startswith("-"):
            yield example[1:], place
        elif example.strip() and not example.startswith("#"):
            raise InputError(f"{place}: {shown(example)} does not start with `- `. Add that.")
