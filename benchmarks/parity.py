"""Dev F1 over seeds, beside the stock loop's: python -m benchmarks.parity

Both train the defaults of the tiny GSim space, on all of its data.
"""

import argparse
import tempfile
from statistics import fmean, stdev

import dialsweep
from benchmarks.stock_trial import dev_scores, load
from benchmarks.sweeps import SPACE
from dialsweep.api import open_space


def _ours(seed: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return max(dialsweep.train(SPACE, folder, overrides={"seed": seed, "threads": 1})["scores"])


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    seeds = range(parser.parse_args(arguments).seeds)
    configs = [open_space(SPACE, {"seed": seed}).default for seed in seeds]
    data = load(configs)
    for name, scores in {
        "dialsweep": [_ours(seed) for seed in seeds],
        "padded": [max(dev_scores(config, data, grouped=False)) for config in configs],
    }.items():
        print(f"{name}: dev F1 {100 * fmean(scores):.1f} ± {100 * stdev(scores):.1f}")


if __name__ == "__main__":
    main()
