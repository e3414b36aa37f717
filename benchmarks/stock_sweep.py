"""A space's trials on the stock stack: Ray Tune and OptunaSearch around the stock loop.

python -m benchmarks.stock_sweep SPACE padded|grouped prints each trial's best dev score. Like the
grid that it is compared with, it stops no trial early. It writes no checkpoint and logs nothing.
"""

import json
import sys
import tempfile
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat

import torch

from benchmarks.stock import Sequences, Stock
from dialsweep.api import open_space
from dialsweep.batches.batch import Framing
from dialsweep.batches.examples import turn_examples, window_examples
from dialsweep.config.space import Space
from dialsweep.prepare.prepared import Preparer
from dialsweep.sweep.runtime import ray_session
from dialsweep.tasks import TASKS
from dialsweep.training.finetuning import Inputs


@dataclass(frozen=True)
class Data:
    inputs: Inputs
    act_shares: list[float]
    sets: dict[str, Sequences]


def load(space: Space) -> Data:
    ready = Preparer()(space.default, space.default.data)
    inputs, framing = ready.inputs(), Framing(ready.base.vocabulary, 128)
    acts = TASKS["acts"].labels(inputs.train).acts
    sets = {}
    for key, shards in ready.shards.items():
        corpus = shards.open()
        examples = (
            window_examples(corpus, 128)
            if key == "text"
            else turn_examples(corpus, [0, 1], labeled=False)
        )
        sets[key] = Sequences.of(corpus, examples, framing, list(acts))
    return Data(replace(inputs, train=None, unlabeled=None, dev=None), list(acts.values()), sets)


def trial(params: dict, space: Space, data: Data, grouped: bool) -> None:
    from ray import tune

    def batches(key: str, size: int):
        epochs = (data.sets[key].epoch(size, grouped=grouped) for _ in repeat(None))
        return (data.sets[key].collate(each) for each in chain.from_iterable(epochs))

    recipe = space.config(params)
    torch.set_num_threads(1)
    torch.manual_seed(recipe.seed)
    model, train, pretrain = (
        Stock(recipe, data.inputs, data.act_shares),
        recipe.train,
        recipe.pretrain,
    )
    if pretrain.enabled:
        model.start(pretrain.lr, pretrain.max_steps)
        text = data.sets["text"].epoch(pretrain.batch_size, grouped=grouped)
        for at in torch.randperm(len(text))[: pretrain.max_steps].tolist():
            model.pretrain(data.sets["text"].collate(text[at]))
    steps = -(-len(data.sets["train"].rows) // train.batch_size)
    model.start(train.lr, train.epochs * steps)
    labeled, raw, best = (
        batches("train", train.batch_size),
        batches("unlabeled", train.batch_size),
        0,
    )
    for epoch in range(train.epochs):
        for batch in islice(labeled, steps):
            model.finetune(batch, next(raw) if train.losses.dal.enabled else None, epoch)
        best = max(best, model.f1(data.sets["dev"], grouped=grouped))
        tune.report({"f1": best})


def main(file: str, kind: str) -> None:
    space = open_space(file)
    points = sorted(space.points(), key=lambda params: params != space.defaults)
    data = load(space)
    with ray_session(), tempfile.TemporaryDirectory() as folder:
        from ray import tune
        from ray.tune.search.optuna import OptunaSearch

        search = tune.search.ConcurrencyLimiter(OptunaSearch(points_to_evaluate=points), 2)
        results = tune.Tuner(
            tune.with_parameters(trial, space=space, data=data, grouped=kind == "grouped"),
            param_space={
                key: tune.choice(list(each.values)) for key, each in space.dimensions.items()
            },
            tune_config=tune.TuneConfig(
                metric="f1",
                mode="max",
                search_alg=search,
                num_samples=len(points),
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(storage_path=folder, verbose=0),
        ).fit()
        print(json.dumps([result.metrics["f1"] for result in results]))


if __name__ == "__main__":
    main(*sys.argv[1:])
