"""The `data` block of a config, and the sets of dialogues that it names."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from dialsweep.core.dialogue import Dialogue, Turn
from dialsweep.data.copies import Originals, Wordings, wording, wordings
from dialsweep.data.dialogue_set import DialogueSet, acts_of, text_key
from dialsweep.data.folds import Folds, make_folds
from dialsweep.data.label_names import Label, Spellings, folded, labels_of
from dialsweep.data.nouns import nouns_for
from dialsweep.data.places import quoted, with_places
from dialsweep.data.slots import synonym_table, with_own_kinds
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import counting
from dialsweep.readers import Notes, ReadOptions, Synonym, UnknownSpeakers, read_dialogues
from dialsweep.settings import listed
from dialsweep.settings.recipe import SampleSettings

SET_KEYS = ("train", "target", "unlabeled", "dev", "test")
"""The keys under `data` that name sets."""
TRAINED_KEYS = SET_KEYS[:2]
"""The sets whose labels a model learns."""

HELD_OUT_SHARE = 0.1


def _named(given: Any) -> Any:
    return given if isinstance(given, dict) else {} if given is None else {"test": given}


Sources = Annotated[list[str], BeforeValidator(listed), Field(min_length=1)]


class DataSettings(SampleSettings, ReadOptions):
    """`data`: the sources of each set, and how their files are read."""

    train: Sources
    target: Sources | None = None
    """Labelled turns of the new domain, to train on."""
    unlabeled: Sources | None = None
    dev: Sources | None = None
    test: Annotated[dict[str, Sources], BeforeValidator(_named)] = Field(default_factory=dict)

    @property
    def sources(self) -> dict[str, list[str]]:
        """The sources of each set that is given, by its key under `data`."""
        given = {key: getattr(self, key) for key in SET_KEYS if key != "test"}
        tests = {key_of_test(name): sources for name, sources in self.test.items()}
        return {key: sources for key, sources in (given | tests).items() if sources}


def key_of_test(name: str) -> str:
    return "test" if name == "test" else f"test.{name}"


class Sets:
    """Reads every set of a config, once.

    The `Preparer` makes one for all the trials that share their data. It guarantees that a label
    has one spelling in all the sets, and that no turn is both learnt from and scored. Of a turn
    that stands in two sets, a labelled copy is trained on and not scored, and an unlabelled copy is
    left out. So every label that the user gave for training is learnt, whatever the test set holds.
    """

    def __init__(self, data: DataSettings, folds: int = 0) -> None:
        """With `folds` the target set is cross-validated, and stands in for dev."""
        self._data = data
        self._suggested: list[int] = []
        self.label_separator = data.label_separator
        self.found: list[str] = []
        """How the readers understood each file."""
        self.warnings: list[str] = []
        """What the readers had to say about the files."""
        self.left_out: defaultdict[str, list[str]] = defaultdict(list)
        """By a set's key, the place of each turn that was left out because another set has it."""
        self._synonyms: list[Synonym] = []
        read = _with_one_spelling(self._read_labeled())
        spans = (name for each in read.values() for kind, name in each.labels if kind == "span")
        self.synonyms, disputed = synonym_table(self._synonyms, Spellings((), spans))
        """The values that the sets give to the texts of slots. The test sets have no say."""
        if disputed:
            problem = "data: some slots' texts have several values, and each gets its commonest."
            self.warnings.append(with_places(problem, disputed))
        counts = sum((each.counts for each in read.values()), Counter[str]())
        self.nouns = nouns_for(counts["dialogues"], counts["turns"])
        if data.target and not read["target"].labeled:
            raise InputError(
                f"data.target: {', '.join(data.target)} has no labels yet. Fill in the "
                f"{self.nouns.label}s of some rows. A `guess` is never read."
            )
        self.is_dev_held_out = not (data.dev or folds)
        """Whether dev is a tenth of the training set."""
        if self.is_dev_held_out:
            read["train"], read["dev"] = self._hold_out(read["train"])
        trained = {key: read[key] for key in TRAINED_KEYS if key in read}
        self.dev = read["target"] if folds else self._unseen("dev", read["dev"], trained)
        self.tests = {
            name: self._unseen(key, read[key], trained | {"dev": self.dev})
            for name, key in zip(data.test, map(key_of_test, data.test), strict=True)
        }
        scored = Originals(chain(self.dev, *self.tests.values()))
        for key, dialogue_set in trained.items():
            if dialogue_set.counts["unlabeled_dialogues"] and dialogue_set is not self.dev:
                trained[key] = DialogueSet(self._unscored(key, dialogue_set, scored))
        self.train, self.target = trained["train"], trained.get("target")
        self.folds = self._make_folds(folds) if folds else Folds()
        raw = None
        if data.unlabeled:
            logs = (each for source in data.unlabeled for each in self._read("unlabeled", source))
            raw = DialogueSet(self._unscored("unlabeled", logs, scored))
            if not raw.counts["dialogues"]:
                raise InputError(
                    "data.unlabeled: all of it is in sets that are scored, so training must not "
                    "read it. Give other text, or remove the key."
                )
        self.unlabeled_with_predicates = raw
        """The dialogues of `unlabeled` with their predicates' spans, for trained runs to label."""
        has_predicates = raw and raw.counts["predicates"]
        self.unlabeled = (
            DialogueSet(map(Dialogue.without_labels, raw)) if raw and has_predicates else raw
        )

    def _read_labeled(self) -> dict[str, DialogueSet]:
        parts: dict[str, list[DialogueSet]] = defaultdict(list)
        for key, sources in self._data.sources.items():
            known = acts_of(chain(*parts.values()))
            for source in sources if key != "unlabeled" else ():
                first, notes = sum(each.counts["dialogues"] for each in parts[key]), Notes()
                parts[key].append(part := DialogueSet(self._read(key, source, known, notes)))
                if notes.suggested and key == "target":
                    self._suggested += range(first, first + part.counts["dialogues"])
                self._synonyms += notes.synonyms if key in (*TRAINED_KEYS, "dev") else []
        trained = [each for key in TRAINED_KEYS for each in parts.get(key, ())]
        acts, slots = bool(acts_of(trained)), any(each.counts["slots"] for each in trained)
        read = {}
        for key, given in parts.items():
            own = [with_own_kinds(each, acts=acts, slots=slots) for each in given]
            read[key] = own[0] if len(own) == 1 else DialogueSet(chain(*own))
            for source, each in zip(self._data.sources[key], given, strict=True):
                if slots and each.labeled and not each.counts["slots"]:
                    self.warnings.append(
                        f"data.{key}: {source} has no slots, so it counts only for intents. If it "
                        "should have some, mark them, or name their column in data.columns.slots."
                    )
        return read

    def _read(
        self, key: str, source: str, known: Collection[str] = (), notes: Notes | None = None
    ) -> Iterator[Dialogue]:
        notes, labels = notes or Notes(), key != "unlabeled"
        try:
            read = read_dialogues(source, self._data, labels=labels, notes=notes, known_acts=known)
            yield from counting(read, f"Reading data.{key}")
        except UnknownSpeakers as error:
            raise InputError(f"data.{key}: {_in_all_sets(error, self._data)}") from None
        except InputError as error:
            raise InputError(f"data.{key}: {error}") from None
        if notes.suggested and key not in (*TRAINED_KEYS, "unlabeled"):
            raise InputError(
                f"data.{key}: {source} was written by `suggest`, which picks the "
                "hardest turns, so a score on it would mislead. Give it as data.target."
            )
        self.found += notes.found
        self.warnings += [f"data.{key}: {warning}" for warning in notes.warnings]

    def _make_folds(self, count: int) -> Folds:
        folds = make_folds(self.dev, self.train, count)
        if folds.count < 2:
            raise InputError(
                f"data.target has too few {self.nouns.dialogue}s to hold some out in turn. Label "
                "more, or remove `choose_by: target` to train on them without scoring them."
            )
        return folds.model_copy(update={"suggested": self._suggested})

    def _hold_out(self, train: DialogueSet) -> tuple[DialogueSet, DialogueSet]:
        """Takes dialogues in the order of their hashes, but never the last one with some label."""
        labels = defaultdict[bytes, set[Label]](set)
        for dialogue in train:
            labels[text_key(dialogue)].update(*map(labels_of, dialogue.turns))
        remaining, held = Counter(chain.from_iterable(labels.values())), set[bytes]()
        wanted = min(max(1, round(HELD_OUT_SHARE * len(train.labeled))), len(train.labeled) - 1)
        for key in sorted(train.labeled):
            if len(held) < wanted and all(remaining[label] > 1 for label in labels[key]):
                held.add(key)
                remaining.subtract(labels[key])
        if not held:
            raise InputError(
                f"data.train has {len(train.labeled)} labelled {self.nouns.dialogue}s, too few to "
                f"hold some out and still learn every {self.nouns.label}. Label more, or give "
                "data.dev."
            )
        return train.hold_out(held)

    def _unseen(self, key: str, scored: DialogueSet, seen: dict[str, DialogueSet]) -> DialogueSet:
        """`scored`, with no label on a turn that a labelled dialogue of the `seen` sets has too."""
        originals, copied = Originals(scored), defaultdict[Wordings, set[str]](set)
        for dialogue in (each for each in chain(*seen.values()) if _has_labels(each)):
            if (whole := wordings(dialogue)) in originals:  # then even a stock phrase was learnt
                copied[whole] |= whole
            for original, shared in originals.copied_in(dialogue):
                copied[original] |= shared

        def kept() -> Iterator[Dialogue]:
            for dialogue in scored:
                shared, turns = copied.get(wordings(dialogue), ()), list(dialogue.turns)
                for at, turn in enumerate(turns):
                    if turn.is_labeled and wording(turn) in shared:
                        self.left_out[key].append(quoted(dialogue, at))
                        turns[at] = Turn(turn.speaker, turn.text, given=turn.given)
                if _has_labels(rest := replace(dialogue, turns=tuple(turns))) or not shared:
                    yield rest

        unseen = DialogueSet(kept()) if copied else scored
        if scored.labeled and not unseen.labeled:
            raise InputError(
                f"data.{key}: all its labelled {self.nouns.turn}s are also in "
                f"{' or '.join(f'data.{each}' for each in seen)}, so none can give a fair score. "
                "Give sets that do not overlap."
            )
        return unseen

    def _unscored(
        self, key: str, dialogues: Iterable[Dialogue], scored: Originals
    ) -> Iterator[Dialogue]:
        """`dialogues`, without the turns that the unlabelled ones share with a scored dialogue."""
        for dialogue in dialogues:
            copies = () if _has_labels(dialogue) else scored.copied_in(dialogue)
            if not (shared := {text for _, texts in copies for text in texts}):
                yield dialogue
                continue
            gone = {at for at, turn in enumerate(dialogue.turns) if wording(turn) in shared}
            self.left_out[key] += [quoted(dialogue, at) for at in sorted(gone)]
            if rest := tuple(turn for at, turn in enumerate(dialogue.turns) if at not in gone):
                yield replace(dialogue, turns=rest)

    @property
    def named(self) -> dict[str, DialogueSet]:
        """The sets by their keys under `data`."""
        sets = {"train": self.train, "target": self.target, "unlabeled": self.unlabeled}
        tests = {key_of_test(name): dialogue_set for name, dialogue_set in self.tests.items()}
        return {key: each for key, each in sets.items() if each} | {"dev": self.dev} | tests

    @cached_property
    def text(self) -> DialogueSet:
        """The dialogues that pretraining reads.

        The target set counts only where there is no unlabelled set, so that labelling more turns
        does not outdate a stored pretraining. It never counts where it is cross-validated.
        """
        labeled = chain(self.train, () if self.unlabeled or self.folds.count else self.target or ())
        return DialogueSet(chain(map(Dialogue.without_labels, labeled), self.unlabeled or ()))


