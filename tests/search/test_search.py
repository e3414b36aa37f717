import math

import optuna
import pytest
import yaml
from optuna.storages.journal import JournalFileBackend, JournalStorage

import dialsweep
from dialsweep.cli import printing
from dialsweep.core.criterion import Criterion
from dialsweep.messages.errors import Diverged
from dialsweep.record.folder import SweepFolder
from dialsweep.record.ledger import Ledger
from dialsweep.search.stopping import Asha, rungs_from
from dialsweep.training import finetuning
from tests.in_process import scored
from tests.support import CORPUS, read_lines, write_lines


def number(job):
    return int(job.name.split("-")[1])


def states(status):
    return [trial["state"] for trial in status["trials"]]


def test_a_diverged_trial_never_wins(space, workers, out):
    def perform(job, events):
        for at, event in enumerate(scripted(job, events)):
            if job.stage == "finetune" and (number(job), at) in ((0, 1), (1, 2)):
                raise Diverged("the STL loss became nan")
            yield event

    workers.follow(
        lambda job: [[0.7] * 4, [0.9] * 4, [0.95, 0.2, 0.2, 0.2], [0.1] * 4][number(job)]
    )
    scripted, workers.script = workers.script, perform
    status = dialsweep.run(space, out, overrides={"sweep.stopping": False})
    assert states(status) == ["failed", "failed", "complete", "complete"]
    assert status["best"] == 2
    assert "nan" in status["trials"][1]["error"]


def test_a_sweep_where_all_diverge_fails_with_the_cause(space, workers, out):
    with pytest.raises(dialsweep.SweepFailed, match=r"trial 0: .*Lower the learning rate"):
        dialsweep.run(space, out, overrides={"train.lr": {"uniform": [1e30, 1e31]}})
    status = dialsweep.status(out)
    assert (status["state"], status["best"], set(states(status))) == ("failed", None, {"failed"})


def test_a_trial_is_worth_its_best_evaluation(space, workers, out):
    workers.follow(lambda job: [[0.6, 0.7, 0.7], [0.6, 0.9, 0.5]][number(job)])
    status = dialsweep.run(space, out, trials=2, overrides={"sweep.stopping": False})
    assert (status["best"], status["trials"][1]["score"]) == (1, 0.9)


@pytest.mark.slow
def test_the_exported_weights_are_those_of_the_best_evaluation(
    config, workers, out, tmp_path, monkeypatch
):
    def spoiling(model, *rest):
        if len(calls) >= 3:
            model.turn_head.linear.bias.data -= 20
        calls.append(1)
        return evaluate(model, *rest)

    calls, evaluate = [], finetuning.evaluate_on_dev
    monkeypatch.setattr(finetuning, "evaluate_on_dev", spoiling)
    (trial,) = dialsweep.run(config, out)["trials"]
    assert trial["scores"][-1] == 0 < trial["score"]
    dialsweep.export(out, tmp_path / "best")
    assert dialsweep.load(tmp_path / "best").evaluate(config["data"]["dev"])["f1"] == trial["score"]


def test_a_pruned_trial_is_not_the_best_whatever_its_score(space, workers, out):
    workers.follow(lambda job: [0.5 - 0.1 * number(job)] * 4)
    assert states(dialsweep.run(space, out, trials=2)) == ["complete", "pruned"]
    folder = SweepFolder(out)
    ledger = Ledger(folder.read(), folder.publish)
    lucky = {"score": 0.99, "scores": {}, "losses": {}, "step": 1, "seconds": 1}
    ledger.evaluated("trial-1", [lucky], "model", {}, stop=True)
    status = dialsweep.status(out)
    assert (status["best"], status["trials"][1]["score"]) == (0, 0.99)


def test_ties_do_not_all_run_to_the_end_but_the_defaults_do(space, workers, out):
    workers.follow(lambda job: [0.0] * 4)
    assert states(dialsweep.run(space, out, trials=9)) == ["complete"] + ["pruned"] * 8
    asha = Asha([1, 2], 2, Criterion())
    assert [asha.should_stop(trial, [score]) for trial, score in ((1, 0.9), (2, 0.1), (0, 0))] == [
        False,
        True,
        False,
    ]


def test_the_first_rung_comes_after_dal_and_the_last_evaluation_is_none(space, workers, out):
    workers.follow(lambda job: [-number(job)] * 4)
    space["train"]["losses"]["dal"] = {"enabled": {"choice": [False, True]}}
    assert [len(each["scores"]) for each in dialsweep.run(space, out)["trials"]] == [4, 2, 2, 2]
    with pytest.raises(dialsweep.InputError, match=r"DAL has not acted yet. Use 2"):
        dialsweep.run(space, out, overrides={"sweep.stopping.first_rung": 1})
    assert rungs_from(1, 2, 4) == [1, 2]


@pytest.mark.slow
def test_tpe_learns_over_a_conditional_space_and_random_does_not(space, workers, tmp_path):
    workers.follow(lambda job: [1 - abs(math.log10(job.recipe["train"]["lr"]) + 2)])
    rate = {"uniform": [0.1, 0.3]}
    space["train"]["losses"]["mtl"] = {"enabled": {"choice": [False, True]}, "mask_rate": rate}
    late = {}
    for search in ("tpe", "random"):
        given = {"sweep.search": search, "sweep.stopping": False, "sweep.max_concurrent": 2}
        trials = dialsweep.run(space, tmp_path / search, trials=30, overrides=given)["trials"]
        late[search] = sum(trial["score"] for trial in trials[15:]) / 15
        assert trials[0]["params"] == {"train.losses.mtl.enabled": False, "train.lr": 2e-3}
        for params in (trial["params"] for trial in trials):
            assert ("train.losses.mtl.mask_rate" in params) == params["train.losses.mtl.enabled"]
    assert late["tpe"] > late["random"] + 0.1


