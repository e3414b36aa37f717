"""The checks of `python -m benchmarks.gpu`. Without a GPU, those that can run on the CPU do."""

import pytest

from benchmarks import gpu, gpu_checks


@pytest.mark.parametrize("check", gpu_checks.CHECKS)
@pytest.mark.slow
def test_the_device_passes(check, workers):
    result, found = gpu.outcome(check)
    if result == "skipped":
        pytest.skip(found)
    assert result == "ok", found


@pytest.mark.slow
def test_the_table_has_the_speeds_and_outlasts_a_failure(monkeypatch, capsys):
    def broken(folder):
        """A check that fails"""
        raise RuntimeError("CUDA error:\nthe | device is lost")

    monkeypatch.setattr(gpu, "CHECKS", [broken, gpu_checks.full_device_is_recognised])
    assert gpu.main([]) == 1
    failed, *others = capsys.readouterr().out.splitlines()[4:]
    assert failed.endswith("| FAILED | RuntimeError: CUDA error: the / device is lost |")
    assert all("| ok |" in line for line in others)
    assert "× grouped" in others[1]
    assert "| 1: " in others[-1]
