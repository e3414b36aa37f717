import random

import pytest

import dialsweep
from dialsweep.batches.shards import Corpus
from dialsweep.core.dialogue import Dialogue, Slot, Turn
from dialsweep.data.words import encode_words
from dialsweep.settings.recipe import Recipe
from dialsweep.stages.baseline import TrainingPart
from dialsweep.stages.crf import Crf
from dialsweep.stages.job import Stored
from dialsweep.storage.location import Location
from dialsweep.tasks import TASKS
from tests.stages.test_refit import held_out, target  # noqa: F401
from tests.support import read_lines, with_spans, write_lines

SLU = TASKS["slu"]


def dialogue(start, value, end, label, before=None):
    slots = (Slot(label, len(start), len(start + value)),)
    turn = Turn("user", start + value + end, ("ask",), slots)
    return Dialogue("", (Turn("system", before), turn) if before else (turn,))


def fit(*sets):
    corpora = [Corpus([encode_words(each)]) for each in sets]
    examples = [SLU.examples(each, [0], labeled=True) for each in corpora]
    parts = list(map(TrainingPart, corpora, examples, (1, 5)))
    return Crf().fit(parts, SLU.labels(*corpora), Recipe(task="slu"))


def score(model, dialogues):
    return model.predictions(Corpus([encode_words(dialogues)])).tally().score("f1")


def test_it_finds_unseen_values_by_their_context_and_is_the_same_once_stored(tmp_path):
    rng = random.Random(0)

    def made(count):
        names = ["".join(rng.sample("abcdefghijk", 5)).title() for _ in range(count)]
        return [
            each
            for name in names
            for each in (
                dialogue("fly to ", f"San {name}", ", please", "O"),
                dialogue("", name, "", "from 😀", before="Where from?"),
                dialogue("", name, "", "name", before="Your name?"),
                dialogue("我想去", "北京", "玩", "城市"),
            )
        ]

    model, unseen = fit(train := made(20)), made(5)
    model.save(Location(str(tmp_path)) / Crf().file)
    assert score(Crf().labeler(Stored(stage="crf", folder=str(tmp_path))), unseen) == 1
    assert fit(train).weights == model.weights


def test_the_new_domain_outweighs_the_old_and_odd_turns_do_no_harm():
    old = [dialogue("at ", "noon", "", "old")] * 2 + [Dialogue("", (Turn("user", "", ()),))]
    new = [dialogue("at ", "noon", "", "new"), dialogue("\0 \ud800 x", "y", "z", "part")]
    assert score(fit(old, new), new[:1]) == 1


def test_a_sweep_compares_each_head_with_its_baseline_on_the_same_folds(target, workers, out):  # noqa: F811
    target["data"]["dev"] = target["data"]["target"]  # so that it gets slots too
    del with_spans(target, "slu")["data"]["dev"]
    status = dialsweep.run(target | {"task": "slu"}, out, trials=1)
    own = dialsweep.load(dialsweep.export(out, out / "best")["model"]).evaluate(
        target["data"]["test"]
    )
    results = {each["baseline"]: each for each in status["baseline_comparisons"]}
    for name, head in {"linear": "intent_f1", "crf": "slot_f1"}.items():
        assert results[name]["model_score"] == pytest.approx(own[head])
        assert results[name]["baseline_score"] == status["baselines"][name]["test"] > 0.5

    def slots(predictions):
        return sorted(
            (r.dialogue, i) for r in predictions.rows for i in r.gold if i.group == "slot"
        )

    assert slots(held_out(out, *workers.names("crf"))) == slots(held_out(out)) != []


def test_slots_alone_get_a_baseline_a_verdict_and_a_report(target, workers, out):  # noqa: F811
    target["data"]["dev"] = target["data"]["target"]
    del with_spans(target, "slu")["data"]["dev"]
    for file in (target["data"][key] for key in ("train", "target", "test")):
        dialogues = read_lines(file)
        for turn in (turn for each in dialogues for turn in each["turns"]):
            del turn["acts"], turn["predicates"]
        write_lines(file, dialogues)
    test = target["data"].pop("test")
    target["train"] |= {"epochs": 8, "frozen_layers": 0}
    status = dialsweep.run(target | {"task": "slu"}, out, trials=1)
    (verdict,) = status["baseline_comparisons"]
    assert list(status["baselines"]) == ["crf"] and verdict == status["baseline_comparison"]
    assert verdict["model_score"] == pytest.approx(status["estimate"]["score"], abs=0.02)
    assert verdict["baseline_score"] == status["baselines"]["crf"]["dev"] > 0.5
    page = dialsweep.write_report(out, examples=True).read_text().partition("<script>")[0]
    assert "the CRF baseline on slots" in page and "At 90% precision" in page
    assert "slot:last" in page and "intent" not in page.partition('id="terms"')[0]
    model = dialsweep.export(out, out / "best")["model"]
    result = dialsweep.compare(model, model, test)
    assert list(result["parts"]) == ["slot"]
    assert result["new"] == dialsweep.load(model).evaluate(test)["f1"] > 0
