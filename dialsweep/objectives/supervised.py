"""STL, the task's own loss, and MTL, the same loss on masked input."""

from dialsweep.batches.masking import mask_tokens
from dialsweep.objectives.objective import FinetuneDraw, Objective
from dialsweep.settings.losses import MtlSettings
from dialsweep.tasks.model import Model
from dialsweep.tasks.task import Term


class Stl(Objective):
    def terms(self, model: Model, draw: FinetuneDraw) -> list[Term]:
        return [head.term(draw.labeled, draw.labeled.tokens) for head in model.heads]


class Mtl(Objective):
    settings: MtlSettings

    def terms(self, model: Model, draw: FinetuneDraw) -> list[Term]:
        masked = mask_tokens(draw.labeled, self.settings.mask_rate, draw.rng("mtl"))
        return [head.term(draw.labeled, masked.tokens) for head in model.heads]
