import errno
import json
import random
import shutil
from pathlib import Path

import pytest

import dialsweep
from dialsweep.messages.errors import DialsweepError, Stalled
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import FORMAT
from dialsweep.storage import files
from tests.support import read_lines, write_lines
from tests.sweep.clock import evaluations_take

CONFIRMED = {"sweep.confirm": {"finalists": 1, "seeds": 2}}
PRETRAINED = {"pretrain": {"max_steps": 2, "batch_size": 4, "lr": {"choice": [1e-3, 2e-3]}}}


class Killed(BaseException):
    pass


def kill_after(workers, events):
    left = iter(range(events, -1, -1))

    def count(job, event):
        if not next(left):
            raise Killed

    workers.after_event = count


def curves(status):
    return [(trial["params"], trial["state"], trial["scores"]) for trial in status["trials"]]


def size_of(*folders):
    return sum(
        file.stat().st_size for each in folders for file in each.rglob("*") if file.is_file()
    )


@pytest.mark.slow
def test_cut_at_any_write_it_ends_as_an_unbroken_sweep(space, workers, tmp_path, monkeypatch):
    given = CONFIRMED | PRETRAINED | {"sweep.max_concurrent": 1, "sweep.search": "random"}
    monkeypatch.setenv("DIALSWEEP_CACHE", str(tmp_path / "first-cache"))
    expected = dialsweep.run(space, tmp_path / "whole", overrides=given)
    shutil.rmtree(tmp_path / "first-cache/encoders")
    rng, writes, out, cuts = random.Random(0), [0], tmp_path / "cut", 0

    def write(path, content):
        writes[0] -= 1
        if writes[0] < 0:  # nor does any clean-up get to write
            raise Killed
        files.write_file(path, content)

    monkeypatch.setattr("dialsweep.storage.location.write_file", write)
    while True:
        record = SweepFolder(out).find()
        ended = {run.name for run in record.runs if run.state != "running"} if record else set()
        workers.jobs.clear()
        writes[0] = rng.randint(5, 25)
        try:
            status = dialsweep.run(space, out, overrides=given)
            break
        except Killed:
            cuts += 1
        finally:
            assert not ended & set(workers.names())
    assert cuts > 10
    assert curves(status) == curves(expected)
    assert status["confirmation"] == expected["confirmation"]


