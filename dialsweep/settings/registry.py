"""A block of a config that lists losses by name, and that plug-ins can add losses to."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

from pydantic import (
    ConfigDict,
    SerializerFunctionWrapHandler,
    TypeAdapter,
    ValidationInfo,
    model_serializer,
    model_validator,
)
from pydantic.fields import FieldInfo

from dialsweep.messages.errors import InputError
from dialsweep.settings import NonNegative, Settings, Switchable, UnknownKey
from dialsweep.settings.model import ModelSettings

KEEP_UNREGISTERED = {"keep_unregistered": True}
"""The validation context for commands that read a config without importing its plug-ins."""

_RESERVED = ("stl", "distill", "model")  # the trainer uses these names beside those of the losses


class LossSettings(Switchable):
    """The keys of one loss in a config, and all that the rest of dialsweep knows about that loss.

    Checks, estimates, early stopping and the report ask this class, and name no loss themselves.
    A subclass sets `objective`, `title` and `explanation`, and overrides the rest where it differs.
    """

    objective: ClassVar[Any]
    """The `Objective` that computes a plug-in's loss. `objective_of` knows the shipped ones."""
    title: ClassVar[str] = ""
    """What the loss is called on screen and in the report."""
    explanation: ClassVar[str] = ""
    """One sentence that tells a reader of the report what the loss does."""
    version: ClassVar[int] = 1
    """Raise this when the loss computes something else, so that no cached encoder is reused."""

    reads_unlabeled: ClassVar[bool] = False
    """Whether it reads `draw.unlabeled`."""
    needs_turn_labels: ClassVar[bool] = False
    """Whether it only works on a model that has intents or acts."""
    extra_passes: ClassVar[int] = 0
    """How many passes without gradients it makes over its batch at each step."""
    predicts_tokens: ClassVar[bool] = False
    """Whether it predicts masked tokens."""
    masks_spans: ClassVar[bool] = False
    """Whether pretraining must mask whole spans for it, instead of single tokens."""
    reads_verbs: ClassVar[bool] = False
    """Whether the verbs of the pretraining text must be marked for it."""
    start_keys: ClassVar[tuple[str, ...]] = ()
    """The keys that `start_share` depends on."""
    cost_keys: ClassVar[tuple[str, ...]] = ()
    """The keys that `extra_copies` and `extra_parameters` depend on."""

    weight: NonNegative = 1.0

    def start_share(self, epochs: int) -> float:
        """The share of a run of that many epochs after which the loss begins to act."""
        return 0.0

    @property
    def trains_every_embedding(self) -> bool:
        """Whether its gradient reaches the embeddings of tokens that are not in the data."""
        return self.predicts_tokens

    @property
    def extra_copies(self) -> int:
        """How many more copies of the model's weights a checkpoint holds for this loss."""
        return 0

    def extra_parameters(self, width: int, vocabulary_size: int) -> int:
        """About how many weights of its own the loss trains, for an encoder of that size."""
        return 0

    def check(self, task: str, model: ModelSettings) -> None:
        """Raises `ValueError`, with the cause and the fix, if the loss cannot train this model."""


class UnregisteredLoss(LossSettings):
    """The settings of a loss whose plug-in was not imported. They are kept as they were written.

    Such a config can be shown and written out again, but it cannot be trained.
    """

    model_config = ConfigDict(extra="allow")

    @model_serializer(mode="wrap")
    def _as_written(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Leaves out a weight that was not given, since the plug-in may have another default."""
        written = {"enabled", *self.model_fields_set}
        return {key: value for key, value in dump(self).items() if key in written}

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        return {} if given is None else given


@cache
def _validator(kind: type[LossSettings]) -> TypeAdapter[Any]:
    """Validates `{name: settings}`, so that the place of an error includes the loss's name."""
    return TypeAdapter(dict[str, kind])  # type: ignore[valid-type]


class Registry(Settings):
    """The losses of one stage of training, each with its settings.

    The losses that ship with dialsweep are fields of a subclass. Others are added with `register`
    at any time, and appear in a config only where it lists them. A config that lists no plug-in
    therefore reads and writes the same whatever the process has imported.
    """

    model_config = ConfigDict(extra="allow")

    registered: ClassVar[dict[str, type[LossSettings]]]

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        cls.registered = {}

    @classmethod
    def kinds(cls) -> dict[str, type[LossSettings]]:
        """The settings class of every loss that a config may list, by name."""
        shipped = {name: type(each.default) for name, each in cls.model_fields.items()}
        return shipped | cls.registered

    @classmethod
    def field(cls, name: str) -> FieldInfo:
        """The schema's field for a loss, whether it is registered or not."""
        kind = cls.kinds().get(name, UnregisteredLoss)
        return FieldInfo(annotation=kind, default=kind.model_construct(enabled=False))

    @classmethod
    def register(cls, name: str, kind: type[LossSettings]) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise InputError(
                f"{name!r} cannot be the name of a loss. Use small letters, digits and underscores."
            )
        if name in cls.kinds() or name in _RESERVED or hasattr(cls, name):
            raise InputError(f"the name {name!r} is already used. Give the loss another.")
        if not (isinstance(kind, type) and issubclass(kind, LossSettings)):
            raise InputError(f"the loss {name!r} should be a subclass of LossSettings.")
        for needed in ("objective", "title", "explanation"):
            if not getattr(kind, needed, None):
                raise InputError(f"{kind.__name__} has no `{needed}`. Set it in the class.")
        cls.registered[name] = kind

    @classmethod
    def unregister(cls, name: str) -> None:
        del cls.registered[name]

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, Mapping):
            return {} if given is None else given
        losses = {name: each for name, each in given.items() if name in cls.model_fields}
        # The losses are summed in this order, which must not depend on how a file was written.
        for name in sorted(given.keys() - losses.keys(), key=str):
            if name not in cls.registered and not (info.context or {}).get("keep_unregistered"):
                raise UnknownKey(str(name), list(cls.kinds()))
            kind = cls.registered.get(name, UnregisteredLoss)
            losses |= _validator(kind).validate_python({name: given[name]})
        return losses

    def enabled(self) -> dict[str, LossSettings]:
        return {name: settings for name, settings in self if settings.enabled}
