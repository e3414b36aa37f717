"""The part of a config that training reads."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator
from pydantic.fields import FieldInfo

from dialsweep.core.criterion import Criterion
from dialsweep.core.scoring import Metric
from dialsweep.messages.errors import suggest
from dialsweep.settings import (
    Count,
    Natural,
    NonNegative,
    Positive,
    Seed,
    Settings,
    Share,
    Switchable,
    listed,
)
from dialsweep.settings.losses import Losses, Objectives
from dialsweep.settings.model import ModelSettings
from dialsweep.settings.registry import LossSettings
from dialsweep.settings.tasks import TASK_OUTLINES, TaskName

Schedule = Literal["linear", "constant"]
PhraseSource = Literal["tagger", "induced"]


class PretrainSettings(Switchable):
    """`pretrain`: how the encoder is adapted to the text before it is fine-tuned."""

    seed: Seed = 0
    epochs: Count = 2
    max_steps: Count = 5000
    batch_size: Count = 128
    micro_batch_size: Count = 32
    lr: Positive = 5e-5
    schedule: Schedule = "linear"
    mask_rate: Share = 0.15
    objectives: Objectives = Objectives()
    noun_phrase_ratio: Share = 0.0
    noun_phrases: PhraseSource = "tagger"

    @model_validator(mode="after")
    def _has_objective(self) -> Self:
        if self.enabled and not self.objectives.enabled():
            raise ValueError("every objective is disabled. Enable one, or disable pretraining.")
        return self

    @property
    def masks_spans(self) -> bool:
        objectives = self.objectives.enabled().values()
        return self.noun_phrase_ratio > 0 or any(each.masks_spans for each in objectives)

    @property
    def phrase_source(self) -> PhraseSource | None:
        """What the text must be annotated with. Verbs come with either source."""
        if self.noun_phrase_ratio > 0:
            return self.noun_phrases
        return (
            "tagger"
            if any(each.reads_verbs for each in self.objectives.enabled().values())
            else None
        )


class HeadWeights(Settings):
    """`train.head_weights`: how much each head counts, in a task that has several.

    A head's loss is a mean over its labels, so a head with many labels has small gradients and
    is drowned by the others. A weight of 1 multiplies that mean by the square root of the number
    of labels, since a plain sum drowns the others in turn. `mean` leaves the loss as it is.
    On NLU++, intents and slots together score 80.0 so, 63.0 with `mean` and 78.1 with a sum.
    """

    model_config = ConfigDict(extra="allow")

    __pydantic_extra__: dict[str, Literal["mean"] | NonNegative] = Field(init=False)

    @classmethod
    def field(cls, name: str) -> FieldInfo:
        """The schema's field for the head of that name."""
        return FieldInfo(annotation=float, default=1.0)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        return {} if given is None else given  # `Recipe` checks the names, as it knows the task


class TrainSettings(Settings):
    """`train`: how the model is fine-tuned on the task."""

    epochs: Count = 4
    min_epoch_steps: Natural = 0
    evaluations: Count = 4
    batch_size: Count = 16
    micro_batch_size: Count = 32
    lr: Positive = 3e-5
    head_lr: Positive | None = None
    """The rate of the heads, which start from nothing. None takes `lr`."""
    schedule: Schedule = "linear"
    warmup: Share = 0.0
    weight_decay: NonNegative = 0.01
    frozen_layers: Natural = 0
    probe: bool = False
    head_weights: HeadWeights = HeadWeights()
    target_share: Share = 0.25
    losses: Losses = Losses()

    @model_validator(mode="after")
    def _every_loss_gets_to_act(self) -> Self:
        for name, loss in self.losses.enabled().items():
            if (share := loss.start_share(self.epochs)) >= 1:
                lower = "".join(f" or lower train.losses.{name}.{key}" for key in loss.start_keys)
                raise ValueError(
                    f"{loss.title} starts after epoch {share * self.epochs:g} and there are only "
                    f"{self.epochs}, so it would never act. Raise train.epochs{lower}."
                )
        return self

    @property
    def start_share(self) -> float:
        """The share of the run after which all of its losses act."""
        shares = (each.start_share(self.epochs) for each in self.losses.enabled().values())
        return max(shares, default=0.0)


