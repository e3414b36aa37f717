import json

import pytest

import dialsweep
from dialsweep.api import open_space
from dialsweep.cli.checking import describe
from dialsweep.core.dialogue import Dialogue, Turn
from dialsweep.data.dialogue_set import DialogueSet
from dialsweep.data.encoder_checks import usable_encoder
from dialsweep.data.sharding import check_verbs, make_shards
from dialsweep.messages.errors import InputError
from tests.support import read_lines, write_lines


def rewrite(file, change):
    dialogues = read_lines(file)
    change(dialogues)
    write_lines(file, dialogues)


@pytest.mark.slow
def test_check_profiles_every_set_and_estimates(space):
    space["model"] |= {"max_length": 16}
    result = json.loads(json.dumps(dialsweep.check(space)))
    assert list(result["sets"]) == ["train", "unlabeled", "dev", "test"]
    turns = [turn for each in read_lines(space["data"]["train"]) for turn in each["turns"]]
    train = result["sets"]["train"]
    assert (train["dialogues"], train["turns"], train["unlabeled_turns"]) == (12, len(turns), 0)
    assert train["labels"]["inform"] == sum("inform" in turn["acts"] for turn in turns)
    assert 0.5 < train["cut_share"] < 1
    assert result["sets"]["unlabeled"]["labels"] == {}
    assert "4 trials, " in describe(result)
    longer = dialsweep.check(space, overrides={"train.epochs": 4000, "pretrain": True})["estimate"]
    assert longer["seconds"] > 5 * result["estimate"]["seconds"]
    assert longer["disk_bytes"] > result["estimate"]["disk_bytes"]


def test_dialogues_without_annotations_are_unlabelled_and_counted(config, tmp_path, capsys):
    def trained():
        return dialsweep.train(config, tmp_path)["scores"]

    before = trained()
    bare = [{"turns": [{"speaker": "user", "text": f"two tickets {n}"}]} for n in range(3)]
    for key in ("train", "dev"):
        rewrite(config["data"][key], lambda dialogues: dialogues.extend(bare))
    assert trained() == pytest.approx(before, abs=1e-9)
    assert "data.train: 3 of 15 dialogues count as unlabelled" in capsys.readouterr().err


def test_check_and_run_say_how_many_turns_are_left_out(space, workers, out, capsys):
    first, second, *_ = read_lines(space["data"]["train"])
    scored = read_lines(space["data"]["test"])[0]
    rewrite(space["data"]["dev"], lambda dialogues: dialogues.append(first))
    rewrite(space["data"]["test"], lambda dialogues: dialogues.append(second))
    rewrite(space["data"]["unlabeled"], lambda dialogues: dialogues.append(scored))
    dev, test, raw = (len(each["turns"]) for each in (first, second, scored))
    result = dialsweep.check(space)
    assert [each["left_out_turns"] for each in result["sets"].values()] == [0, raw, dev, test]
    assert [each["dialogues"] for each in result["sets"].values()] == [12] * 4
    capsys.readouterr()
    dialsweep.run(space, out, trials=1)
    for text in ("\n".join(result["warnings"]), capsys.readouterr().err):
        assert f"data.dev: {dev} turns are also in training, and left out of the scores" in text
        assert f"data.test: {test} turns are also in training or dev, and left out" in text
        assert f"data.unlabeled: {raw} turns are also in dev or test, and left out" in text


def test_it_warns_of_new_labels_slips_foreign_text_and_a_small_dev_set(config):
    assert len(dialsweep.check(config)["warnings"]) == 1
    rewrite(config["data"]["train"], lambda each: each[0]["turns"][0].update(acts=["infrom"]))
    rewrite(config["data"]["test"], lambda each: each[0]["turns"][0].update(acts=["brand-new"]))
    write_lines(config["data"]["unlabeled"], [{"turns": [{"speaker": "user", "text": "两张票"}]}])
    text = "\n".join(dialsweep.check(config)["warnings"])
    assert "training never saw 'brand-new'" in text
    assert "nearly the same: 'inform / infrom'" in text
    assert "data.unlabeled: the tokenizer cannot read 100%" in text
    assert "too few to tell trials apart" in text


def test_an_objective_that_needs_verbs_is_refused_where_none_can_be_tagged(config):
    def check(text, **objectives):
        pretrain = {"noun_phrases": "induced", "noun_phrase_ratio": 0.5, "objectives": objectives}
        recipe = open_space(config, {"pretrain": pretrain}).default
        dialogues = DialogueSet([Dialogue("", (Turn("user", text),))])
        check_verbs(recipe, make_shards(dialogues, usable_encoder(recipe), "induced"))

    check("I want a taxi", pmo=True)
    check("Ich möchte ein Taxi", mlm=True)
    with pytest.raises(InputError, match="pmo learns from verbs"):
        check("Ich möchte ein Taxi", pmo=True)
