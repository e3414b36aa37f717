import pytest

from dialsweep.core.dialogue import Argument, Dialogue, Predicate, Turn
from dialsweep.data.sets import DataSettings, Sets
from dialsweep.messages.errors import InputError
from dialsweep.readers import write_dialogues


def dialogues(name, count, **labels):
    return [
        Dialogue(f"{name}{n}", (Turn("user", f"{name} {n}", **labels), Turn("system", "ok")))
        for n in range(count)
    ]


@pytest.fixture
def sets(tmp_path):
    def write_and_read(**given):
        labeled = {key: dialogues(key, 4, acts=("a",)) for key in ("train", "dev")}
        for key, each in (labeled | given).items():
            write_dialogues(tmp_path / f"{key}.jsonl", each)
        paths = {key: str(tmp_path / f"{key}.jsonl") for key in labeled | given}
        return Sets(DataSettings(**paths))

    return write_and_read


def ids(dialogue_set):
    return {each.id for each in dialogue_set}


def test_the_target_set_is_named_and_leaves_pretraining_text_as_it_was(sets):
    few, raw = dialogues("few", 2, acts=("new",)), dialogues("raw", 5)
    with_target = sets(target=few, unlabeled=raw)
    assert list(with_target.named) == ["train", "target", "unlabeled", "dev"]
    assert list(with_target.target) == few
    assert with_target.text.fingerprint == sets(unlabeled=raw).text.fingerprint
    assert ids(sets(target=few).text) >= {"few0", "few1"}


def test_a_target_set_without_labels_is_refused(sets):
    with pytest.raises(InputError, match=r"data\.target: .* has no labels yet"):
        sets(target=dialogues("few", 2))


def test_a_teacher_gets_predicates_without_their_roles(sets):
    predicate = Predicate(0, 3, (Argument("ARG0", speaker="user"),))
    read = sets(unlabeled=dialogues("raw", 2, predicates=(predicate,)))
    kept = [each.turns[0].predicates for each in read.unlabeled_with_predicates]
    assert kept == [(Predicate(0, 3),)] * 2
    assert list(read.unlabeled) == dialogues("raw", 2)
