import socket

import pytest
from rich.console import Console

import dialsweep
from dialsweep.record.folder import SweepFolder
from dialsweep.sweep.monitor import narrator, terminal
from dialsweep.sweep.monitor.wandb.tracking import wandb_mode
from dialsweep.sweep.monitor.wandb.view import sweep_view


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
    monkeypatch.setattr(narrator, "FIRST_WAIT_NOTICE", 1e-9)
    workers.on_cluster = on_cluster
    dialsweep.run(space, out, trials=2)
    said = capsys.readouterr().err
    assert "without a worker" in said
    assert ("GPU quota of zero" in said) == on_cluster


def test_wandb_is_online_only_with_a_login(monkeypatch, tmp_path):
    for name in ("WANDB_MODE", "WANDB_API_KEY", "WANDB_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert wandb_mode() == "offline"
    (tmp_path / "netrc").write_text("machine api.wandb.ai login user password key")
    assert wandb_mode() == "online"


def test_with_wandb_unreachable_every_run_is_written_offline(
    space, workers, out, monkeypatch, capsys
):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{refusing.getsockname()[1]}")
        monkeypatch.setenv("WANDB_MODE", "online")
        monkeypatch.setenv("WANDB_API_KEY", "k" * 40)
        dialsweep.run(space, out, trials=2, overrides={"sweep.wandb": True})
    said = capsys.readouterr().err
    assert "goes on offline" in said and "wandb sync" in said
    assert "not up to date" not in said
    written = {run.name.split("-", 4)[-1] for run in out.glob("wandb/offline-run-*")}
    assert written == {"trial-0", "trial-1", "leaderboard"}


@pytest.mark.filterwarnings("ignore:Pydantic V1 style")
def test_the_saved_view_is_one_that_wandbs_client_takes(space, workers, out):
    dialsweep.run(space, out, trials=1)
    spec = (
        sweep_view(SweepFolder(out).read(), "me", "project", "group-1")
        ._to_model()
        .model_dump_json()
    )
    for text in (
        "Parallel Coordinates Plot",
        "Parameter Importance",
        "dev/f1",
        "config:train.lr.value",
        "group-1",
    ):
        assert text in spec
