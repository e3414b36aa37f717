"""The padding-free forward pass. The last layer runs only where its output is read."""

from typing import Any

import torch
from torch import Tensor

from dialsweep.encoder.attention import Attention
from dialsweep.encoder.dropout import Dropout
from dialsweep.encoder.families import FAMILIES
from dialsweep.encoder.linear import linear, with_spare_rows
from dialsweep.encoder.packing import Packed, to_device


def encode(model: Any, words: Tensor, segments: Tensor, packed: Packed, dropout: Dropout) -> Tensor:
    parts, device = FAMILIES[model.config.model_type](model), words.device
    embeddings = model.base_model.embeddings
    positions = to_device(packed.positions + parts.first_position, device)
    hidden = words + embeddings.position_embeddings(positions)
    if hasattr(embeddings, "token_type_embeddings"):
        hidden = hidden + embeddings.token_type_embeddings(segments)
    hidden = dropout(embeddings.LayerNorm(with_spare_rows(hidden)), parts.hidden_dropout)

    attention = Attention(packed.lengths, packed.reads, model.config.num_attention_heads, device)
    for layer in parts.layers:
        key, value = linear(layer.key, hidden), linear(layer.value, hidden)
        if is_last := layer is parts.layers[-1]:
            hidden = with_spare_rows(torch.embedding(hidden, to_device(packed.reads, device)))
        query = linear(layer.query, hidden)
        mixed = attention(query, key, value, dropout, parts.attention_dropout, reads_only=is_last)
        update = linear(layer.merge, mixed)
        hidden = layer.attention_norm(hidden + dropout(update, parts.merge_dropout))
        update = linear(layer.contract, layer.activation(linear(layer.expand, hidden)))
        hidden = layer.output_norm(hidden + dropout(update, parts.hidden_dropout))
    return hidden[: len(packed.reads)]
