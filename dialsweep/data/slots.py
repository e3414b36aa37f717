"""What only a whole source can tell of slots: whether they are labelled, and their values."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from dialsweep.core.dialogue import Turn
from dialsweep.data.dialogue_set import DialogueSet, acts_of
from dialsweep.data.label_names import Spellings
from dialsweep.readers import Synonym
from dialsweep.serving.standalone import synonym_key


def with_own_kinds(source: DialogueSet, *, acts: bool, slots: bool) -> DialogueSet:
    """The source, labelled only for what its annotators marked, for a model of `acts` and `slots`.

    A file without any slot does not say that its turns have none, and one with slots alone does not
    say that they have no act. Among turns with acts, `"slots": []` alone is a tool's empty field.
    """
    has_acts, has_slots = bool(acts_of([source])), bool(source.counts["slots"])
    lacks_slots, lacks_acts = slots and not has_slots, acts and has_slots and not has_acts
    if not (lacks_slots or lacks_acts or (has_acts and source.counts["bare_turns"])):
        return source

    def change(turn: Turn) -> Turn:
        if lacks_acts:
            return replace(turn, acts=None, slots_known=turn.has_slot_labels)
        return replace(turn, slots_known=False) if lacks_slots or turn.acts is None else turn

    return DialogueSet(replace(each, turns=tuple(map(change, each.turns))) for each in source)


def synonym_table(
    synonyms: Iterable[Synonym], spellings: Spellings
) -> tuple[dict[str, dict[str, str]], list[str]]:
    """What `standalone.slot_fields` takes, and the place of each text that has several values.

    Such a text gets its commonest value. A value also stands for itself, in any letter case.
    """
    votes = defaultdict[tuple[str, str], Counter[str]](Counter)
    places, changing = {}, set()
    for label, text, value, place in synonyms:
        key = spellings.span(label), synonym_key(text)
        votes[key][value] += 1
        if value != text.strip():
            changing.add(key)
            places[key] = place
    table, disputed = defaultdict[str, dict[str, str]](dict), []
    for label, text in sorted(changing):
        value = table[label][text] = votes[label, text].most_common(1)[0][0]
        table[label].setdefault(synonym_key(value), value)
        if len(votes[label, text]) > 1:
            disputed.append(f"{places[label, text]}: {text!r} is {list(votes[label, text])}")
    return dict(table), disputed
