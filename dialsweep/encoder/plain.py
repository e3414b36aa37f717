"""The padded forward pass of transformers, for a model that the fast path does not know."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from dialsweep.encoder.dropout import Dropout
from dialsweep.encoder.packing import Packed, to_device


def encode(model: Any, words: Tensor, segments: Tensor, packed: Packed, dropout: Dropout) -> Tensor:
    inside = np.arange(packed.lengths.max()) < packed.lengths[:, None]
    source = to_device(np.cumsum(inside).reshape(inside.shape) - 1, words.device)
    inputs = {"inputs_embeds": words[source], "attention_mask": to_device(inside * 1, words.device)}
    if getattr(model.config, "type_vocab_size", 0) > 1:
        inputs["token_type_ids"] = segments[source]
    hidden = model.train(dropout.active).base_model(**inputs)[0]
    return hidden.flatten(0, 1)[to_device(np.flatnonzero(inside)[packed.reads], words.device)]


def token_logits(model: Any, vectors: Tensor) -> Tensor:
    # Every family names its head differently. So the whole model runs on one token, and the
    # vectors are swapped in just before the head.
    def swap(_module: Any, _inputs: Any, output: Any) -> None:
        output.last_hidden_state = vectors[None]

    with model.base_model.register_forward_hook(swap):
        any_token = torch.zeros((1, 1), dtype=torch.long, device=vectors.device)
        return model(input_ids=any_token).logits[0]
