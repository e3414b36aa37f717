"""The real command, on the Ray that it starts itself, with wandb."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import psutil
import pytest

import dialsweep
from dialsweep.record.folder import SweepFolder
from tests.support import COMMAND, cli, read_lines, small_config, write_lines, write_space

pytestmark = pytest.mark.slow
PLANTED = "zanzibarquux"
# Every Python of the sweep notes each address that it looks up or connects to, and goes no further
# unless it is on this machine.
SPY = """
import os, socket, sys
LOCAL = "127.", "::1", "::ffff:127.", "localhost", "None", socket.gethostname()
def note(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        address = arguments if event == "socket.getaddrinfo" else arguments[1]
        if isinstance(address, tuple) and (event != "socket.connect" or arguments[0].type == 1):
            with open(os.environ["ADDRESSES"], "a") as file:
                print(address[0], file=file)
            if not str(address[0]).startswith(LOCAL):
                raise OSError("not on this machine")
sys.addaudithook(note)
"""


def dockers_shared_memory():
    """The start of a command that gets 64 MB of /dev/shm, where this user may mount one."""
    script = 'mount -t tmpfs -o size=64m none /dev/shm && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", script, "sh"]
    works = shutil.which("unshare") and not subprocess.run([*prefix, "true"]).returncode
    return prefix if works else []


def start(*arguments, log, prefix=(), **environment):
    with log.open("a") as file:
        command = [*prefix, *COMMAND, "run", *map(str, arguments)]
        return psutil.Popen(command, stdout=file, stderr=file, env=os.environ | environment)


def wait_for(condition, run, log):
    deadline = time.monotonic() + 180
    while not condition():
        assert run.poll() is None and time.monotonic() < deadline, log.read_text()
        time.sleep(0.02)


def evaluations(out):
    record = SweepFolder(out).find()
    return sum(len(run.evaluations) for run in record.runs) if record else 0


def sockets(processes):
    for process in processes:
        with suppress(psutil.Error):
            yield from process.net_connections("tcp")


def is_loopback(host):
    if host in ("localhost", "None", socket.gethostname()):
        return True
    address = ip_address(host)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@pytest.fixture(scope="module")
def sweep(encoder, tmp_path_factory):
    """8 trials over 2 pretrainings, killed in its search, interrupted, and then left to finish."""
    folder = tmp_path_factory.mktemp("command")
    config, out, log = small_config(encoder, folder), folder / "sweep", folder / "log"
    for file in config["data"].values():
        dialogues = read_lines(file)
        dialogues[0]["turns"][0]["text"] += f" {PLANTED}"
        write_lines(file, dialogues)
    config["pretrain"] = {"max_steps": 3, "batch_size": 4, "lr": {"choice": [1e-3, 3e-3]}}
    config["train"] |= {"lr": {"loguniform": [1e-3, 3e-2]}, "losses": {"mtl": True}, "epochs": 8}
    config["sweep"] = {"trials": 8, "max_concurrent": 2, "confirm": {"finalists": 1, "seeds": 2}}
    arguments = write_space(folder / "space.yaml", config), "--out", out
    (folder / "sitecustomize.py").write_text(SPY)
    spied = {
        "PYTHONPATH": os.pathsep.join([str(folder), *sys.path]),
        "ADDRESSES": str(folder / "addresses"),
        "HOME": str(tmp_path_factory.mktemp("home")),  # no file of the user's keeps Ray quiet
    }
    spied["TMPDIR"] = str(tmp_path_factory.mktemp("scratch"))
    seen = {"folder": folder, "out": out, "space": arguments[0], "scratch": Path(spied["TMPDIR"])}

    run = start(*arguments, log=log, prefix=dockers_shared_memory(), **spied)
    wait_for(lambda: evaluations(out) >= 6, run, log)
    children = run.children(recursive=True)
    seen["sockets"] = list(sockets([run, *children]))
    run.kill()
    run.wait()
    seen["killed"] = dialsweep.status(out)
    seen["leftovers"] = [
        each for each in psutil.wait_procs(children, timeout=60)[1] if each.status() != "zombie"
    ]

    # This run's wandb server accepts connections, and never answers.
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"http://127.0.0.1:{mute.getsockname()[1]}"
        online = {"WANDB_MODE": "online", "WANDB_API_KEY": "k" * 40, "WANDB_BASE_URL": url}
        before, run = evaluations(out), start(*arguments, log=log, **online)
        wait_for(lambda: evaluations(out) > before + 2, run, log)
        run.send_signal(signal.SIGINT)
        seen["interrupted"] = run.wait(15)

    seen["last"] = cli("run", *arguments, env=os.environ | spied)
    seen["log"] = log.read_text() + seen["last"].stderr
    return seen | {"status": dialsweep.status(out)}


def test_after_kill_9_the_same_command_loses_and_repeats_nothing(sweep):
    before, after = sweep["killed"], sweep["status"]
    assert (before["state"], after["state"]) == ("interrupted", "finished")
    assert [trial["id"] for trial in after["trials"]] == list(range(8))
    for old, new in zip(before["trials"], after["trials"], strict=False):
        assert new["scores"][: len(old["scores"])] == old["scores"]
        assert old["state"] == "running" or old == new
    assert "resumed" in sweep["log"]
    assert sweep["leftovers"] == []


def test_each_trial_scores_what_train_scores_with_an_empty_cache(sweep, tmp_path, monkeypatch):
    monkeypatch.setenv("DIALSWEEP_CACHE", str(tmp_path / "cache"))
    for trial in sweep["status"]["trials"]:
        scores = dialsweep.train(sweep["space"], tmp_path, overrides=trial["params"])["scores"]
        assert scores[: len(trial["scores"])] == trial["scores"]


def test_eight_trials_pretrain_exactly_twice(sweep):
    assert [each["times"] for each in sweep["status"]["pretrainings"].values()] == [1, 1]
    assert len(re.findall(r"pretraining \w+ complete", sweep["log"])) == 2
    assert "These 8 trials need at most 2 pretrainings between them." in sweep["log"]
    assert "share one pretraining" in sweep["last"].stdout


def test_with_wandb_unreachable_it_trains_and_ctrl_c_returns(sweep):
    assert sweep["interrupted"] == 130
    assert "the same command resumes" in sweep["log"]


def test_nothing_listens_or_connects_beyond_loopback(sweep):
    ends = [end.ip for each in sweep["sockets"] for end in (each.laddr, each.raddr) if end]
    asked = (sweep["folder"] / "addresses").read_text().split()
    assert len(ends) > 10
    assert asked
    assert [host for host in {*ends, *asked} if not is_loopback(host)] == []


def test_a_pipe_gets_plain_lines_and_no_noise(sweep):
    jobs = r"trial \d|pretraining |linear |scoring |Its best"
    known = rf"({jobs}|Warning: data|These 8 trials|wandb |Running|Resuming|Interrupted)"
    assert [line for line in sweep["log"].splitlines() if not re.match(known, line)] == []
    assert sweep["last"].stdout.splitlines()[-1].startswith("Next:   dialsweep ")


def test_wandb_has_one_run_a_trial_with_each_step_once(sweep):
    def records(name):
        (file,) = sweep["out"].glob(f"wandb/offline-run-*-{name}/*.wandb")
        command = [Path(sys.executable).with_name("wandb"), "leet", "inspect", "--json", file]
        lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
        return [json.loads(line) for line in lines]

    assert len(list(sweep["out"].glob("wandb/offline-run-*"))) == 9
    for trial in sweep["status"]["trials"][::3]:
        found = records(f"trial-{trial['id']}")
        run = next(each["run"] for each in found if "run" in each)
        assert run["run_group"].startswith("sweep-")
        assert trial["params"].items() <= run["config"]["update"].items()
        history = [each["history"]["item"] for each in found if "history" in each]
        assert [step["dev/f1"] for step in history] == trial["scores"]
        assert {"loss/stl", "loss/mtl"} <= history[0].keys()
        summaries = [each["summary"]["update"] for each in found if "summary" in each]
        assert [each["state"] for each in summaries if "state" in each] == [trial["state"]]
        assert not any("output" in key for each in found for key in each)
    assert "leaderboard" in json.dumps(records("leaderboard"))


def test_no_dialogue_text_is_in_wandb_or_the_report(sweep):
    written = [file for file in (sweep["out"] / "wandb").rglob("*") if file.is_file()]
    for file in (*written, sweep["out"] / "report.html", sweep["out"] / "record.json"):
        assert PLANTED.encode() not in file.read_bytes(), file
    assert list(sweep["scratch"].rglob("*.arrow")) == []  # nor did the killed run leave any


def test_status_starts_no_ray_and_help_imports_next_to_nothing(sweep):
    for arguments, unwanted in (
        (["status", sweep["out"]], "ray|torch|optuna|wandb|scipy"),
        (["--help"], "numpy|pydantic|pyarrow"),
    ):
        imported = cli(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert not re.search(rf"\| +({unwanted})$", imported, re.MULTILINE)


def test_a_users_mistake_exits_with_2_before_ray_starts(sweep, tmp_path):
    arguments = "run", sweep["space"], "--out", tmp_path / "new", "--set", "train.epoch=3"
    assert "Did you mean 'epochs'" in cli(*arguments, status=2).stderr
    assert "holds no sweep" in cli("status", tmp_path, status=2).stderr
    assert not (tmp_path / "new").exists()
