"""A sweep's trials again, on the stock stack: Ray Tune and OptunaSearch around the stock loop.

python -m benchmarks.stock_sweep SPACE TRIALS padded|grouped prints each trial's best dev score.
TRIALS is a JSON list of their params. Like the sweep that it is compared with, it stops none early.
"""

import json
import sys
import tempfile

from benchmarks.stock_trial import Data, dev_scores, load
from dialsweep.api import open_space
from dialsweep.config.schema import Config
from dialsweep.sweep.execution.ray.session import ray_session


def trial(params: dict, configs: list[Config], data: Data, grouped: bool) -> None:
    from ray import tune

    best = 0.0
    for score in dev_scores(configs[params["number"]], data, grouped=grouped):
        best = max(best, score)
        tune.report({"f1": best})


def main(file: str, trials: str, kind: str) -> None:
    space = open_space(file)
    configs = [space.config(params) for params in json.loads(trials)]
    data, numbers = load(configs), list(range(len(configs)))
    with ray_session(), tempfile.TemporaryDirectory() as folder:
        from ray import tune
        from ray.tune.search.optuna import OptunaSearch

        search = OptunaSearch(points_to_evaluate=[{"number": number} for number in numbers])
        results = tune.Tuner(
            tune.with_parameters(trial, configs=configs, data=data, grouped=kind == "grouped"),
            param_space={"number": tune.choice(numbers)},
            tune_config=tune.TuneConfig(
                metric="f1",
                mode="max",
                search_alg=search,
                num_samples=len(configs),
                max_concurrent_trials=space.sweep.max_concurrent,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(storage_path=folder, verbose=0),
        ).fit()
        print(json.dumps([result.metrics["f1"] for result in results]))


if __name__ == "__main__":
    main(*sys.argv[1:])
