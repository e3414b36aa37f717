"""Reads YAML as people write it, and remembers the line of each key."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any

import yaml

from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 100_000  # with every alias written out


class _Loader(yaml.SafeLoader):
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise _problem(f"it is nested more than {MAX_DEPTH} deep", self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def _decimal(self, node: yaml.ScalarNode) -> int | str:
        """YAML 1.1 would read 010 as 8, and 1:30 as 90."""
        text = node.value.replace("_", "")
        return int(text) if re.fullmatch(r"[-+]?\d{1,30}", text) else node.value


class _Dumper(yaml.SafeDumper):
    """Quotes the text that `_Loader` would take for a number."""


# YAML 1.1 wants a dot and a signed exponent, and would leave 1e-5 as text.
for _kind in (_Loader, _Dumper):
    _kind.add_implicit_resolver(
        "tag:yaml.org,2002:float",
        re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"),
        list("-+.0123456789"),
    )
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader._decimal)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def _problem(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _key_lines(root: yaml.Node) -> dict[str, int]:
    """The line of each dotted key. A list's items are numbered from 1.

    It also refuses repeated keys, and aliases that multiply or contain themselves.
    """
    lines: dict[str, int] = {}
    pending, seen = [(root, "", 0)], 0
    while pending:
        node, path, depth = pending.pop()
        seen += 1
        if seen > MAX_VALUES or depth > MAX_DEPTH:
            limits = f"{MAX_VALUES} values or {MAX_DEPTH} levels"
            raise _problem(f"with its aliases written out it has over {limits}", node.start_mark)
        if isinstance(node, yaml.SequenceNode):
            for number, item in enumerate(node.value, 1):
                lines[f"{path}{number}"] = item.start_mark.line + 1
                pending.append((item, f"{path}{number}.", depth + 1))
        elif isinstance(node, yaml.MappingNode):
            keys = set()
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise _problem("a key must be a plain name", key.start_mark)
                if key.value in keys:
                    raise _problem(f"{key.value!r} is given twice in one block", key.start_mark)
                keys.add(key.value)
                lines[path + key.value] = key.start_mark.line + 1
                pending.append((value, f"{path}{key.value}.", depth + 1))
    return lines


def _odd_space_near(text: str, line: int) -> int | None:
    """YAML takes such a space for text, and trips on that line or on the next that it reads."""
    code = [each.partition("#")[0] for each in text.split("\n")[:line]]
    read = [(number, each) for number, each in enumerate(code, 1) if each.strip(" \r")]
    return next((n for n, each in read[-2:] if re.search("[\u00a0\u3000]", each)), None)


def parse_yaml(text: str, place: str) -> tuple[Any, dict[str, int]]:
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None, {}
        lines = _key_lines(root)
        return _unshared(loader.construct_document(root)), lines
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if "\\t" in str(error.problem) else ""
        if error.problem_mark and (number := _odd_space_near(text, error.problem_mark.line + 1)):
            hint += f" Line {number} has a no-break or wide space. Type a plain one."
        raise InputError(
            f"{place}{line}: this YAML cannot be read: {error.problem}.{hint}"
        ) from None
    except yaml.YAMLError as error:
        raise InputError(
            f"{place}: this YAML cannot be read: {str(error).splitlines()[0]}."
        ) from None


def _unshared(value: Any) -> Any:
    """A copy in which an alias is no longer the same object as its anchor, and keys are text."""
    if isinstance(value, dict):
        return {str(key): _unshared(each) for key, each in value.items()}
    return [_unshared(each) for each in value] if isinstance(value, list) else value


def read_yaml(path: Path) -> tuple[Json, dict[str, int]]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES:,} bytes, which no config is.")
        tree, lines = parse_yaml(path.read_text(encoding="utf-8-sig"), str(path))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8. Save it again as UTF-8.") from None
    if not isinstance(tree, dict):
        raise InputError(f"{path} must hold keys such as `task` and `data`. See `dialsweep init`.")
    return tree, lines


def dump_yaml(tree: Any, **options: Any) -> str:
    return yaml.dump(tree, Dumper=_Dumper, sort_keys=False, allow_unicode=True, **options)


def one_line(value: Any) -> str:
    """A value as a person would type it after a key, such as `{loguniform: [1e-5, 1e-3]}`."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{one_line(k)}: {one_line(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(one_line, value))}]"
    if isinstance(value, float) and 0 < abs(value) < 0.01:
        return f"{Decimal(repr(value)):e}"
    return dump_yaml([value], default_flow_style=True, width=math.inf).strip()[1:-1]


def parse_overrides(assignments: Iterable[str]) -> Json:
    overrides = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {assignment}: write KEY=VALUE, such as train.lr=3e-5.")
        overrides[key.strip()] = parse_yaml(text, f"--set {assignment}")[0]
    return overrides
