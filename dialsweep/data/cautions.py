"""Warnings about a config's data. Each one lists the first places that it is about.

They quote the user's text, so they go to the terminal and never into a record or a report.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, combinations, islice

from dialsweep.core.dialogue import SPEAKERS, Dialogue, Turn
from dialsweep.data.dialogue_set import DialogueSet, plain_text, text_key
from dialsweep.data.label_slips import joined_warnings, lookalikes, some
from dialsweep.data.places import (
    label_places,
    misaligned_spans,
    quoted,
    span_places,
    turns_where,
    with_places,
)
from dialsweep.data.prepared import Prepared
from dialsweep.data.profile import Profile, cut_spans, miss_lines, profiles, trained_labels
from dialsweep.data.sets import TRAINED_KEYS, Sets
from dialsweep.data.tokenizing import ShardEncoder
from dialsweep.settings.recipe import Recipe
from dialsweep.tasks import TASKS
from dialsweep.tasks.acts import act_counts

UNREADABLE_SHARE = 0.2
SMALL_DEV = 200  # examples; at 200, one standard error of an F1 near 85 is 2.5 points
_COMPARED_CONTEXT = 2  # turns
_TELLING_LENGTH = 20  # characters; a shorter text, such as "yes please", recurs by chance


def data_warnings(recipe: Recipe, prepared: Prepared) -> Iterator[str]:
    found, sets = profiles(recipe, prepared), prepared.sets
    known = sum((Counter(found[key].labels) for key in TRAINED_KEYS if key in found), Counter())
    yield from sets.warnings
    for key, each in found.items():
        lines = chain(
            _unused_labels(key, each, recipe, prepared),
            _missed_spans(key, each, recipe, prepared),
            _poor_scores(key, each, known, prepared),
        )
        yield from (f"data.{key}: {line}" for line in lines)
    yield from _label_slips(known, recipe, prepared)
    yield from _repeated_dialogues(sets)
    yield from _repeated_target_turns(sets)
    if not sets.unlabeled and recipe.train.losses.reads_unlabeled:
        yield "there is no data.unlabeled, so DAL and MLM read the training dialogues."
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
            f"{bare:,} of {found.dialogues:,} dialogues have no labels, and count as unlabelled.",
            (quoted(each, 0) for each in dialogue_set if not any(t.is_labeled for t in each.turns)),
        )
    if "slots" in found.misses and (orphans := dialogue_set.counts["orphan_slots"]):
        yield with_places(
            f'{orphans:,} slots are on turns without "acts", which count as unlabelled. '
            'Add "acts": [], or - in a table.',
            turns_where(dialogue_set, lambda turn: turn.slots and turn.acts is None),
        )
    if "slots" in found.misses and sets.train.counts["slots"] and not dialogue_set.counts["slots"]:
        yield with_places(
            "it has no slots, unlike data.train, so each labelled turn counts as having none. "
            "Mark them, or name their column in data.columns.slots.",
            islice(turns_where(dialogue_set, lambda turn: turn.is_labeled), 1),
        )
    if key not in TRAINED_KEYS and TASKS[recipe.task].has_turn_labels:
        trained = [SPEAKERS[each] for each in trained_labels(recipe, prepared).speakers]
        for side in (each for each in SPEAKERS if each not in trained):
            if count := dialogue_set.counts[f"labeled_{side}_turns"]:
                yield with_places(
                    f"{count:,} labelled turns are not scored, because training has no labelled "
                    f"turn of the {side}.",
                    turns_where(
                        dialogue_set, lambda t: t.acts is not None and t.speaker not in trained
                    ),
                )


def _missed_spans(key: str, found: Profile, recipe: Recipe, prepared: Prepared) -> Iterator[str]:
    for kind, reasons in found.misses.items():
        for line in miss_lines({kind: reasons}):
            spans = misaligned_spans(prepared.shards[key].open(), kind)
            if kind == TASKS[recipe.task].annotations[-1]:
                spans = chain(spans, cut_spans(recipe, prepared, key))
            yield with_places(line, span_places(prepared.sets.named[key], spans))


def _poor_scores(
    key: str, found: Profile, known: Counter[str], prepared: Prepared
) -> Iterator[str]:
    """Whatever will make a score low or unsure, however good the training."""
    dialogue_set = prepared.sets.named[key]
    if unseen := [label for label in found.labels if label not in known]:
        times = sum(found.labels[label] for label in unseen)
        yield with_places(
            f"training never saw {some(unseen)}. That makes {times:,} sure misses. "
            "To learn a new label, put other examples of it in data.target (`init --few`).",
            label_places(dialogue_set, unseen),
        )
    if found.unknown_share > UNREADABLE_SHARE:
        yield with_places(
            f"the tokenizer cannot read {found.unknown_share:.0%} of the tokens. "
            "Choose an encoder for this language.",
            _unreadable_turns(dialogue_set, prepared),
        )
    if key == "dev" and found.examples < SMALL_DEV:
        yield (
            f"{found.examples} labelled examples are too few to tell trials apart. "
            f"Aim for {SMALL_DEV} or more."
        )


def _unreadable_turns(dialogue_set: DialogueSet, prepared: Prepared) -> Iterator[str]:
    encoder = ShardEncoder(prepared.base.tokenizer, prepared.base.vocabulary)

    def has_unknown_tokens(turn: Turn) -> bool:
        before = encoder.unknown_tokens
        encoder([Dialogue("", (Turn(turn.speaker, turn.text),))])
        return encoder.unknown_tokens > before

    return turns_where(dialogue_set, has_unknown_tokens)


def _label_slips(known: Counter[str], recipe: Recipe, prepared: Prepared) -> Iterator[str]:
    labeled = {key: each for key, each in prepared.sets.named.items() if key != "unlabeled"}
    if pairs := lookalikes(known):
        names = some([f"{common} / {rare}" for common, rare in pairs])
        key = "data.train and data.target" if prepared.sets.target else "data.train"
        yield with_places(
            f"{key}: some labels are nearly the same: {names}. Merge any that are.",
            label_places(chain(*labeled.values()), [rare for _, rare in pairs]),
        )
    if not TASKS[recipe.task].has_turn_labels:
        return
    counts = act_counts(*(prepared.shards[key].open() for key in labeled))
    separator, is_single = prepared.sets.label_separator, recipe.model.labels == "single"
    for line in joined_warnings(counts, labeled.values(), separator, is_single=is_single):
        yield f"data: {line}"


def _dialogues_are(ids: list[str]) -> str:
    return "1 dialogue is" if len(ids) == 1 else f"{len(ids):,} dialogues are"


def _shared_dialogues(ours: DialogueSet, theirs: DialogueSet) -> Iterator[str]:
    return (quoted(each, 0) for each in theirs if text_key(each) in ours.ids)


def _repeated_dialogues(sets: Sets) -> Iterator[str]:
    labeled = [each for each in sets.named.items() if each[0] not in ("unlabeled", "target")]
    for (first, ours), (second, theirs) in combinations(labeled, 2):
        if ids := [name for text, name in theirs.ids.items() if text in ours.ids]:
            yield with_places(
                f"data.{second}: {_dialogues_are(ids)} also in data.{first}, which flatters "
                f"the scores: {some(ids)}.",
                _shared_dialogues(ours, theirs),
            )
    if ids := [each.id for each in sets.left_out]:
        yield with_places(
            f"data.unlabeled: {_dialogues_are(ids)} also in dev or test, and left out: "
            f"{some(ids)}.",
            (each.place() for each in sets.left_out),
        )


def _turn_keys(dialogue: Dialogue, at: int, *, is_part: bool) -> Iterator[tuple[object, ...]]:
    """Two turns are the same if they share one of these keys.

    The same words alone prove little, so the turns before them or the dialogue's id must agree
    too. A dialogue that `is_part` of a longer one may start later, and lack some of that context.
    A dialogue of one turn has no context to compare, so its words are enough.
    """
    turns = dialogue.turns[max(at - _COMPARED_CONTEXT, 0) : at + 1]
    said = tuple((turn.speaker, plain_text(turn.text)) for turn in turns)
    yield dialogue.id, said
    if len(said[-1][1]) >= _TELLING_LENGTH:
        yield dialogue.id, said[-1]
    if is_part or len(dialogue.turns) == 1:
        yield said
    else:  # many dialogues open with the same greeting
        endings = (said[start:] for start in range(len(said)))
        yield from (each for each in endings if sum(len(t) for _, t in each) >= _TELLING_LENGTH)


def _repeated_target_turns(sets: Sets) -> Iterator[str]:
    """The target set often holds parts of dialogues, so it is compared turn by turn."""
    ours = {
        key: (dialogue, at)
        for dialogue in sets.target or ()
        for at, turn in enumerate(dialogue.turns)
        if turn.is_labeled
        for key in _turn_keys(dialogue, at, is_part=True)
    }
    for name, dialogue_set in sets.named.items():
        if not ours or name in (*TRAINED_KEYS, "unlabeled"):
            continue
        shared: dict[str, str] = {}
        for dialogue in dialogue_set:
            for at in (at for at, turn in enumerate(dialogue.turns) if turn.is_labeled):
                for key in ours.keys() & _turn_keys(dialogue, at, is_part=False):
                    shared.setdefault(quoted(*ours[key]), dialogue.place(at))
        if shared:
            count = "1 turn is" if len(shared) == 1 else f"{len(shared):,} turns are"
            yield with_places(
                f"data.target: {count} also in data.{name}, which flatters the scores. "
                "Remove them from one of the sets.",
                (f"{own}, and {theirs}" for own, theirs in shared.items()),
            )
