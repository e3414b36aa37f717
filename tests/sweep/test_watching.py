import pytest
from rich.console import Console

import dialsweep
from dialsweep.sweep.monitor import reporter, terminal


def test_a_terminal_gets_a_live_table_with_the_time_left(space, workers, out, monkeypatch):
    screen = Console(force_terminal=True, force_interactive=True, width=120, no_color=True)
    for name, value in {"console": screen, "is_live": lambda: True, "_REDRAW_SECONDS": 0}.items():
        monkeypatch.setattr(terminal, name, value)
    with screen.capture() as shown:
        dialsweep.run(space, out)
    for text in ("trial 3", "running", "complete", "lr=2.0e-3", " left."):
        assert text in shown.get()
    assert "evaluation" not in shown.get()


@pytest.mark.parametrize("on_cluster", [False, True])
def test_only_on_a_cluster_is_a_wait_for_workers_put_down_to_a_quota(
    space, workers, out, monkeypatch, capsys, on_cluster
):
    monkeypatch.setattr(reporter, "FIRST_WAIT_NOTICE", 1e-9)
    workers.on_cluster = on_cluster
    dialsweep.run(space, out, trials=2)
    said = capsys.readouterr().err
    assert "without a worker" in said
    assert ("GPU quota of zero" in said) == on_cluster


def test_scoring_is_heard_from_before_it_reads_a_set(space, workers, out):
    first = {}
    workers.after_event = lambda job, event: first.setdefault(job.name, event)
    dialsweep.run(space, out, trials=1)
    assert [first[name].progress.step for name in workers.names("score")] == [0, 0]
