"""The `model` block of a config."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from dialsweep.settings import Count, Natural, Positive, Settings, Share, listed


class EncoderSettings(Settings):
    """The keys under `model` that say which transformer to start from."""

    encoder: str = "google-bert/bert-base-uncased"
    init: Literal["pretrained", "random"] = "pretrained"
    layers: Literal["all"] | Count = "all"
    dropout: Annotated[Share, Field(lt=1)] | None = None
    """Replaces every dropout rate of the encoder in fine-tuning. None keeps the encoder's own."""


class ModelSettings(EncoderSettings):
    """The `model` block of a config."""

    max_length: Annotated[Count, Field(ge=8)] = 128
    context: Literal["joint", "pooled"] = "joint"
    """A turn is encoded with its history, or alone and then with the earlier turns' vectors."""
    context_turns: Literal["all"] | Natural = "all"
    pooling: Literal["cls", "turn_mean"] = "cls"
    labels: Literal["multi", "single"] = "multi"
    keep_labels: Annotated[list[str], BeforeValidator(listed), Field(min_length=1)] | None = None
    """The new domain's labels and slots. The model then gives no others."""
    threshold: Literal["dev"] | Share = 0.5
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    reject: bool | Annotated[Positive, Field(le=0.5)] = False
    """Marks turns as out of scope. A number limits the share that is wrongly marked on dev."""

    @model_validator(mode="before")
    @classmethod
    def _pooled_turns_are_counted(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("context") != "pooled":
            return given
        if given.get("context_turns") == "all":
            raise ValueError(
                "`context: pooled` needs a number of turns. Give context_turns one, such as 2."
            )
        return {"context_turns": 2} | given

    @property
    def first_threshold(self) -> float:
        """The threshold until held-out turns have chosen one."""
        return 0.5 if self.threshold == "dev" else self.threshold
