"""Checks a config against its encoder, before any time is spent on training."""

from collections.abc import Iterator

from dialsweep.data.encoders import BaseEncoder, find_encoder
from dialsweep.encoder.checkpoints import layer_of
from dialsweep.messages.errors import InputError
from dialsweep.settings.recipe import Recipe


def usable_encoder(recipe: Recipe) -> BaseEncoder:
    """Finds the config's encoder. Raises `InputError` if the config cannot be trained on it."""
    model = recipe.model
    base = find_encoder(model.encoder, needs_weights=model.init == "pretrained")
    if model.max_length > base.max_length:
        raise InputError(
            f"model.max_length is {model.max_length}, and {model.encoder} takes at most "
            f"{base.max_length} tokens. Lower it."
        )
    if model.layers != "all" and model.layers > base.layers:
        raise InputError(
            f"model.layers is {model.layers}, and {model.encoder} has only {base.layers}. "
            "Lower it, or write `all`."
        )
    layers = base.layers if model.layers == "all" else model.layers
    if recipe.train.frozen_layers > layers:
        raise InputError(
            f"train.frozen_layers is {recipe.train.frozen_layers}, and the encoder has only "
            f"{layers} layers. Set it to {layers} or less."
        )
    if model.init == "pretrained":
        place = f"model.encoder: {model.encoder}"
        base.gaps.refuse(place, layers)
        if not 0.5 < base.ordinary_tokens / base.embedded_tokens <= 1.01:
            raise InputError(
                f"{place} has a tokenizer of {base.ordinary_tokens:,} tokens, and embeddings for "
                f"{base.embedded_tokens:,}. Use the model's own tokenizer, with whole files."
            )
    return base


def encoder_warnings(recipe: Recipe) -> list[str]:
    """What a user should know about the config's encoder. Raises as `usable_encoder` does."""
    base = usable_encoder(recipe)
    lines = [f"its tokenizer {base.tokenizer_warning}"] if base.tokenizer_warning else []
    if recipe.model.init == "pretrained":
        lines += _weight_warnings(recipe, base)
    return [f"model.encoder: {recipe.model.encoder}: {line}" for line in lines]


def _weight_warnings(recipe: Recipe, base: BaseEncoder) -> Iterator[str]:
    stored_layers = 1 + max((layer_of(name) or 0 for name in base.gaps.unused), default=0)
    if stored_layers > base.layers and recipe.model.layers == "all":
        yield (
            f"its weights have {stored_layers} layers and its config.json only {base.layers}, so "
            "the rest are left out. Correct config.json, or set model.layers if that is meant."
        )
    if (beyond := base.tokens - base.embedded_tokens) > 0:
        yield (
            f"its weights have no embedding for {beyond:,} of its tokenizer's {base.tokens:,} "
            "tokens, so those start from random weights."
        )
    # Tables are often padded to a round size, by a few hundred rows at most.
    elif -beyond > max(512, base.embedded_tokens / 20):
        yield (
            f"its tokenizer has only {base.tokens:,} tokens, and its weights have embeddings for "
            f"{base.embedded_tokens:,}. Check that the tokenizer is whole, and is this model's."
        )
