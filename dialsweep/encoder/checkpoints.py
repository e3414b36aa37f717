"""Loads a checkpoint, and finds the weights that it did not fill.

transformers gives such weights random values and carries on, so a model would train from scratch
with no sign of it but a low score.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from dialsweep.messages.errors import InputError

_LAYER = re.compile(r"\.(?:layer|layers|blocks?)\.(\d+)\.")


@dataclass(frozen=True)
class Gaps:
    """How a checkpoint differs from the model that its config.json describes.

    `load_checkpoint` makes it. It holds only JSON's types, so that it can be cached.
    """

    tensors: int = 0
    """How many tensors the encoder has, without its masked-token head."""
    missing: list[str] = field(default_factory=list)
    """The encoder's tensors that the checkpoint lacks, in the model's order."""
    misshapen: dict[str, str] = field(default_factory=dict)
    """The encoder's tensors that have another shape there, each with both shapes in words."""
    damaged: list[str] = field(default_factory=list)
    """The tensors that hold NaN or infinity."""
    unused: list[str] = field(default_factory=list)
    """The checkpoint's tensors that the model has no place for."""
    lacks_token_head: bool = False

    def refuse(self, place: object, layers: int | None = None) -> None:
        """Raises `InputError` unless the encoder is whole up to its first `layers` layers."""

        def is_needed(name: str) -> bool:
            return layers is None or (layer_of(name) or 0) < layers

        if misshapen := list(filter(is_needed, self.misshapen)):
            raise InputError(
                f"{place} has weights that do not fit its config.json: {len(misshapen)} of "
                f"{self.tensors} tensors have another shape. For example, {misshapen[0]} "
                f"{self.misshapen[misshapen[0]]}. Use the config.json that was saved with them."
            )
        if missing := list(filter(is_needed, self.missing)):
            raise InputError(
                f"{place} is missing {len(missing)} of the encoder's {self.tensors} tensors, so "
                f"they would be random. {self._advice(missing[0])}"
            )
        if damaged := list(filter(is_needed, self.damaged)):
            raise InputError(
                f"{place} has damaged weights: {damaged[0]} holds NaN or infinity "
                f"({len(damaged)} such in all). Copy it again, or use an earlier checkpoint."
            )

    def _advice(self, expected: str) -> str:
        found = _most_alike(expected, self.unused)
        if not found:
            return (
                f"It has no {expected}. Check that config.json belongs to these weights, and that "
                "they were saved whole."
            )
        extra = found.removesuffix(expected)
        fix = (
            f"Remove the prefix {extra!r} from the names."
            if extra != found
            else "Check model_type in config.json, or save the encoder itself with save_pretrained."
        )
        return f"Where {expected} is expected, it has {found}. {fix}"


def layer_of(name: str) -> int | None:
    """The number of the layer that a tensor belongs to, counted from 0."""
    match = _LAYER.search(name)
    return int(match[1]) if match else None


def _most_alike(expected: str, names: list[str]) -> str | None:
    """The name that has the most parts in common with `expected`, among those of its layer."""
    parts = set(expected.split("."))

    def likeness(name: str) -> tuple[int, int]:
        return len(parts & set(name.split("."))), -len(name)

    candidates = [name for name in names if layer_of(name) == layer_of(expected)]
    return max(candidates or names, key=likeness, default=None)


def load_checkpoint(folder: Path, config: Any = None) -> tuple[Any, Gaps]:
    """Returns the masked language model in fp32. Its gaps are filled from torch's generator."""
    from transformers import AutoModelForMaskedLM

    model, report = AutoModelForMaskedLM.from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        output_loading_info=True,
        ignore_mismatched_sizes=True,  # they are reported below, in better words
    )
    weights, body = dict(model.named_parameters()), set(model.base_model.parameters())
    # A pooler is not run, and many checkpoints leave it out.
    encoder = [name for name, each in weights.items() if each in body and ".pooler." not in name]
    shapes = {
        name: f"is {list(found)} where {list(expected)} is expected"
        for name, found, expected in report["mismatched_keys"]
    }
    unfilled = {*report["missing_keys"], *shapes}
    return model, Gaps(
        tensors=len(encoder),
        missing=[name for name in encoder if name in report["missing_keys"]],
        misshapen={name: shapes[name] for name in encoder if name in shapes},
        damaged=[name for name, each in weights.items() if not each.detach().sum().isfinite()],
        unused=sorted(report["unexpected_keys"]),
        # A missing bias starts at zero, which is harmless.
        lacks_token_head=any(
            each not in body and name in unfilled and not name.endswith("bias")
            for name, each in weights.items()
        ),
    )
