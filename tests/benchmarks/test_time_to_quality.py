"""Both sides of the time to quality are timed and scored fairly."""

import sys

import pytest

from benchmarks.shifts.cell import Cell
from benchmarks.stock_trial import dev_scores, load
from benchmarks.time_to_quality import Watcher
from dialsweep.api import open_space

WORKER = """
import pathlib, sys, time
while time.process_time() < 0.3: pass
pathlib.Path(sys.argv[1]).touch()
time.sleep(60)
"""
DRIVER = """
import signal, subprocess, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell has it ignored
worker = subprocess.Popen([sys.executable, "-c", *sys.argv[1:]])
try: worker.wait()
finally: worker.kill()
"""


@pytest.mark.slow
def test_a_command_is_stopped_once_good_enough_and_charged_for_its_workers(tmp_path):
    cell, done = Cell(tmp_path / "cell", {}, 0.5), tmp_path / "done"
    cell.folder.mkdir(parents=True)
    watcher = Watcher(cell, lambda: 0.9 * done.exists(), enough=0.8)
    watcher.run([sys.executable, "-c", DRIVER, WORKER, done])
    assert watcher.curve[-1].f1 == 0.9
    assert watcher.curve[-1].seconds > 0.25


def test_the_stock_loop_gains_from_a_tuned_threshold(config):
    fixed, tuned = (
        open_space(config, {"model.threshold": each, "train.epochs": 1}).default
        for each in (0.5, "dev")
    )
    data = load([fixed])
    assert max(dev_scores(tuned, data, grouped=True)) > max(dev_scores(fixed, data, grouped=True))
