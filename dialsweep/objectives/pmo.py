"""PMO: masking a sequence's verbs should change the vectors of its masked spans."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dialsweep.batches.shards import VERB
from dialsweep.encoder.packing import View
from dialsweep.objectives.objective import Objective, PretrainDraw, Trained
from dialsweep.settings.losses import PmoSettings
from dialsweep.tasks.task import Term


class Pmo(Objective):
    settings: PmoSettings

    def terms(self, model: Trained, draw: PretrainDraw) -> list[Term]:
        batch, masked = draw.text, draw.masked
        verbs = batch.flags & VERB > 0
        verbs[masked.positions] = False
        has_verb = np.isin(batch.row_of(masked.positions), batch.row_of(np.flatnonzero(verbs)))
        reads = masked.positions[has_verb]
        without_verbs = np.where(verbs, batch.vocabulary.mask, masked.tokens)
        views = View(batch, masked.tokens, reads), View(batch, without_verbs, reads)
        return [Term("distance", views, len(reads), self._negative_distance)]

    def _negative_distance(self, first: Tensor, second: Tensor) -> Tensor:
        first, second = first.float(), second.float()
        if self.settings.distance == "unit":
            first, second = functional.normalize(first, dim=1), functional.normalize(second, dim=1)
        return -torch.linalg.vector_norm(first - second, dim=1).sum()
