"""Loads a checkpoint, and finds the weights that it did not fill.

transformers gives such weights random values and carries on, so a model would train from scratch
with no sign of it but a low score.
"""

import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from dialsweep.messages.errors import InputError

AGAIN = "Download or copy the model again."
_LAYER = re.compile(r"\.(?:layer|layers|blocks?)\.(\d+)\.")


@dataclass(frozen=True)
class Gaps:
    """How a checkpoint differs from the model that its config.json describes.

    `load_checkpoint` makes it. It holds only JSON's types, so that it can be cached.
    """

    tensors: int = 0
    """How many tensors the encoder has, without its masked-token head."""
    missing: list[str] = field(default_factory=list)
    """The encoder's tensors that the checkpoint lacks or has in another shape, in order."""
    damaged: list[str] = field(default_factory=list)
    """The tensors that hold NaN or infinity."""
    unused: list[str] = field(default_factory=list)
    """The checkpoint's tensors that the model has no place for."""
    lacks_token_head: bool = False

    def refuse(self, place: object, layers: int | None = None) -> None:
        """Raises `InputError` unless the encoder is whole up to its first `layers` layers."""

        def is_needed(name: str) -> bool:
            return layers is None or (layer_of(name) or 0) < layers

        if missing := list(filter(is_needed, self.missing)):
            other = f", and has no place for {self.unused[0]}" if self.unused else ""
            raise InputError(
                f"{place} is missing {len(missing)} of the {self.tensors} tensors that its "
                f"config.json describes. For example, it lacks {missing[0]} in that shape{other}. "
                "Save the encoder itself, whole, with save_pretrained."
            )
        if damaged := list(filter(is_needed, self.damaged)):
            raise InputError(
                f"{place} has damaged weights: {damaged[0]} holds NaN or infinity "
                f"({len(damaged)} such in all). Copy it again, or use an earlier checkpoint."
            )


def layer_of(name: str) -> int | None:
    """The number of the layer that a tensor belongs to, counted from 0."""
    match = _LAYER.search(name)
    return int(match[1]) if match else None


def first_line(error: Exception) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__).rstrip(".:")


@contextmanager
def naming(files: list[Path], fix: str = AGAIN) -> Iterator[None]:
    """Adds the files' names to the error of a library that loads them, which seldom has them."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # transformers and tokenizers raise every kind, even `Exception`
        cause = first_line(error)
        if isinstance(error, pickle.UnpicklingError):  # torch's own advice is to load it unsafely
            cause = "it is damaged, or holds more than tensors"
        names = ", ".join([str(files[0]), *(file.name for file in files[1:])])
        raise InputError(f"{names} cannot be used: {cause}. {fix}") from error


def load_checkpoint(folder: Path, config: Any = None) -> tuple[Any, Gaps]:
    """Returns the masked language model in fp32. Its gaps are filled from torch's generator."""
    from transformers import AutoModelForMaskedLM

    model, report = AutoModelForMaskedLM.from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        use_kernels=False,  # or on CUDA it downloads code from the hub, and runs it
        output_loading_info=True,
        ignore_mismatched_sizes=True,  # or its error points to a report that we hide
    )
    weights, body = dict(model.named_parameters()), set(model.base_model.parameters())
    # A pooler is not run, and many checkpoints leave it out.
    encoder = [name for name, each in weights.items() if each in body and ".pooler." not in name]
    unfilled = {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}
    return model, Gaps(
        tensors=len(encoder),
        missing=[name for name in encoder if name in unfilled],
        damaged=[name for name, each in weights.items() if not each.detach().sum().isfinite()],
        unused=sorted(report["unexpected_keys"]),
        # A missing bias starts at zero, which is harmless.
        lacks_token_head=any(
            each not in body and name in unfilled and not name.endswith("bias")
            for name, each in weights.items()
        ),
    )
