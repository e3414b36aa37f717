"""MLM: each masked token is predicted from its own vector, by the checkpoint's head."""

from functools import partial

from dialsweep.batches.batch import Batch
from dialsweep.batches.masking import Masked, mask_tokens
from dialsweep.encoder.packing import View
from dialsweep.objectives.objective import FinetuneDraw, Objective, PretrainDraw, Trained
from dialsweep.settings.losses import MlmSettings, TokenLossSettings
from dialsweep.tasks.model import Model
from dialsweep.tasks.task import Term


def _term(model: Trained, batch: Batch, masked: Masked, settings: TokenLossSettings) -> Term:
    targets = batch.tokens[masked.positions]
    view = View(batch, masked.tokens, masked.positions)
    total = partial(model.encoder.token_loss, targets=targets, among=settings.candidates(batch))
    return Term("token", (view,), len(targets), total)


class Mlm(Objective):
    settings: MlmSettings

    def __init__(self, settings: MlmSettings, model: Model) -> None:
        super().__init__(settings, model)
        # The paper weighs MLM against a sum over the acts. Against their mean, it would swamp them.
        self.weight /= min(head.parts for head in model.heads)

    def terms(self, model: Trained, draw: FinetuneDraw) -> list[Term]:
        masked = mask_tokens(draw.unlabeled, self.settings.mask_rate, draw.rng("mlm"))
        return [_term(model, draw.unlabeled, masked, self.settings)]


class PretrainMlm(Objective):
    def terms(self, model: Trained, draw: PretrainDraw) -> list[Term]:
        return [_term(model, draw.text, draw.masked, self.settings)]
