"""Random dialogues with GSim's lengths, and encoders with random weights. Nothing is downloaded."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from transformers import BertConfig

from dialsweep.batches.shards import SCHEMA, SPECIAL, VERB, WORD_START, Corpus
from dialsweep.batches.vocabulary import Vocabulary
from dialsweep.training.finetuning import Inputs

SHAPES = {"tiny": (2, 128, 2), "minilm": (6, 384, 12), "base": (12, 768, 12)}
"""Layers, width and heads."""
VOCABULARY = Vocabulary(30524, 101, 103, [30522, 30523], [[5310], [2291]])
_WORDS = np.arange(2000, 2500)


def _turn(rng: np.random.Generator, speaker: int) -> dict:
    tokens = rng.choice(_WORDS, 2 + rng.geometric(1 / 9)).tolist()
    kind = int(rng.integers(12))
    tokens[0] = int(_WORDS[kind])  # so that the act can be learnt
    return {
        "speaker": speaker,
        "tokens": [VOCABULARY.speakers[speaker], *tokens],
        "starts": list(range(-1, len(tokens))),
        "ends": list(range(len(tokens) + 1)),
        "flags": [SPECIAL, *(WORD_START | VERB * (token % 7 == 0) for token in tokens)],
        "acts": [f"act-{kind}"],
        "slots": [],
        "predicates": [],
        "phrases": [{"first": 2, "stop": 4, "weight": 1.0}],
    }


def corpus(dialogues: int, seed: int) -> Corpus:
    rng = np.random.default_rng(seed)
    turns = [[_turn(rng, at % 2) for at in range(rng.integers(5, 14))] for _ in range(dialogues)]
    return Corpus([pa.table({"number": range(dialogues), "turns": turns}, SCHEMA)])


def inputs(folder: Path, shape: str, dialogues: int = 384) -> Inputs:
    """For a recipe with `model.init: random`."""
    layers, width, heads = SHAPES[shape]
    sizes = {"num_hidden_layers": layers, "hidden_size": width, "num_attention_heads": heads}
    BertConfig(intermediate_size=4 * width, **sizes).save_pretrained(folder)
    sets = corpus(dialogues, 0), corpus(3 * dialogues, 1), corpus(dialogues, 2)
    return Inputs(folder, VOCABULARY, *sets)