@pytest.mark.slow
def test_with_any_one_file_cut_short_nothing_finished_is_lost(space, workers, out, tmp_path):
    expected = dialsweep.run(space, out, overrides=CONFIRMED)
    names = [file.relative_to(out) for file in out.rglob("*") if file.is_file()]
    assert len(names) > 8
    for at, name in enumerate(names):
        copy = shutil.copytree(out, tmp_path / f"copy-{at}")
        (copy / name).write_bytes((copy / name).read_bytes()[: (copy / name).stat().st_size // 2])
        assert curves(dialsweep.status(copy)) == curves(expected)
        assert (
            dialsweep.run(space, copy, overrides=CONFIRMED)["confirmation"]
            == expected["confirmation"]
        )
        assert dialsweep.export(copy, copy / "best")["trial"] == expected["best"]


@pytest.mark.slow
def test_more_trials_extend_the_sweep(space, workers, out, tmp_path):
    workers.follow(lambda job: [job.recipe["train"]["lr"]] * 4)
    first = curves(dialsweep.run(space, out, trials=6))
    workers.jobs.clear()
    second = curves(dialsweep.run(space, out, trials=10, overrides={"sweep.max_concurrent": 1}))
    assert second[:6] == first
    assert workers.names() == [f"trial-{n}" for n in range(6, 10)]
    assert len({repr(params) for params, *_ in second}) == 10

    workers.follow(lambda job: [1 - job.recipe["train"]["lr"]] * 4)
    dialsweep.run(space, tmp_path / "opposite", trials=6)
    opposite = curves(dialsweep.run(space, tmp_path / "opposite", trials=10))
    assert opposite[1][0] == second[1][0]  # drawn at random
    assert opposite[6][0] != second[6][0]  # drawn by what the first six scored


@pytest.mark.slow
def test_a_changed_space_or_data_is_refused(space, workers, out):
    dialsweep.run(space, out, trials=1)
    with pytest.raises(dialsweep.InputError, match=r"train.epochs: was 4, is now 5"):
        dialsweep.run(space, out, overrides={"train.epochs": 5})
    with pytest.raises(dialsweep.InputError, match=r"train.lr: was .*0.03.*is now .*0.02"):
        dialsweep.run(space, out, overrides={"train.lr": {"loguniform": [1e-3, 2e-2]}})
    write_lines(space["data"]["dev"], read_lines(space["data"]["dev"])[1:])
    with pytest.raises(dialsweep.InputError, match=r"data.dev: was 12 dialogues .* is now 11"):
        dialsweep.run(space, out)


@pytest.mark.slow
def test_a_moved_folder_resumes_exports_and_reports(space, workers, out, tmp_path):
    kill_after(workers, 8)
    with pytest.raises(Killed):
        dialsweep.run(space, out)
    workers.after_event = lambda *_: None
    moved = Path(shutil.move(out, tmp_path / "deep/er/elsewhere"))
    assert dialsweep.status(moved)["state"] == "interrupted"
    assert len(dialsweep.run(None, moved)["trials"]) == 4
    best = dialsweep.export(moved, tmp_path / "best")
    assert dialsweep.train(best["config"], tmp_path / "again")["score"] == best["score"]
    assert "wrongly added" in dialsweep.write_report(moved, examples=True).read_text()
    assert not out.exists()


@pytest.mark.slow
def test_hours_keeps_time_back_for_confirmation(space, workers, out, monkeypatch):
    clock = evaluations_take(10, monkeypatch)
    given = CONFIRMED | {"sweep.max_concurrent": 1, "sweep.stopping": False, "train.losses": {}}
    with pytest.raises(dialsweep.Interrupted, match="--hours"):
        dialsweep.run(space, out, trials=50, hours=15 / 3600, overrides=given)
    assert dialsweep.status(out)["state"] == "interrupted"
    start = clock[0]
    status = dialsweep.run(space, out, trials=50, hours=600 / 3600, overrides=given)
    assert 2 < len(status["trials"]) < 50
    assert status["confirmation"]
    assert 250 < clock[0] - start < 600


@pytest.mark.slow
def test_a_student_that_hours_has_no_time_for_is_left_for_the_next_run(
    config, workers, out, monkeypatch
):
    evaluations_take(100, monkeypatch)
    config["train"] |= {"epochs": 1, "evaluations": 1}
    config["distill"] = {"teachers": 1, "students": {"short": {}, "long": {"train.epochs": 8}}}
    status = dialsweep.run(config, out, hours=500 / 3600)
    assert [each["name"] for each in status["models"]] == ["winner", "short"]
    assert (status["state"], status["baseline_comparison"]["set"]) == ("finished", "test")
    assert "left no time for it" in (out / "report.html").read_text()
    assert len(dialsweep.run(config, out)["models"]) == 3


@pytest.mark.slow
def test_the_disk_cap_holds_at_every_write(space, workers, out, tmp_path, monkeypatch):
    monkeypatch.setenv("DIALSWEEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(
        "dialsweep.sweep.resources.disk.REPORT_BYTES", 0
    )  # it would dwarf these models
    monkeypatch.setattr("dialsweep.sweep.resources.disk.BYTES_PER_RUN", 5e3)
    space["pretrain"] = {"max_steps": 1, "batch_size": 4, "lr": {"loguniform": [1e-4, 1e-2]}}
    space["train"] |= {"epochs": 2, "evaluations": 2}
    with pytest.raises(dialsweep.InputError, match=r"max_disk_gb is 0.001, .* can need 0.00"):
        dialsweep.run(space, out, trials=30, overrides={"sweep.max_disk_gb": 0.001})
    assert not out.exists()
    peak, encoders = [0], tmp_path / "cache/encoders"

    def write(path, content):
        peak[0] = max(peak[0], size_of(out, encoders) + len(content))
        files.write_file(path, content)

    monkeypatch.setattr("dialsweep.storage.location.write_file", write)
    status = dialsweep.run(
        space, out, trials=30, overrides=CONFIRMED | {"sweep.max_disk_gb": 0.005}
    )
    assert 1.5e6 < peak[0] < 5e6
    assert len(workers.names("pretrain")) == 30 > len(list(encoders.iterdir()))
    assert (encoders / status["trials"][status["best"]]["pretraining"]).exists()
    assert dialsweep.export(out, tmp_path / "best")["trial"] == status["best"]
    assert len(list(out.rglob("model-*.safetensors"))) == 2


@pytest.mark.parametrize("victim", ["checkpoint.safetensors", "record.json"])
@pytest.mark.slow
def test_a_full_disk_stops_the_sweep_and_fails_no_trial(space, workers, out, monkeypatch, victim):
    def write(path, content):
        if path.name == victim and len(workers.jobs) > 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        files.write_file(path, content)

    with monkeypatch.context() as patch, pytest.raises((Stalled, OSError), match="No space left"):
        patch.setattr("dialsweep.storage.location.write_file", write)
        dialsweep.run(space, out)
    assert {each["state"] for each in dialsweep.run(space, out)["trials"]} <= {"complete", "pruned"}


@pytest.mark.slow
def test_a_second_run_on_the_folder_is_refused(space, workers, out):
    def second_run(job, event):
        workers.after_event = lambda *_: None
        assert dialsweep.status(out)["state"] == "running"
        with pytest.raises(dialsweep.InputError, match="Another `dialsweep run` is using"):
            dialsweep.run(space, out)

    workers.after_event = second_run
    assert dialsweep.run(space, out, trials=1)["state"] == "finished"
    assert workers.names() == ["trial-0"]


@pytest.mark.slow
def test_a_failed_pretraining_fails_its_own_trials_only(space, workers, out):
    space["pretrain"] = {"max_steps": 3, "batch_size": 4, "lr": {"choice": [1e-3, 1e30]}}
    trials = dialsweep.run(space, out, trials=6)["trials"]
    failed = [trial for trial in trials if trial["state"] == "failed"]
    assert failed == [trial for trial in trials if trial["params"]["pretrain.lr"] > 1] != []
    assert failed[0]["error"].startswith("pretraining: ")
    assert len(workers.names("pretrain")) == len(set(workers.names("pretrain")))


def test_a_folder_of_other_files_or_a_newer_format_is_refused(space, workers, out, tmp_path):
    with pytest.raises(DialsweepError, match="holds other files"):
        dialsweep.run(space, tmp_path)
    dialsweep.run(space, out, trials=1)
    assert json.loads((out / "record.json").read_text())["record"]["format"] == FORMAT
    folder = SweepFolder(out)
    folder.publish(folder.read().model_copy(update={"format": 99}))
    with pytest.raises(dialsweep.InputError, match=r"format 99.*Upgrade"):
        dialsweep.status(out)
