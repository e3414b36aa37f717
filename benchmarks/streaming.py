"""Sweeps over a corpus four times Ray's object store: python -m benchmarks.streaming [PART ...]

In the parts `local` and `cluster`, two trials each pretrain for one pass, and the sweep is killed
and resumed. Nothing may spill, and the weights must be those of an unbroken `pretrain`. `local` has
two CPUs. `cluster` has a head with none, a worker with two, and moto's S3 as its storage. The turns
are long and the encoder is tiny, so that a pass takes under a minute.

The part `cpu` times the steps of an encoder with BERT-tiny's layers, in a sweep and in `train`.
"""

import argparse
import json
import logging
import os
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from dialsweep.record.folder import SweepFolder
from dialsweep.training.pretraining import StoredEncoder
from dialsweep.training.tensors import load_tensors, read_description
from tests.cluster import nodes
from tests.support import COMMAND, read_lines, save_small_encoder, small_config, write_space

DIALOGUES, WORDS = 102_000, 252
RATES = [1e-4, 2e-4]
TIMED_STEPS = (10, 110)
"""They take one window of shards, each an eighth of its default size."""
_LOG_OFTEN = {"RAY_event_stats_print_interval_ms": "2000"}
_CHECKPOINT_OFTEN = "from dialsweep.training import loop\nloop.CHECKPOINT_SECONDS = 2\n"
# At two steps, this notes the CPU time of the thread that trains, and of all of the command.
_TIME_STEPS = """
import json, os, time, psutil
from dialsweep.training.trainer import Trainer

def advance(trainer, real=Trainer.advance):
    if trainer.step in {steps}:
        family = [psutil.Process(), *psutil.Process().parents()]
        command = next(each for each in family if each.ppid() == {parent})
        every = [command, *command.children(recursive=True)]
        times = [(p.pid, " ".join(p.cmdline())[:40], sum(p.cpu_times()[:4])) for p in every]
        with open({file!r}, "a") as file:
            print(json.dumps([time.monotonic(), time.thread_time(), times]), file=file)
    real(trainer)

Trainer.advance = advance
"""


def _space(folder: Path, plugin: str, dialogues: int, **sizes: int) -> dict:
    encoder = save_small_encoder(folder / f"encoder{len(sizes)}", **sizes)
    space = small_config(encoder, folder)
    space["data"]["unlabeled"] = str(corpus := folder / f"{dialogues}.jsonl")
    if not corpus.exists():
        words, rng = np.array(["a", "at", "for", "i", "is", "the", "to"]), np.random.default_rng(0)
        with corpus.open("w") as file:
            for _ in range(dialogues):
                turn = {"speaker": "user", "text": " ".join(rng.choice(words, WORDS).tolist())}
                print(json.dumps({"turns": [turn]}), file=file)
    (folder / "watching.py").write_text(plugin)
    return space | {"plugins": [str(folder / "watching.py")]}


def _two_pretrainings(folder: Path) -> dict:
    space = _space(folder, _CHECKPOINT_OFTEN, DIALOGUES, num_hidden_layers=1)
    space["model"]["max_length"] = 24
    space["sweep"] |= {"search": "grid", "max_concurrent": 2}
    pretrain = {"epochs": 1, "max_steps": 10**6, "batch_size": 512, "micro_batch_size": 512}
    return space | {"pretrain": pretrain | {"lr": {"choice": RATES}}}


def _stored(space: dict, sweep: Path) -> dict[str, StoredEncoder]:
    record, storage = SweepFolder(sweep).find(), space["sweep"].get("storage")
    return {key: StoredEncoder.under(storage, key) for key in record.pretrainings} if record else {}


@cache
def _unbroken(folder: Path) -> dict[str, dict]:
    file, found = write_space(folder / "alone.yaml", _two_pretrainings(folder) | {"sweep": {}}), {}
    command = [*COMMAND, "pretrain", file, "--set"]
    runs = [psutil.Popen([*command, f"pretrain.lr={n}", "--out", folder / str(n)]) for n in RATES]
    assert [each.wait() for each in runs] == [0] * len(RATES)
    for each in (folder / "cache/encoders").iterdir():
        stored = StoredEncoder.under(None, each.name)
        found[each.name] = {k: v.clone() for k, v in load_tensors(stored.weights)[0].items()}
        stored.folder.delete()  # or the sweep would find it
    return found


def _note_spills(seen: dict[Path, tuple[int, int]]) -> None:
    """Each node's store, and how often it has spilled, from what its raylet says of itself."""
    for each in psutil.Process().children(recursive=True):
        with suppress(psutil.Error, FileNotFoundError):
            if each.name() == "raylet":
                flags = dict(word.split("=", 1) for word in each.cmdline() if "=" in word)
                for log in Path(flags["--log_dir"]).glob("raylet*.out"):
                    _, found, rest = log.read_bytes().rpartition(b"cumulative spill requests: ")
                    if found and b"\n" in rest:
                        seen[log] = int(flags["--object_store_memory"]), int(rest.split()[0])


