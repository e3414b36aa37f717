"""Early stopping, by Optuna's ASHA."""

import math
from collections.abc import Sequence

import optuna

from dialsweep.config.space import Space
from dialsweep.core.criterion import Criterion
from dialsweep.messages.errors import InputError
from dialsweep.search.sampler import quiet

_TIE_BREAK = 1e-9


def rungs_from(first: int, reduction: int, evaluations: int) -> list[int]:
    """The evaluation numbers at which trials are compared. The last evaluation is never one."""
    return [
        rung
        for k in range(evaluations.bit_length())
        if (rung := first * reduction**k) < evaluations
    ]


def rungs_of(space: Space, folds: int = 0) -> list[int]:
    """No trial is judged before all of its losses have acted, or on one fold alone."""
    stopping, evaluations = space.sweep.stopping, space.default.evaluations
    if not stopping.enabled:
        return []
    if folds:
        first = 2 if stopping.first_rung == "auto" else stopping.first_rung
        return rungs_from(first, stopping.reduction, folds)
    losses = (each for config in space.variants() for each in config.train.losses.enabled().items())
    keys = {f"train.losses.{name}.{key}" for name, loss in losses for key in loss.start_keys}
    waits = [
        (loss.start_share(config.train.epochs), loss.title)
        for config in space.variants("train.epochs", *keys)
        for loss in config.train.losses.enabled().values()
    ]
    share, title = max(waits, default=(0.0, ""))
    earliest = math.floor(evaluations * share + 1e-9) + 1
    first = earliest if stopping.first_rung == "auto" else stopping.first_rung
    if first < earliest:
        problem = f"at evaluation {first} {title} has not acted yet. Use {earliest} or later."
        raise InputError(space.origin.describe("sweep.stopping.first_rung", problem))
    return rungs_from(first, stopping.reduction, evaluations)


class Asha:
    """Decides at each rung whether a trial goes on. A resumed sweep replays its record into it."""

    def __init__(self, rungs: Sequence[int], reduction: int, criterion: Criterion) -> None:
        self._rungs, self._criterion = rungs, criterion
        pruner = optuna.pruners.SuccessiveHalvingPruner(rungs[0] if rungs else 1, reduction)
        with quiet():
            self._study = optuna.create_study(direction="maximize", pruner=pruner)
        self._trials: dict[int, optuna.Trial] = {}
        self._seen: dict[int, int] = {}

    def should_stop(self, trial: int, scores: Sequence[float]) -> bool:
        """Takes a trial's scores so far. Each rung judges it once, by its score up to there."""
        seen, stop = self._seen.get(trial, 0), False
        self._seen[trial] = max(seen, len(scores))
        for rung in self._rungs:
            if seen < rung <= len(scores):
                if trial not in self._trials:
                    self._trials[trial] = self._study.ask()
                # Optuna lets every tie go on. Here the earlier trial wins it.
                self._trials[trial].report(
                    self._criterion.of_run(scores[:rung]) - _TIE_BREAK * trial, rung
                )
                stop |= self._trials[trial].should_prune()
        return stop and trial != 0  # the defaults always run to the end, for the verdict
