"""The winner's config, worked out from the record alone.

Opening a `Space` would import torch, which takes longer than the whole report. The result is the
user's own space with the winner's values filled in, so it lists only the keys that they wrote.
"""

import os
from glob import glob
from pathlib import Path
from typing import Any

from dialsweep.config.distributions import BY_ENCODER, OTHER_ENCODERS, is_distribution
from dialsweep.core.dialogue import Json
from dialsweep.record.model import Record, Run
from dialsweep.report.ranges import ENCODER

_SEARCHED_BLOCKS = ("model", "pretrain", "train")
_BLOCKS_OF_A_SWEEP = ("sweep", "distill")


def with_paths(value: Any, record: Record, folder: Path) -> Any:
    """A part of the stored space, whose paths are relative to the sweep, with usable paths."""
    if isinstance(value, dict):
        return {
            with_paths(key, record, folder): with_paths(each, record, folder)
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [with_paths(each, record, folder) for each in value]
    if not (isinstance(value, str) and value.startswith(("./", "../"))):
        return value
    here, before = (os.path.normpath(Path(base, value)) for base in (folder, record.last_folder))
    path = here if Path(here).exists() or glob(here) else before  # noqa: PTH207
    return path if path.startswith((".", "/")) else f"./{path}"


def _filled(block: Json, prefix: str, params: Json, encoder: Any) -> Json:
    filled = {}
    for name, value in block.items():
        if (key := prefix + name) in params:
            filled[name] = params[key]
            continue
        if is_distribution(value) and BY_ENCODER in value:
            value = value[BY_ENCODER].get(encoder, value[BY_ENCODER].get(OTHER_ENCODERS))
        if not is_distribution(value):
            is_block = isinstance(value, dict)
            filled[name] = _filled(value, f"{key}.", params, encoder) if is_block else value
    return {"enabled": False} if filled.get("enabled") is False else filled


def config_tree(record: Record, run: Run, folder: Path) -> Json:
    """The config that `dialsweep train` repeats the run from. It is not for a row of a grid."""
    space = with_paths(record.space, record, folder)
    encoder = run.params.get(ENCODER, (space.get("model") or {}).get("encoder"))
    tree = {
        name: _filled(block or {}, f"{name}.", run.params, encoder)
        if name in _SEARCHED_BLOCKS and not isinstance(block, bool)
        else block
        for name, block in space.items()
        if name not in _BLOCKS_OF_A_SWEEP
    }
    return tree | {"seed": run.seed} | ({"threads": run.threads} if run.threads else {})
