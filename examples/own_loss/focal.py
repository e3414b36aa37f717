"""A plug-in that adds the focal loss (Lin et al. 2017) for the labels of whole turns."""

import torch
from torch.nn import functional

from dialsweep.objectives import LossSettings, Objective, Term, View, register_loss
from dialsweep.settings import NonNegative
from dialsweep.tasks import TASKS


class Focal(Objective):
    def terms(self, model, draw):
        batch, head = draw.labeled, model.turn_head
        targets = torch.from_numpy(head.targets(batch))  # [turns, labels]

        def total(vectors):
            logits = head.logits(batch, vectors)
            wanted = targets.to(logits.device)
            if head.single:
                losses = functional.cross_entropy(logits, wanted, reduction="none")
            else:
                losses = functional.binary_cross_entropy_with_logits(
                    logits, wanted, reduction="none"
                )
            # The floor keeps the gradient finite where gamma is below 1 and the model is certain.
            wrongness = (1 - torch.exp(-losses)).clamp(min=1e-6)
            return (wrongness**self.settings.gamma * losses).sum()

        # The view names the tokens to encode and the positions to read. The trainer encodes the
        # views of all the losses together, calls `total`, and divides the result by the count.
        view = View(batch, batch.tokens, head.reads(batch))
        return [Term(head.name, (view,), len(targets) * head.parts, total)]


class FocalSettings(LossSettings):
    objective = Focal
    title = "Focal loss"
    explanation = "The focal loss gives more weight to the labels that the model still gets wrong."

    gamma: NonNegative = 2.0  # each field is a key of the config, and can be searched

    def check(self, task, model):
        if not TASKS[task].has_turn_labels:
            raise ValueError(f"the focal loss needs turn labels, and task {task} has none.")


register_loss("focal", FocalSettings)
