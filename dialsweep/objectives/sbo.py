"""SBO: each masked token is predicted from the vectors just outside its span."""

import numpy as np
import torch
from torch import Tensor, nn

from dialsweep.encoder.packing import View, to_device
from dialsweep.objectives.objective import Objective, PretrainDraw, Trained
from dialsweep.settings.losses import SboSettings
from dialsweep.tasks.task import Term

PLACES = 32  # later tokens of a span share the last place


class Sbo(Objective):
    def __init__(self, settings: SboSettings, model: Trained) -> None:
        super().__init__(settings, model)
        width, (tokens, token_width) = model.encoder.width, model.encoder.table.shape
        self.places = nn.Embedding(PLACES, width)
        self.layers = nn.Sequential(
            nn.Linear(3 * width, width),
            nn.GELU(),
            nn.LayerNorm(width),
            nn.Linear(width, token_width),
            nn.GELU(),
            nn.LayerNorm(token_width),
        )
        self.bias = nn.Parameter(torch.zeros(tokens))

    def terms(self, model: Trained, draw: PretrainDraw) -> list[Term]:
        batch, masked, device = draw.text, draw.masked, model.encoder.device
        rows = batch.row_of(masked.positions)
        # Nothing follows a span at the end of its sequence, so [CLS] stands in.
        at_end = masked.stops == (batch.offsets + batch.lengths)[rows]
        after = np.where(at_end, batch.offsets[rows], masked.stops)
        places = to_device(np.minimum(masked.positions - masked.starts, PLACES - 1), device)
        targets, candidates = batch.tokens[masked.positions], self.settings.candidates(batch)

        def total(left: Tensor, right: Tensor) -> Tensor:
            vectors = self.layers(torch.cat([left, right, self.places(places)], dim=1))
            encoder = model.encoder
            return encoder.projected_loss(vectors, encoder.table, self.bias, targets, candidates)

        views = View(batch, masked.tokens, masked.starts - 1), View(batch, masked.tokens, after)
        return [Term("token", views, len(targets), total)]
