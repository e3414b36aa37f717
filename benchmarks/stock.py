"""The baseline: a transformers loop with fused AdamW and SDPA, padded to each batch's longest.

Its sequences are tokenised ahead of time. Its mathematics is dialsweep's, with DAL unguarded.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers.trainer_pt_utils import get_length_grouped_indices

from dialsweep.batches.batch import Framing, make_batch
from dialsweep.batches.examples import Examples
from dialsweep.batches.shards import Corpus
from dialsweep.encoder.loading import load_transformer
from dialsweep.settings.recipe import Recipe
from dialsweep.training.finetuning import Inputs
from dialsweep.training.hardware import autocast, best_device


@dataclass(frozen=True)
class Sequences:
    rows: list[np.ndarray]
    """Each is [length, (token, segment, whether it may be masked)]."""
    targets: np.ndarray
    gold_acts: int
    """With those that training never saw, which count as misses."""

    @classmethod
    def of(
        cls, corpus: Corpus, examples: Examples, framing: Framing, acts: list[str]
    ) -> "Sequences":
        batch = make_batch(corpus, examples, framing)
        columns = np.stack([batch.tokens, batch.current, batch.ordinary], axis=1)
        gold = [row.shard.acts[row.turn].as_py() or () for row in batch.rows]
        targets = np.array([[act in each for act in acts] for each in gold], np.float32)
        return cls(np.split(columns, batch.offsets[1:]), targets, sum(map(len, gold)))

    def followed_by(self, other: "Sequences", times: int) -> "Sequences":
        targets = np.concatenate([self.targets, *[other.targets] * times])
        gold_acts = self.gold_acts + other.gold_acts * times
        return Sequences(self.rows + other.rows * times, targets, gold_acts)

    def epoch(self, size: int, *, grouped: bool) -> list[list[int]]:
        lengths = [len(row) for row in self.rows]
        shuffled = torch.randperm(len(lengths)).tolist()
        order = get_length_grouped_indices(lengths, size) if grouped else shuffled
        return [order[at : at + size] for at in range(0, len(order), size)]

    def collate(self, indices: list[int]) -> dict[str, Tensor]:
        rows = [torch.from_numpy(self.rows[index]) for index in indices]
        tokens, segments, ordinary = pad_sequence(rows, batch_first=True).unbind(-1)
        inside = pad_sequence([torch.ones(len(row), dtype=int) for row in rows], batch_first=True)
        batch = {"input_ids": tokens, "token_type_ids": segments, "attention_mask": inside}
        batch |= {"ordinary": ordinary > 0, "targets": torch.from_numpy(self.targets[indices])}
        return {name: each.to(best_device()) for name, each in batch.items()}


class Stock(nn.Module):
    def __init__(self, recipe: Recipe, inputs: Inputs, act_shares: list[float]) -> None:
        super().__init__()
        self.recipe, self.vocabulary = recipe, inputs.vocabulary
        self.bert = load_transformer(inputs.base, recipe.model, inputs.vocabulary)
        assert self.bert.config._attn_implementation == "sdpa"
        self.head = nn.Linear(self.bert.config.hidden_size, len(act_shares))
        nn.init.normal_(self.head.weight, std=0.02)
        self.head.bias.data = torch.tensor(act_shares).logit()
        self.to(best_device()).train()

    def start(self, lr: float, steps: int) -> None:
        self.optimizer = torch.optim.AdamW(self.parameters(), lr, fused=True)
        self.schedule = torch.optim.lr_scheduler.LinearLR(self.optimizer, 1, 0, steps)

    def _masked(self, batch: dict[str, Tensor], rate: float) -> tuple[dict[str, Tensor], Tensor]:
        tokens = batch["input_ids"]
        picked = batch["ordinary"] & (torch.rand_like(tokens, dtype=torch.float) < rate)
        fate = torch.rand_like(tokens, dtype=torch.float)
        others = torch.where(fate < 0.9, tokens, torch.randint_like(tokens, self.vocabulary.size))
        changed = torch.where(fate < 0.8, self.vocabulary.mask, others)
        return batch | {"input_ids": torch.where(picked, changed, tokens)}, picked

    @staticmethod
    def _inputs(batch: dict[str, Tensor]) -> dict[str, Tensor]:
        return {name: batch[name] for name in ("input_ids", "token_type_ids", "attention_mask")}

    def logits(self, batch: dict[str, Tensor]) -> Tensor:
        vectors = self.bert.base_model(**self._inputs(batch))[0]
        if self.recipe.model.pooling == "cls":
            return self.head(vectors[:, 0]).float()
        current = batch["token_type_ids"][..., None]
        return self.head((vectors * current).sum(dim=1) / current.sum(dim=1)).float()

    def mlm(self, batch: dict[str, Tensor], rate: float) -> Tensor:
        masked, picked = self._masked(batch, rate)
        labels = torch.where(picked, batch["input_ids"], -100)
        return self.bert(**self._inputs(masked), labels=labels).loss

    def _finetuning_loss(self, labeled: dict, raw: dict | None, epochs_done: float) -> Tensor:
        losses, entropy = self.recipe.train.losses, functional.binary_cross_entropy_with_logits
        loss = entropy(self.logits(labeled), labeled["targets"])
        if losses.mtl.enabled:
            masked, _ = self._masked(labeled, losses.mtl.mask_rate)
            loss = loss + entropy(self.logits(masked), labeled["targets"])
        if losses.dal.enabled and epochs_done >= losses.dal.start_after:
            with torch.no_grad():
                light, _ = self._masked(raw, losses.dal.teacher_mask_rate)
                targets = self.eval().logits(light).sigmoid()
            heavy, _ = self._masked(raw, losses.dal.student_mask_rate)
            loss = loss + entropy(self.train().logits(heavy), targets)
        if losses.mlm.enabled:
            weight = losses.mlm.weight / self.head.out_features
            loss = loss + weight * self.mlm(raw, losses.mlm.mask_rate)
        return loss

    def _update(self, loss: Tensor) -> None:
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters(), 1.0)
        self.optimizer.step()
        self.schedule.step()
        self.optimizer.zero_grad()

    def finetune(self, labeled: dict, raw: dict | None, epochs_done: float = 0) -> None:
        with autocast(best_device(), self.recipe.model.precision):
            loss = self._finetuning_loss(labeled, raw, epochs_done)
        self._update(loss)

    def pretrain(self, text: dict) -> None:
        with autocast(best_device(), self.recipe.model.precision):
            loss = self.mlm(text, self.recipe.pretrain.mask_rate)
        self._update(loss)

    @torch.no_grad()
    def f1(self, dev: Sequences, *, grouped: bool) -> float:
        self.eval()
        order = list(range(len(dev.rows)))
        if grouped:
            order.sort(key=lambda index: len(dev.rows[index]))
        batches = (dev.collate(order[at : at + 64]) for at in range(0, len(order), 64))
        with autocast(best_device(), self.recipe.model.precision):
            said = torch.cat([self.logits(batch) > 0 for batch in batches]).cpu().numpy()
        self.train()
        gold = dev.targets[order] > 0
        return float(2 * (said & gold).sum() / (said.sum() + dev.gold_acts))
