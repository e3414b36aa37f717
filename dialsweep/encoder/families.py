"""Where each family of models keeps the parts that the padding-free pass runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Function = Callable[[Tensor], Tensor]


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


# The names of a layer's modules, in the order of `Layer`.
_FEED_FORWARD = "intermediate.dense intermediate.intermediate_act_fn output.dense output.LayerNorm"
_BERT = f"""attention.self.query attention.self.key attention.self.value attention.output.dense
    attention.output.LayerNorm {_FEED_FORWARD}"""
_MPNET = f"""attention.attn.q attention.attn.k attention.attn.v attention.attn.o
    attention.LayerNorm {_FEED_FORWARD}"""
_DISTILBERT = """attention.q_lin attention.k_lin attention.v_lin attention.out_lin
    sa_layer_norm ffn.lin1 ffn.activation ffn.lin2 output_layer_norm"""


def _layers(stack: nn.ModuleList, names: str) -> list[Layer]:
    return [Layer(*attrgetter(*names.split())(each)) for each in stack]


def _bert_like(model: Any, names: str, first_position: int, token_head: list[Function]) -> Parts:
    layers = _layers(model.base_model.encoder.layer, names)
    attention, hidden = model.config.attention_probs_dropout_prob, model.config.hidden_dropout_prob
    return Parts(layers, first_position, attention, hidden, hidden, token_head)


def _bert(model: Any) -> Parts:
    return _bert_like(model, _BERT, 0, [model.cls.predictions.transform])


def _roberta(model: Any, names: str = _BERT) -> Parts:
    head = [model.lm_head.dense, functional.gelu, model.lm_head.layer_norm]
    return _bert_like(model, names, model.base_model.embeddings.padding_idx + 1, head)


def _distilbert(model: Any) -> Parts:
    layers = _layers(model.base_model.transformer.layer, _DISTILBERT)
    head = [model.vocab_transform, model.activation, model.vocab_layer_norm]
    return Parts(layers, 0, model.config.attention_dropout, 0.0, model.config.dropout, head)


def _mpnet(model: Any) -> Parts:
    def distance_bias(length: int) -> Tensor:
        steps, body = torch.arange(length, device=model.device), model.base_model.encoder
        buckets = body.relative_position_bucket(steps - steps[:, None])
        return body.relative_attention_bias(buckets).permute(2, 0, 1)

    return replace(_roberta(model, _MPNET), distance_bias=distance_bias)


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