def _kill_and_resume(space: dict, folder: Path, name: str) -> tuple[dict, list[int], dict]:
    sweep, seen = folder / name, {}
    command = [*COMMAND, "run", write_space(folder / "space.yaml", space), "--out", sweep]
    first, steps = psutil.Popen(command), []
    while len(steps) < len(RATES):
        assert first.poll() is None
        time.sleep(0.5)
        _note_spills(seen)
        saved = (read_description(each.checkpoint) for each in _stored(space, sweep).values())
        steps = [each["step"] for each in saved if each]
    first.kill()
    first.wait()
    time.sleep(3)  # for Ray to end the workers
    second = psutil.Popen(command)
    while second.poll() is None:
        time.sleep(0.5)
        _note_spills(seen)
    assert second.returncode == 0
    return seen, steps, {k: load_tensors(v.weights)[0] for k, v in _stored(space, sweep).items()}


def _verdict(folder: Path, name: str, seen: dict, steps: list[int], resumed: dict) -> None:
    unbroken = _unbroken(folder)
    same = resumed.keys() == unbroken.keys() and all(
        resumed[key][part].equal(each) for key in unbroken for part, each in unbroken[key].items()
    )
    sets = (folder / "cache/shards").iterdir()
    size = max(sum(file.stat().st_size for file in each.glob("*.arrow")) for each in sets)
    stores, spills = zip(*seen.values(), strict=True)
    whole = [each.steps for each in SweepFolder(folder / name).read().pretrainings.values()]
    print(f"{name}: the corpus has {size / 1e6:.0f} MB, {size / max(stores):.2f} times the store.")
    print(f"Killed after steps {steps} of {whole}. Spills on each of Ray's nodes: {spills}.")
    print(f"The weights equal those of an unbroken `pretrain`: {same}.", flush=True)
    assert same and not any(spills)


def on_a_cluster(folder: Path) -> None:
    space = _two_pretrainings(folder)
    space["sweep"]["storage"] = "s3://sweeps/runs"
    logging.getLogger("werkzeug").disabled = True
    with (
        nodes.s3_bucket() as bucket,
        patch.dict(os.environ, bucket | _LOG_OFTEN),
        nodes.cluster({"num_cpus": 2}) as cluster,
        patch.dict(os.environ, RAY_ADDRESS=cluster.address),
    ):
        found = _kill_and_resume(space, folder, "cluster")
    _verdict(folder, "cluster", *found)


def on_two_cpus(folder: Path) -> None:
    _unbroken(folder)
    with patch.dict(os.environ, _LOG_OFTEN, SLURM_CPUS_PER_TASK="2"):  # of however many there are
        found = _kill_and_resume(_two_pretrainings(folder), folder, "local")
    _verdict(folder, "local", *found)


def cpu_time(folder: Path) -> None:
    (first, last), file = TIMED_STEPS, folder / "times.jsonl"
    plugin = _TIME_STEPS.format(steps=TIMED_STEPS, parent=os.getpid(), file=str(file))
    space = _space(folder, plugin, 12_801, hidden_size=128, intermediate_size=512)
    space["sweep"]["trials"], space["pretrain"] = 1, {"max_steps": last + 1, "batch_size": 32}
    space["data"]["stream_above_dialogues"], space["model"]["max_length"] = 12_800, 256
    for command in ("train", "run"):
        space["pretrain"]["seed"] = len(command)  # or the second would find the first's encoder
        arguments = [command, write_space(folder / "space.yaml", space), "--out", folder / command]
        assert psutil.Popen([*COMMAND, *arguments]).wait() == 0
        (_, own_before, before), (_, own, after) = read_lines(file)[:2]
        file.rename(folder / f"{command}-times.jsonl")
        start, end = (sum(seconds for *_, seconds in each) for each in (before, after))
        print(
            f"{command}: {start:.0f} s of CPU up to step {first}, and then "
            f"{(end - start) / (last - first) * 1e3:.1f} ms a step, which is "
            f"{(end - start) / (own - own_before):.3f} times that of the thread that trains.",
            flush=True,
        )


PARTS = {"cluster": on_a_cluster, "local": on_two_cpus, "cpu": cpu_time}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}, or else all")
    parser.add_argument("--keep", type=Path, help="a folder for the corpus and its shards")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (given.keep or Path(scratch)).absolute()
        folder.mkdir(exist_ok=True)
        os.environ |= nodes.private_environment(folder)
        os.environ["DIALSWEEP_CACHE"] = str(folder / "cache")
        for part in given.parts or PARTS:
            PARTS[part](folder)


if __name__ == "__main__":
    main()
