"""An encoder with a task's heads."""

from dataclasses import asdict
from typing import Any

from torch import Tensor, nn

from dialsweep.batches.batch import Framing
from dialsweep.batches.examples import Examples
from dialsweep.batches.shards import Corpus
from dialsweep.batches.vocabulary import Vocabulary
from dialsweep.dialogue import Json
from dialsweep.encoder.encoder import Encoder
from dialsweep.encoder.loading import blank_transformer
from dialsweep.tasks import TASKS
from dialsweep.tasks.acts import TurnHead
from dialsweep.tasks.task import Head, Labels, ModelSettings


def framing_of(settings: ModelSettings, vocabulary: Vocabulary) -> Framing:
    context = None if settings.context_turns == "all" else settings.context_turns
    return Framing(vocabulary, settings.max_length, context)


class Model(nn.Module):
    def __init__(
        self,
        task: str,
        transformer: Any,
        settings: ModelSettings,
        labels: Labels,
        vocabulary: Vocabulary,
    ) -> None:
        super().__init__()
        self.task = task
        self.settings = settings
        self.labels = labels
        self.framing = framing_of(settings, vocabulary)
        self.encoder = Encoder(transformer)
        self.heads: list[Head] = TASKS[task].heads(self.encoder.width, labels, settings)
        for head in self.heads:
            self.add_module(head.name, head)

    @property
    def turn_head(self) -> TurnHead | None:
        return next((head for head in self.heads if isinstance(head, TurnHead)), None)

    def examples(self, corpus: Corpus, *, labeled: bool) -> Examples:
        return TASKS[self.task].examples(corpus, self.labels.speakers, labeled=labeled)

    def weights(self) -> dict[str, Tensor]:
        """Every weight, once: what `load_weights` takes."""
        self.encoder.settle()
        return {name: each for name, each in self.named_parameters() if name != "encoder.rows"}

    def describe(self) -> Json:
        """All but the weights: what `from_description` takes."""
        return {
            "task": self.task,
            "model": self.settings.model_dump(mode="json"),
            "labels": asdict(self.labels),
            "threshold": self.turn_head.threshold if self.turn_head else None,
            "vocabulary": asdict(self.framing.vocabulary),
            "transformer": self.encoder.transformer.config.to_diff_dict(),
        }

    @classmethod
    def from_description(cls, fields: Json, transformer: Any = None) -> "Model":
        model = cls(
            fields["task"],
            transformer or blank_transformer(fields["transformer"]),
            ModelSettings(**fields["model"]),
            Labels(**fields["labels"]),
            Vocabulary(**fields["vocabulary"]),
        )
        if model.turn_head:
            model.turn_head.threshold = fields["threshold"]
        return model
