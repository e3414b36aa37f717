"""`sweep.hours`: the search fills its time, and spends little of it on shared runs."""

import pytest

import dialsweep
from dialsweep.api import open_space
from dialsweep.record.folder import SweepFolder
from dialsweep.record.ledger import Ledger
from dialsweep.record.model import Record, Run
from dialsweep.search.sampler import proposals
from dialsweep.stages.costs.machine import TYPICAL
from dialsweep.sweep.scheduler.forecast import Forecast
from dialsweep.sweep.scheduler.plan import Plan
from dialsweep.sweep.setup import Setup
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


@pytest.mark.parametrize("slow_one", ["complete", "running"])
def test_time_is_kept_to_refit_a_slow_trial_although_a_quick_one_is_drawn_later(config, slow_one):
    config["data"]["target"] = config["data"].pop("dev")
    adapt = {"steps": {"choice": [10, 20, 5000]}, "averaged_runs": 3}
    plan = Plan(Setup(open_space(config | {"choose_by": "target", "folds": 2, "adapt": adapt})))
    first, slow, quick = (
        Run(trial=number, params={"adapt.steps": steps}, seed=0)
        for number, steps in enumerate([10, 5000, 20])
    )
    ledger, forecast = Ledger(Record(asked=3)), Forecast(plan, TYPICAL)
    for trial, score in ((first, 0.5), (slow, 0.9 if slow_one == "complete" else 0.1)):
        ledger.added(trial)
        fold = {"score": score, "scores": {}, "losses": {}, "step": 0, "seconds": 0}
        ledger.evaluated(trial.name, [fold | {"is_fold": True}] * 2, None, {}, stop=False)
        if trial is first or slow_one == "complete":
            ledger.finished(trial.name, {})
    one_run = forecast.estimate(plan.run_job(slow)) / 2
    runs = 3 if slow_one == "complete" else 2 + 3
    assert forecast.most_seconds(ledger.record, [quick], 2) > 0.95 * runs * one_run


def test_proposals_go_on_until_the_space_is_used_up(config):
    config["train"]["epochs"] = {"int": [1, 12]}
    space = open_space(config)
    tried = (Run(trial=0, params={"train.epochs": 3}, seed=0),)
    record = Record(asked=9, dimensions=space.dimensions, trials=tried)
    drawn = proposals(record, 0, space.sample, space.is_valid)
    assert sorted(each["train.epochs"] for each in drawn) == [1, 2, *range(4, 13)]
