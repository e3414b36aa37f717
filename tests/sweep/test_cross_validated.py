"""A sweep whose trials keep only predictions: with a cap on disk, `--from` and `--cluster`."""

import shutil

import pytest
import torch

import dialsweep
from dialsweep.api import open_space
from dialsweep.cluster import head
from dialsweep.cluster.link import Address, Link
from dialsweep.cluster.protocol import Message
from dialsweep.sweep.monitor.terminal import Display
from dialsweep.sweep.resources.disk import DiskPlan
from dialsweep.sweep.setup import Setup
from tests.stages.test_refit import assert_same_model, target, weights  # noqa: F401
from tests.support import write_space

SEARCHED = {"train.lr": {"loguniform": [1e-3, 1e-2]}}
CONFIRMED = {"sweep.confirm": {"finalists": 1, "seeds": 2}}


@pytest.fixture
def space(target):  # noqa: F811
    return target


@pytest.mark.parametrize(
    ("changes", "runs"), [({"adapt": False}, 0), ({}, 2), (SEARCHED, 5), (CONFIRMED, 10)]
)
def test_the_disk_plan_counts_the_runs_on_the_old_domain(space, changes, runs):
    assert DiskPlan.of(Setup(open_space(space, changes))).old_domain_runs == runs


def test_a_cap_on_disk_deletes_nothing_that_the_refit_needs(
    space, workers, out, tmp_path, monkeypatch
):
    monkeypatch.setenv("DIALSWEEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(DiskPlan, "most_encoders", lambda *_: 0)
    rates = {"choice": [1e-9, 1e-2, 2e-9, 3e-9], "default": 1e-9}
    space["pretrain"] = {"max_steps": 1, "batch_size": 4}
    changes = {"train.lr": rates, "adapt.lr": 1e-9, "sweep.search": "grid"}
    assert dialsweep.run(space, out, overrides=changes | {"sweep.max_concurrent": 1})["best"] == 1
    assert (len(workers.names("old_domain")), len(workers.names("pretrain"))) == (4, 1)
    assert len(list((tmp_path / "cache/encoders").iterdir())) == 2


def test_another_sweep_keeps_its_trials_and_exports_the_same_model(space, workers, tmp_path):
    first = dialsweep.run(space, tmp_path / "first", trials=2)
    workers.jobs.clear()
    wider = {"adapt.lr": {"loguniform": [1e-4, 1e-1], "default": 1e-2}}
    second = dialsweep.run(
        space, tmp_path / "second", trials=2, overrides=wider, start_from=tmp_path / "first"
    )
    assert workers.names("folds") == workers.names("old_domain") == []
    assert second["estimate"] == first["estimate"] is not None
    for name in ("first", "second"):
        dialsweep.export(tmp_path / name, tmp_path / f"{name}-export")
    assert_same_model(tmp_path / "first-export", tmp_path / "second-export")


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """A cluster file whose head answers in this process. The real rsync moves the files."""
    (home := tmp_path / "head").mkdir()
    monkeypatch.setenv("HOME", str(home))
    (ssh := tmp_path / "ssh").write_text('shift; cd && exec sh -c "$*"')

    def ask(_, request):
        files = head._Files(request)
        if request.action == "run":
            head._sweep(request, files.folder, Display())
        yield Message(status=0, record=files.folder.read())

    address = Address(host="127.0.0.1", user="me", folder="sweep")
    monkeypatch.setattr("dialsweep.cluster.link._look_up", lambda *_: address)
    monkeypatch.setattr(Link, "_ssh", lambda _: ["sh", str(ssh)])
    monkeypatch.setattr(Link, "ask", ask)
    return write_space(tmp_path / "cluster.yaml", {"provider": {"type": "local"}})


@pytest.mark.skipif(not shutil.which("rsync"), reason="rsync is not installed")
def test_on_a_cluster_suggested_turns_score_nothing_and_the_refit_comes_home(
    space, workers, cluster, out, tmp_path
):
    (table := tmp_path / "ask.csv").write_text(
        "dialogue_id,turn,speaker,text,ask,guess,acts\n"
        + "".join(f"d{n},1,user,a hard turn {'indeed ' * n},?,-,inform\n" for n in range(4))
    )
    space["data"]["target"] = [space["data"]["target"], str(table)]
    local = dialsweep.run(space, tmp_path / "local", trials=1)
    status = dialsweep.run(space, out, trials=1, cluster=cluster)
    assert status["estimate"] == local["estimate"]
    assert status["estimate"]["dialogues"] == 12

    shutil.rmtree(tmp_path / "head/sweep")  # so asking the head would fail
    assert list(out.glob("runs/refit-*/predictions.json"))
    dialsweep.export(out, tmp_path / "best")
    dialsweep.export(tmp_path / "local", tmp_path / "local-best")
    torch.testing.assert_close(weights(tmp_path / "best"), weights(tmp_path / "local-best"))
