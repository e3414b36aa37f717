"""One config from start to end on the stock loop. It writes no checkpoint and logs nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat

import torch

from benchmarks.stock import Sequences, Stock
from dialsweep.batches.batch import Framing
from dialsweep.batches.examples import turn_examples, window_examples
from dialsweep.config.schema import Config
from dialsweep.data.prepared import Preparer
from dialsweep.tasks import TASKS
from dialsweep.training.finetuning import Inputs


@dataclass(frozen=True)
class Data:
    """What every trial reads, tokenised once so that no trial pays for it."""

    inputs: Inputs
    act_shares: list[float]
    sets: dict[tuple[str, int], Sequences]
    """By the set's key and the turns of context."""
    text: Sequences | None
    """For pretraining."""


def load(configs: list[Config]) -> Data:
    """The configs share their data and their encoder."""
    ready = Preparer()(configs[0], configs[0].data)
    inputs, sets = ready.inputs(), {}
    acts = TASKS["acts"].labels(*inputs.labeled).acts
    for key in ready.shards.keys() & {"train", "target", "unlabeled", "dev"}:
        corpus = ready.shards[key].open()
        examples = turn_examples(corpus, [0, 1], labeled=False)
        for turns in {config.model.context_turns for config in configs}:
            framing = Framing(inputs.vocabulary, 128, turns)
            sets[key, turns] = Sequences.of(corpus, examples, framing, list(acts))
    text = None
    if "text" in ready.shards:
        corpus = ready.shards["text"].open()
        windows = window_examples(corpus, 128)
        text = Sequences.of(corpus, windows, Framing(inputs.vocabulary, 128), list(acts))
    without_sets = replace(inputs, train=None, unlabeled=None, dev=None, target=None)
    return Data(without_sets, list(acts.values()), sets, text)


def dev_scores(config: Config, data: Data, *, grouped: bool, repeats: int = 1) -> Iterator[float]:
    """Trains, and yields the F1 after each epoch. An epoch has the target set `repeats` times."""
    train, pretrain = config.train, config.pretrain
    sets = {
        k: each for (k, turns), each in data.sets.items() if turns == config.model.context_turns
    }
    if "target" in sets:
        sets["train"] = sets["train"].followed_by(sets["target"], repeats)

    def batches(key: str) -> Iterator[dict]:
        epochs = (sets[key].epoch(train.batch_size, grouped=grouped) for _ in repeat(None))
        return map(sets[key].collate, chain.from_iterable(epochs))

    torch.set_num_threads(1)
    torch.manual_seed(config.seed)
    model = Stock(config, data.inputs, data.act_shares)
    if pretrain.enabled:
        model.start(pretrain.lr, pretrain.max_steps)
        text = data.text.epoch(pretrain.batch_size, grouped=grouped)
        for at in torch.randperm(len(text))[: pretrain.max_steps].tolist():
            model.pretrain(data.text.collate(text[at]))
    steps = -(-len(sets["train"].rows) // train.batch_size)
    model.start(train.lr, train.epochs * steps)
    labeled, raw = batches("train"), batches("unlabeled")
    for epoch in range(train.epochs):
        for batch in islice(labeled, steps):
            model.finetune(batch, next(raw) if train.losses.reads_unlabeled else None, epoch)
        yield model.f1(sets["dev"], grouped=grouped)
