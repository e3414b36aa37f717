"""DAL: on unlabelled turns, a heavily masked student must agree with a lightly masked teacher."""

import copy

import torch

from dialsweep.batches.masking import mask_tokens
from dialsweep.encoder.packing import View
from dialsweep.objectives.objective import FinetuneDraw, Objective
from dialsweep.settings.losses import DalSettings
from dialsweep.tasks.model import Model
from dialsweep.tasks.task import Term

EMA_DECAY = 0.99


def _trained(model: Model) -> list[torch.Tensor]:
    return [each for each in model.parameters() if each.requires_grad]


class Dal(Objective):
    settings: DalSettings

    def __init__(self, settings: DalSettings, model: Model) -> None:
        super().__init__(settings, model)
        # The copy's weights keep `requires_grad`, which puts them in the checkpoint. They never get
        # a gradient, so the optimiser passes them by.
        self.average = copy.deepcopy(model) if settings.teacher == "ema" else None

    def terms(self, model: Model, draw: FinetuneDraw) -> list[Term]:
        teacher = self.average or model
        if draw.epochs_done < self.settings.start_after:
            return []
        assert model.turn_head and teacher.turn_head  # `check` refuses the other tasks
        batch, head = draw.unlabeled, teacher.turn_head
        light = mask_tokens(batch, self.settings.teacher_mask_rate, draw.rng("teacher"))
        heavy = mask_tokens(batch, self.settings.student_mask_rate, draw.rng("student"))
        with torch.no_grad():
            (vectors,) = teacher.encoder([View(batch, light.tokens, head.reads(batch))])
            targets = head.probabilities(head.logits(batch, vectors))
        return [model.turn_head.term_against(batch, heavy.tokens, targets)]

    @torch.no_grad()
    def after_step(self, model: Model) -> None:
        if self.average:
            update = torch.optim.swa_utils.get_ema_multi_avg_fn(EMA_DECAY)
            update(_trained(self.average), _trained(model), None)
