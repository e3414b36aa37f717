"""`sweep.hours`: the search fills its time, and spends little of it on shared runs."""

import pytest

import dialsweep
from dialsweep.record.folder import SweepFolder
from tests.sweep.clock import evaluations_take

PLAIN = {"sweep.max_concurrent": 1, "sweep.stopping": False, "sweep.confirm": False}


@pytest.mark.slow
def test_the_search_fills_its_time_and_goes_on_only_when_it_is_given_more(
    space, workers, out, monkeypatch
):
    clock = evaluations_take(10, monkeypatch)
    space["train"] |= {"epochs": 1, "evaluations": 1, "losses": {}}
    given = PLAIN | {"sweep.trials": 100, "sweep.hours": 200 / 3600}
    status = dialsweep.run(space, out, overrides=given)
    assert 0.85 * 200 < clock[0] <= 200
    assert status["state"] == "finished"
    jobs, trials = len(workers.jobs), len(status["trials"])
    assert SweepFolder(out).read().asked == trials

    dialsweep.run(space, out, overrides=given, hours=200 / 3600)
    assert len(workers.jobs) == jobs
    longer = dialsweep.run(space, out, overrides=given, hours=260 / 3600)
    assert len(longer["trials"]) == trials + 6
    counted = dialsweep.run(space, out, overrides=given, trials=trials + 8)
    assert len(counted["trials"]) == trials + 8


@pytest.mark.slow
def test_a_dear_shared_stage_gets_few_values_and_the_trials_after_it_many(space, workers, out):
    space["train"] |= {"epochs": 1, "evaluations": 1, "losses": {}}
    space["pretrain"] = {"max_steps": 40, "epochs": 40, "lr": {"loguniform": [1e-4, 1e-2]}}
    status = dialsweep.run(space, out, overrides=PLAIN | {"sweep.trials": 8, "sweep.hours": 1})
    assert len({each["params"]["train.lr"] for each in status["trials"]}) == 8
    assert 2 <= len(status["pretrainings"]) <= 3


def test_a_grid_takes_no_hours(space, out):
    with pytest.raises(dialsweep.InputError, match="a grid runs to its end"):
        dialsweep.run(space, out, overrides={"sweep.search": "grid", "sweep.hours": 1})
