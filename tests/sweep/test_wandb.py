"""wandb's real client and its own `login` and `offline`, against a stand-in for its server."""

import base64
import json
import os
import shutil
import subprocess
import sys
import time

import pytest

import dialsweep
from dialsweep.record.folder import SweepFolder
from dialsweep.report.verdicts import verdict_lines
from dialsweep.sweep.monitor.wandb.result import TABLES
from dialsweep.sweep.monitor.wandb.tracking import wandb_environment
from tests.support import read_lines
from tests.sweep.wandb_server import WandbServer

pytestmark = pytest.mark.slow
KEY = "5ec2e7" * 6 + "abcd"


def wandb(*arguments):
    done = subprocess.run([sys.executable, "-m", "wandb", *arguments], capture_output=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The user has a fresh home, and nothing of wandb's in their environment but the address."""
    for name in [name for name in os.environ if name.startswith(("WANDB_", "NETRC"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.chdir(tmp_path)
    with WandbServer() as server:
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        yield server
        server.shutdown()


def run(space, out):
    return dialsweep.run(space, out, trials=2, overrides={"sweep.wandb": True})


def offline_runs(out):
    return {run.name.split("-", 4)[-1] for run in out.glob("wandb/offline-run-*")}


def test_after_a_login_and_a_failed_call_the_server_has_every_run_the_view_and_the_result(
    space, workers, out, server, capsys
):
    def refuses(operation):
        refused.extend([operation] * (operation == "UpsertBucket"))
        return operation == "UpsertBucket" and len(refused) == 1

    def until_the_view_is_saved(job, event):
        deadline = time.monotonic() + 120
        while event.evaluated and job.name == "trial-0" and not server.views:
            assert time.monotonic() < deadline, capsys.readouterr().err
            time.sleep(0.1)

    wandb("login", KEY)
    refused, server.refuses, workers.after_event = [], refuses, until_the_view_is_saved
    status, record = run(space, out), SweepFolder(out).read()

    said = capsys.readouterr().err
    assert said.count("will be tried again") == 1
    assert f"Watch in wandb: {server.url}/team/dialsweep?nw=" in said
    assert "offline" not in said and "not up to date" not in said
    assert server.logins == {"Basic " + base64.b64encode(f"api:{KEY}".encode()).decode()}
    for trial in status["trials"]:
        sent = server.runs[f"{record.id}-trial-{trial['id']}"]
        assert [step["criterion"] for step in sent["history"]] == trial["scores"]
        assert (sent["summary"]["score"], sent["ended"]) == (trial["score"], True)
        assert sent["summary"]["params/train.lr"] == trial["params"]["train.lr"]

    closing = server.runs[f"{record.id}-leaderboard"]["summary"]
    assert closing["baselines/linear/dev"] == status["baselines"]["linear"]["dev"]
    assert closing["models/winner/test"] == status["models"][0]["test"]
    assert closing["exported"] == status["exported"]
    verdict = json.loads(server.uploads[closing["verdict"]["path"]])["data"]
    assert [line for (line,) in verdict[: len(verdict_lines(record))]] == verdict_lines(record)
    (view,) = server.views
    for text in ("verdict", "models", "loss/mtl", "summary:params/train.lr", record.criterion.name):
        assert text in view
    assert f"sweep-{record.id}" in view and "loss/dal" not in view
    text = read_lines(space["data"]["dev"])[0]["turns"][0]["text"]
    assert not any(text.encode() in body for body in server.bodies)


@pytest.mark.parametrize("commands", [[], [("login", KEY), ("offline",)]])
def test_without_a_login_or_after_wandb_offline_nothing_is_sent(
    space, workers, out, server, capsys, commands
):
    for command in commands:
        wandb(*command)
    server.bodies.clear()
    run(space, out)
    assert "wandb is offline. To upload its runs" in capsys.readouterr().err
    assert server.bodies == []
    assert offline_runs(out) == {"trial-0", "trial-1", "leaderboard"}


def test_offline_runs_are_synced_with_their_tables_from_another_place(
    space, workers, out, server, tmp_path
):
    run(space, out)
    record = SweepFolder(out).read()
    for each in out.glob("wandb/offline-run-*"):  # they are all that comes home from a cluster
        shutil.move(each, tmp_path)
    shutil.rmtree(out)
    wandb("login", KEY)
    wandb("sync", *tmp_path.glob("offline-run-*"))
    assert len(server.runs[f"{record.id}-trial-1"]["history"]) == len(record.trials[1].evaluations)
    closing = server.runs[f"{record.id}-leaderboard"]["summary"]
    for name in TABLES:
        assert "artifact_path" not in closing[name]
        assert json.loads(server.uploads[closing[name]["path"]])["data"]


def test_a_head_gets_the_stored_login_and_after_wandb_offline_no_key(server):
    assert wandb_environment() == {}
    wandb("login", KEY)
    assert wandb_environment() == {"WANDB_BASE_URL": server.url, "WANDB_API_KEY": KEY}
    wandb("offline")
    assert wandb_environment() == {"WANDB_MODE": "offline"}


def test_what_the_server_still_refuses_at_the_end_is_written_offline(
    space, workers, out, server, monkeypatch, capsys
):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    server.refuses = lambda operation: operation == "UpsertBucket"
    run(space, out)
    said = capsys.readouterr().err
    assert "goes on offline" in said and "wandb sync" in said
    assert "not up to date" not in said
    assert offline_runs(out) == {"trial-0", "trial-1", "leaderboard"}
