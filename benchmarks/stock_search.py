"""A search on the stock stack: Ray Tune, Optuna and ASHA around a length-grouped transformers loop.

python -m benchmarks.stock_search DATA ENCODER HOURS SEED SCORES reads the sets in the folder DATA,
and adds a line to the file SCORES at each evaluation. It is the rival in `time_to_quality`, so this
space is part of that workload: a change to it makes earlier figures incomparable.
"""

import json
import sys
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
    }


def _trial(params: dict, config: Config, data: Data, scores: str) -> None:
    from ray import tune

    for score in dev_scores(config.with_values(params), data, grouped=True):
        with Path(scores).open("a") as opened:
            print(json.dumps({"f1": score, "params": params}), file=opened)
        tune.report({"f1": score})


def main(folder: str, encoder: str, hours: str, seed: str, scores: str) -> None:
    tree = {
        "task": "acts",
        "seed": int(seed),
        "data": {key: str(Path(folder, f"{key}.jsonl")) for key in ("train", "unlabeled", "dev")},
        "model": {"encoder": encoder, "threshold": "dev"},
        "train": {"epochs": EPOCHS},
    }
    config = open_space(tree).default
    data = load([config.with_values({"model.context_turns": each}) for each in CONTEXT_TURNS])
    with ray_session(), tempfile.TemporaryDirectory() as storage:
        from ray import cluster_resources, tune
        from ray.tune.schedulers import ASHAScheduler
        from ray.tune.search.optuna import OptunaSearch

        tune.Tuner(
            tune.with_parameters(_trial, config=config, data=data, scores=scores),
            param_space=_space(),
            tune_config=tune.TuneConfig(
                metric="f1",
                mode="max",
                search_alg=OptunaSearch(seed=int(seed)),
                # DAL starts after the first epoch, so no trial is judged before the second.
                scheduler=ASHAScheduler(max_t=EPOCHS, grace_period=2, reduction_factor=2),
                num_samples=-1,
                # `ray_session` lets Tune queue thousands of trials, all drawn before any result.
                max_concurrent_trials=int(cluster_resources()["CPU"]),
                time_budget_s=3600 * float(hours),
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(storage_path=storage, verbose=0),
        ).fit()


if __name__ == "__main__":
    main(*sys.argv[1:])
