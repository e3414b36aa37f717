"""The quick start's time outside training, beside that of another checkout.

    python -m benchmarks.startup OTHER_CHECKOUT

Each side runs the real command on the other checkout's quick start, with an empty cache, once
BERT-tiny has been downloaded. Training is the time spent inside `finetune`, which includes loading
the model, evaluating and checkpointing.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

SLOTS = 2
# Every Python of the sweep runs this first. It notes the seconds that each `finetune` takes.
_STOPWATCH = """
import importlib.machinery, os, sys, time

def timed(finetune):
    def wrapper(*arguments, **options):
        events = finetune(*arguments, **options)
        while True:
            wall, cpu = time.monotonic(), time.process_time()
            event = next(events, None)
            with open(os.environ["STOPWATCH"], "a") as file:
                print(time.monotonic() - wall, time.process_time() - cpu, file=file)
            if event is None:
                return
            yield event
    return wrapper

class Finder:
    def find_spec(self, name, path, target=None):
        if name == "dialsweep.training.finetuning":
            spec = importlib.machinery.PathFinder.find_spec(name, path)
            execute = spec.loader.exec_module
            def and_time(module):
                execute(module)
                module.finetune = timed(module.finetune)
            spec.loader.exec_module = and_time
            return spec

sys.meta_path.insert(0, Finder())
"""


def _watch(sweep: psutil.Popen, seen: dict[int, tuple[str, float]]) -> None:
    """Notes each process's CPU time. Ray's workers are not waited for, so rusage misses them."""
    while sweep.poll() is None:
        for each in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if words := [word for word in each.cmdline() if word[:1] not in ("", "-")]:
                    name = words[1] if "python" in words[0] and words[1:] else words[0]
                    seen[each.pid] = "/".join(name.split("/")[-2:]), sum(each.cpu_times()[:2])
        time.sleep(0.25)


def measure(checkout: Path, space: Path, *, verbose: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, seen = Path(scratch), {}
        (folder / "sitecustomize.py").write_text(_STOPWATCH)
        environment = os.environ | {
            "PYTHONPATH": f"{checkout.absolute()}{os.pathsep}{folder}",
            "DIALSWEEP_CACHE": str(folder / "cache"),
            "STOPWATCH": str(folder / "stopwatch"),
            "WANDB_MODE": "offline",
        }
        command = [sys.executable, "-m", "dialsweep", "run", space]
        command.append(f"--set=sweep.max_concurrent={SLOTS}")
        output = None if verbose else subprocess.DEVNULL
        started = time.monotonic()
        sweep = psutil.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        _watch(sweep, seen)
        wall = time.monotonic() - started
        assert sweep.returncode == 0
        rows = [line.split() for line in (folder / "stopwatch").read_text().splitlines()]
    training_wall, training_cpu = (sum(map(float, column)) for column in zip(*rows, strict=True))
    for name, seconds in seen.values() if verbose else ():
        print(f"{seconds:6.1f} CPU s  {name}")
    cpu = sum(seconds for _, seconds in seen.values())
    return {
        "wall": wall,
        "wall outside training": wall - training_wall / SLOTS,
        "CPU": cpu,
        "CPU outside training": cpu - training_cpu,
        "load": os.getloadavg()[0],
    }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, nargs="?")
    parser.add_argument("--verbose", action="store_true", help="Also lists every process.")
    options = parser.parse_args(arguments)
    names = (
        line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line
    )
    print(next(names, ": unknown CPU").partition(": ")[2])
    sides = {"other": options.other, "this": Path(__file__).parents[1]}
    space = (options.other or sides["this"]).absolute() / "dialsweep/quickstart/quickstart.yaml"
    results = {
        k: measure(each, space, verbose=options.verbose) for k, each in sides.items() if each
    }
    for key, ours in results["this"].items():
        theirs = results.get("other", results["this"])[key]
        print(f"{key:22} other {theirs:6.1f}  this {ours:6.1f}  ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
