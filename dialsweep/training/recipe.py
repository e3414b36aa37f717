"""The part of a config that training reads."""

from typing import Literal, Self

from pydantic import model_validator

from dialsweep.objectives import Losses, Objectives
from dialsweep.scoring import Metric
from dialsweep.settings import Count, Natural, Positive, Seed, Settings, Share, Switchable
from dialsweep.tasks import TASKS, TaskName
from dialsweep.tasks.task import ModelSettings

Schedule = Literal["linear", "constant"]
PhraseSource = Literal["tagger", "induced"]


class PretrainSettings(Switchable):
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


class TrainSettings(Settings):
    epochs: Count = 4
    min_epoch_steps: Natural = 0
    evaluations: Count = 4
    batch_size: Count = 16
    micro_batch_size: Count = 32
    lr: Positive = 3e-5
    schedule: Schedule = "linear"
    losses: Losses = Losses()

    @model_validator(mode="after")
    def _dal_gets_to_act(self) -> Self:
        dal = self.losses.dal
        if dal.enabled and dal.start_after >= self.epochs:
            raise ValueError(
                f"DAL starts after epoch {dal.start_after:g} and there are only {self.epochs}, so "
                "it would never act. Raise train.epochs or lower train.losses.dal.start_after."
            )
        return self


class SampleSettings(Settings):
    max_train_dialogues: Count | None = None
    max_unlabeled_dialogues: Count | None = None


class Recipe(Settings):
    task: TaskName
    seed: Seed = 0
    threads: Count | None = None
    metric: Metric = "f1"
    data: SampleSettings = SampleSettings()
    model: ModelSettings = ModelSettings()
    pretrain: PretrainSettings = PretrainSettings(enabled=False)
    train: TrainSettings = TrainSettings()

    @model_validator(mode="after")
    def _dal_has_turn_labels(self) -> Self:
        if self.train.losses.dal.enabled and not TASKS[self.task].has_turn_labels:
            raise ValueError(
                f"train.losses.dal works on turn labels, and task {self.task} has none. Remove it."
            )
        return self
