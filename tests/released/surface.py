"""Describes what a program can rely on: commands, flags, config keys, functions and JSON fields.

`scripts/pin_release.py` stores this description for a release, and the tests compare today's with
it. The module therefore has to work with the code of both.
"""

import inspect
import io
import re
from contextlib import redirect_stdout, suppress
from unittest.mock import patch

import dialsweep
from dialsweep.api import open_space
from dialsweep.cli import main


def command_output(*arguments):
    """Runs the command line in this process, and returns its standard output."""
    output = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with patch("sys.argv", ["dialsweep", *map(str, arguments)]), redirect_stdout(output):
        try:
            main()
        except SystemExit as stop:
            assert not stop.code, f"dialsweep {arguments} exited with {stop.code}"
    return output.buffer.getvalue().decode()


def commands():
    """The flags of each command, as its help lists them."""
    listing = command_output("--help").partition("Commands:")[2]
    return {
        name: re.findall(r"^  (?:-\w, )?(--[\w-]+)", command_output(name, "--help"), re.MULTILINE)
        for name in re.findall(r"^  ([a-z]+)", listing, re.MULTILINE)
    }


def config_defaults():
    """The default of every key. A block that is off shows the values that it has once it is on."""
    config = open_space({"task": "acts", "data": {"train": "gsim:sim-M/train"}}).default
    return config.model_dump(mode="json")


def parameters(function):
    return [
        {"name": each.name, "by_position": each.kind != each.KEYWORD_ONLY}
        | ({} if each.default is each.empty else {"default": each.default})
        for each in inspect.signature(function).parameters.values()
    ]


def signatures(model):
    """The parameters of the package's functions, and of the methods of a loaded `model`."""
    members = {name: getattr(dialsweep, name) for name in dialsweep.__all__}
    members |= {f"model.{name}": getattr(model, name) for name in dir(model) if name[0] != "_"}
    return {name: parameters(each) for name, each in members.items() if inspect.isroutine(each)}


def errors():
    """The base classes of each error, and its exit status where that is fixed."""
    found = {}
    for name in dialsweep.__all__:
        error = getattr(dialsweep, name)
        if inspect.isclass(error) and issubclass(error, BaseException):
            found[name] = {"bases": {base.__name__: True for base in error.__mro__[1:]}}
            with suppress(AttributeError):
                found[name]["exit_status"] = error.exit_status
    return found


def json_fields(value, path=""):
    """The dotted path of every field in a JSON value. `[]` stands for the items of a list."""
    if isinstance(value, dict):
        inner = [(f"{path}.{key}".lstrip("."), each) for key, each in value.items()]
    else:
        inner = [(f"{path}[]", each) for each in value] if isinstance(value, list) else []
    return {field for name, each in inner for field in (name, *json_fields(each, name))}
