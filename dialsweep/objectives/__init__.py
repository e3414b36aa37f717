"""The losses of fine-tuning and the objectives of pretraining, and all that a plug-in imports.

A loss is an `Objective`, which computes it, and a `LossSettings`, which holds its keys, its words,
its checks and its cost. A plug-in passes the second to `register_loss` or `register_objective`.
"""

from torch import nn

from dialsweep.batches.masking import mask_tokens
from dialsweep.encoder.packing import View
from dialsweep.messages.errors import InputError
from dialsweep.objectives.dal import Dal
from dialsweep.objectives.mlm import Mlm, PretrainMlm
from dialsweep.objectives.objective import FinetuneDraw, Objective, PretrainDraw
from dialsweep.objectives.pmo import Pmo
from dialsweep.objectives.sbo import Sbo
from dialsweep.objectives.supervised import Mtl, Stl
from dialsweep.settings import losses
from dialsweep.settings.registry import LossSettings, Registry
from dialsweep.tasks.task import Term

__all__ = [
    "FinetuneDraw",
    "LossSettings",
    "Objective",
    "PretrainDraw",
    "Term",
    "View",
    "mask_tokens",
    "register_loss",
    "register_objective",
]

_SHIPPED: dict[type[LossSettings], type[Objective]] = {
    losses.StlSettings: Stl,
    losses.MtlSettings: Mtl,
    losses.DalSettings: Dal,
    losses.MlmSettings: Mlm,
    losses.PretrainMlmSettings: PretrainMlm,
    losses.SboSettings: Sbo,
    losses.PmoSettings: Pmo,
}


def objective_of(settings: LossSettings) -> type[Objective]:
    """The class that computes a loss. The shipped settings cannot name it, as it needs torch."""
    return _SHIPPED.get(type(settings)) or settings.objective


def _register(registry: type[Registry], name: str, settings: type[LossSettings]) -> None:
    if hasattr(nn.ModuleDict(), name):  # the trainer keeps the losses in one
        raise InputError(f"the name {name!r} is already used. Give the loss another.")
    registry.register(name, settings)


def register_loss(name: str, settings: type[LossSettings]) -> None:
    """Lets configs list a fine-tuning loss as `train.losses.NAME`. A used name is an error."""
    _register(losses.Losses, name, settings)


def register_objective(name: str, settings: type[LossSettings]) -> None:
    """Lets configs list a pretraining loss as `pretrain.objectives.NAME`."""
    _register(losses.Objectives, name, settings)
