"""Replays finished curves through the stopping rule: python -m benchmarks.replay DIR

DIR is a sweep that stopped no trial. Each replay takes the defaults and a random sample of the
other trials, in a random order, as one sweep.
"""

import argparse
import random
from statistics import fmean

from dialsweep.api import open_folder
from dialsweep.core.criterion import Criterion
from dialsweep.record.model import Run
from dialsweep.search.stopping import Asha, rungs_from

REPLAYS = 300


def replay(trials: list[Run], rungs: list[int], reduction: int) -> tuple[float, float]:
    """The share of the compute saved, and the dev score lost by not finishing every trial."""
    asha, spent, finished = Asha(rungs, reduction, Criterion()), 0.0, []
    for number, trial in enumerate(trials):
        stop = next((at for at in rungs if asha.should_stop(number, trial.scores[:at])), None)
        spent += trial.evaluations[stop - 1].seconds if stop else trial.seconds
        finished += [] if stop else [trial.score]
    saved = 1 - spent / sum(trial.seconds for trial in trials)
    return saved, max(trial.score for trial in trials) - max(finished)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="DIR")
    record = open_folder(parser.parse_args().folder).read()
    defaults, *others = [trial for trial in record.trials if trial.state == "complete"]
    print("trials | rungs | reduction | compute saved | the best is stopped | dev F1 lost")
    for count in (16, min(40, len(others) + 1)):
        for first, reduction in [(1, 2), (1, 3), (2, 2), (2, 3), (2, 4), (3, 2), (3, 3)]:
            rng, rungs = random.Random(0), rungs_from(first, reduction, record.evaluations)
            samples = ([defaults, *rng.sample(others, count - 1)] for _ in range(REPLAYS))
            saved, lost = zip(*(replay(each, rungs, reduction) for each in samples), strict=True)
            figures = (
                f"{fmean(saved):.0%} | {fmean(x > 0 for x in lost):.0%} | {100 * fmean(lost):.2f}"
            )
            print(f"{count} | {rungs} | {reduction} | {figures}")


if __name__ == "__main__":
    main()
