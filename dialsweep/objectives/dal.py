"""DAL: on unlabelled turns, a heavily masked student must agree with a lightly masked teacher.

The cheapest way to agree is to give every turn of the new domain the same answer, which no label
of the old domain forbids. Left to itself, DAL does that: a few labels spread and the others die
out. So a guard holds the rate at which the teacher gives each label near its first one.
"""

import copy
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from dialsweep.batches.batch import Batch
from dialsweep.batches.masking import mask_tokens
from dialsweep.batches.shards import Ints
from dialsweep.encoder.packing import View
from dialsweep.objectives.objective import FinetuneDraw, Objective
from dialsweep.settings.losses import DalSettings
from dialsweep.tasks.model import Model
from dialsweep.tasks.task import Term

EMA_DECAY = 0.99
TEMPERATURE = 0.5
"""Without sharpening, the answers drift towards one half, and a threshold matters too much."""
RATE_BOUNDS = (0.9, 2.0)
"""A label may gain more than it loses, since a model under-predicts in a new domain."""
_RECENT_TURNS = 384
_FITTING_ROUNDS = 10


def _trained(model: Model) -> list[Tensor]:
    return [each for each in model.parameters() if each.requires_grad]


class Dal(Objective):
    """Its state is kept in parameters, which puts it in the checkpoint.

    They never get a gradient, so the optimiser passes them by.
    """

    settings: DalSettings

    def __init__(self, settings: DalSettings, model: Model) -> None:
        super().__init__(settings, model)
        assert model.turn_head  # a model without one is refused before any training
        self.average = copy.deepcopy(model) if settings.teacher == "ema" else None
        self.recent = nn.Parameter(torch.zeros(_RECENT_TURNS, len(model.turn_head.labels)))
        """The teacher's logits for the latest turns."""
        self.first_rates = nn.Parameter(torch.zeros(len(model.turn_head.labels)))
        self._has_started = False
        self._probabilities = model.turn_head.probabilities

    def before_training(self, model: Model, draws: Callable[[int], Sequence[FinetuneDraw]]) -> None:
        self._draws = draws

    def _logits(self, model: Model, batch: Batch, tokens: Ints) -> Tensor:
        teacher = self.average or model
        head = teacher.turn_head
        assert head
        return head.logits(batch, *teacher.encoder([View(batch, tokens, head.reads(batch))]))

    def _remember(self, logits: Tensor) -> None:
        self.recent.copy_(torch.cat([logits, self.recent])[:_RECENT_TURNS])

    def _take_first_rates(self, model: Model, step: int) -> None:
        turns = 0
        while turns < _RECENT_TURNS:
            step += 1
            for batch in (draw.unlabeled for draw in self._draws(step)):
                self._remember(self._logits(model, batch, batch.tokens))
                turns += len(batch.rows)
        self.first_rates.copy_(self._probabilities(self.recent).mean(0))

    def _guarded(self, logits: Tensor) -> Tensor:
        """Sharpens the answers, and shifts each label whose recent rate is out of bounds."""
        self._remember(logits)
        low, high = (bound * self.first_rates + 1e-6 for bound in RATE_BOUNDS)
        shifts = torch.zeros_like(low)
        for _ in range(_FITTING_ROUNDS):
            rates = self._probabilities(self.recent / TEMPERATURE + shifts).mean(0) + 1e-6
            shifts += 2 * (rates.clamp(low, high) / rates).log().clamp(-1, 1)
        return self._probabilities(logits / TEMPERATURE + shifts)

    @torch.no_grad()
    def terms(self, model: Model, draw: FinetuneDraw) -> list[Term]:
        if draw.epochs_done < self.settings.start_after:
            return []
        is_guarded = self.settings.guard and draw.epochs_done < math.inf
        # Reading the rates makes a GPU wait, so only the first step asks whether a resume has them.
        if is_guarded and not self._has_started and not self.first_rates.any():
            self._take_first_rates(model, draw.step)
        self._has_started = True
        batch = draw.unlabeled
        light = mask_tokens(batch, self.settings.teacher_mask_rate, draw.rng("teacher"))
        heavy = mask_tokens(batch, self.settings.student_mask_rate, draw.rng("student"))
        logits = self._logits(model, batch, light.tokens)
        targets = self._guarded(logits) if is_guarded else self._probabilities(logits)
        assert model.turn_head
        return [model.turn_head.term_against(batch, heavy.tokens, targets)]

    @torch.no_grad()
    def after_step(self, model: Model) -> None:
        if self.average:
            update = torch.optim.swa_utils.get_ema_multi_avg_fn(EMA_DECAY)
            update(_trained(self.average), _trained(model), None)