class AdaptSettings(Switchable):
    """`adapt`: a short second fine-tuning, the only one that reads `data.target`.

    It starts from the run that `train` describes, which all trials with the same `train` share.
    A key that is None takes its value under `train`.
    """

    steps: Count = 120
    lr: Positive | None = None
    head_lr: Positive | None = None
    warmup: Share = 0.1
    frozen_layers: Natural | None = None
    target_share: Share = 0.5
    averaged_runs: Count = 1
    """The refitted model has the mean weights of so many runs, each with a seed of its own."""
    losses: Losses = Losses()


class SampleSettings(Settings):
    """The keys under `data` that limit how much of a set a run uses."""

    max_train_dialogues: Count | None = None
    max_unlabeled_dialogues: Count | None = None
    stream_above_dialogues: Literal["never"] | Count = 100_000
    """Unlabelled text with more dialogues is read, and shuffled, a window of shards at a time."""


class Recipe(Settings):
    """Everything that decides what one run trains, apart from the data itself.

    A sweep makes one for each trial and sends it to a worker as JSON. The worker must import the
    `plugins` before it validates that JSON, since they register losses that the recipe may list.
    """

    task: TaskName
    plugins: Annotated[list[str], BeforeValidator(listed)] = Field(default_factory=list)
    seed: Seed = 0
    threads: Count | None = None
    metric: Metric = "f1"
    choose_by: Literal["dev", "target", "unlabeled"] = "dev"
    folds: Annotated[Count, Field(ge=2, le=20)] = 4
    """With `choose_by: target`, the number of parts that are held out in turn."""
    refit: bool = False
    """Whether the model to export is trained once more, on the dev set too."""
    data: SampleSettings = SampleSettings()
    model: ModelSettings = ModelSettings()
    pretrain: PretrainSettings = PretrainSettings(enabled=False)
    train: TrainSettings = TrainSettings()
    adapt: AdaptSettings = AdaptSettings(enabled=False)

    @property
    def adapting(self) -> TrainSettings:
        """The settings of adapting, in the form of those of fine-tuning."""
        own = {key: value for key, value in self.adapt if value is not None}
        shared = own.keys() & TrainSettings.model_fields.keys()
        return self.train.model_copy(update={key: own[key] for key in shared})

    @property
    def losses(self) -> dict[str, LossSettings]:
        """Every loss that is on, in any stage, by its dotted key."""
        blocks = {
            "pretrain.objectives": self.pretrain.enabled and self.pretrain.objectives,
            "train.losses": self.train.losses,
            "adapt.losses": self.adapt.enabled and self.adapt.losses,
        }
        return {
            f"{key}.{name}": loss
            for key, block in blocks.items()
            if block
            for name, loss in block.enabled().items()
        }

    @property
    def wanted_folds(self) -> int:
        """0 unless the config is cross-validated. A small target set may fill fewer."""
        return self.folds if self.choose_by == "target" else 0

    @property
    def evaluations(self) -> int:
        """How often a trial is scored. Under cross-validation, that is after each fold."""
        return self.wanted_folds or (1 if self.adapt.enabled else self.train.evaluations)

    @property
    def is_refitted(self) -> bool:
        """Whether the model to export also learns the turns that its trial was scored on."""
        return self.refit or self.choose_by == "target"

    @property
    def criterion(self) -> Criterion:
        return Criterion(self.metric, self.choose_by)

    @model_validator(mode="after")
    def _weights_name_heads(self) -> Self:
        for name, _ in self.train.head_weights:
            heads = list(TASK_OUTLINES[self.task].heads)
            if len(heads) == 1:  # the block is then ignored, so one space can serve several tasks
                heads = [head for task in TASK_OUTLINES.values() for head in task.heads]
            if name not in heads:
                raise ValueError(
                    f"train.head_weights.{name}: there is no such head. {suggest(name, heads)}"
                )
        return self

    @model_validator(mode="after")
    def _losses_suit_the_task(self) -> Self:
        for loss in self.losses.values():
            loss.check(self.task, self.model)
        return self

    @model_validator(mode="after")
    def _keys_for_turn_labels_suit_the_task(self) -> Self:
        for key, value in {
            "model.reject": self.model.reject,
            "model.context: pooled": self.model.context == "pooled",
            "train.probe": self.train.probe,
        }.items():
            if value and not TASK_OUTLINES[self.task].has_turn_labels:
                raise ValueError(
                    f"{key} needs intents or acts, and task {self.task} has none. Remove it."
                )
        return self
