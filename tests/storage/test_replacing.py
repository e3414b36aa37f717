"""Files are replaced all together or not at all, however the work ends."""

import json
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from dialsweep.messages.errors import InputError
from dialsweep.storage.replacing import recover, replacing
from tests.storage.steps import before_each_step, contents, fill

OLD = dict.fromkeys(["a/mark", "a/x", "b/x", "top"], "old")
NEW = dict.fromkeys(["a/mark", "a/x", "c/x", "top"], "new")
USERS = {"a/LICENSE": "mine"}


def replace(folder):
    with replacing(folder, OLD, ["mark"]) as new:
        fill(new, NEW)


@pytest.fixture
def whole(tmp_path):
    return [contents(fill(tmp_path / each["top"], each | USERS)) for each in (OLD, NEW)]


@pytest.fixture(autouse=True)
def _default_signals():
    defaults = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
    before = {number: signal.signal(number, handler) for number, handler in defaults.items()}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


def fail():
    raise OSError("no")


@pytest.mark.parametrize(
    "stop", [fail, *(lambda s=s: signal.raise_signal(s) for s in (signal.SIGINT, signal.SIGTERM))]
)
def test_an_error_or_a_signal_at_any_step_leaves_one_whole_set(tmp_path, whole, stop):
    counted, found = fill(tmp_path / "counted", OLD | USERS), []
    with before_each_step(lambda _: None) as steps:
        replace(counted)
    for at in range(len(steps)):
        folder = fill(tmp_path / str(at), OLD | USERS)
        with (
            suppress(OSError, KeyboardInterrupt, SystemExit),
            before_each_step(lambda step, at=at: step == at and stop()),
        ):
            replace(folder)
        found.append(
            whole.index({k: v for k, v in contents(folder).items() if v} | folders(folder))
        )
    assert (found[0], found[-1]) == (0, 1)


def folders(folder):
    """One whose removal failed is left empty, which does no harm unless it is hidden."""
    found = contents(folder)
    return {
        k: None for k in found if found[k] is None and (k[0] == "." or any((folder / k).iterdir()))
    }


def crashes(folder, work, into):
    """Copies of the folder as a crash at each step of the work would leave it."""
    with before_each_step(lambda step: shutil.copytree(folder, into / str(step))):
        work(folder)
    return sorted(into.glob("*"), key=lambda each: int(each.name))


def test_a_crash_at_any_step_is_undone_even_if_the_undoing_crashes(tmp_path, whole):
    left = crashes(fill(tmp_path / "out", OLD | USERS), replace, tmp_path / "crashed")
    latest = [each for each in left if list(each.glob(".*/journal.json"))][-1]
    for folder in left + crashes(latest, recover, tmp_path / "crashed again"):
        shown = {k: v for k, v in contents(folder).items() if v and k[0] != "."}
        assert not {b"old", b"new"} <= set(shown.values())
        assert "a/mark" not in shown or any(shown.keys() >= each.keys() for each in (OLD, NEW))
        recover(folder)
        assert contents(folder) in whole


def test_running_work_is_left_alone_and_killed_work_is_cleared(tmp_path):
    script = (
        "import pathlib, sys; from dialsweep.storage.replacing import replacing\n"
        "with replacing(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as other:
        other.stdout.readline()
        with pytest.raises(InputError, match="Another dialsweep command"):
            replace(tmp_path)
        other.kill()
    assert contents(tmp_path)
    recover(tmp_path)
    assert not contents(tmp_path)


def test_a_file_that_was_not_named_is_never_replaced(tmp_path):
    before = contents(fill(tmp_path, OLD | {"c/x": "mine"}))
    with pytest.raises(InputError, match="c/x is something that dialsweep did not write"):
        replace(tmp_path)
    assert contents(tmp_path) == before


def test_a_journal_reaches_nothing_outside_its_folder(tmp_path):
    journal = json.dumps([["taken", "../mine"], ["link/planted", "file"]])
    out = fill(
        tmp_path / "out", {".dialsweep-unfinished-export/journal.json": journal, "file": "x"}
    )
    (out / "link").symlink_to(fill(tmp_path, {"mine": "mine"}))
    recover(out)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["mine", "out"]
