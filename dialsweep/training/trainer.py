"""The optimiser step that both stages share."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from dialsweep.encoder.dropout import Dropout
from dialsweep.encoder.encoder import Encoder
from dialsweep.messages.errors import BadLoss, Diverged
from dialsweep.objectives import objective_of
from dialsweep.objectives.objective import Draw, Objective
from dialsweep.settings.recipe import Schedule
from dialsweep.settings.registry import LossSettings
from dialsweep.tasks.task import Term
from dialsweep.training.hardware import autocast, compute_type
from dialsweep.training.prefetching import Prefetcher
from dialsweep.training.tensors import load_weights

MAX_GRADIENT_NORM = 1.0
WEIGHT_DECAY = 0.01
PREFETCHING_DEVICES = ("cuda",)
_SCALER_KEYS = ("scale", "_growth_tracker")


@dataclass(frozen=True)
class TrainingPlan:
    """What a stage asks of the trainer: its batches, its length and its optimiser's settings."""

    draws: Callable[[int], Sequence[Draw]]
    """Makes the micro-batches of a step, from the step's number alone."""
    steps: int
    lr: float
    schedule: Schedule
    precision: str
    warmup: float = 0.0
    """The share of the steps over which the learning rate rises to `lr`."""
    weight_decay: float = WEIGHT_DECAY
    term_weights: Mapping[str, float] = field(default_factory=dict)
    """Multiplies the terms of that name in every loss. A head's terms bear its name."""

    head_lr: float | None = None
    """Takes the place of `lr` for all weights but the encoder's own."""

    def lr_at(self, step: int, *, for_heads: bool = False) -> float:
        lr = (for_heads and self.head_lr) or self.lr
        warmup_steps = round(self.warmup * self.steps)
        if step < warmup_steps:
            return lr * (step + 1) / warmup_steps
        if self.schedule == "constant":
            return lr
        return lr * (1 - (step - warmup_steps) / (self.steps - warmup_steps))


def _check_total(name: str, total: object) -> None:
    if not isinstance(total, Tensor) or total.dim():
        given = f"shape {list(total.shape)}" if isinstance(total, Tensor) else type(total).__name__
        raise BadLoss(
            f"The `total` of the loss {name} must return a tensor with one number, and gave "
            f"{given}. End it with .sum(), and without .item()."
        )


