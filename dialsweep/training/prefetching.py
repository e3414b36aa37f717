"""Builds the next step's batches on a second thread, while this step runs."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

from dialsweep.objectives.objective import Draw, FinetuneDraw


class Prefetcher:
    """Stands in for a plan's `draws`, and gives the same batches for any order of steps.

    The trainer uses it on a GPU, where a small model's step is bound by the host. On a CPU the
    thread would only take time from the training. `draws` never runs on both threads at once, and
    the thread ends when the prefetcher is dropped.
    """

    def __init__(
        self, draws: Callable[[int], Sequence[Draw]], steps: int, *, unlabeled: bool
    ) -> None:
        self._draws, self._steps, self._unlabeled = draws, steps, unlabeled
        self._thread = ThreadPoolExecutor(1, "prefetch")
        self._ahead: dict[int, Future[Sequence[Draw]]] = {}

    def _build(self, step: int) -> Sequence[Draw]:
        draws = self._draws(step)
        for draw in draws:
            if self._unlabeled and isinstance(draw, FinetuneDraw):
                _ = draw.unlabeled  # the draw keeps it
        return draws

    def __call__(self, step: int) -> Sequence[Draw]:
        ahead, self._ahead = self._ahead, {}
        wait(ahead.values())
        draws = ahead[step].result() if step in ahead else self._build(step)
        if step + 1 < self._steps:
            self._ahead[step + 1] = self._thread.submit(self._build, step + 1)
        return draws
