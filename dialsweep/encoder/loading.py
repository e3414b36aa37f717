"""Builds transformers models. Importing transformers takes seconds, so it waits until here."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import torch

from dialsweep.batches.vocabulary import Vocabulary
from dialsweep.dialogue import Json
from dialsweep.settings import Count, Settings


class EncoderSettings(Settings):
    encoder: str = "google-bert/bert-base-uncased"
    init: Literal["pretrained", "random"] = "pretrained"
    layers: Literal["all"] | Count = "all"


@contextmanager
def quiet() -> Iterator[None]:
    """Without transformers' progress bars and its report of the weights left unused."""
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
    from transformers import AutoConfig, AutoModelForMaskedLM

    return AutoModelForMaskedLM.from_config(AutoConfig.for_model(**config), dtype=torch.float32)


def load_transformer(folder: Path, settings: EncoderSettings, vocabulary: Vocabulary) -> Any:
    """Weights that the folder lacks come from torch's generator, which the caller seeds."""
    from transformers import AutoConfig, AutoModelForMaskedLM

    with quiet():
        config = AutoConfig.from_pretrained(folder)
        if settings.layers != "all":
            _keep_layers(config, settings.layers)
        if settings.init == "random":
            model = AutoModelForMaskedLM.from_config(config, dtype=torch.float32)
        else:
            model = AutoModelForMaskedLM.from_pretrained(folder, config=config, dtype=torch.float32)
        _add_speakers(model, vocabulary)
    return model


def _keep_layers(config: Any, layers: int) -> None:
    config.num_hidden_layers = layers
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:layers]


@torch.no_grad()
def _add_speakers(model: Any, vocabulary: Vocabulary) -> None:
    if vocabulary.size > model.get_input_embeddings().num_embeddings:
        model.resize_token_embeddings(vocabulary.size, mean_resizing=False)
    table = model.get_input_embeddings().weight
    for token, words in zip(vocabulary.speakers, vocabulary.speaker_words, strict=True):
        table[token] = table[words].mean(dim=0)
