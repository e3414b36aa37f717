"""The ONNX folder against dialsweep itself: the same labels, and how much less it costs.

python -m benchmarks.serving parity [NAME ...]
python -m benchmarks.serving speed

`predict.py` runs in a new environment that holds only its three packages.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import dialsweep
from benchmarks.datasets import write_files
from benchmarks.small_models import FOLDER, NAMES, TINY, sets_of, trained
from dialsweep.readers import ReadOptions, read_dialogues, write_dialogues

# A child counts its parent's memory as its own until it starts, so a small process starts it.
COLD_START = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1000)
"""
# Times one pass over the dialogues, one call each, whenever a line comes in.
ONE_AT_A_TIME = """
import json, sys, time
{load}
dialogues = [json.loads(line) for line in open(sys.argv[1])][:300]
for _ in sys.stdin:
    started = time.process_time()
    for dialogue in dialogues:
        model.predict(dialogue)
    print(1000 * (time.process_time() - started) / len(dialogues), flush=True)
"""


def bare_python(folder: Path, requirements: Path) -> str:
    python = str(folder / "venv" / "bin" / "python")
    if not Path(python).exists():
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        subprocess.run([python, "-m", "pip", "install", "-qr", requirements], check=True)
    return python


def labels(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: labels(each) for key, each in value.items() if not isinstance(each, float)}
    return list(map(labels, value)) if isinstance(value, list) else value


def numbers(value: Any) -> Iterator[float]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from numbers(each)
    elif isinstance(value, float):
        yield value


def parity(name: str, folder: Path) -> None:
    model, source = trained(name, folder), sets_of(name, folder)["test"]
    source += "/in_scope" * (name == "clinc150")
    with tempfile.TemporaryDirectory() as scratch:
        out, test = Path(scratch), Path(scratch, "test.jsonl")
        write_dialogues(test, read_dialogues(source, ReadOptions()))
        dialsweep.export(model, out, onnx=True)
        command = [
            bare_python(folder, out / "onnx/requirements.txt"),
            "-I",
            out / "onnx/predict.py",
        ]
        printed = subprocess.check_output(command, input=test.read_bytes()).splitlines()
        pairs = [
            pair
            for ours, line in zip(dialsweep.load(model).stream(test), printed, strict=True)
            for pair in zip(ours["turns"], json.loads(line)["turns"], strict=True)
        ]
        same = [(ours, theirs) for ours, theirs in pairs if labels(ours) == labels(theirs)]
        gap = max(abs(a - b) for pair in same for a, b in zip(*map(numbers, pair), strict=True))
        print(
            f"{name}: {len(pairs) - len(same)} of {len(pairs)} turns differ; largest gap {gap:.3f}"
        )
        for form in dialsweep.export(model, out, int8=True, dev=test)["forms"]:
            print("  {form}: F1 {dev_f1:.2%}, {ms:.2f} ms, {mb:.1f} MB".format(**form))


def speed(folder: Path) -> None:
    """BERT-tiny on BANKING77's utterances: with torch, in ONNX, and in int8."""
    files, out = write_files("banking77-30", folder / "data" / "banking77-30"), folder / "banking77"
    options = {"text": True, "env": os.environ | {"OMP_NUM_THREADS": "1"}}
    if not (out / "model").is_dir():
        config = {
            "task": "acts",
            "data": {key: str(files[key]) for key in ("train", "dev")},
            "model": {"encoder": TINY, "labels": "single", "pooling": "turn_mean"},
            "train": {"lr": 1e-3, "batch_size": 32, "evaluations": 1},
        }
        dialsweep.train(config, out)
    load = f"import dialsweep; model = dialsweep.load({str(out)!r})"
    sides = {"torch": (sys.executable, load, ["-m", "dialsweep", "predict", str(out), "-"])}
    for form in ("fp32", "int8"):
        onnx = dialsweep.export(out, out / form, onnx=True, int8=form == "int8")["onnx"]
        load = f"sys.path.insert(0, {onnx!r}); import predict; model = predict.Model()"
        sides[form] = (
            bare_python(folder, Path(onnx, "requirements.txt")),
            load,
            [f"{onnx}/predict.py"],
        )

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 1}
    running = {
        name: subprocess.Popen(
            [python, "-c", ONE_AT_A_TIME.format(load=load), files["test"]], **pipes, **options
        )
        for name, (python, load, _) in sides.items()
    }
    warm, cold = defaultdict(list), defaultdict(list)
    for _, (name, process) in product(range(9), running.items()):
        process.stdin.write("\n")
        warm[name].append(float(process.stdout.readline()))
    line = files["test"].read_text().partition("\n")[0]
    for _, (name, (python, _, arguments)) in product(range(3), sides.items()):
        command = [python, "-c", COLD_START, python, *arguments]
        cold[name].append(
            map(float, subprocess.check_output(command, input=line, **options).split())
        )
    for name, process in running.items():
        process.communicate()
        ms, seconds, mb = map(statistics.median, (warm[name], *zip(*cold[name], strict=True)))
        print(f"{name}: {ms:.3f} ms an utterance, {seconds:.2f} s to the first, {mb:.0f} MB")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["parity", "speed"])
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--folder", type=Path, default=FOLDER, help="where the models are kept")
    flags = parser.parse_args(arguments)
    if flags.what == "speed":
        speed(flags.folder.absolute())
    else:
        for name in flags.names:
            parity(name, flags.folder.absolute())


if __name__ == "__main__":
    main()
