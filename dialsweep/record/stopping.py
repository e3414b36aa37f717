"""Early stopping, by Optuna's ASHA."""

from collections.abc import Sequence

import optuna

from dialsweep.record.study import quiet

_TIE_BREAK = 1e-9


def rungs_from(first: int, reduction: int, evaluations: int) -> list[int]:
    """The evaluation numbers at which trials are compared. The last evaluation is never one."""
    return [
        rung
        for k in range(evaluations.bit_length())
        if (rung := first * reduction**k) < evaluations
    ]


class Asha:
    def __init__(self, rungs: list[int], reduction: int) -> None:
        self._rungs = rungs
        pruner = optuna.pruners.SuccessiveHalvingPruner(rungs[0] if rungs else 1, reduction)
        with quiet():
            self._study = optuna.create_study(direction="maximize", pruner=pruner)
        self._trials: dict[int, optuna.Trial] = {}
        self._seen: dict[int, int] = {}

    def should_stop(self, trial: int, scores: Sequence[float]) -> bool:
        """Takes a trial's scores so far. Each rung judges it once, by its best up to there."""
        seen, stop = self._seen.get(trial, 0), False
        self._seen[trial] = max(seen, len(scores))
        for rung in self._rungs:
            if seen < rung <= len(scores):
                if trial not in self._trials:
                    self._trials[trial] = self._study.ask()
                # Optuna lets every tie go on. Here the earlier trial wins it.
                self._trials[trial].report(max(scores[:rung]) - _TIE_BREAK * trial, rung)
                stop |= self._trials[trial].should_prune()
        return stop and trial != 0  # the defaults are the baseline, and always run to the end
