"""What adapting does to a model of the old domain, before its steps and after them."""

import copy
import math
from collections import Counter
from itertools import chain

import torch

from dialsweep.batches.batch import make_batch
from dialsweep.batches.shards import Corpus
from dialsweep.settings.model import ModelSettings
from dialsweep.tasks.model import Model
from dialsweep.tasks.task import Labels

_MOST_COUNTED = 20_000
_UNSEEN_EXAMPLES = 0.1


@torch.no_grad()
def with_labels(old: Model, settings: ModelSettings, labels: Labels) -> Model:
    """A copy of the model for another list of labels. Those that it knows keep their weights."""
    encoder = copy.deepcopy(old.encoder)
    model = Model(old.task, encoder.transformer, settings, labels, old.framing.vocabulary)
    model.encoder = encoder
    model.to(encoder.device)
    known = {head.name: head for head in old.heads}
    for head in (each for each in model.heads if each.name in known):
        rows = {row: at for at, row in enumerate(known[head.name].rows())}
        pairs = [(at, rows[row]) for at, row in enumerate(head.rows()) if row in rows]
        ours, theirs = torch.tensor(pairs, dtype=torch.long).reshape(-1, 2).T
        for new, stored in zip(head.parameters(), known[head.name].parameters(), strict=True):
            if rows:
                new[ours] = stored[theirs]
            else:
                new.copy_(stored)
    return model


def _counts(model: Model, corpus: Corpus) -> tuple[Counter[tuple[str, str]], int]:
    """In how many examples each head has each label, and how many examples there are."""
    examples = model.examples(corpus, labeled=True)
    examples = examples[:: 1 + len(examples) // _MOST_COUNTED]
    rows = make_batch(corpus, examples, model.framing).rows if len(examples) else []
    found = ({(h.name, item.label) for h in model.heads for item in h.gold(row)} for row in rows)
    return Counter(chain.from_iterable(found)), len(rows)


@torch.no_grad()
def discourage_unseen(model: Model, old: Corpus, new: Corpus, target_share: float) -> None:
    """Lowers the odds of each label that the new domain's turns never show.

    A part of each batch went on teaching that label at its old rate. Its bias moves to the rate of
    a fraction of an example in the new turns, so a rare label that they missed stays possible.
    """
    (before, examples), (seen, turns) = _counts(model, old), _counts(model, new)
    for head in model.heads:
        for at, (label, _) in enumerate(head.rows()):
            taught = (1 - target_share) * before[head.name, label] / max(examples, 1)
            if taught and turns and not seen[head.name, label]:
                bias = head.get_parameter("linear.bias")
                bias[at] += min(0.0, math.log(_UNSEEN_EXAMPLES / turns / taught))
