"""Domain-adaptive pretraining, and the key under which its encoder is shared."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from dialsweep.batches.batch import Framing, make_batch
from dialsweep.batches.examples import window_examples
from dialsweep.batches.masking import mask_spans, mask_tokens
from dialsweep.batches.sampling import generator, sampler_for
from dialsweep.batches.shards import Corpus
from dialsweep.batches.vocabulary import Vocabulary
from dialsweep.encoder.encoder import Encoder
from dialsweep.encoder.loading import load_transformer
from dialsweep.messages.errors import Diverged
from dialsweep.objectives.objective import PretrainDraw
from dialsweep.settings.recipe import Recipe
from dialsweep.storage.files import cache_folder, fingerprint
from dialsweep.storage.location import Location
from dialsweep.training.hardware import best_device
from dialsweep.training.loop import Loop, Notice, Progress
from dialsweep.training.tensors import load_tensors, load_weights, read_description, save_tensors
from dialsweep.training.trainer import Trainer, TrainingPlan

VERSION = 1
"""Raise this when a change to the code makes pretraining give other weights.

A change to one objective raises the `version` of that objective's settings instead.
"""


def pretraining_key(recipe: Recipe, encoder: str, text: str) -> str:
    """The name under which a pretrained encoder is stored, so that trials can share it.

    It covers everything that shapes the weights and nothing else. `encoder` and `text` are
    fingerprints.
    """
    settings, objectives = recipe.pretrain, recipe.pretrain.objectives.enabled()
    return fingerprint(
        [
            encoder,
            text,  # covers the noun phrases, where they are used
            recipe.model.model_dump(include={"init", "layers", "max_length", "precision"}),
            settings.model_dump(exclude={"objectives", "noun_phrases"}),
            {name: each.model_dump() for name, each in objectives.items()},
            {name: type(each).version for name, each in objectives.items()},
            VERSION,
        ]
    )


@dataclass(frozen=True)
class StoredEncoder:
    """The folder of one pretraining. It holds a checkpoint, and at the end only the weights."""

    folder: Location

    @classmethod
    def under(cls, storage: str | None, key: str) -> "StoredEncoder":
        return cls(Location(storage or str(cache_folder())) / "encoders" / key)

    @property
    def weights(self) -> Location:
        return self.folder / "weights.safetensors"

    @property
    def checkpoint(self) -> Location:
        return self.folder / "checkpoint.safetensors"

    def seconds(self) -> float | None:
        """How long the pretraining took, or None if its weights are missing or incomplete."""
        description = read_description(self.weights)
        return None if description is None else description["seconds"]

    def load_into(self, transformer: Any) -> None:
        file = Location(str(self.folder.local_folder())) / self.weights.name
        load_weights(dict(transformer.named_parameters()), load_tensors(file)[0])


def pretraining_trainer(
    recipe: Recipe, base: Path, vocabulary: Vocabulary, text: Corpus
) -> Trainer:
    settings = recipe.pretrain
    torch.manual_seed(settings.seed)
    # `model.dropout` is for fine-tuning alone, so that searching it does not multiply pretrainings.
    model = recipe.model.model_copy(update={"dropout": None})
    encoder = Encoder(load_transformer(base, model, vocabulary)).to(best_device())
    encoder.marks.requires_grad_(False).zero_()  # they would not be stored with the transformer
    objectives = settings.objectives.enabled()
    if not any(each.trains_every_embedding for each in objectives.values()):
        token_head = any(each.predicts_tokens for each in objectives.values())
        encoder.train_only(np.union1d(vocabulary.specials, text.unigram[0]), token_head=token_head)
    framing = Framing(vocabulary, recipe.model.max_length)
    windows = window_examples(text, framing.max_length)
    sampler = sampler_for(text, windows, settings.batch_size, settings.seed, "text")

    def draws(step: int) -> list[PretrainDraw]:
        examples, size, made = sampler.at(step), settings.micro_batch_size, []
        for part, start in enumerate(range(0, len(examples), size)):
            batch = make_batch(text, examples[start : start + size], framing)
            rng = generator(settings.seed, "masks", step, part)
            if settings.masks_spans:
                masked = mask_spans(batch, settings.mask_rate, settings.noun_phrase_ratio, rng)
            else:
                masked = mask_tokens(batch, settings.mask_rate, rng)
            made.append(PretrainDraw(settings.seed, step, part, batch, masked))
        return made

    steps = min(settings.epochs * sampler.steps_per_pass, settings.max_steps)
    plan = TrainingPlan(draws, steps, settings.lr, settings.schedule, recipe.model.precision)
    return Trainer(nn.ModuleDict({"encoder": encoder}), objectives, plan)


def pretrain(
    recipe: Recipe, base: Path, vocabulary: Vocabulary, text: Corpus, stored: StoredEncoder
) -> Iterator[Progress | Notice]:
    """Makes sure that `stored` holds the encoder, going on from its checkpoint if it has one."""
    started = time.monotonic()
    if stored.seconds() is None:
        trainer = pretraining_trainer(recipe, base, vocabulary, text)
        loop = Loop(trainer, stored.checkpoint, started)
        yield from loop.resume()
        yield loop.progress()
        yield from loop.train_to(trainer.plan.steps)
        trainer.encoder.settle()
        weights = dict(trainer.encoder.transformer.named_parameters())
        if not all(each.isfinite().all() for each in weights.values()):
            raise Diverged("the pretrained weights are not finite. Lower pretrain.lr.")
        save_tensors(stored.weights, weights, {"seconds": loop.seconds, "losses": trainer.losses()})
    stored.checkpoint.delete()
