"""Fits and scores `model.reject`, which marks the turns that fit no label.

The measure is the Mahalanobis distance, in the encoder's space, to the nearest class (Podolskiy et
al. 2021, arXiv 2101.03778). A class is the turns of one set that have the same labels. The new
domain's unlabelled turns form classes of their own, by their predicted labels, because distance
from the training set alone would reject them for being new.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dialsweep.batches.batch import Row
from dialsweep.core.dialogue import Json
from dialsweep.models.running import Reading
from dialsweep.serving.standalone import Floats, Mask
from dialsweep.tasks.model import Model
from dialsweep.tasks.scope import NearestClass, Scope

_LEAST_UNLABELED = 5  # turns in a class, so that a few stray turns do not become a centre
_MOST_CENTRES = 2000
_SHRINKAGE = 0.01


def known_labels(model: Model, row: Row) -> tuple[str, ...] | None:
    """The row's gold turn labels that the model has. None says that the turn is out of scope."""
    head = model.turn_head
    assert head
    labels = tuple(item.label for item in head.gold(row) if item.label in model.labels.acts)
    has_spans = any(other.gold(row) for other in model.heads if other is not head)
    return labels if labels or has_spans else None


def in_scope(model: Model, reading: Reading) -> list[bool]:
    return [known_labels(model, row) is not None for row in reading.batch.rows]


def labeled_classes(model: Model, readings: Iterable[Reading]) -> list[Tensor]:
    """The [turns, width] vectors of each class of a labelled set."""
    classes = defaultdict(list)
    for reading in readings:
        for row, vector in zip(reading.batch.rows, reading.vectors.cpu(), strict=True):
            classes[known_labels(model, row)].append(vector)
    return [torch.stack(own) for labels, own in classes.items() if labels is not None]


def predicted_classes(model: Model, readings: Iterable[Reading]) -> list[Tensor]:
    """The same for an unlabelled set. A turn that gets no label goes by its most probable one."""
    head, classes = model.turn_head, defaultdict(list)
    assert head
    for batch, logits, vectors in readings:
        own = logits[model.heads.index(head)]
        for items, top, vector in zip(
            head.decode(batch, own), own.argmax(axis=1), vectors.cpu(), strict=True
        ):
            classes[tuple(items) or int(top)].append(vector)
    return [torch.stack(own) for own in classes.values() if len(own) >= _LEAST_UNLABELED]


def fit_scope(classes: list[Tensor], width: int) -> Scope:
    """`width` is that of the encoder's output. The result is not scaled yet."""
    largest = sorted(classes, key=len, reverse=True)[:_MOST_CENTRES]
    parts = (slice(width), slice(width, None))
    return Scope(*(fit_classes([each[:, part] for each in largest]) for part in parts))


def fit_classes(classes: list[Tensor]) -> NearestClass:
    """One centre for each class, and one covariance for all."""
    points = [functional.normalize(each.double(), dim=1) for each in classes]
    centres = torch.stack([each.mean(dim=0) for each in points])
    offsets = torch.cat([each - centre for each, centre in zip(points, centres, strict=True)])
    variances, axes = torch.linalg.eigh(offsets.T @ offsets / len(offsets))
    # With few turns most directions have no variance, and would outweigh all the others.
    shrinkage = max(_SHRINKAGE, len(variances) / (len(offsets) + len(variances)))
    variances = variances.clamp(min=0).lerp(variances.mean().clamp(min=1e-9), shrinkage)
    whitening = axes / variances.sqrt()
    return NearestClass(whitening, centres @ whitening)


def distances(scope: Scope, readings: Iterable[Reading]) -> Floats:
    device = scope.output.centres.device
    parts = [scope(each.vectors.to(device)).cpu() for each in readings]
    return torch.cat([torch.empty(0), *parts]).numpy()


def choose_limit(inside: Floats, outside: Floats, most_wrong: float) -> float:
    """The distance above which a turn is rejected, from those of in-scope and other turns.

    On average it rejects at most `most_wrong` of new turns like `inside`, since a new turn is as
    likely to take any rank among them. With examples from outside, it is raised to where the share
    that it catches most exceeds the share that it wrongly rejects.
    """
    ordered = np.sort(inside.astype(float))
    # A limit that equalled a turn's distance would leave that turn to rounding.
    limits = 1.0001 * ordered[-max(1, int(most_wrong * (len(ordered) + 1))) :] + 1e-9
    if not len(outside):
        return float(limits[0])
    caught = (outside > limits[:, None]).mean(axis=1)
    gains = caught - 1 + ordered.searchsorted(limits, side="right") / len(ordered)
    if gains.max() <= 0:  # the examples are no farther away than the other turns
        return float(limits[0])
    best = limits[len(gains) - 1 - gains[::-1].argmax()]
    following = min(outside[outside > best].min(), ordered[ordered > best].min(initial=np.inf))
    return float(best + following) / 2


def rejection_scores(scaled: Floats, is_inside: Mask) -> Json:
    """What `evaluate` reports. A share of no turns is None."""
    from sklearn.metrics import roc_auc_score

    inside, outside = scaled[is_inside], scaled[~is_inside]
    return {
        "examples": len(outside),
        "caught": float(np.mean(outside > 1)) if len(outside) else None,
        "in_scope_examples": len(inside),
        "wrongly_rejected": float(np.mean(inside > 1)) if len(inside) else None,
        "auroc": float(roc_auc_score(~is_inside, scaled)) if len(inside) and len(outside) else None,
    }
