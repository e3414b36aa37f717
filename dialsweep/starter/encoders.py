"""The encoders that `init` chooses among, for each language, with the best first."""

from dataclasses import dataclass, replace

from dialsweep.config import trees
from dialsweep.core.dialogue import Json
from dialsweep.data.encoders import find_encoder
from dialsweep.stages.costs.sizes import EncoderShape
from dialsweep.starter.facts import Facts
from dialsweep.tasks import TASKS


@dataclass(frozen=True)
class KnownEncoder(EncoderShape):
    """A pretrained encoder, described well enough to size a sweep without downloading it."""

    name: str
    lr: float
    """The learning rate that usually suits it."""
    is_masked_lm: bool = False
    """Any other is a sentence encoder, which tells many labels apart before it is trained."""
    max_length: int = 512
    is_cut: bool = False
    """Whether `layers` counts only its first layers."""

    @property
    def pace(self) -> float:
        """How many times the usual number of steps it needs. A narrow encoder learns slowly."""
        return 2.7 if self.width <= 128 else 1.0

    def cut(self, layers: int) -> "KnownEncoder":
        if layers >= self.layers:
            return self
        return replace(self, layers=layers, lr=self.lr * (2 if layers <= 4 else 1), is_cut=True)


@dataclass(frozen=True)
class Lineup:
    """The encoders of one sweep."""

    main: KnownEncoder
    """The encoder of the trials."""
    small: KnownEncoder | None = None
    """The encoder of the small student."""
    is_large: bool = False
    """A large encoder gains a point or so, which is not worth short runs or few trials."""


TINY = KnownEncoder(128, 2, "google/bert_uncased_L-2_H-128_A-2", 6e-4, is_masked_lm=True)
MINI_3 = KnownEncoder(384, 3, "sentence-transformers/paraphrase-MiniLM-L3-v2", 2e-4)
MINI_6 = KnownEncoder(384, 6, "sentence-transformers/all-MiniLM-L6-v2", 2e-4)
MINI_12 = KnownEncoder(384, 12, "sentence-transformers/all-MiniLM-L12-v2", 1e-4)
MPNET = KnownEncoder(768, 12, "sentence-transformers/all-mpnet-base-v2", 4e-5)
BASE = KnownEncoder(768, 12, "google-bert/bert-base-uncased", 4e-5, is_masked_lm=True)
CHINESE = replace(BASE, name="google-bert/bert-base-chinese", vocabulary=21_128)
XLM_R = replace(BASE, name="FacebookAI/xlm-roberta-base", lr=3e-5, vocabulary=250_002)
MULTILINGUAL = replace(
    MINI_12, name="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", vocabulary=250_037
)


def _first_layers(encoder: KnownEncoder, *depths: int) -> list[Lineup]:
    small = encoder.cut(depths[-1])
    return [Lineup(encoder.cut(n), small=small if n > small.layers else None) for n in depths]


def _by_language(facts: Facts) -> list[Lineup]:
    if facts.language == "english":
        # BERT-tiny needs so many steps that it saves little time, and it loses to the baseline.
        return [
            Lineup(MPNET, MINI_6, is_large=True),
            Lineup(MINI_12, TINY, is_large=True),
            Lineup(MINI_6, TINY),
            Lineup(MINI_3, TINY),
        ]
    multilingual = _first_layers(MULTILINGUAL, 12, 6, 3)
    if facts.language == "other":
        return [Lineup(XLM_R, small=MULTILINGUAL.cut(6), is_large=True), *multilingual]
    # The multilingual tokenizer joins Chinese characters across the edges of slots and roles.
    smaller = _first_layers(CHINESE, 6, 4, 2, 1) if TASKS[facts.task].annotations else multilingual
    return [Lineup(CHINESE, small=CHINESE.cut(3), is_large=True), *smaller]


def _own_lineup(name: str) -> Lineup:
    """The lineup for an encoder that the user named. One that is not listed here is fetched."""
    listed = (TINY, MINI_3, MINI_6, MINI_12, MPNET, BASE, CHINESE, XLM_R, MULTILINGUAL)
    main = next((each for each in listed if each.name == name), None)
    if main is None:
        base = find_encoder(name, needs_weights=False)
        shape = EncoderShape(base.width, base.layers, vocabulary=base.vocabulary.size)
        similar = min((TINY, MINI_6, MINI_12, BASE), key=lambda e: abs(e.weights - shape.weights))
        main = replace(BASE, **vars(shape), name=name, lr=similar.lr, max_length=base.max_length)
        main = replace(main, is_fast=base.is_fast)
    return Lineup(main, small=main.cut(main.layers // 3) if main.layers >= 3 else None)


def lineups_for(facts: Facts, chosen: Json) -> list[Lineup]:
    """`chosen` holds the keys that the user set, which may name the encoder or its layers."""
    encoder, layers = (trees.get(chosen, f"model.{key}") for key in ("encoder", "layers"))
    lineups = [_own_lineup(encoder)] if isinstance(encoder, str) else _by_language(facts)
    if isinstance(layers, int) and layers > 0:
        deep_enough = [each for each in lineups if each.main.layers >= layers] or lineups[:1]
        return [replace(each, main=each.main.cut(layers), small=None) for each in deep_enough]
    return lineups
