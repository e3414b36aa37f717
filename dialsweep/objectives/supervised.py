"""STL, the task's own loss, and MTL, the same loss on masked input."""

from dialsweep.batches.masking import mask_tokens
from dialsweep.objectives.objective import FinetuneDraw, LossSettings, Objective
from dialsweep.settings import Share
from dialsweep.tasks.model import Model
from dialsweep.tasks.task import Term


class Stl(Objective):
    def terms(self, model: Model, draw: FinetuneDraw) -> list[Term]:
        return [head.term(draw.labeled, draw.labeled.tokens) for head in model.heads]


class StlSettings(LossSettings):
    objective = Stl
    title = "STL"
    explanation = "The model learns the labels of the training set."


class Mtl(Objective):
    settings: "MtlSettings"

    def terms(self, model: Model, draw: FinetuneDraw) -> list[Term]:
        masked = mask_tokens(draw.labeled, self.settings.mask_rate, draw.rng("mtl"))
        return [head.term(draw.labeled, masked.tokens) for head in model.heads]


class MtlSettings(LossSettings):
    objective = Mtl
    title = "MTL"
    explanation = "The model learns the labelled turns a second time, with some tokens masked."

    mask_rate: Share = 0.15
