"""The record as an Optuna study: for TPE, and for optuna-dashboard."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from dialsweep.config.distributions import Distribution
from dialsweep.core.dialogue import Json
from dialsweep.record.model import Record, Run
from dialsweep.storage.files import fingerprint, write_file

JOURNAL = "optuna.log"
_STATES = {
    "running": TrialState.RUNNING,
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}
_TPE_TRIES, _RANDOM_TRIES = 5, 500


@contextmanager
def quiet() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def _distribution(dimension: Distribution) -> BaseDistribution:
    if dimension.kind == "choice":
        return CategoricalDistribution(dimension.values)
    low, high = dimension.values
    if dimension.kind == "int":
        return IntDistribution(low, high)
    return FloatDistribution(low, high, log=dimension.kind == "loguniform")


def _parameter(record: Record, key: str, params: Json) -> tuple[str, Distribution]:
    """A key whose range depends on the encoder is, to Optuna, one parameter for each encoder."""
    dimension = record.dimensions[key]
    own = dimension.by_encoder.get(params.get("model.encoder", ""), dimension)
    return key if own is dimension else f"{key} ({params['model.encoder']})", own


def _frozen(record: Record, trial: Run, failed: TrialState) -> FrozenTrial:
    # A grid's row may search keys, or values, of its own.
    named = {key: _parameter(record, key, trial.params) for key in trial.params if not trial.row}
    state = failed if trial.state == "failed" else _STATES[trial.state]
    best_so_far = {
        n: record.criterion.of_run(trial.scores[:n]) for n in range(1, len(trial.scores) + 1)
    }
    return optuna.trial.create_trial(
        state=state,
        value=trial.score if trial.state == "complete" else None,
        params={name: trial.params[key] for key, (name, _) in named.items()},
        distributions={name: _distribution(dimension) for name, dimension in named.values()},
        intermediate_values={} if trial.state == "failed" else best_so_far,
        user_attrs={"seed": trial.seed, "seconds": trial.seconds, "row": trial.row},
    )


def study_of(
    record: Record, *, failed: TrialState = TrialState.FAIL, **options: Any
) -> optuna.Study:
    with quiet():
        study = optuna.create_study(study_name=record.name, direction="maximize", **options)
        study.add_trials(_frozen(record, trial, failed) for trial in record.trials)
    return study


def write_journal(record: Record, folder: Path) -> None:
    with TemporaryDirectory() as scratch:
        file = Path(scratch, JOURNAL)
        study_of(record, storage=JournalStorage(JournalFileBackend(str(file))))
        write_file(folder / JOURNAL, file.read_bytes())


def startup_trials(asked: int) -> int:
    """How many trials end before TPE takes over from random draws."""
    return min(10, max(4, asked // 3))


def _suggest(record: Record, trial: optuna.Trial, key: str, _distribution: Any) -> Any:
    key, dimension = _parameter(record, key, trial.params)  # the encoder is drawn first
    if dimension.kind == "choice":
        return trial.suggest_categorical(key, dimension.values)
    low, high = dimension.values
    if dimension.kind == "int":
        return trial.suggest_int(key, low, high)
    return trial.suggest_float(key, low, high, log=dimension.kind == "loguniform")


def proposals(
    record: Record,
    seed: int,
    sample: Callable[[Callable[[str, Any], Any]], Json],
    is_valid: Callable[[Json], bool],
) -> Iterator[Json]:
    """Params that no trial has had, until the space is used up. Only the first few are TPE's.

    The sampler is made anew from the record, so it knows the same after a resume.
    """
    seed = int(fingerprint([seed, len(record.trials)])[:8], 16)
    tried = [trial.params for trial in record.trials]
    with quiet():
        random = optuna.samplers.RandomSampler(seed)
        tpe = optuna.samplers.TPESampler(
            seed=seed,
            n_startup_trials=startup_trials(record.asked),
            multivariate=True,
            group=True,
            constant_liar=True,
        )
        # TPE ignores failed trials, but ranks a pruned one without a score last.
        study = study_of(record, failed=TrialState.PRUNED)
    for attempt in range(_RANDOM_TRIES):
        with quiet():
            study.sampler = tpe if record.search == "tpe" and attempt < _TPE_TRIES else random
            trial = study.ask()
            params = sample(partial(_suggest, record, trial))
            study.tell(trial, state=TrialState.FAIL)
        if params not in tried and is_valid(params):
            tried.append(params)
            yield params
