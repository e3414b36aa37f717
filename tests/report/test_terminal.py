import pytest
from rich.console import Console

import dialsweep
from dialsweep.api import open_space
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Result
from dialsweep.report.words import run_settings
from dialsweep.sweep.monitor.terminal import live_table, time_left
from dialsweep.sweep.scheduler.forecast import Forecast
from dialsweep.sweep.scheduler.plan import Plan
from dialsweep.sweep.setup import Setup
from tests.report.records import searched


def drawn(record, width, height):
    screen = Console(width=width, no_color=True)
    student = Result(name="student", stage="distill", title="student [small]", step=1, steps=2)
    record, active = record.model_copy(update={"results": (student,)}), {"student": True}
    with screen.capture() as shown:
        screen.print(live_table(record, active, width, height))
    return shown.get()


@pytest.mark.parametrize("width", [80, 120])
def test_the_live_table_cuts_off_no_setting(width):
    record = searched(trials=6)
    text = drawn(record, width, 50)
    assert all(word in text for trial in record.trials for word in run_settings(trial).split())
    assert "student [small]" in text and "stopped early" in text


def test_a_short_screen_keeps_the_running_job_and_the_best_trial():
    record = searched(trials=30)
    text = drawn(record, 80, 10)
    assert len(text.splitlines()) <= 1 + 10
    assert f"{record.best.title} " in text and "running  50%" in text


def test_the_time_left_is_never_zero():
    assert [time_left(each) for each in (0, 70, 600)] == [
        "Under a minute left.",
        "About 1 min left.",
        "About 10 min left.",
    ]


def test_after_one_trial_the_time_left_allows_for_early_stopping(space, workers, out):
    space["sweep"] |= {"trials": 16, "search": "random"}
    workers.follow(lambda job: [job.recipe["train"]["lr"]] * 4)
    dialsweep.run(space, out)
    record = SweepFolder(out).read()
    # The trials are made slow, so that the time between two jobs hardly counts.
    first, *rest = (t.model_copy(update={"seconds": 100 * t.seconds}) for t in record.trials)
    start = record.model_copy(update={"trials": (first,), "results": ()})
    forecast = Forecast(Plan(Setup(open_space(space)))).seconds_left(start, slots=1)
    assert forecast == pytest.approx(sum(each.seconds for each in rest), rel=0.25)
