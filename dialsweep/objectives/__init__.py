"""The losses. A new one is a file, and a line in `Losses` or `Objectives`."""

from typing import Any

from pydantic import model_validator

from dialsweep.objectives.dal import DalSettings
from dialsweep.objectives.mlm import MlmSettings, PretrainMlmSettings
from dialsweep.objectives.objective import LossSettings
from dialsweep.objectives.pmo import PmoSettings
from dialsweep.objectives.sbo import SboSettings
from dialsweep.objectives.supervised import MtlSettings
from dialsweep.settings import Settings


class Registry(Settings):
    def enabled(self) -> dict[str, LossSettings]:
        return {name: settings for name, settings in self if settings.enabled}


class Losses(Registry):
    """Added to the supervised loss in fine-tuning."""

    mtl: MtlSettings = MtlSettings(enabled=False)
    dal: DalSettings = DalSettings(enabled=False)
    mlm: MlmSettings = MlmSettings(enabled=False)

    @property
    def reads_unlabeled(self) -> bool:
        return any(each.reads_unlabeled for each in self.enabled().values())


class Objectives(Registry):
    """Of pretraining."""

    mlm: PretrainMlmSettings = PretrainMlmSettings(enabled=False)
    sbo: SboSettings = SboSettings(enabled=False)
    pmo: PmoSettings = PmoSettings(enabled=False)

    @model_validator(mode="before")
    @classmethod
    def _mlm_unless_listed(cls, given: Any) -> Any:
        return given or {"mlm": {}}
