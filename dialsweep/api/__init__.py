"""The Python API. Each function does what the command of the same name does.

A `space` or `config` is a YAML file's path, or a dict whose paths are relative to the working
folder. `overrides` maps dotted keys to values, as `--set` does. Heavy imports wait for the call.
"""

from dialsweep.api.models import compare, export, load, suggest
from dialsweep.api.opening import default_folder, open_folder, open_space, open_sweep
from dialsweep.api.sweeps import check, pretrain, run, status, stop, train, write_report

__all__ = [
    "check",
    "compare",
    "default_folder",
    "export",
    "load",
    "open_folder",
    "open_space",
    "open_sweep",
    "pretrain",
    "run",
    "status",
    "stop",
    "suggest",
    "train",
    "write_report",
]