def test_optuna_opens_the_record(space, workers, out):
    workers.follow(lambda job: [[0.5] * 4, [0.1] * 4, [0.9] * 4][number(job)])
    dialsweep.run(space, out, trials=3)
    storage = JournalStorage(JournalFileBackend(str(out / "optuna.log")))
    study = optuna.load_study(study_name=None, storage=storage)
    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "PRUNED", "COMPLETE"]
    assert study.best_value == 0.9


@pytest.mark.slow
def test_the_exported_config_trains_to_the_same_score(space, workers, out, tmp_path):
    space["train"]["losses"]["dal"] = {
        "enabled": False,
        "student_mask_rate": {"uniform": [0.2, 0.4]},
    }
    space["sweep"] |= {"confirm": {"finalists": 2, "seeds": 2}, "stopping": False}
    status = dialsweep.run(space, out)
    result = dialsweep.export(out, tmp_path / "best", top=2)
    assert result["trial"] == status["best"] == status["confirmation"]["winner"]["trial"]
    assert dialsweep.train(result["config"], tmp_path / "again")["score"] == result["score"]
    exported = yaml.safe_load((tmp_path / "best/config.yaml").read_text())
    assert exported["train"]["losses"]["dal"] == {"enabled": False}
    assert not any("dal" in key for trial in status["trials"] for key in trial["params"])
    assert (tmp_path / "best/rank-2.yaml").exists()
    assert "read the test set once" in (tmp_path / "best/model/README.md").read_text()


@pytest.mark.slow
def test_only_the_winner_and_the_defaults_meet_the_test_set_on_seeds_of_their_own(
    space, workers, out
):
    space["sweep"] |= {"confirm": {"finalists": 2, "seeds": 2}, "stopping": False}
    result = dialsweep.run(space, out)["confirmation"]
    tested = [job for job in workers.runs() if scored(job)]
    reads = [bool(scored(job)) for job in workers.jobs]
    assert reads == sorted(reads)
    assert {number(job) for job in tested} == {0, result["winner"]["trial"]} != {0}
    choosing = {job.recipe["seed"] for job in workers.runs() if not scored(job)}
    assert len(choosing) == 3
    assert not choosing & {job.recipe["seed"] for job in tested}
    means = {arm["trial"]: sum(arm["scores"]) for arm in result["finalists"]}
    assert max(means, key=means.get) == result["winner"]["trial"]
    low, high = result["interval"]
    ours, theirs = (sum(result[arm]["scores"]) / 2 for arm in ("winner", "default"))
    assert (low + high) / 2 == pytest.approx(result["difference"]) == ours - theirs
    assert result["verdict"] == ("better" if low > 0 else "unclear")

    workers.jobs.clear()
    assert dialsweep.run(space, out)["confirmation"] == result
    assert not workers.jobs


@pytest.mark.slow
def test_without_dev_and_test_sets_the_output_says_what_that_means(space, workers, out):
    space["data"] = {"train": space["data"]["train"]}
    space["sweep"]["confirm"] = {"finalists": 1, "seeds": 2}
    assert dialsweep.run(space, out, trials=2)["confirmation"]["set"] == "dev"
    text = printing.status(SweepFolder(out).read(), "text")
    assert "describe that set's domain" in text
    assert "flatters the winner" in text


@pytest.mark.slow
def test_a_grid_runs_every_cell_and_seed_and_can_grow(space, workers, out, tmp_path):
    space["train"]["lr"] = 1e-2
    near = write_lines(tmp_path / "near.jsonl", read_lines(CORPUS / "cinema.train.jsonl")[12:24])
    space["data"]["test"] = {"far": space["data"]["test"], "near": near}
    rows = {"=all": {}, "few_50%": {"data.max_train_dialogues": 4}, "unused": {"model.layers": 9}}
    space["sweep"] |= {"search": "grid", "rows": rows, "only_rows": ["=all", "few_50%"]}
    space["sweep"]["confirm"] = True
    dialsweep.run(space, out)
    status = dialsweep.run(space, out, overrides={"sweep.seeds": 2})
    assert len(workers.runs()) == 8
    assert (set(states(status)), status["confirmation"]) == ({"complete"}, None)
    assert [row["trials"] for row in status["rows"]] == [[0, 4], [1, 5], [2, 6], [3, 7]]
    far, record = status["rows"][0]["sets"]["far"], SweepFolder(out).read()
    assert far["std"] == pytest.approx(abs(far["scores"][0] - far["scores"][1]) / 2**0.5)
    header, first, *_ = printing.status(record, "csv").splitlines()
    assert header.startswith("row,seeds,dev mean,dev std,far mean,far std,near mean,near std,")
    assert first.split(",")[:5:4] == ["'=all", f"{100 * far['mean']:.1f}"]
    assert r"few\_50\% +mtl & 2 & " in printing.status(record, "latex")
