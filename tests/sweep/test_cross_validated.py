"""A sweep whose trials keep only predictions: under a cap on disk, and as a start for another."""

import pytest

import dialsweep
from dialsweep.api import open_space
from dialsweep.sweep.resources.disk import DiskPlan
from dialsweep.sweep.setup import Setup
from tests.stages.test_refit import assert_same_model, target  # noqa: F401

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
