import os
import subprocess
import sys

import pytest
import torch

from dialsweep.stages.costs.machine import _seconds, measure


def test_the_machines_rates_are_those_of_a_computer():
    machine = measure(1)
    assert 1e8 < machine.flops < 1e16
    assert machine.numbers < machine.flops


def test_the_slow_first_calls_of_a_process_do_not_lower_the_rates(monkeypatch):
    spent = []
    monkeypatch.setattr("time.thread_time", lambda: sum(spent))

    def work():
        spent.append(1 / 32 if len(spent) < 20 else 1 / 128)

    assert _seconds(work, torch.device("cpu")) == 1 / 128


THREADS_OF_THE_TIMED_PRODUCTS = """
from threadpoolctl import threadpool_info
from dialsweep.stages.costs import machine

def seconds(*_):
    print(max(each["num_threads"] for each in threadpool_info() if each["user_api"] == "openmp"))
    return 1.0

machine._seconds = seconds
machine.measure(2)
"""


@pytest.mark.slow
def test_each_core_is_timed_on_one_thread_so_that_no_other_does_its_work():
    variables = os.environ | {"OMP_NUM_THREADS": "4", "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-c", THREADS_OF_THE_TIMED_PRODUCTS]
    assert set(subprocess.check_output(command, env=variables, text=True).replace("\n", "")) == {
        "1"
    }
