"""Checks a sweep's estimate of its own score, and its interval, against the true score.

    python -m benchmarks.estimates coverage OLD NEW
    python -m benchmarks.estimates draws OLD NEW

OLD and NEW are labelled JSON Lines files of two domains. `coverage` adapts several trials on 200
turns of NEW and stores their predictions for the rest. It then draws 200 turns of those a thousand
times, and each draw chooses its own best trial. `draws` runs ten real sweeps, each on its own 200
turns, and scores each export on the rest.
"""

import argparse
import json
import random
import tempfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev
from unittest.mock import patch

import numpy as np

import dialsweep
from dialsweep.api.opening import open_space
from dialsweep.core.criterion import paired_error
from dialsweep.data.prepared import Preparer
from dialsweep.search.estimate import estimate, luck
from dialsweep.search.interval import paired_interval
from dialsweep.sweep.execution.local import LocalExecutor
from dialsweep.training.evaluation import predict
from dialsweep.training.finetuning import train_model
from dialsweep.training.hardware import torch_resources

TURNS = 200


def space(old, target):
    return {
        "task": "acts",
        "threads": 1,
        "choose_by": "target",
        "folds": 3,
        "data": {"train": str(old), "target": str(target)},
        "model": {
            "encoder": "google/bert_uncased_L-2_H-128_A-2",
            "context": "pooled",
            "pooling": "turn_mean",
        },
        "train": {"epochs": 3, "lr": 1e-3, "head_lr": 3e-3, "warmup": 0.1},
        "adapt": {
            "steps": 60,
            "lr": {"loguniform": [3e-4, 2e-3]},
            "target_share": {"uniform": [0.3, 0.9]},
        },
        "sweep": {"trials": 5, "confirm": False, "wandb": False},
    }


def split(new, folder, seed):
    """Writes whole dialogues with 200 turns in all to one file, and the others to another."""
    lines = new.read_text("utf-8").splitlines(keepends=True)
    random.Random(seed).shuffle(lines)
    turns = np.cumsum([len(json.loads(line)["turns"]) for line in lines])
    cut, files = (
        int(turns.searchsorted(TURNS)) + 1,
        (folder / "target.jsonl", folder / "rest.jsonl"),
    )
    for file, part in zip(files, (lines[:cut], lines[cut:]), strict=True):
        file.write_text("".join(part), "utf-8")
    return files


def trained(recipe, inputs):
    run = train_model(recipe, inputs, None)
    while True:
        try:
            next(run)
        except StopIteration as ended:
            return ended.value[0]


def sample(tally, by_dialogue, dialogues):
    """The tally of those dialogues, of which any may be listed twice."""
    rows = np.concatenate([by_dialogue[each] for each in dialogues])
    rows[:, 0] = np.repeat(range(len(dialogues)), [len(by_dialogue[each]) for each in dialogues])
    return replace(tally, dialogues=len(dialogues), rows=rows)


def replay(trials, draws=1000):
    """`trials` are the predictions of several models for the same dialogues."""
    rng, tallies = np.random.default_rng(0), [each.tally() for each in trials]
    turns = np.unique([row.dialogue for row in trials[0].rows], return_counts=True)[1]
    parts = [[t.rows[t.rows[:, 0] == n] for n in range(t.dialogues)] for t in tallies]
    truths = np.array([each.score("f1") for each in tallies])
    found = []
    for _ in range(draws):
        drawn = rng.integers(len(turns), size=TURNS)
        drawn = drawn[: turns[drawn].cumsum().searchsorted(TURNS) + 1]
        own = [sample(*pair, drawn) for pair in zip(tallies, parts, strict=True)]
        best = int(np.argmax(scores := [each.score("f1") for each in own]))
        if scores[best] - scores[0] <= paired_error(
            own[best].jackknife("f1"), own[0].jackknife("f1")
        ):
            best = 0  # the first trial stands for the defaults
        score, (low, high) = estimate(own[best], "f1", gained := luck(own, "f1", 0))
        # The baseline is another of the trials, with the winner's true lead over it taken away.
        rival = (best + 1 + rng.integers(len(own) - 1)) % len(own)
        lead = paired_interval(own[best], own[rival], "f1")[0] - gained
        truth = truths[best]
        found.append(
            (low <= truth <= high, score - truth, gained, high - low, lead > truth - truths[rival])
        )
    holds, bias, gained, width, false_wins = 100 * np.mean(found, axis=0)
    print(
        f"{len(trials)} trials, true F1 {100 * truths.min():.1f} to {100 * truths.max():.1f}: the "
        f"interval holds {holds:.1f}% and is {width:.1f} wide. The estimate is off by {bias:+.2f}, "
        f"and the winner's score by {bias + gained:+.2f}. False wins: {false_wins:.1f}%."
    )


def coverage(old, new, folder):
    target, rest = split(new, folder, 0)
    opened, rng = (
        open_space(space(old, target), {"choose_by": "dev", "data.dev": str(rest)}),
        random.Random(0),
    )
    inputs = Preparer()(opened.default, opened.default.data).inputs()
    inputs = replace(inputs, start=trained(opened.default, replace(inputs, target=None)))
    points = (opened.sample(lambda _, each: each.at(rng.random())) for _ in range(8))
    replay([predict(trained(opened.config(each), inputs), inputs.dev) for each in points])


def real_draws(old, new, folder):
    errors, held = [], 0
    for seed in range(10):
        (own := folder / str(seed)).mkdir()
        target, rest = split(new, own, seed)
        with patch("dialsweep.sweep.run.open_executor", lambda: nullcontext(LocalExecutor())):
            status = dialsweep.run(
                space(old, target), own / "sweep", overrides={"data.test": str(rest)}
            )
        said, truth = status["estimate"], status["models"][0]["test"]
        errors.append(100 * (said["score"] - truth))
        held += said["interval"][0] <= truth <= said["interval"][1]
        print(f"Draw {seed}: estimate {100 * said['score']:.1f}, true {100 * truth:.1f}")
    print(
        f"The estimate is off by {fmean(errors):+.2f} (sd {stdev(errors):.2f}); {held} of 10 hold."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["coverage", "draws"])
    for name in ("old", "new"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, torch_resources(1):
        check = coverage if given.check == "coverage" else real_draws
        check(given.old.absolute(), given.new.absolute(), Path(scratch))
