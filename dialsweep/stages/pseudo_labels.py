"""Joins the answers of a student's teachers into the labels that it learns."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from dialsweep.core.scoring import Item
from dialsweep.serving.standalone import Floats, choose_labels
from dialsweep.settings.recipe import Recipe
from dialsweep.stages.labeler import Answers, Place, Span
from dialsweep.tasks.acts import TurnHead


def _voted(members: list[list[Span]]) -> list[Span]:
    """The spans of most members, of which the first breaks a tie. So no two of them overlap."""
    votes = Counter(span for spans in members for span in spans * 2) + Counter(members[0])
    return [span for span, count in votes.items() if count > len(members)]


@dataclass(frozen=True)
class PseudoLabels:
    """The teachers' labels for the raw turns, each member counting equally.

    Weights that are fitted for each label gain less than training on the labels that fit them.
    """

    probabilities: Mapping[Place, Floats]
    """Shifted so that the teachers' threshold lies at one half, where a student cuts."""
    spans: Mapping[tuple[Place, str], list[Item]]

    @classmethod
    def of(cls, members: Iterable[tuple[Answers, float]], recipe: Recipe) -> Self:
        """Takes each member's answers and threshold, and holds only one's probabilities at once."""
        total: Any = 0
        thresholds, taggers, spans = [], [], defaultdict(list)
        for answers, threshold in members:
            total = total + answers.probabilities
            thresholds.append(threshold)
            taggers += [] if answers.spans is None else [answers.spans]
        mean = total / len(thresholds)
        if recipe.model.labels == "multi":
            shift = special.logit(np.float32(np.mean(thresholds)).clip(0.01, 0.99))
            mean = special.expit(special.logit(mean.clip(0, 1)) - shift)
        for place, head, item in _voted(taggers) if taggers else ():
            spans[place, head].append(item)
        return cls(dict(zip(answers.places, mean, strict=False)), dict(spans))

    def agreement(self, student: Answers, head: TurnHead | None) -> float:
        """The F1 of a student's answers, if these labels were the right ones."""
        places = set(student.places)
        ours: set[object] = {
            (place, name, item)
            for (place, name), items in self.spans.items()
            if place in places
            for item in items
        }
        theirs: set[object] = set(student.spans or ())
        for place, shares in zip(student.places, student.probabilities, strict=False):
            assert head
            rule = head.rule | {"threshold": 0.5}
            ours |= {(place, at) for at in choose_labels(self.probabilities[place], rule, False)}
            theirs |= {(place, at) for at in choose_labels(shares, head.rule, False)}
        return 2 * len(ours & theirs) / (len(ours) + len(theirs)) if ours or theirs else 1.0
