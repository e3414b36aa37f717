"""The losses of fine-tuning and the objectives of pretraining, and all that a plug-in imports.

A loss is an `Objective`, which computes it, and a `LossSettings`, which holds its keys, its words,
its checks and its cost. A plug-in passes the second to `register_loss` or `register_objective`.
"""

from typing import Any

from pydantic import model_validator

from dialsweep.batches.masking import mask_tokens
from dialsweep.encoder.packing import View
from dialsweep.objectives.dal import DalSettings
from dialsweep.objectives.mlm import MlmSettings, PretrainMlmSettings
from dialsweep.objectives.objective import FinetuneDraw, LossSettings, Objective, PretrainDraw
from dialsweep.objectives.pmo import PmoSettings
from dialsweep.objectives.registry import KEEP_UNREGISTERED, Registry, UnregisteredLoss
from dialsweep.objectives.sbo import SboSettings
from dialsweep.objectives.supervised import MtlSettings
from dialsweep.tasks.task import Term

__all__ = [
    "KEEP_UNREGISTERED",
    "FinetuneDraw",
    "LossSettings",
    "Losses",
    "Objective",
    "Objectives",
    "PretrainDraw",
    "Registry",
    "Term",
    "UnregisteredLoss",
    "View",
    "mask_tokens",
    "register_loss",
    "register_objective",
]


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


def register_loss(name: str, settings: type[LossSettings]) -> None:
    """Lets configs list a fine-tuning loss as `train.losses.NAME`. A used name is an error."""
    Losses.register(name, settings)


def register_objective(name: str, settings: type[LossSettings]) -> None:
    """Lets configs list a pretraining loss as `pretrain.objectives.NAME`."""
    Objectives.register(name, settings)
