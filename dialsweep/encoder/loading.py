"""Builds transformers models. Importing transformers takes seconds, so it waits until here."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from dialsweep.batches.vocabulary import Vocabulary
from dialsweep.core.dialogue import Json
from dialsweep.encoder.checkpoints import load_checkpoint
from dialsweep.settings.model import EncoderSettings

LACKS_TOKEN_HEAD = "lacks_token_head"
"""Marks the config of a model whose masked-token head did not come from its checkpoint."""
_USUAL_POSITIONS = 512  # for a model that has relative positions, and states no limit


@contextmanager
def quiet() -> Iterator[None]:
    """Hides transformers' progress bars and loading report. `checkpoints.Gaps` replaces that."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def blank_transformer(config: Json) -> Any:
    """Builds a model with random weights, for a caller that has the real ones."""
    from transformers import AutoConfig, AutoModelForMaskedLM

    return AutoModelForMaskedLM.from_config(AutoConfig.for_model(**config), dtype=torch.float32)


def load_transformer(folder: Path, settings: EncoderSettings, vocabulary: Vocabulary) -> Any:
    """Loads the model to train, with embeddings for the speaker tokens.

    A masked-token head that the folder lacks comes from torch's generator, which the caller seeds.
    `usable_encoder` has already refused a folder that lacks anything else.
    """
    from transformers import AutoConfig, AutoModelForMaskedLM

    with quiet():
        config = AutoConfig.from_pretrained(folder)
        if settings.layers != "all":
            keep_layers(config, settings.layers)
        if settings.dropout is not None:
            _set_dropout(config, settings.dropout)
        if settings.init == "random":
            model = AutoModelForMaskedLM.from_config(config, dtype=torch.float32)
        else:
            model, gaps = load_checkpoint(folder, config)
            if gaps.lacks_token_head:
                setattr(model.config, LACKS_TOKEN_HEAD, True)
        _add_speakers(model, vocabulary)
    return model


def most_tokens(model: Any) -> int:
    """The longest sequence that the model has positions for.

    RoBERTa and its kin number positions from one past the padding token's id, so the rows of their
    position table up to that one are never used.
    """
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    unused = 0 if padding is None else padding + 1
    return getattr(model.config, "max_position_embeddings", _USUAL_POSITIONS) - unused


def keep_layers(config: Any, layers: int) -> None:
    """Changes the config to describe only the first `layers` layers."""
    config.num_hidden_layers = layers
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:layers]


def _set_dropout(config: Any, rate: float) -> None:
    """Each family has its own names for its rates, such as `hidden_dropout_prob`."""
    for name, value in config.to_dict().items():
        if "dropout" in name and type(value) in (int, float):
            setattr(config, name, rate)


@torch.no_grad()
def _add_speakers(model: Any, vocabulary: Vocabulary) -> None:
    if vocabulary.size > model.get_input_embeddings().num_embeddings:
        model.resize_token_embeddings(vocabulary.size, mean_resizing=False)
    table = model.get_input_embeddings().weight
    for token, words in zip(vocabulary.speakers, vocabulary.speaker_words, strict=True):
        table[token] = table[words].mean(dim=0)
