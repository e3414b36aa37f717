"""Rasa's NLU training data in YAML. Rasa itself is far too large to depend on for this."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from dialsweep.messages.errors import InputError
from dialsweep.readers.keys import Fields, checked_list, checked_object
from dialsweep.readers.reading import Reading, Synonym
from dialsweep.readers.rows import FileRow
from dialsweep.readers.streams import id_stem, open_bytes, whole_text
from dialsweep.readers.values import canonical_value, checked_label, shown

MAX_YAML_CHARACTERS = 16_000_000  # YAML takes far longer to parse than JSON does
MAX_YAML_DEPTH = 50
_NLU_KEY = re.compile(rb'^\W{0,4}nlu\W?:|"rasa_nlu_data"', re.MULTILINE)


def project_files(folder: Path) -> list[Path]:
    """The files with NLU data under a folder. Of a whole project, Rasa trains on `data` alone."""
    if (folder / "data").is_dir() and any(folder.glob("domain*")):
        folder /= "data"
    found = []
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix.lower() in (".yml", ".yaml", ".json") and path.is_file() and not is_hidden:
            with open_bytes(path) as stream:
                found += [path] if _NLU_KEY.search(stream.read(MAX_YAML_CHARACTERS)) else []
    return found


def read_rows(paths: Sequence[Path], reading: Reading) -> Iterator[FileRow]:
    """Yields each example of each intent. A file of stories or rules has none."""
    files = {path: list(_intents(path, reading)) for path in paths}
    names = {name.casefold() for intents in files.values() for name, _ in intents}
    for path, intents in files.items():
        number = 0
        for name, examples in intents:
            acts = _parts(name, names, reading.known_acts)
            for marked, place in examples:
                number += 1
                text, slots = reading.marked_slots(marked.strip("\n\r "), place)
                values = {"text": text, "acts": acts, "slots": slots}
                yield FileRow(place, f"{id_stem(path)}:{number}", values)


def _parts(name: str, names: Collection[str], known: Collection[str]) -> list[str]:
    """`a+b` is two intents where `a` and `b` are intents too. `ask_c++` is one."""
    parts = [part.strip() for part in name.split("+")]
    are_intents = all(part.casefold() in names or part.casefold() in known for part in parts)
    return parts if are_intents and name.casefold() not in known else [name]


def _intents(path: Path, reading: Reading) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Yields each intent, with the marked text and the place of each of its examples."""
    root = _compose(whole_text(path, MAX_YAML_CHARACTERS, "Split it into several files."), path)
    blocks = _keys(root, path).get("nlu") if isinstance(root, yaml.MappingNode) else None
    for block in _value(blocks, yaml.SequenceNode, path) if blocks and blocks.value else ():
        keys = _keys(block, path)
        if "intent" in keys and ("examples" in keys or keys.keys() <= {"intent", "metadata"}):
            name = _value(keys["intent"], yaml.ScalarNode, path)
            examples = list(_examples(keys["examples"], path)) if "examples" in keys else []
            yield checked_label(name, "the intent", _place(block, path)), examples
        elif "synonym" in keys:
            value = _value(keys["synonym"], yaml.ScalarNode, path)
            texts = _examples(keys["examples"], path) if "examples" in keys else ()
            reading.notes.synonyms += (Synonym("", text, value, place) for text, place in texts)
        elif keys.keys() & {"lookup", "regex"}:
            _say_left(_place(block, path), reading)
        else:
            raise _unexpected(block, path)


def note_extras(document: Fields, place: str, reading: Reading) -> None:
    """Takes what Rasa's JSON holds beside its examples."""
    for each in checked_list(document.get("entity_synonyms") or [], "entity_synonyms", place):
        value = canonical_value(checked_object(each, "a synonym", place).get("value"))
        texts = map(canonical_value, checked_list(each.get("synonyms") or [], "synonyms", place))
        reading.notes.synonyms += (Synonym("", t, value, place) for t in texts if t and value)
    if document.get("lookup_tables") or document.get("regex_features"):
        _say_left(place, reading)


def _say_left(place: str, reading: Reading) -> None:
    if reading.labels:
        problem = "a lookup table or a regex is left out, since models learn from examples alone"
        reading.warn(place, f"{problem}. Put a few of its values in examples: [Oslo](city).")


def _examples(node: yaml.Node, path: Path) -> Iterator[tuple[str, str]]:
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            text = _keys(item, path).get("text", item)
            yield _value(text, yaml.ScalarNode, path), _place(item, path)
        return
    if getattr(node, "style", None) == ">":  # which joins all the examples into one line
        raise _unexpected(node, path)
    for number, line in enumerate(_value(node, yaml.ScalarNode, path).split("\n"), 1):
        example, place = line.strip(" "), _place(node, path, number)
        if example.startswith("-"):
            yield example[1:], place
        elif example.strip() and not example.startswith("#"):
            raise InputError(f"{place}: {shown(example)} does not start with `- `. Add that.")


def _compose(content: str, path: Path) -> yaml.Node | None:
    """Parses to nodes, which keep their lines, and in which `yes` and `007` stay text."""
    try:
        depth = 0
        for event in yaml.parse(content, yaml.CBaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_YAML_DEPTH:
                raise InputError(f"{_place(event, path)}: nested more than {MAX_YAML_DEPTH} deep.")
            if isinstance(event, yaml.AliasEvent):  # a few can stand for billions of examples
                raise InputError(f"{_place(event, path)}: write out the alias *{event.anchor}.")
        return yaml.compose(content, yaml.CBaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        near = shown("\n".join(content.split("\n")[max(line - 2, 0) : line]))
        problem = f"not valid YAML near {near} ({error.problem})"
        raise InputError(f"{path}, line {line}: {problem}.") from None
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


def _value(node: yaml.Node, kind: type[yaml.Node], path: Path) -> Any:
    if not isinstance(node, kind):
        raise _unexpected(node, path)
    return node.value


def _keys(node: yaml.Node, path: Path) -> dict[str, yaml.Node]:
    found = {}
    for key, value in _value(node, yaml.MappingNode, path):
        if (name := _value(key, yaml.ScalarNode, path)) in found:
            raise InputError(f"{_place(key, path)}: the key {shown(name)} stands twice. Keep one.")
        found[name] = value
    return found
