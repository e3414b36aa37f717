"""The padding-free forward pass. The last layer runs only where its output is read."""

from typing import Any

import torch
from torch import Tensor

from dialsweep.encoder.attention import attend
from dialsweep.encoder.dropout import Dropout
from dialsweep.encoder.families import FAMILIES
from dialsweep.encoder.groups import make_groups
from dialsweep.encoder.linear import linear, with_spare_rows
from dialsweep.encoder.packing import Packed, to_device


def encode(
    model: Any,
    words: Tensor,
    segments: Tensor,
    packed: Packed,
    dropout: Dropout,
    layers: slice = slice(None),
) -> Tensor:
    """The vectors at `packed.reads` after `layers`, from the [tokens, width] embeddings `words`."""
    parts, embeddings = FAMILIES[model.config.model_type](model), model.base_model.embeddings
    positions = to_device(packed.positions + parts.first_position, words.device)
    hidden = words + embeddings.position_embeddings(positions)
    if hasattr(embeddings, "token_type_embeddings"):
        hidden = hidden + embeddings.token_type_embeddings(segments)
    hidden = dropout(embeddings.LayerNorm(with_spare_rows(hidden)), parts.hidden_dropout)
    return run_layers(model, hidden, packed, dropout, layers)


def run_layers(
    model: Any, hidden: Tensor, packed: Packed, dropout: Dropout, layers: slice
) -> Tensor:
    """Like `encode`, from the output of the layer before `layers`, with its spare rows."""
    parts, device = FAMILIES[model.config.model_type](model), hidden.device
    heads = model.config.num_attention_heads
    groups, read_groups = make_groups(packed.lengths, packed.reads, heads, device)
    if parts.distance_bias:
        table = parts.distance_bias(int(packed.lengths.max()))
        groups = groups.with_distance_bias(table, packed.positions)
        read_groups = read_groups.with_distance_bias(table, packed.positions[packed.reads])
    for layer in parts.layers[layers]:
        # The keys' bias adds the same to all of a query's scores, which the softmax ignores.
        key, value = linear(hidden, layer.key, with_bias=False), linear(hidden, layer.value)
        if layer is parts.layers[layers][-1]:
            hidden = with_spare_rows(torch.embedding(hidden, to_device(packed.reads, device)))
            groups = read_groups
        query = linear(hidden, layer.query)
        mixed = attend(query, key, value, groups, dropout, parts.attention_dropout)
        update = dropout(linear(mixed, layer.merge), parts.merge_dropout)
        hidden = layer.attention_norm(hidden + update)
        wide = layer.activation(linear(hidden, layer.expand))
        update = dropout(linear(wide, layer.contract), parts.hidden_dropout)
        hidden = layer.output_norm(hidden + update)
    return hidden[: len(packed.reads)]
