import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import save_small_encoder, small_config

gc.set_threshold(100_000)  # as the command line does, and for the same reason
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DIALSWEEP_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("WANDB_MODE", "offline")
        patch.delenv("RAY_ADDRESS", raising=False)
        yield


@pytest.fixture
def corpora():
    """The folder of real corpora. Tests never download them."""
    folder = os.environ.get("DIALSWEEP_DATA")
    if not folder or not Path(folder, "gsim").is_dir():
        pytest.skip("DIALSWEEP_DATA does not hold the corpora")
    return Path(folder)


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return save_small_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def config(encoder, tmp_path):
    return small_config(encoder, tmp_path)


@pytest.fixture
def space(config):
    config["train"]["lr"] = {"loguniform": [1e-3, 3e-2], "default": 2e-3}
    config["train"]["losses"] = {"mtl": {"choice": [False, True]}}
    return config


@pytest.fixture
def workers(monkeypatch):
    from tests.in_process import Workers

    monkeypatch.setattr("dialsweep.sweep.run.open_executor", workers := Workers())
    return workers


@pytest.fixture
def out(tmp_path):
    return tmp_path / "sweep"
