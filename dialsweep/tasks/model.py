"""An encoder with a task's heads."""

from dataclasses import asdict
from typing import Any

from torch import Tensor, nn

from dialsweep.batches.batch import Framing, Row
from dialsweep.batches.examples import Examples
from dialsweep.batches.shards import Corpus
from dialsweep.batches.vocabulary import Vocabulary
from dialsweep.core.dialogue import Json
from dialsweep.encoder.encoder import Encoder
from dialsweep.encoder.loading import blank_transformer
from dialsweep.settings.model import ModelSettings
from dialsweep.tasks import TASKS
from dialsweep.tasks.acts import TurnHead
from dialsweep.tasks.scope import Scope
from dialsweep.tasks.slu import SlotHead
from dialsweep.tasks.task import Head, Labels


def framing_of(settings: ModelSettings, vocabulary: Vocabulary) -> Framing:
    context = None if settings.context_turns == "all" else settings.context_turns
    return Framing(vocabulary, settings.max_length, context, settings.context == "pooled")


class Model(nn.Module):
    """An encoder with the heads of one task, and all that is needed to build it again.

    Training makes and fills it. Its `calibration` and `scope` are added afterwards, and change no
    label that it predicts.
    """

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
        self.encoder = Encoder(
            transformer, self.framing.context_turns if self.framing.pooled else None
        )
        self.heads: list[Head] = TASKS[task].heads(self.encoder.width, labels, settings)
        for head in self.heads:
            self.add_module(head.name, head)
        self.calibration: dict[str, list[float]] = {}
        """For each head that was calibrated, what `standalone.confidence` takes."""
        self.scope: Scope | None = None

    @property
    def turn_head(self) -> TurnHead | None:
        return next((head for head in self.heads if isinstance(head, TurnHead)), None)

    @property
    def slot_head(self) -> SlotHead | None:
        return next((head for head in self.heads if isinstance(head, SlotHead)), None)

    def truncates(self, row: Row) -> bool:
        """Whether the turn's labels come from its start alone. [CLS] and the speaker count too."""
        return bool(self.turn_head) and row.turn_length + 2 > self.framing.max_length

    def examples(self, corpus: Corpus, *, labeled: bool) -> Examples:
        return TASKS[self.task].examples(corpus, self.labels.speakers, labeled=labeled)

    def weights(self) -> dict[str, Tensor]:
        """Returns every trained weight once, by name, in the form that `load_weights` takes."""
        self.encoder.settle()
        return {name: each for name, each in self.named_parameters() if name != "encoder.rows"}

    def describe(self) -> Json:
        """Returns everything but the weights, in the form that `from_description` takes."""
        return {
            "task": self.task,
            "model": self.settings.model_dump(mode="json"),
            "labels": asdict(self.labels),
            "threshold": self.turn_head.threshold if self.turn_head else None,
            "calibration": self.calibration,
            "synonyms": self.slot_head.synonyms if self.slot_head else {},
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
            Vocabulary(**{"spells_symbols": False} | fields["vocabulary"]),
        )
        model.calibration = fields.get("calibration", {})
        if model.turn_head:
            model.turn_head.threshold = fields["threshold"]
        if model.slot_head:
            model.slot_head.synonyms = fields.get("synonyms", {})
        return model
