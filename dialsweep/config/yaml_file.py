"""Reads YAML as people write it, and remembers the line of each key."""

import io
import re
import sys
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, ScalarNode, SequenceNode
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.representer import SafeRepresenter
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.tag import Tag

from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 100_000  # with every alias written out

_SWITCH = re.compile("yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF")
_ODD_SPACE = re.compile(r"^[ -]*([\w.]+:)? *[\u00a0\u3000]", re.MULTILINE)


class _Resolver(VersionedResolver):
    """YAML 1.2, except that `yes` and `off` are booleans, and a date stays text."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is ScalarNode and implicit[0] and _SWITCH.fullmatch(value):
            return Tag(suffix="tag:yaml.org,2002:bool")
        tag = super().resolve(kind, value, implicit)
        return self.DEFAULT_SCALAR_TAG if str(tag).endswith(":timestamp") else tag


class _Representer(SafeRepresenter):
    def represent_scalar(self, tag: Any, value: Any, style: Any = None, anchor: Any = None) -> Any:
        """Writes 1e-05 as 1.0e-05, which programs that use PyYAML also read as a number."""
        value = re.sub(r"^(-?\d)e", r"\1.0e", value) if str(tag).endswith(":float") else value
        return super().represent_scalar(tag, value, style, anchor)


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Resolver, yaml.Representer, yaml.max_depth = _Resolver, _Representer, MAX_DEPTH
    return yaml


def _key_lines(root: Any) -> dict[str, int]:
    """The line of each dotted key. A list's items are numbered from 1.

    It also refuses repeated keys, and aliases that multiply or contain themselves.
    """
    lines: dict[str, int] = {}
    pending = [(root, "", 0)]
    for node, path, depth in pending:
        if len(pending) > MAX_VALUES or depth > MAX_DEPTH:
            limits = f"with its aliases written out it has over {MAX_VALUES} values or {MAX_DEPTH}"
            raise MarkedYAMLError(problem=f"{limits} levels", problem_mark=node.start_mark)
        entries = {}
        if isinstance(node, SequenceNode):
            entries = {str(number): (item, item) for number, item in enumerate(node.value, 1)}
        for key, value in node.value if isinstance(node, MappingNode) else ():
            if not isinstance(key, ScalarNode):
                raise MarkedYAMLError(problem="a key must be a name", problem_mark=key.start_mark)
            if key.value in entries:
                problem = f"{key.value!r} is given twice in one block"
                raise MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            entries[key.value] = key, value
        for name, (key, value) in entries.items():
            lines[path + name] = key.start_mark.line + 1
            pending.append((value, f"{path}{name}.", depth + 1))
    return lines


def parse_yaml(text: str, place: str) -> tuple[Any, dict[str, int]]:
    try:
        lines = _key_lines(_yaml().compose(text))
        return _unshared(_yaml().load(text)), lines
    except (YAMLError, ValueError, LookupError, AssertionError) as error:  # as for `!!int x`
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        if isinstance(error, MaxDepthExceededError):
            problem = f"it is nested more than {MAX_DEPTH} deep"
        if mark := getattr(error, "problem_mark", None):
            place += f", line {mark.line + 1}"
        hint = " Indent with spaces, not tabs." * ("\\t" in problem)
        if odd := _ODD_SPACE.search(text):
            number = text.count("\n", 0, odd.start()) + 1
            hint += f" Line {number} has a no-break or wide space. Type a plain one."
        raise InputError(f"{place}: this YAML cannot be read: {problem}.{hint}") from None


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


def dump_yaml(tree: Any, *, is_flow: bool = False) -> str:
    yaml, out = _yaml(), io.StringIO()
    yaml.default_flow_style, yaml.width = is_flow, sys.maxsize
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(tree, out)
    return out.getvalue()


def one_line(value: Any) -> str:
    """A value as a person would type it after a key, such as `{loguniform: [1e-5, 1e-3]}`."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{one_line(k)}: {one_line(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(one_line, value))}]"
    if isinstance(value, float) and 0 < abs(value) < 0.01:
        return f"{Decimal(repr(value)):e}"
    return dump_yaml([value], is_flow=True).strip()[1:-1]


def parse_overrides(assignments: Iterable[str]) -> Json:
    overrides = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {assignment}: write KEY=VALUE, such as train.lr=3e-5.")
        overrides[key.strip()] = parse_yaml(text, f"--set {assignment}")[0]
    return overrides
