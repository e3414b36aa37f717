"""How far a turn lies from everything that a model has a label for."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional


class NearestClass(nn.Module):
    """The Mahalanobis distance from the direction of a vector to the nearest class's centre."""

    whitening: Tensor  # [width, width]
    centres: Tensor  # [centres, width], already whitened

    def __init__(self, whitening: Tensor, centres: Tensor) -> None:
        super().__init__()
        self.register_buffer("whitening", whitening.float())
        self.register_buffer("centres", centres.float())

    def forward(self, vectors: Tensor) -> Tensor:
        points = functional.normalize(vectors, dim=1) @ self.whitening
        # Expanding the square finds the nearest centre, but is too inexact to give its distance.
        nearest = (self.centres.square().sum(dim=1) - 2 * points @ self.centres.T).argmin(dim=1)
        return torch.linalg.vector_norm(points - self.centres[nearest], dim=1)


class Scope(nn.Module):
    """A turn's distance from the turns that are in scope, scaled so that the limit is 1.

    It is a geometric mean of two distances: that of the vector which the labels are read from,
    and, counted twice, that of the turn's word embeddings. The second is needed because a model
    that is trained on acts such as `inform` learns to ignore what a turn is about.

    `models.rejection` fits it at export. The predictor and the ONNX graph both run this module.
    """

    def __init__(self, output: NearestClass, words: NearestClass) -> None:
        super().__init__()
        self.output, self.words = output, words

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> "Scope":
        """The inverse of `state_dict`."""
        output, words = (
            NearestClass(tensors[f"{name}.whitening"], tensors[f"{name}.centres"])
            for name in ("output", "words")
        )
        return cls(output, words)

    def scaled(self, limit: float) -> "Scope":
        """The scope in which a distance of `limit` in this one is 1."""
        return self.from_tensors({name: each / limit for name, each in self.state_dict().items()})

    def forward(self, vectors: Tensor) -> Tensor:
        """Takes [turns, the output's vector and then the sum of the word embeddings]."""
        width = len(self.output.whitening)
        return (self.output(vectors[:, :width]) * self.words(vectors[:, width:]) ** 2) ** (1 / 3)
