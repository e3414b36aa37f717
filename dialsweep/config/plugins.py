"""Imports the files and modules that a config lists under `plugins`, which add losses.

A plug-in is the user's own code, so only the commands that train or check a config import it. The
losses of the last list that was loaded are the only ones that are registered. A config therefore
means the same in a notebook, which may have opened others before, as it does on a fresh worker.
"""

import importlib
import importlib.util
import inspect
import linecache
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import say
from dialsweep.settings.losses import Losses, Objectives
from dialsweep.settings.registry import LossSettings, Registry
from dialsweep.storage.files import fingerprint

_Added = list[tuple[type[Registry], str, type[LossSettings]]]

_imported: dict[tuple[str, str], _Added] = {}
"""The losses that each plug-in added, by its name and source. Its code runs once in a process."""
_loaded: dict[str, str] = {}
"""The source of each plug-in whose losses are registered now, by its name."""


def is_file(name: str) -> bool:
    return name.endswith(".py")


def load_plugins(names: Iterable[str]) -> None:
    """Registers the losses of these files and modules, and says so at the first import of each."""
    _unload()
    for name in dict.fromkeys(names):
        source = _read(name)
        is_new = (name, source) not in _imported
        added = _load(name, source)
        if is_new:
            losses = ", ".join(loss for _, loss, _ in added) or "no loss"
            say(f"Imported the plug-in {name}, which adds {losses}.")


def are_loaded(names: Iterable[str]) -> bool:
    return all(name in _loaded for name in names)


def plugin_sources() -> list[tuple[str, str]]:
    """Each loaded plug-in's name and source as imported. A module's source is left empty."""
    return list(_loaded.items())


def install_plugins(sources: Iterable[tuple[str, str]]) -> None:
    """A worker, which may not see the driver's files, calls this with `plugin_sources`."""
    _unload()
    for name, source in sources:
        _load(name, source)


def _unload() -> None:
    for plugin in _loaded.items():
        for registry, loss, _ in _imported[plugin]:
            registry.registered.pop(loss, None)
    _loaded.clear()


def _registered() -> _Added:
    return [(each, *entry) for each in (Losses, Objectives) for entry in each.registered.items()]


def _load(name: str, source: str) -> _Added:
    before = _registered()
    try:
        if (name, source) in _imported:
            for registry, loss, kind in _imported[name, source]:
                registry.register(loss, kind)
        else:
            _run(name, source)
    except (Exception, SystemExit) as error:
        for registry, loss, _ in set(_registered()) - set(before):
            registry.unregister(loss)
        raise _failure(name, error) from None
    # The caller may have imported a module already, and so registered its losses earlier.
    added = [each for each in _registered() if each not in before or each[2].__module__ == name]
    for _, _, kind in added:
        if not kind.__module__.startswith("dialsweep."):
            kind.version = int(fingerprint([source, *_code_behind(kind)]), 16)
    _imported[name, source], _loaded[name] = added, source
    return added


def _code_behind(kind: type) -> list[str]:
    """The source of a loss's module, and of all that it imports but dialsweep and libraries."""
    sources: dict[str, str] = {}
    modules, package = [inspect.getmodule(kind)], kind.__module__.partition(".")[0]
    for module in filter(None, modules):  # the list grows on the way
        top, file = module.__name__.partition(".")[0], vars(module).get("__file__") or ""
        is_library = top in ("dialsweep", *sys.stdlib_module_names) or "-packages/" in file
        if module.__name__ not in sources and (top == package or not is_library):
            sources[module.__name__] = "".join(linecache.getlines(file))
            modules += map(inspect.getmodule, list(vars(module).values()))
    return sorted(sources.values())


def _read(name: str) -> str:
    try:
        return importlib.util.decode_source(Path(name).read_bytes()) if is_file(name) else ""
    except (OSError, SyntaxError, UnicodeDecodeError) as error:
        raise _failure(name, error) from None


def _run(name: str, source: str) -> None:
    if not is_file(name):
        importlib.import_module(name)
        return
    module = ModuleType(f"plugin_{fingerprint([name, source])}")
    module.__file__ = name
    sys.modules[module.__name__] = module  # pydantic looks up a class's annotations there
    # A traceback then shows these lines, even on a machine that lacks the file.
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    exec(compile(source, name, "exec", dont_inherit=True), module.__dict__)


def _failure(name: str, error: BaseException) -> InputError:
    frames = traceback.walk_tb(error.__traceback__)
    lines = [
        line for at, line in frames if name in (at.f_code.co_filename, at.f_globals.get("__name__"))
    ]
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    place = f", line {lines[-1]}" if lines else ""
    return InputError(f"the plug-in {name}{place} cannot be imported: {cause}")
