"""The keys of the losses that ship with dialsweep. `objectives` computes each of them."""

from typing import Any, Literal, Self

from pydantic import model_validator

from dialsweep.batches.batch import Batch
from dialsweep.batches.shards import Ints
from dialsweep.settings import NonNegative, Share
from dialsweep.settings.model import ModelSettings
from dialsweep.settings.registry import LossSettings, Registry
from dialsweep.settings.tasks import TASK_OUTLINES


class StlSettings(LossSettings):
    title = "STL"
    explanation = "The model learns the labels of the training set."


class MtlSettings(LossSettings):
    title = "MTL"
    explanation = "The model learns the labelled text a second time, with some tokens masked."

    mask_rate: Share = 0.15


class DalSettings(LossSettings):
    """DAL's teacher and student are two passes of one model, unlike those of `distill`."""

    title = "DAL"
    explanation = (
        "On unlabelled text, the model's answer to a heavily masked copy is trained to match its "
        "answer to a lightly masked one."
    )
    version = 2
    reads_unlabeled = True
    needs_turn_labels = True
    extra_passes = 1
    start_keys = ("start_after",)
    cost_keys = ("teacher",)

    teacher_mask_rate: Share = 0.05
    student_mask_rate: Share = 0.3
    teacher: Literal["self", "ema"] = "self"
    start_after: NonNegative = 1
    guard: bool = True
    """Keeps DAL from collapsing. The paper's form has no guard, and adapting has labels for one."""

    @model_validator(mode="after")
    def _teacher_sees_more(self) -> Self:
        if self.enabled and self.teacher_mask_rate >= self.student_mask_rate:
            raise ValueError(
                f"teacher_mask_rate ({self.teacher_mask_rate:.4g}) must be below student_mask_rate "
                f"({self.student_mask_rate:.4g}). Lower the first or raise the second."
            )
        return self

    def start_share(self, epochs: int) -> float:
        return self.start_after / epochs

    @property
    def extra_copies(self) -> int:
        return 1 if self.teacher == "ema" else 0

    def check(self, task: str, model: ModelSettings) -> None:
        if not TASK_OUTLINES[task].has_turn_labels:
            raise ValueError(
                f"train.losses.dal needs intents or acts, and task {task} has none. Remove it."
            )


class TokenLossSettings(LossSettings):
    """The keys of a loss that picks each masked token out of a set of candidates."""

    predicts_tokens = True

    softmax: Literal["full", "corpus"] = "full"
    """The candidates are the whole vocabulary, or only the tokens that occur in the text.

    Dialogues use a small part of a vocabulary, so `corpus` is much faster for a small encoder.
    """

    @property
    def trains_every_embedding(self) -> bool:
        return self.softmax == "full"

    def candidates(self, batch: Batch) -> Ints | None:
        """The sorted tokens to score. None stands for the whole vocabulary."""
        return None if self.softmax == "full" else batch.corpus.unigram[0]


class MlmSettings(TokenLossSettings):
    title = "MLM"
    explanation = "The model also learns to fill in masked tokens of the unlabelled text."
    reads_unlabeled = True

    weight: NonNegative = 0.1
    mask_rate: Share = 0.15


class PretrainMlmSettings(TokenLossSettings):
    title = "MLM"
    explanation = "In pretraining, the encoder learns to fill in masked tokens."


class SboSettings(TokenLossSettings):
    title = "SBO"
    explanation = "In pretraining, a masked span is predicted from the tokens on each side of it."
    masks_spans = True


class PmoSettings(LossSettings):
    title = "PMO"
    explanation = "In pretraining, hiding the verbs must change the vectors of masked spans."
    masks_spans = True
    reads_verbs = True

    distance: Literal["unit", "raw"] = "unit"
    """The raw distance can be grown without limit by scaling the last layer norm."""


class Losses(Registry):
    """`train.losses`: the losses that fine-tuning adds to the task's supervised loss."""

    mtl: MtlSettings = MtlSettings(enabled=False)
    dal: DalSettings = DalSettings(enabled=False)
    mlm: MlmSettings = MlmSettings(enabled=False)

    @property
    def reads_unlabeled(self) -> bool:
        return any(each.reads_unlabeled for each in self.enabled().values())


class Objectives(Registry):
    """`pretrain.objectives`: the losses of pretraining. MLM is used when none is listed."""

    mlm: PretrainMlmSettings = PretrainMlmSettings(enabled=False)
    sbo: SboSettings = SboSettings(enabled=False)
    pmo: PmoSettings = PmoSettings(enabled=False)

    @model_validator(mode="before")
    @classmethod
    def _mlm_unless_listed(cls, given: Any) -> Any:
        return given or {"mlm": {}}
