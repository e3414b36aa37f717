"""A model as an ONNX graph, in fp32 or with the encoder's weights in int8.

The graph reads one sequence, so it needs no padding and no mask, and a turn's labels never depend
on the turns that are predicted beside it.
"""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from dialsweep.encoder.families import FAMILIES
from dialsweep.messages.errors import InputError
from dialsweep.tasks.model import Model

_PACKAGES = ("onnx", "onnxruntime", "onnxscript")
_VECTORS = "vectors"


def require_exporter() -> None:
    if missing := [name for name in _PACKAGES if not find_spec(name)]:
        raise InputError(
            f"Exporting to ONNX needs {', '.join(missing)}. Run: pip install {' '.join(missing)}"
        )


def output_name(head_name: str) -> str:
    return f"{head_name}_logits"


def _encode_any_family(transformer: Any, words: Tensor, segments: Tensor | None) -> Tensor:
    types = {} if segments is None else {"token_type_ids": segments[None]}
    return transformer.base_model(inputs_embeds=words[None], **types)[0].squeeze(0)


def _encode_known_family(transformer: Any, words: Tensor, segments: Tensor | None) -> Tensor:
    """Leaves out transformers' masks and shape arithmetic, a large part of a small model's time."""
    parts = FAMILIES[transformer.config.model_type](transformer)
    embeddings, heads = transformer.base_model.embeddings, transformer.config.num_attention_heads
    first, size = parts.first_position, words.shape[1] // heads
    hidden = words + embeddings.position_embeddings.weight[first : first + words.shape[0]]
    if hasattr(embeddings, "token_type_embeddings"):
        types = embeddings.token_type_embeddings.weight
        hidden = hidden + (types[0] if segments is None else torch.embedding(types, segments))
    hidden = embeddings.LayerNorm(hidden)
    bias = parts.distance_bias(words.shape[0]) if parts.distance_bias else None
    for layer in parts.layers:
        query, key, value = (
            each(hidden).view(-1, heads, size) for each in (layer.query, layer.key, layer.value)
        )
        scores = query.transpose(0, 1) @ key.permute(1, 2, 0) * size**-0.5
        scores = scores if bias is None else scores + bias
        mixed = (scores.softmax(dim=-1) @ value.transpose(0, 1)).transpose(0, 1)
        hidden = layer.attention_norm(hidden + layer.merge(mixed.reshape(-1, heads * size)))
        hidden = layer.output_norm(hidden + layer.contract(layer.activation(layer.expand(hidden))))
    return hidden


class _Graph(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, tokens: Tensor, current: Tensor, predicate: Tensor, earlier: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        model, encoder = self.model, self.model.encoder
        embedded = torch.embedding(encoder.table, tokens)
        words = embedded + predicate[:, None] * encoder.marks[1]
        segments, marked = None, current & (not encoder.is_pooled)
        if getattr(encoder.transformer.config, "type_vocab_size", 0) > 1:
            segments = marked.long()
        else:
            words = words + marked[:, None] * encoder.marks[0]
        encode = _encode_known_family if encoder.is_fast else _encode_any_family
        vectors = encoded = encode(encoder.transformer, words, segments)
        turn_vector = []
        if encoder.mixer and earlier is not None:
            turn_vector = [encoded[1:].mean(dim=0)]
            vectors = encoded + encoder.mixer(torch.cat([turn_vector[0][None], earlier])[None])
        outputs = [head.sequence_logits(vectors, current) for head in model.heads]
        if model.scope and model.turn_head:
            output = model.turn_head.sequence_vector(vectors, current)
            own_words = current[None].float() @ embedded
            outputs.append(model.scope(torch.cat([output, own_words], dim=1))[0])
        return *outputs, *turn_vector, encoded


@contextmanager
def _without_notices() -> Iterator[None]:
    """The exporter and the quantiser give advice that is meant for their callers' authors."""
    before = logging.root.manager.disable
    handlers = list(logging.root.handlers)
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
        logging.root.handlers = handlers  # the quantiser's `logging.warning` installs one


def write_graph(model: Model, file: Path) -> None:
    """The model must be on the CPU."""
    import onnx

    model.encoder.settle()
    length = min(7, model.framing.max_length - 1)
    steps = torch.arange(length)
    sample = {"tokens": steps, "current": steps > 0, "predicate": steps == 2}
    tokens = torch.export.Dim("tokens", min=2, max=model.framing.max_length)
    names = [output_name(head.name) for head in model.heads]
    names += ["scope_distance"] * bool(model.scope)
    shapes: list[Any] = [{0: tokens}] * len(sample)
    if mixer := model.encoder.mixer:
        sample["earlier"] = torch.zeros(mixer.earlier_turns, model.encoder.width)
        names, shapes = [*names, "turn_vector"], [*shapes, None]
    try:
        with _without_notices():
            program = torch.onnx.export(
                _Graph(model).eval(),
                tuple(sample.values()),
                input_names=list(sample),
                output_names=[*names, _VECTORS],
                dynamic_shapes=shapes,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise InputError(
            f"torch cannot export an encoder of type {model.encoder.transformer.config.model_type} "
            f"to ONNX ({str(error.__cause__ or error).splitlines()[0]}). Export without --onnx."
        ) from error
    assert program
    proto = program.model_proto
    for node in proto.graph.node:
        del node.metadata_props[:]  # tracebacks, with the paths of this machine
    onnx.save(proto, file)


def quantize(source: Path, file: Path) -> None:
    """Stores the encoder's weights in int8. The heads and the scope stay exact."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    proto = onnx.load(source)
    # onnxruntime cannot run a product with a stack of int8 matrices, which DeBERTa has.
    stacks = {each.name for each in proto.graph.initializer if len(each.dims) > 2}
    kept = [node.name for node in proto.graph.node if stacks.intersection(node.input)]
    in_encoder = {_VECTORS}
    for node in reversed(proto.graph.node):
        if in_encoder.intersection(node.output):
            in_encoder.update(node.input)
        else:
            kept += [node.name, f"{node.name}_MatMul"]  # the quantiser renames a Gemm
    del proto.graph.value_info[:]  # it transposes weights, and then trips over their old shapes
    with _without_notices():
        quantize_dynamic(
            proto,
            file,
            op_types_to_quantize=["MatMul", "Gather"],
            per_channel=True,
            reduce_range=True,  # full 8-bit products overflow on x86 CPUs without VNNI
            nodes_to_exclude=kept,
        )
