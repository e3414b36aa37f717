"""All that a config's training needs, made once however many configs share it."""

from dataclasses import dataclass

from dialsweep.errors import InputError
from dialsweep.location import Location
from dialsweep.prepare.encoder_checks import usable_encoder
from dialsweep.prepare.encoders import BaseEncoder
from dialsweep.prepare.readers import MAX_LABELS
from dialsweep.prepare.sets import DataSettings, Sets, key_of_test
from dialsweep.prepare.sharding import Shards, make_shards
from dialsweep.prepare.spool import Spool
from dialsweep.tasks import TASKS
from dialsweep.training.finetuning import Inputs
from dialsweep.training.pretraining import StoredEncoder, pretraining_key
from dialsweep.training.recipe import PhraseSource, Recipe, SampleSettings


@dataclass(frozen=True)
class Prepared:
    base: BaseEncoder
    sets: Sets
    shards: dict[str, Shards]
    """By their keys under `data`; `text` is what pretraining reads."""
    pretraining: str | None

    def inputs(self, pretrained: StoredEncoder | None = None) -> Inputs:
        """For training in this process, on the shards as they lie in the cache."""
        sets = self.shards["train"], self.unlabeled, self.shards["dev"]
        train, unlabeled, dev = (each.open() for each in sets)
        return Inputs(self.base.folder, self.base.vocabulary, train, unlabeled, dev, pretrained)

    @property
    def unlabeled(self) -> Shards:
        return self.shards.get("unlabeled", self.shards["train"])

    @property
    def tests(self) -> dict[str, Shards]:
        return {name: self.shards[key_of_test(name)] for name in self.sets.tests}


class Preparer:
    def __init__(self, storage: Location | None = None) -> None:
        self._storage = storage
        self._shards: dict[tuple[str, str, str | None], Shards] = {}
        self._sets: dict[str, Sets] = {}
        self._checked: set[tuple[str, ...]] = set()

    def __call__(self, recipe: Recipe, data: DataSettings, *, labeled: bool = True) -> Prepared:
        """Raises `InputError` for whatever would stop the training."""
        base = usable_encoder(recipe)
        name = data.model_dump_json(exclude=set(SampleSettings.model_fields))
        if name not in self._sets:
            self._sets[name] = Sets(data)
        sets = self._sets[name]
        shards = {key: self._shard(spool, base) for key, spool in sets.named.items()}
        asked = (name, recipe.task, recipe.model.labels)
        if labeled and asked not in self._checked:
            _check_labels(recipe, sets, shards)
            self._checked.add(asked)
        if not recipe.pretrain.enabled:
            return Prepared(base, sets, shards, None)
        text = self._shard(sets.text, base, recipe.pretrain.phrase_source)
        key = pretraining_key(recipe, base.fingerprint, text.key)
        return Prepared(base, sets, shards | {"text": text}, key)

    def _shard(
        self, spool: Spool, base: BaseEncoder, phrases: PhraseSource | None = None
    ) -> Shards:
        name = (spool.fingerprint, base.tokenizer.name, phrases)
        if name not in self._shards:
            self._shards[name] = make_shards(spool, base, phrases, self._storage)
        return self._shards[name]


def _check_labels(recipe: Recipe, sets: Sets, shards: dict[str, Shards]) -> None:
    task = TASKS[recipe.task]
    labels = task.labels(shards["train"].open())
    if not labels.acts and not labels.spans:
        raise InputError(f"data.train has no labels. Task {recipe.task} needs {task.needs}.")
    if (count := max(len(labels.acts), len(labels.spans))) > MAX_LABELS:
        raise InputError(
            f"data.train has {count} different labels, and the limit is {MAX_LABELS}. "
            "Check that the label column does not hold free text."
        )
    for key, spool in sets.named.items():
        if not len(task.examples(shards[key].open(), labels.speakers, labeled=True)):
            if key != "unlabeled":
                raise InputError(
                    f"data.{key} has nothing to score. Task {recipe.task} needs {task.needs}, "
                    "from a speaker who has some in data.train."
                )
            if not any(
                set(each.speakers) & set(labels.speakers) for each in shards[key].open().shards
            ):
                raise InputError(
                    "data.unlabeled has no turn by a speaker who is labelled in data.train. "
                    "Check its speakers against data.speakers."
                )
        if recipe.model.labels == "single" and spool.not_single:
            raise InputError(
                f"data.{key}: {spool.not_single}, and `model.labels: single` needs exactly one act "
                "on each labelled turn. Correct it, or use `multi`."
            )
