"""A search on the stock stack: Ray Tune, Optuna and ASHA around a length-grouped transformers loop.

It is the rival in `time_to_quality`, so this space is part of that workload: a change to it makes
earlier figures incomparable.
"""

import random
import tempfile
from pathlib import Path

from benchmarks.stock_trial import Data, dev_scores, load
from dialsweep.api import open_space
from dialsweep.config.schema import Config
from dialsweep.sweep.execution.ray.session import ray_session

EPOCHS, CONTEXT_TURNS = 4, [0, 1, 2]


def _space() -> dict:
    from ray import tune

    return {
        "train.lr": tune.loguniform(3e-5, 5e-4),
        "train.batch_size": tune.choice([16, 32]),
        "model.context_turns": tune.choice(CONTEXT_TURNS),
        "model.pooling": tune.choice(["cls", "turn_mean"]),
        "train.losses.mtl.enabled": tune.choice([False, True]),
        "train.losses.dal.enabled": tune.choice([False, True]),
        "repeats": tune.choice([1, 5]),
    }


def _scores(params: dict, config: Config, data: Data):
    values = {key: value for key, value in params.items() if key != "repeats"}
    return dev_scores(config.with_values(values), data, grouped=True, repeats=params["repeats"])


def _trial(params: dict, config: Config, data: Data) -> None:
    from ray import tune

    for score in _scores(params, config, data):
        tune.report({"f1": score})


def _loaded(sets: dict[str, Path], encoder: str, seed: int) -> tuple[Config, Data]:
    data = {key: str(file) for key, file in sets.items()}
    tree = {"task": "acts", "seed": seed, "data": data, "model": {"encoder": encoder}}
    config = open_space(tree | {"train": {"epochs": EPOCHS}}).default
    return config, load([config.with_values({"model.context_turns": n}) for n in CONTEXT_TURNS])


def split(file: Path, folder: Path, seed: int) -> dict[str, Path]:
    """Three quarters of the dialogues to train on, and a quarter to choose by."""
    lines = file.read_bytes().splitlines(keepends=True)
    random.Random(seed).shuffle(lines)
    cut = round(len(lines) / 4)
    parts = {"target": lines[cut:], "dev": lines[:cut]}
    for key, part in parts.items():
        (folder / f"{key}.jsonl").write_bytes(b"".join(part))
    return {key: folder / f"{key}.jsonl" for key in parts}


def search(sets: dict[str, Path], heldout: Path, encoder: str, hours: float, seed: int) -> dict:
    """Searches for the whole time, and then trains the best trial on all of the target set."""
    with ray_session(), tempfile.TemporaryDirectory() as folder:
        from ray import cluster_resources, tune
        from ray.tune.schedulers import ASHAScheduler
        from ray.tune.search.optuna import OptunaSearch

        config, data = _loaded(sets | split(sets["target"], Path(folder), seed), encoder, seed)
        results = tune.Tuner(
            tune.with_parameters(_trial, config=config, data=data),
            param_space=_space(),
            tune_config=tune.TuneConfig(
                metric="f1",
                mode="max",
                search_alg=OptunaSearch(seed=seed),
                # DAL starts after the first epoch, so no trial is judged before the second.
                scheduler=ASHAScheduler(max_t=EPOCHS, grace_period=2, reduction_factor=2),
                num_samples=-1,
                # `ray_session` lets Tune queue thousands of trials, all drawn before any result.
                max_concurrent_trials=int(cluster_resources()["CPU"]),
                time_budget_s=3600 * hours,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(storage_path=folder, verbose=0),
        ).fit()
        params = results.get_best_result(scope="all").config
    *_, f1 = _scores(params, *_loaded(sets | {"dev": heldout}, encoder, seed))
    return {"f1": f1, "trials": len(results), "params": params}
