from dataclasses import replace

import pytest

from dialsweep.api import open_space
from dialsweep.data.sets import Sets
from dialsweep.record.model import Run
from dialsweep.stages.costs.machine import TYPICAL
from dialsweep.stages.costs.schedule import TimedJob, makespan, starting_seconds, trained_share
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.pretrain import PRETRAIN
from dialsweep.stages.stage import stages
from dialsweep.starter import sizing, timing
from dialsweep.starter.encoders import lineups_for
from dialsweep.starter.facts import describe
from dialsweep.starter.tree import starter_tree
from dialsweep.sweep.scheduler.forecast import Forecast, blank_record
from dialsweep.sweep.scheduler.plan import Plan
from dialsweep.sweep.setup import Setup
from dialsweep.training.finetuning import build_model, finetuning_trainer
from dialsweep.training.pretraining import pretraining_trainer
from tests.support import with_spans


def first_job(config, **overrides):
    setup = Setup(open_space(config, overrides))
    return Plan(setup).run_job(setup.listed_trials[0])


def seconds_before_the_start(space, slots=1):
    setup = Setup(open_space(space))
    return Forecast(Plan(setup), TYPICAL).seconds_left(blank_record(setup), slots)


def test_a_job_that_waits_for_another_leaves_its_slot_to_the_next():
    jobs = [TimedJob("shared", 9), TimedJob("a", 4, ["shared", "done"]), TimedJob("b", 11)]
    assert (makespan(jobs, 1), makespan(jobs, 2)) == (27, 15)


def test_early_stopping_leaves_a_trial_what_its_rungs_let_pass():
    assert trained_share((), 4, 2, 100) == trained_share((1, 2), 4, 2, 2) == 1
    assert trained_share((1, 2), 4, 2, 10**9) == pytest.approx(1 / 4 + 1 / 8 + 2 / 16)


@pytest.mark.parametrize("keys", [{}, {"train.min_epoch_steps": 40, "data.max_train_dialogues": 3}])
def test_the_counted_steps_are_the_trainers_own(config, keys):
    job = first_job(config, **keys, pretrain={"batch_size": 8}, **{"model.max_length": 64})
    inputs, need = job.prepared.inputs(), job.needs["pretraining"]
    trainer = finetuning_trainer(job.config, inputs, build_model(job.config, inputs))
    assert Workload.of(job, TYPICAL).steps == trainer.plan.steps
    text = need.shards["text"].open()
    steps = pretraining_trainer(job.config, inputs.base, inputs.vocabulary, text).plan.steps
    assert PRETRAIN.steps(Workload.of(need, TYPICAL)) == pytest.approx(steps, rel=0.35)


def test_losses_and_context_make_a_step_dearer_and_frozen_layers_cheaper(config):
    changes = [
        {"model.context_turns": 0, "train.frozen_layers": 1},
        {"model.context_turns": 0},
        {},
        {"train.losses.mtl": True},
        {"train.losses.mtl": True, "train.losses.dal.start_after": 0},
    ]
    steps = [Workload.of(first_job(config, **each), TYPICAL).step() for each in changes]
    assert steps == sorted(set(steps))


def test_check_counts_the_baseline_and_a_shared_pretraining_once_unless_it_is_stored(
    space, monkeypatch
):
    space["pretrain"] = {"max_steps": 1, "seed": 4321}
    before = seconds_before_the_start(space)
    for stage in ("linear", "pretrain"):
        kind, own = type(stages()[stage]), stages()[stage].seconds
        monkeypatch.setattr(kind, "seconds", lambda _, load, own=own: 1000 + own(load))
    assert seconds_before_the_start(space) == pytest.approx(before + 2000)
    monkeypatch.setattr(type(PRETRAIN), "find", lambda *_: {})
    assert seconds_before_the_start(space) == pytest.approx(before + 1000, abs=1)


@pytest.mark.parametrize("task", ["acts", "slu", "csrl"])
def test_a_grid_costs_its_cells_however_many_there_are_and_students_add_to_it(config, task):
    config = with_spans(config, task) | {"sweep": {"search": "grid", "seeds": 100}}
    config["data"]["unlabeled"] = config["data"]["train"]  # it has predicates to label
    config["train"] |= {"epochs": {"choice": [100, 300]}}
    whole = seconds_before_the_start(config)
    job = first_job(config, **{"train.epochs": 200})
    assert whole == pytest.approx(200 * Workload.of(job, TYPICAL).finetuning(), rel=0.1)
    assert seconds_before_the_start(config | {"distill": True}) > whole + 10


def test_a_running_sweep_corrects_the_estimates_by_the_runs_that_it_has_timed(space):
    space["sweep"] |= {"stopping": False, "trials": 200}
    setup = Setup(open_space(space))
    forecast, blank = Forecast(Plan(setup)), blank_record(setup)
    assert forecast.seconds_left(blank, 1) is None
    done = dict(setup.listed_trials[0]) | {"state": "pruned", "step": 8, "steps": 8}
    record = blank.model_copy(update={"trials": (Run(**done | {"seconds": 1000}),)})
    assert forecast.seconds_left(record, 1) == pytest.approx(199 * 1000, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("key", "hours"), [(None, 0.1), ("dev", 0.3), ("target", 0.1)])
def test_init_and_check_give_a_space_the_same_time(config, encoder, key, hours):
    """It fails when a sweep gains a kind of job that `init` leaves no time for."""
    data, chosen = config["data"], {"model": {"encoder": str(encoder)}}
    new, folds = data.pop("dev"), 4 * (key == "target")
    data |= {key: new} if key else {}
    sets = Sets(open_space(config).default.data, folds)
    facts = describe(sets.named, has_dev=key == "dev", folds=folds)
    lineups = [replace(each, small=each.main.cut(1)) for each in lineups_for(facts, chosen)]
    plan = sizing.size_sweep(facts, replace(TYPICAL, cores=2), lineups, hours)
    assert plan.students and plan.trials > 4
    tree = starter_tree(plan, data, chosen)
    tree["sweep"] |= {"hours": None, "trials": plan.trials}
    checked = starting_seconds(0) + seconds_before_the_start(tree, slots=2)
    assert timing.seconds_of(plan) == pytest.approx(checked, rel=0.15)
