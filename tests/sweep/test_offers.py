"""The linear baseline, the students, and the choice among a sweep's models."""

import pytest
import yaml
from safetensors import SafetensorError

import dialsweep
from dialsweep.cli import printing
from dialsweep.record.folder import SweepFolder
from tests.in_process import scored
from tests.support import read_lines, save_small_encoder, with_spans, write_lines

SHORT = {"train.epochs": 2, "train.evaluations": 2, "sweep.stopping": False}


def test_the_baseline_is_scikit_learns_tf_idf_and_logistic_regression(config, workers, out):
    from scipy import sparse
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import f1_score
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.preprocessing import MultiLabelBinarizer

    def columns(key):
        rows = [
            (turn["text"], turns[at - 1]["text"] if at else "", turn["speaker"], turn["acts"])
            for turns in (each["turns"] for each in read_lines(config["data"][key]))
            for at, turn in enumerate(turns)
        ]
        return list(zip(*rows, strict=True))

    def features(texts, earlier, speakers, _):
        system = [[speaker == "system"] for speaker in speakers]
        return sparse.hstack([words.transform(texts), words.transform(earlier) / 2, system])

    train, dev = columns("train"), columns("dev")
    words = TfidfVectorizer(token_pattern=r"\w+|\S", ngram_range=(1, 2)).fit(train[0])
    labels = MultiLabelBinarizer().fit(train[3] + dev[3])
    model = OneVsRestClassifier(LogisticRegression(C=30, solver="liblinear"))
    said = model.fit(features(*train), labels.transform(train[3])).predict_proba(features(*dev))
    if all(train[3]):  # then every turn gets its most probable label
        said[range(len(said)), said.argmax(axis=1)] = 1
    best = max(
        f1_score(labels.transform(dev[3]), said > t / 20, average="micro") for t in range(1, 20)
    )
    status = dialsweep.run(config, out, overrides=SHORT)
    assert status["baselines"]["linear"]["dev"] == pytest.approx(best, abs=1e-9)


def test_losing_to_the_baseline_is_said_first(config, workers, out):
    status = dialsweep.run(config, out, overrides=SHORT | {"train.lr": 1e-6})
    result, (winner,) = status["baseline_comparison"], status["models"]
    assert (result["verdict"], result["set"], result["model"]) == ("worse", "test", "winner")
    assert result["model_score"] == winner["test"]
    assert result["baseline_score"] == status["baselines"]["linear"]["test"]
    low, high = result["interval"]
    assert low < winner["test"] - result["baseline_score"] < high < 0
    text = printing.status(SweepFolder(out).read(), "text")
    assert text.index("linear baseline") < text.index("Only the defaults")


@pytest.mark.slow
@pytest.mark.parametrize("task", ["acts", "slu", "csrl"])
def test_a_students_exported_config_makes_the_same_model(space, workers, out, tmp_path, task):
    space = with_spans(space, task)
    space["data"]["unlabeled"] = (
        space["data"]["train"] if task == "csrl" else space["data"]["unlabeled"]
    )
    small = {"model.encoder": save_small_encoder(tmp_path / "small", hidden_size=16)}
    space["distill"] = {"teachers": 2, "students": {"same": {}, "small": small}}
    status = dialsweep.run(space, out, trials=3, overrides=SHORT)
    models = {each["name"]: each for each in status["models"]}
    assert models.keys() == {"winner", "same", "small"}
    assert models[status["exported"]]["dev"] == max(each["dev"] for each in models.values())
    assert models["small"]["mb"] < models["same"]["mb"] and models["small"]["ms"] > 0
    assert ("linear" in status["baselines"]) == (task != "csrl")
    reads = [bool(scored(job)) for job in workers.jobs]
    assert reads == sorted(reads)

    best = dialsweep.export(out, tmp_path / "best", model="small")
    assert (
        dialsweep.load(best["model"]).evaluate(space["data"]["test"])["f1"]
        == models["small"]["test"]
    )
    listed = yaml.safe_load((tmp_path / "best/config.yaml").read_text())["distill"]
    assert [each["seed"] for each in listed["teachers"]] == [0, 0]
    again = dialsweep.train(best["config"], tmp_path / "again")
    for name in ("model.safetensors", "heads.safetensors"):
        first, second = (tmp_path / each / "model" / name for each in ("best", "again"))
        assert first.read_bytes() == second.read_bytes()
    assert again["score"] == best["score"] == models["small"]["dev"]


@pytest.mark.slow
def test_a_student_learns_from_the_teacher_what_the_training_set_cannot_teach_it(
    config, workers, out
):
    """The student is given one labelled dialogue, and its teachers all of them."""
    student = {"data.max_train_dialogues": 1, "train.min_epoch_steps": 15}
    config["distill"] = {"teachers": 1, "students": {"taught": student}}
    status = dialsweep.run(config, out)
    alone = dialsweep.train(config, out.with_name("alone"), overrides=student | {"distill": False})
    assert status["models"][1]["dev"] > alone["score"] + 0.1


@pytest.mark.slow
def test_labels_in_the_unlabelled_and_test_sets_change_no_choice(config, workers, tmp_path):
    config["distill"] = {"teachers": 1}

    def choices(out):
        status = dialsweep.run(config, out, overrides=SHORT)
        return [each["dev"] for each in status["models"]], status["exported"]

    before = choices(tmp_path / "before")
    for key in ("unlabeled", "test"):
        dialogues = read_lines(config["data"][key])
        for turn in (turn for each in dialogues for turn in each["turns"]):
            turn["acts"] = ["inform"]
        write_lines(config["data"][key], dialogues)
    assert choices(tmp_path / "after") == before


@pytest.mark.slow
def test_students_can_be_added_to_a_finished_sweep_and_removed_again(config, workers, out):
    dialsweep.run(config, out, overrides=SHORT)
    status = dialsweep.run(config, out, overrides=SHORT | {"distill": True})
    assert [each["name"] for each in status["models"]] == ["winner", "same"]
    assert workers.names() == ["trial-0"]
    assert len(SweepFolder(out).read().test_readings) == 2
    assert len(dialsweep.run(config, out, overrides=SHORT)["models"]) == 1
    assert not list(out.glob("runs/distill-*")) + list(out.glob("runs/teach-*"))
    with pytest.raises(dialsweep.InputError, match="no model named 'same'"):
        dialsweep.export(out, out / "best", model="same")
    with pytest.raises(dialsweep.InputError, match="linear is a baseline"):
        dialsweep.export(out, out / "best", model="linear")


def test_train_gives_a_trials_scores_and_no_student_once_a_spaces_keys_are_all_set(
    space, workers, out
):
    (trial,) = dialsweep.run(space, out, trials=1, overrides=SHORT)["trials"]
    given = SHORT | trial["params"] | {"distill": True}
    assert (
        dialsweep.train(space, out.with_name("alone"), overrides=given)["scores"] == trial["scores"]
    )


def test_an_export_to_a_full_disk_names_the_cause_and_leaves_no_config(
    config, workers, out, tmp_path, monkeypatch
):
    def full(*_, **__):
        raise SafetensorError("I/O error: No space left on device (os error 28)")

    dialsweep.run(config, out, overrides=SHORT)
    monkeypatch.setattr("transformers.PreTrainedModel.save_pretrained", full)
    with pytest.raises(OSError, match=r"No space left on device.*best"):
        dialsweep.export(out, tmp_path / "best")
    assert list((tmp_path / "best").iterdir()) == []
