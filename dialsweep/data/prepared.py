"""All that a config's training needs, made once however many configs share it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from dialsweep.batches.sampling import generator
from dialsweep.data.dialogue_set import DialogueSet
from dialsweep.data.encoder_checks import usable_encoder
from dialsweep.data.encoders import BaseEncoder
from dialsweep.data.reject_limit import check_reject_limit
from dialsweep.data.sets import DataSettings, Sets, key_of_test
from dialsweep.data.sharding import Shards, check_verbs, make_shards, make_word_shards
from dialsweep.messages.errors import InputError, suggest
from dialsweep.settings.recipe import PhraseSource, Recipe, SampleSettings
from dialsweep.storage.location import Location
from dialsweep.tasks import TASKS
from dialsweep.tasks.task import Labels
from dialsweep.training.finetuning import Inputs
from dialsweep.training.pretraining import StoredEncoder, pretraining_key

MAX_LABELS = 10_000  # of one kind


@dataclass(frozen=True)
class Prepared:
    """One config's encoder and tokenized sets. A `Preparer` makes it, on the driver."""

    base: BaseEncoder
    sets: Sets
    shards: dict[str, Shards]
    """By their keys under `data`. Pretraining reads `text`."""
    pretraining: str | None
    """The key of the pretrained encoder that the config starts from."""
    tokenize: Callable[[DialogueSet], Shards]
    """Gives any other set in this encoder's tokens."""
    split_words: Callable[[DialogueSet], Shards]
    subset: Callable[[DialogueSet, int], DialogueSet]

    def inputs(self, pretrained: StoredEncoder | None = None) -> Inputs:
        """For training in this process, on the shards as they lie in the cache."""
        sets = self.shards["train"], self.unlabeled, self.shards["dev"]
        train, unlabeled, dev = (each.open() for each in sets)
        target = self.shards["target"].open() if "target" in self.shards else None
        base = self.base
        return Inputs(base.folder, base.vocabulary, train, unlabeled, dev, pretrained, target)

    def labels(self, task: str) -> Labels:
        return _labels(task, *(self.shards[k] for k in ("train", "target") if k in self.shards))

    @property
    def unlabeled(self) -> Shards:
        return self.shards.get("unlabeled", self.shards["train"])

    @property
    def tests(self) -> dict[str, Shards]:
        return {name: self.shards[key_of_test(name)] for name in self.sets.tests}

    def taught(self, most_turns: int, most_dialogues: int | None) -> DialogueSet:
        """What teachers label for students: the unlabelled set, or else the training set."""
        dialogue_set = self.sets.unlabeled_with_predicates or self.sets.train
        dialogues = dialogue_set.counts["dialogues"]
        fitting = max(1, dialogues * most_turns // dialogue_set.counts["turns"])
        limit = min(fitting, most_dialogues or fitting)
        return dialogue_set if limit >= dialogues else self.subset(dialogue_set, limit)


@cache
def _labels(task: str, *sets: Shards) -> Labels:
    return TASKS[task].labels(*(each.open() for each in sets))


def _subset(dialogue_set: DialogueSet, dialogues: int) -> DialogueSet:
    order = generator(0, "subset").permutation(dialogue_set.counts["dialogues"])
    chosen = set(order[:dialogues].tolist())
    return DialogueSet(each for number, each in enumerate(dialogue_set) if number in chosen)


class Preparer:
    """Reads and tokenizes what a config needs when it is first asked for, and remembers it."""

    def __init__(self, storage: Location | None = None) -> None:
        self._storage = storage
        self._shards: dict[tuple[object, ...], Shards] = {}
        self._sets: dict[tuple[str, int], Sets] = {}
        self._checked: set[tuple[object, ...]] = set()
        self._split_words = cache(partial(make_word_shards, storage=storage))
        self._subset = cache(_subset)

    def __call__(self, recipe: Recipe, data: DataSettings, *, labeled: bool = True) -> Prepared:
        """Raises `InputError` for whatever would stop the training."""
        if recipe.choose_by == "unlabeled" and not data.unlabeled:
            raise InputError(
                "`choose_by: unlabeled` is for a new domain of which there are only raw dialogues. "
                "Give them as data.unlabeled, or choose by `dev`."
            )
        if recipe.choose_by == "target" and (data.dev or not data.target):
            raise InputError(
                "`choose_by: target` cross-validates data.target, and takes no data.dev. Give all "
                "the new domain's labels as data.target, or choose by `dev`."
            )
        base = usable_encoder(recipe)
        name = data.model_dump_json(exclude=set(SampleSettings.model_fields)), recipe.wanted_folds
        if name not in self._sets:
            self._sets[name] = Sets(data, recipe.wanted_folds)
        sets, tokenize = self._sets[name], partial(self._tokenize, recipe, base)
        shards = {
            key: tokenize(dialogue_set, may_stream=key == "unlabeled")
            for key, dialogue_set in sets.named.items()
        }
        key = None
        if recipe.pretrain.enabled:
            shards["text"] = tokenize(sets.text, recipe.pretrain.phrase_source, may_stream=True)
            check_verbs(recipe, shards["text"])
            key = pretraining_key(recipe, base.fingerprint, shards["text"].key)
        prepared = Prepared(base, sets, shards, key, tokenize, self._split_words, self._subset)
        keys = recipe.model.model_dump_json(include={"labels", "reject", "keep_labels"})
        asked = name, recipe.task, recipe.choose_by, recipe.refit, keys, *_on_turn_labels(recipe)
        if labeled and asked not in self._checked:
            _check_labels(recipe, prepared)
            if recipe.model.reject:
                check_reject_limit(recipe, data, sets, prepared.labels(recipe.task))
            self._checked.add(asked)
        return prepared

    def _tokenize(
        self,
        recipe: Recipe,
        base: BaseEncoder,
        dialogue_set: DialogueSet,
        phrases: PhraseSource | None = None,
        *,
        may_stream: bool = False,
    ) -> Shards:
        limit = recipe.data.stream_above_dialogues
        above = limit if may_stream and limit != "never" else None
        name = (dialogue_set.fingerprint, base.tokenizer.name, phrases, above)
        if name not in self._shards:
            again = partial(usable_encoder, recipe)
            self._shards[name] = make_shards(
                dialogue_set, base, phrases, self._storage, again, above
            )
        return self._shards[name]


def _on_turn_labels(recipe: Recipe) -> list[str]:
    """The keys that are on, and that only work on intents or acts."""
    keys = [key for key, loss in recipe.losses.items() if loss.needs_turn_labels]
    return keys + ["model.reject"] * bool(recipe.model.reject)


def _check_labels(recipe: Recipe, prepared: Prepared) -> None:
    task, sets, shards = TASKS[recipe.task], prepared.sets, prepared.shards
    labels = prepared.labels(recipe.task)
    if not labels.acts and not labels.spans:
        raise InputError(f"data.train has no labels. Task {recipe.task} needs {task.needs}.")
    if (keys := _on_turn_labels(recipe)) and not labels.among(recipe.model.keep_labels).acts:
        raise InputError(
            f"{keys[0]} needs intents or acts, and the model has only slots. Remove it."
        )
    known = {name.casefold(): name for name in (*labels.acts, *labels.spans)}
    for name in recipe.model.keep_labels or ():
        if name.casefold() not in known:
            problem = f"no labelled {sets.nouns.turn} has {name!r}. {suggest(name, known.values())}"
            raise InputError(f"model.keep_labels: {problem}")
    if (count := max(len(labels.acts), len(labels.spans))) > MAX_LABELS:
        raise InputError(
            f"data.train has {count} different labels, and the limit is {MAX_LABELS}. "
            "Check that the label column does not hold free text."
        )
    for key, dialogue_set in sets.named.items():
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
        may_be_out_of_scope = recipe.model.reject and key not in ("train", "target")
        odd = dialogue_set.several_acts if may_be_out_of_scope else dialogue_set.not_single
        if recipe.model.labels == "single" and odd:
            label, turn, _ = sets.nouns
            raise InputError(
                f"data.{key}: {odd}, and `model.labels: single` needs exactly one {label} on each "
                f"labelled {turn}. Correct it, or use `multi`. With `model.reject: true`, a dev or "
                f"test {turn} with no {label} is an example of what is out of scope."
            )
