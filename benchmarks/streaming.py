"""Pretrains on a corpus four times Ray's object store, with a kill: python -m benchmarks.streaming

It checks that nothing spills, and that the weights are those of an unbroken `pretrain`. The turns
are long and the encoder is tiny, so that a whole pass over the corpus takes under a minute.
"""

import json
import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import yaml

import dialsweep
from dialsweep.record.folder import SweepFolder
from dialsweep.training.pretraining import StoredEncoder
from dialsweep.training.tensors import load_tensors
from tests.support import save_small_encoder, small_config

DIALOGUES, WORDS = 102_000, 252
_CHECKPOINT_OFTEN = "from dialsweep.training import loop\nloop.CHECKPOINT_SECONDS = 2\n"


def _space(folder: Path) -> dict:
    space = small_config(save_small_encoder(folder / "encoder", num_hidden_layers=1), folder)
    words, rng = np.array(["a", "at", "for", "i", "is", "the", "to"]), np.random.default_rng(0)
    with open(space["data"]["unlabeled"], "w") as file:  # noqa: PTH123
        for _ in range(DIALOGUES):
            turn = {"speaker": "user", "text": " ".join(rng.choice(words, WORDS).tolist())}
            print(json.dumps({"turns": [turn]}), file=file)
    (folder / "often.py").write_text(_CHECKPOINT_OFTEN)
    space["model"]["max_length"] = 24
    space["sweep"] |= {"trials": 1, "max_concurrent": 1}
    pretrain = {"epochs": 1, "max_steps": 10**6, "batch_size": 256, "micro_batch_size": 256}
    return space | {"pretrain": pretrain, "plugins": [str(folder / "often.py")]}


def _watch(sweep: psutil.Popen, seen: dict[str, float]) -> None:
    for each in sweep.children(recursive=True):
        with suppress(psutil.Error):
            flags = dict(word.split("=", 1) for word in each.cmdline() if "=" in word)
            if each.name() == "raylet":
                seen["store"] = int(flags["--object_store_memory"])
                spilled = Path(flags["--temp_dir"]).glob("*/ray_spilled_objects*/*")
                seen["spilled"] = max(seen.get("spilled", 0), len(list(spilled)))


def _run(folder: Path, seen: dict[str, float], *, kill: bool) -> None:
    command = [sys.executable, "-m", "dialsweep", "run", folder / "space.yaml", "--out"]
    sweep = psutil.Popen([*command, folder / "sweep"])
    while sweep.poll() is None:
        _watch(sweep, seen)
        if kill and (saved := next(folder.glob("cache/encoders/*/checkpoint*"), None)):
            sweep.kill()
            sweep.wait()
            time.sleep(3)  # for the watchdog to end Ray
            seen["killed at"] = load_tensors(
                StoredEncoder.under(None, saved.parent.name).checkpoint
            )[1]["step"]
            return
        time.sleep(1)
    assert not kill and sweep.returncode == 0


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, seen = Path(scratch), {}
        os.environ["DIALSWEEP_CACHE"] = str(folder / "cache")
        (folder / "space.yaml").write_text(yaml.safe_dump(_space(folder)))
        _run(folder, seen, kill=True)
        _run(folder, seen, kill=False)
        ((key, done),) = SweepFolder(folder / "sweep").read().pretrainings.items()
        stored = StoredEncoder.under(None, key)
        resumed = {name: each.clone() for name, each in load_tensors(stored.weights)[0].items()}
        stored.folder.delete()
        dialsweep.pretrain(folder / "space.yaml", folder / "unbroken")
        unbroken = load_tensors(stored.weights)[0]
        sets = (folder / "cache/shards").iterdir()
        size = max(sum(file.stat().st_size for file in each.glob("*.arrow")) for each in sets)
    same = all(resumed[name].equal(each) for name, each in unbroken.items())
    print(f"The corpus has {size / 1e6:.0f} MB, {size / seen['store']:.2f} times the object store.")
    print(f"Killed at step {seen['killed at']} of {done.steps}. Spilled files: {seen['spilled']}.")
    print(f"The weights equal those of an unbroken `pretrain`: {same}.")
    assert same and not seen["spilled"]


if __name__ == "__main__":
    main()