class Trainer:
    """Takes the optimiser's steps for one model and its losses, in pretraining and fine-tuning.

    A `Loop` calls `advance` once a step. The batches, masks and dropout of a step depend only on
    the seed and the step's number, so on a CPU a trainer restored from `state` goes on exactly as
    an unbroken one would.
    """

    def __init__(
        self, model: nn.Module, losses: Mapping[str, LossSettings], plan: TrainingPlan
    ) -> None:
        self.model = model
        self.plan = plan
        self.step = 0
        self.encoder: Encoder = model.get_submodule("encoder")  # type: ignore[assignment]
        device = self.encoder.device
        self.objectives: dict[str, Objective] = {
            name: objective_of(settings)(settings, model).to(device)
            for name, settings in losses.items()
        }
        for objective in self.objectives.values():
            objective.before_training(model, plan.draws)
        owners = nn.ModuleDict({"model": model, **self.objectives})
        self.parameters = {n: each for n, each in owners.named_parameters() if each.requires_grad}
        for parameter in self.parameters.values():
            if parameter.data_ptr() % 64:  # it is mapped from a file, off the cache lines' bounds
                parameter.data = parameter.data.clone()
        # Only linear layers decay. A row of embeddings that gets no gradient then never changes.
        linear = {id(each.weight) for each in owners.modules() if isinstance(each, nn.Linear)}
        linear.discard(id(self.encoder.table))
        own = set(map(id, self.encoder.parameters()))
        members = defaultdict(list)
        for each in self.parameters.values():
            members[id(each) in linear, id(each) not in own].append(each)
        groups = [
            {"params": params, "weight_decay": decays * plan.weight_decay, "for_heads": for_heads}
            for (decays, for_heads), params in members.items()
        ]
        self._optimizer = torch.optim.AdamW(groups, plan.lr, fused=True)
        is_fp16 = compute_type(device, plan.precision) == torch.float16
        self._scaler = torch.amp.GradScaler(device.type, enabled=is_fp16)
        self._draws = plan.draws
        if device.type in PREFETCHING_DEVICES:
            unlabeled = any(each.reads_unlabeled for each in losses.values())
            self._draws = Prefetcher(plan.draws, plan.steps, unlabeled=unlabeled)
        self._sums: dict[str, Tensor] = {}
        self._steps_summed: Counter[str] = Counter()

    def backward(self, draws: Sequence[Draw], *, dropout: bool = True) -> dict[str, Tensor]:
        """Accumulates the gradient of the weighted losses. Returns each loss, unweighted."""
        precision = self.encoder.device, self.plan.precision
        with autocast(*precision):
            parts = [self._terms(draw) for draw in draws]
        counts: Counter[tuple[str, str]] = Counter()
        for name, term in (pair for terms in parts for pair in terms):
            counts[name, term.name] += term.count

        losses: dict[str, Tensor] = {}
        for draw, terms in zip(draws, parts, strict=True):
            if not terms:
                continue
            rng = draw.rng("dropout")
            self._seed_torch(int(rng.integers(2**62)))
            with autocast(*precision):
                views = [view for _, term in terms for view in term.views]
                vectors = iter(self.encoder(views, Dropout(rng if dropout else None)))
                weighted = []
                for name, term in terms:
                    total = term.total(*(next(vectors) for _ in term.views))
                    _check_total(name, total)
                    loss = total / counts[name, term.name]
                    losses[name] = loss.detach() + losses.get(name, 0)
                    weight = term.weight * self.plan.term_weights.get(term.name, 1)
                    weighted.append(loss * (weight * self.objectives[name].weight))
            self._scaler.scale(torch.stack(weighted).sum()).backward()
        return losses

    def _terms(self, draw: Draw) -> list[tuple[str, Term]]:
        return [
            (name, term)
            for name, objective in self.objectives.items()
            for term in objective.terms(self.model, draw)
            if term.count
        ]

    def _seed_torch(self, seed: int) -> None:
        """For the dropout that torch draws itself: on CUDA, and on the plain path."""
        if self.encoder.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        else:
            torch.default_generator.manual_seed(seed)

    def _clip_gradients(self) -> None:
        parameters = list(self.parameters.values())
        gradients = [each.grad for each in parameters if each.grad is not None]
        norm = nn.utils.get_total_norm(gradients, foreach=True)
        # Multiplying by 1 would cost a CPU a pass over memory. A GPU would have to wait to know.
        if norm.is_cuda or not norm + 1e-6 <= MAX_GRADIENT_NORM:
            nn.utils.clip_grads_with_norm_(parameters, MAX_GRADIENT_NORM, norm, foreach=True)

    def advance(self) -> None:
        """Takes one step."""
        plan = self.plan
        for group in self._optimizer.param_groups:
            group["lr"] = plan.lr_at(self.step, for_heads=group["for_heads"])
        losses = self.backward(self._draws(self.step))
        if losses:
            self._scaler.unscale_(self._optimizer)
            self._clip_gradients()
            self._scaler.step(self._optimizer)
            self._scaler.update()
            self._optimizer.zero_grad()
        for objective in self.objectives.values():
            objective.after_step(self.model)
        self.step += 1
        for name, loss in losses.items():
            self._sums[name] = loss + self._sums.get(name, 0)
            self._steps_summed[name] += 1
        if self.encoder.device.type == "cpu":  # a GPU would have to wait; `losses` checks there
            self.losses()

    def losses(self) -> dict[str, float]:
        """Each loss's mean since `forget_losses`. Raises `Diverged` if one is not finite."""
        means = {
            name: float(total) / self._steps_summed[name] for name, total in self._sums.items()
        }
        for name, mean in means.items():
            if not math.isfinite(mean):
                raise Diverged(
                    f"the {name.upper()} loss became {mean} by step {self.step}. "
                    "Lower the learning rate."
                )
        return means

    def forget_losses(self) -> None:
        self._sums.clear()
        self._steps_summed.clear()

    def state(self) -> dict[str, Tensor]:
        """With the step, all that a resumed run needs. Frozen weights are loaded again instead."""
        state: dict[str, Tensor] = {f"weight/{name}": p for name, p in self.parameters.items()}
        for name, parameter in self.parameters.items():
            for key, value in self._optimizer.state.get(parameter, {}).items():
                state[f"{key}/{name}"] = value
        for name, total in self._sums.items():
            state[f"sum/{name}"] = total
            state[f"summed/{name}"] = torch.tensor(self._steps_summed[name])
        if scaler := self._scaler.state_dict():  # only fp16 has one
            state |= {f"scaler/{key}": torch.tensor(scaler[key]) for key in _SCALER_KEYS}
        return state

    def restore(self, state: Mapping[str, Tensor], step: int) -> None:
        device = self.encoder.device
        weights, scaler = {}, self._scaler.state_dict()
        for key, value in state.items():
            kind, name = key.split("/")
            if kind == "weight":
                weights[name] = value
            elif kind == "scaler":
                scaler[name] = value.item()
            elif kind == "sum":
                self._sums[name] = value.to(device)
            elif kind == "summed":
                self._steps_summed[name] = int(value)
            else:
                self._optimizer.state[self.parameters[name]][kind] = value.to(device, copy=True)
        load_weights(self.parameters, weights)
        self._scaler.load_state_dict(scaler)
        self.step = step
