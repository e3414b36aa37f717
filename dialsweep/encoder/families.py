"""Where each family of models keeps the parts that the padding-free pass runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Function = Callable[[Tensor], Tensor]
Projection = tuple[Tensor, Tensor | None]
"""The weight and the bias of a linear layer."""


@dataclass(frozen=True)
class Layer:
    """The modules of one transformer layer, in the order in which they run."""

    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    merge: nn.Linear
    attention_norm: nn.LayerNorm
    expand: nn.Linear
    activation: Function
    contract: nn.Linear
    output_norm: nn.LayerNorm


@dataclass(frozen=True)
class Parts:
    """One model's layers and rates, under names that are the same for every family."""

    layers: list[Layer]
    first_position: int
    attention_dropout: float
    merge_dropout: float
    hidden_dropout: float
    token_head: list[Function]
    """The masked-token head, up to but without its projection onto the vocabulary."""
    distance_bias: Callable[[int], Tensor] | None = None
    """For a length, the [heads, queries, keys] that every layer adds to its attention scores."""


def _activation(name: str, module: Function) -> Function:
    """GELU is given as torch's function, by which the CPU's kernels recognise it."""
    return functional.gelu if name == "gelu" else module


def _feed_forward(layer: Any, config: Any) -> tuple[nn.Linear, Function, nn.Linear, nn.LayerNorm]:
    """The second half of a layer, where it has BERT's names."""
    activation = _activation(config.hidden_act, layer.intermediate.intermediate_act_fn)
    return layer.intermediate.dense, activation, layer.output.dense, layer.output.LayerNorm


def _bert_like(model: Any, first_position: int, token_head: list[Function]) -> Parts:
    layers = [
        Layer(
            each.attention.self.query,
            each.attention.self.key,
            each.attention.self.value,
            each.attention.output.dense,
            each.attention.output.LayerNorm,
            *_feed_forward(each, model.config),
        )
        for each in model.base_model.encoder.layer
    ]
    attention, hidden = model.config.attention_probs_dropout_prob, model.config.hidden_dropout_prob
    return Parts(layers, first_position, attention, hidden, hidden, token_head)


def _bert(model: Any) -> Parts:
    return _bert_like(model, 0, [model.cls.predictions.transform])


def _roberta(model: Any) -> Parts:
    head = [model.lm_head.dense, functional.gelu, model.lm_head.layer_norm]
    return _bert_like(model, model.config.pad_token_id + 1, head)


def _distilbert(model: Any) -> Parts:
    layers = [
        Layer(
            each.attention.q_lin,
            each.attention.k_lin,
            each.attention.v_lin,
            each.attention.out_lin,
            each.sa_layer_norm,
            each.ffn.lin1,
            _activation(model.config.activation, each.ffn.activation),
            each.ffn.lin2,
            each.output_layer_norm,
        )
        for each in model.base_model.transformer.layer
    ]
    head = [model.vocab_transform, model.activation, model.vocab_layer_norm]
    return Parts(layers, 0, model.config.attention_dropout, 0.0, model.config.dropout, head)


def _mpnet(model: Any) -> Parts:
    body, config = model.base_model, model.config
    layers = [
        Layer(
            each.attention.attn.q,
            each.attention.attn.k,
            each.attention.attn.v,
            each.attention.attn.o,
            each.attention.LayerNorm,
            *_feed_forward(each, config),
        )
        for each in body.encoder.layer
    ]

    def distance_bias(length: int) -> Tensor:
        steps = torch.arange(length, device=model.device)
        buckets = body.encoder.relative_position_bucket(steps - steps[:, None])
        return body.encoder.relative_attention_bias(buckets).permute(2, 0, 1)

    head = [model.lm_head.dense, functional.gelu, model.lm_head.layer_norm]
    attention, hidden = config.attention_probs_dropout_prob, config.hidden_dropout_prob
    first_position = body.embeddings.padding_idx + 1
    return Parts(layers, first_position, attention, hidden, hidden, head, distance_bias)


FAMILIES: dict[str, Callable[[Any], Parts]] = {
    "bert": _bert,
    "camembert": _roberta,
    "distilbert": _distilbert,
    "mpnet": _mpnet,
    "roberta": _roberta,
    "xlm-roberta": _roberta,
}


def has_fast_path(config: Any) -> bool:
    return (
        config.model_type in FAMILIES
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
        and not getattr(config, "is_decoder", False)
    )
