"""How far a turn lies from everything that a model has a label for."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Scope(nn.Module):
    """The Mahalanobis distance from a turn's vector to the nearest centre of in-scope turns.

    `models.rejection` fits it when a model with `model.reject` is exported. The predictor and the
    ONNX graph both run this module. Distances are scaled so that a turn is out of scope above 1.
    """

    whitening: Tensor  # [width, width]
    centres: Tensor  # [centres, width], already whitened

    def __init__(self, whitening: Tensor, centres: Tensor) -> None:
        super().__init__()
        self.register_buffer("whitening", whitening.float())
        self.register_buffer("centres", centres.float())

    def scaled(self, limit: float) -> "Scope":
        """The scope in which a distance of `limit` in this one is 1."""
        return Scope(self.whitening / limit, self.centres / limit)

    def forward(self, vectors: Tensor) -> Tensor:
        points = functional.normalize(vectors, dim=1) @ self.whitening
        # Expanding the square finds the nearest centre, but is too inexact to give its distance.
        nearest = (self.centres.square().sum(dim=1) - 2 * points @ self.centres.T).argmin(dim=1)
        return torch.linalg.vector_norm(points - self.centres[nearest], dim=1)