def _has_labels(dialogue: Dialogue) -> bool:
    return any(turn.is_labeled for turn in dialogue.turns)


def _with_one_spelling(sets: dict[str, DialogueSet]) -> dict[str, DialogueSet]:
    """Joins the labels that differ only in case, under the spelling that training has most often.

    Dev and then the test sets spell only the labels that training lacks, so they change no model.
    """
    trained = sum((sets[key].labels for key in TRAINED_KEYS if key in sets), Counter[Label]())
    chosen: dict[Label, Label] = {}
    for counts in (trained, *(each.labels for each in sets.values())):
        for _, label in sorted((-count, label) for label, count in counts.items()):
            chosen.setdefault(folded(label), label)
    known = set(chosen.values())
    acts, spans = ([name for kind, name in known if kind == each] for each in ("act", "span"))
    respell = Spellings(acts, spans).respell
    return {
        key: each if known.issuperset(each.labels) else DialogueSet(map(respell, each))
        for key, each in sets.items()
    }


def _in_all_sets(first: UnknownSpeakers, data: DataSettings) -> UnknownSpeakers:
    """Adds the unknown speakers of every other source, so that one edit of the config is enough."""
    places = dict(first.places)
    for source in chain.from_iterable(data.sources.values()):
        with suppress(InputError, OSError):
            if source == "-" or Path(source).is_fifo():
                continue  # it can be read only once
            try:
                deque(read_dialogues(source, data, labels=False, notes=Notes()), maxlen=0)
            except UnknownSpeakers as error:
                places |= {name: at for name, at in error.places.items() if name not in places}
    return UnknownSpeakers(places, data.speakers)
