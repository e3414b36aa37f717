"""What reaches the terminal: users' text, a full disk, a closed pipe, and a Ray that fails."""

import csv
import errno
import io
import json
import logging
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.table import Table

import dialsweep
from dialsweep.cli import main
from dialsweep.messages import progress
from dialsweep.messages.errors import InputError, Stalled
from dialsweep.sweep.execution.ray.session import ray_session
from tests.support import read_lines, write_lines, write_space

ODD = "\x1b]0;title\x07\x9b2J"
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["dialsweep", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        said = capsys.readouterr()
        assert ended.value.code == status, said.err
        return said.out + said.err

    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    return run


@given(st.text())
def test_printable_text_has_no_control_character_and_json_keeps_its_meaning(text):
    assert not CONTROL.search(progress.printable(text))
    assert json.loads(progress.printable(json.dumps(text, ensure_ascii=False))) == text


def test_a_live_table_shows_control_characters(capsys):
    progress.console.print(Table(ODD))
    assert "\\u001b]0;" in capsys.readouterr().err


@pytest.mark.slow
def test_no_command_prints_a_control_character_but_csv_and_json_are_exact(
    config, workers, out, tmp_path, command
):
    for key in ("train", "dev"):
        dialogues = read_lines(config["data"][key])
        dialogues[0]["turns"][0]["acts"] = [ODD + key]
        write_lines(config["data"][key], dialogues)
    config["sweep"] = {"search": "grid", "rows": {ODD: {}}, "wandb": False}
    space, best = write_space(tmp_path / "space.yaml", config), tmp_path / "best"
    shown = [
        command("check", space),
        command("run", space, "--out", out),
        command("status", out),
        command("export", out, "--to", best / ODD),
        command("evaluate", best / ODD / "model", config["data"]["dev"]),
        command("status", tmp_path / ODD, status=2),
    ]
    for text in shown:
        assert "\\u001b]0;title" in text and not CONTROL.search(text), text
    rows = csv.reader(io.StringIO(command("status", out, "--format", "csv")))
    assert any(ODD in row for row in rows)
    assert json.loads(command("status", out, "--json")) == dialsweep.status(out)


@pytest.mark.parametrize("is_terminal", [False, True])
def test_data_is_exact_except_on_a_terminal(is_terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    progress.write_data(f"{ODD}\r\n")
    shown = "\\u001b]0;title\\u0007\\u009b2J\n"
    assert capsys.readouterr().out == (shown if is_terminal else f"{ODD}\r\n")


def test_a_reader_that_goes_away_does_not_end_the_work(tmp_path):
    work = (
        "import sys; from dialsweep.messages.progress import *; sys.stdin.read()\n"
        "with printable_output():\n"
        "    say('a'); print('b'); warn('c'); print('d')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, "-c", work], **pipes) as process:
        process.stdout.close()
    assert process.returncode == 0


@pytest.mark.slow
def test_a_full_disk_names_the_folder_and_the_sweep_resumes(
    space, workers, out, tmp_path, command, monkeypatch
):
    def write_bytes(file, content):
        if file.parent == out and workers.runs():
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(file, content)

    real, file = Path.write_bytes, write_space(tmp_path / "space.yaml", space)
    with monkeypatch.context() as full:
        full.setattr(Path, "write_bytes", write_bytes)
        said = command("run", file, "--out", out, "--trials", 1, status=1).splitlines()[-1]
    assert f"No space left on device: '{out}/" in said and "the same command resumes" in said
    assert dialsweep.run(space, out, trials=1)["state"] == "finished"


def test_rays_messages_are_hidden_and_the_callers_are_not(monkeypatch, caplog):
    monkeypatch.setattr("dialsweep.sweep.execution.ray.session.has_callers_ray", lambda: True)
    rays = logging.getLogger("ray.tune.tune")
    monkeypatch.setattr(rays, "handlers", [caplog.handler])
    with ray_session():
        logging.getLogger("caller").warning("mine")
        rays.error("Ray's")
    assert caplog.messages == ["mine"]


def test_a_ray_that_starts_too_slowly_gets_one_line(monkeypatch):
    def time_out(*_, **__):
        raise Exception("The current node timed out during startup. This could happen because")

    monkeypatch.setattr("ray.init", time_out)
    monkeypatch.setattr("ray.util.get_node_ip_address", lambda: "127.0.0.1")
    with pytest.raises(Stalled, match=r"^Ray did not start \(.*startup\)\..*again"), ray_session():
        pass


def test_the_dashboards_address_is_answered_with_how_to_submit_a_job(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "http://127.0.0.1:8265")
    with pytest.raises(InputError, match="ray job submit"), ray_session():
        pass
