"""Warnings about a config's data. Each one lists the first places that it is about.

They quote the user's text, so they go to the terminal and never into a record or a report.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from dialsweep.core.dialogue import SPEAKERS, Dialogue
from dialsweep.data.dialogue_set import BATCH, DialogueSet, acts_of, plain_text
from dialsweep.data.label_slips import joined_warnings, lookalikes, some
from dialsweep.data.nouns import Nouns
from dialsweep.data.places import label_places, quoted, with_places
from dialsweep.data.prepared import Prepared
from dialsweep.data.profile import Profile, miss_lines, profiles
from dialsweep.data.sets import TRAINED_KEYS, Sets
from dialsweep.data.tokenizing import ShardEncoder
from dialsweep.settings.recipe import Recipe
from dialsweep.tasks import TASKS

UNREADABLE_SHARE = 0.2
SMALL_DEV = 200  # examples; at 200, one standard error of an F1 near 85 is 2.5 points


def data_warnings(recipe: Recipe, prepared: Prepared) -> Iterator[str]:
    found, sets = profiles(recipe, prepared), prepared.sets
    known = sum((Counter(found[key].labels) for key in TRAINED_KEYS if key in found), Counter())
    yield from sets.warnings
    if sets.folds.count:  # the target set stands in for dev
        del found["dev"]
    refitted = Counter(found["dev"].labels) if recipe.refit and "dev" in found else Counter()
    for key, each in found.items():
        lines = chain(
            _unused_labels(key, each, recipe, prepared),
            _missed_spans(key, each, prepared),
            _poor_scores(key, each, known + refitted, prepared),
        )
        yield from (f"data.{key}: {line}" for line in lines)
    if sets.is_dev_held_out and (
        unscored := list(found["train"].labels.keys() - found["dev"].labels)
    ):
        yield (
            f"the tenth of data.train that is held out has no example of {some(sorted(unscored))}, "
            "so no score says how well those are learnt. Label more examples of them."
        )
    yield from _label_slips(known, recipe, prepared)
    yield from _left_out(sets)
    if not sets.unlabeled and any(each.reads_unlabeled for each in recipe.losses.values()):
        yield "there is no data.unlabeled, so DAL and MLM read data.train."
    if not prepared.base.is_fast:
        yield f"{recipe.model.encoder} has no fast path. It trains on the plain, padded one."


def _unused_labels(key: str, found: Profile, recipe: Recipe, prepared: Prepared) -> Iterator[str]:
    """Dialogues and labels that neither training nor scoring will read."""
    sets, dialogue_set = prepared.sets, prepared.sets.named[key]
    if key == "unlabeled":
        return
    # A table from `suggest` may well come back half filled.
    if key != "target" and (bare := dialogue_set.counts["unlabeled_dialogues"]):
        yield with_places(
            f"{bare:,} of {found.dialogues:,} {sets.nouns.dialogue}s count as unlabelled: their "
            "labels are blank, -1 or rejected.",
            (quoted(each, 0) for each in dialogue_set if not any(t.is_labeled for t in each.turns)),
        )
    if key not in TRAINED_KEYS and TASKS[recipe.task].has_turn_labels:
        trained = [SPEAKERS[each] for each in prepared.labels(recipe.task).speakers]
        for side in (each for each in SPEAKERS if each not in trained):
            if count := dialogue_set.counts[f"labeled_{side}_turns"]:
                yield (
                    f"{count:,} labelled turns are not scored, because training has no labelled "
                    f"turn of the {side}."
                )


def _missed_spans(key: str, found: Profile, prepared: Prepared) -> Iterator[str]:
    def places(kind: str) -> Iterator[str]:
        """Shards hold no places, so the set is tokenized again until enough are found."""
        dialogues = iter(prepared.sets.named[key])
        while batch := list(islice(dialogues, BATCH)):
            encoder.reset()
            encoder(batch)
            yield from encoder.places[kind]

    for kind, reasons in found.misses.items():
        for line in miss_lines({kind: reasons}):
            encoder = ShardEncoder(prepared.base.tokenizer, prepared.base.vocabulary)
            yield with_places(line, places(kind))


def _poor_scores(
    key: str, found: Profile, known: Counter[str], prepared: Prepared
) -> Iterator[str]:
    """Whatever will make a score low or unsure, however good the training."""
    dialogue_set = prepared.sets.named[key]
    if unseen := [label for label in found.labels if label not in known]:
        times = sum(found.labels[label] for label in unseen)
        yield with_places(
            f"training never saw {some(unseen)}. That makes {times:,} sure misses. "
            "To learn a new label, put other examples of it in data.train or data.target.",
            label_places(dialogue_set, unseen),
        )
    if found.unknown_share > UNREADABLE_SHARE:
        yield (
            f"the tokenizer cannot read {found.unknown_share:.0%} of the tokens. "
            "Choose an encoder for this language."
        )
    only_stands_in = prepared.sets.target and prepared.sets.is_dev_held_out
    if key == "dev" and found.examples < SMALL_DEV and not only_stands_in:
        held_out = ", held out of data.train," * prepared.sets.is_dev_held_out
        yield (
            f"{found.examples} labelled examples{held_out} are too few to tell trials apart. "
            f"Aim for {SMALL_DEV} or more."
        )


def _label_slips(known: Counter[str], recipe: Recipe, prepared: Prepared) -> Iterator[str]:
    sets = prepared.sets
    labeled = [each for key, each in sets.named.items() if key != "unlabeled"]
    if pairs := lookalikes(known):
        names = some([f"{common} / {rare}" for common, rare in pairs])
        yield with_places(
            f"data: some labels are nearly the same: {names}. Merge any that are.",
            label_places(chain(*labeled), [rare for _, rare in pairs]),
        )
    if TASKS[recipe.task].has_turn_labels:
        acts, is_single = acts_of(labeled), recipe.model.labels == "single"
        for line in joined_warnings(acts, labeled, sets.label_separator, is_single=is_single):
            yield f"data: {line}"
        yield from _conflicts(labeled, sets.nouns)


def _left_out(sets: Sets) -> Iterator[str]:
    for key, places in sets.left_out.items():
        count = f"{len(places):,} {sets.nouns.turn}{' is' if len(places) == 1 else 's are'}"
        why = "also in dev or test, and left out of training"
        if key not in (*TRAINED_KEYS, "unlabeled"):
            why = f"also in training{' or dev' * (key != 'dev')}, and left out of the scores"
        yield with_places(f"data.{key}: {count} {why}.", places)


def _examples(dialogues: Iterable[Dialogue]) -> Iterator[tuple[int, Dialogue, int]]:
    """Each turn with acts, after a hash of its words and of all the turns before it."""
    for dialogue in dialogues:
        said = 0
        for at, turn in enumerate(dialogue.turns):
            said = hash((said, turn.speaker, plain_text(turn.text)))
            if turn.acts is not None:
                yield said, dialogue, at


def _conflicts(labeled: Collection[DialogueSet], nouns: Nouns) -> Iterator[str]:
    """The same words after other turns may rightly mean something else, so those do not count."""
    first: dict[int, object] = {}
    places: dict[int, dict[object, str]] = {}
    for said, dialogue, at in _examples(chain(*labeled)):
        if first.setdefault(said, acts := dialogue.turns[at].acts) != acts:
            places[said] = {}
    for said, dialogue, at in _examples(chain(*labeled) if places else ()):
        if said in places:
            acts = dialogue.turns[at].acts or ()
            places[said].setdefault(acts, f"{list(acts)} at {quoted(dialogue, at)}")
    if places:
        yield with_places(
            f"data: {len(places):,} {'text stands' if len(places) == 1 else 'texts stand'} under "
            f"different {nouns.label}s, and no model can get both right. Correct one of each pair.",
            (", but ".join(islice(each.values(), 2)) for each in places.values()),
        )
