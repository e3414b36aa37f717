"""Dev F1 in bf16 beside fp32, over seeds: python -m benchmarks.precision

A CPU without bf16 emulates it here. That rounds in the same places, and says nothing about speed.
"""

import argparse
from statistics import fmean, stdev
from unittest.mock import patch

from benchmarks.pretraining import MODEL, TRAIN, dev_f1
from benchmarks.steps import GSIM
from dialsweep.api import open_space
from dialsweep.data.prepared import Preparer
from dialsweep.training import hardware


def _score(precision: str, seed: int) -> float:
    tree = {"task": "acts", "data": GSIM, "model": MODEL, "train": TRAIN}
    config = open_space(tree, {"seed": seed, "model.precision": precision}).default
    return dev_f1(config, Preparer()(config, config.data).inputs())


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(parser.parse_args(arguments).seeds)
    with hardware.torch_resources(1), patch.object(hardware, "cpu_has_bf16", lambda: True):
        for precision in ("fp32", "bf16"):
            scores = [_score(precision, seed) for seed in seeds]
            each = ", ".join(f"{score:.1f}" for score in scores)
            print(f"{precision}: dev F1 {fmean(scores):.1f} ± {stdev(scores):.1f} ({each})")


if __name__ == "__main__":
    main()
