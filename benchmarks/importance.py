"""How often the report calls a setting important, with and without a real effect.

python -m benchmarks.importance [--sweeps 200] [--search tpe] [--trials 10 20 40] [--truths noise]
"""

import argparse
from collections import Counter
from pathlib import Path

from benchmarks.records import DIMENSIONS, LR, NOISE, SWITCH, sweep
from dialsweep.report.advice import what_next
from dialsweep.report.commands import Commands
from dialsweep.report.importance import influences
from dialsweep.report.ranges import position


def _rate(params):
    return position(DIMENSIONS[LR], params[LR])


TRUTHS = {
    "noise": (None, lambda params: 0.8),
    "switch-1": (SWITCH, lambda params: 0.8 + NOISE * params[SWITCH]),
    "switch-3": (SWITCH, lambda params: 0.8 + 3 * NOISE * params[SWITCH]),
    "rising-8": (LR, lambda params: 0.8 + 8 * NOISE * _rate(params)),
    "peaked-8": (LR, lambda params: 0.8 - 32 * NOISE * (_rate(params) - 0.5) ** 2),
}
"""The key that matters, and a config's true score. The number is the effect, in units of noise."""


def rates(truth, trials, sweeps, search):
    """The share of the sweeps in which the report makes each claim."""
    key, score = TRUTHS[truth]
    counts = Counter()
    for seed in range(sweeps):
        record = sweep(score, trials, seed, search)
        found = influences(record)
        important = {each.setting.key for each in found if each.is_important}
        advice = what_next(record, Commands(Path("sweep")))
        counts["finds the effect"] += key in important
        counts["names another setting"] += bool(important - {key})
        counts["says to widen"] += any(each.kind == "widen" for each in advice)
    return {claim: count / sweeps for claim, count in counts.items()}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", type=int, default=200)
    parser.add_argument("--search", choices=["tpe", "random"], default="tpe")
    parser.add_argument("--trials", type=int, nargs="+", default=[10, 20, 40])
    parser.add_argument("--truths", choices=list(TRUTHS), nargs="+", default=list(TRUTHS))
    options = parser.parse_args(arguments)
    for truth in options.truths:
        for trials in options.trials:
            found = rates(truth, trials, options.sweeps, options.search)
            claims = ", ".join(f"{claim} {share:.1%}" for claim, share in found.items())
            print(f"{truth}, {trials} trials: {claims}", flush=True)


if __name__ == "__main__":
    main()
