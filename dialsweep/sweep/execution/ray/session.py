"""Starts a private Ray on this machine, or joins a cluster. Import it before Ray."""

import logging
import os
import secrets
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import psutil

from dialsweep.errors import DialsweepError
from dialsweep.files import cache_folder
from dialsweep.sweep.execution.ray import watchdog
from dialsweep.sweep.resources.machine import cluster_address, usable_cores, usable_gpus

_TUNE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",  # Tune's own snapshots are never read
    "TUNE_MAX_PENDING_TRIALS_PG": "10000",  # so that an autoscaler sees the whole demand
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
}
_PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, this keeps Linux on loopback too
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),  # Ray keeps the first that a process sees
}


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def _silence() -> Iterator[None]:
    """Ray's loggers set their own levels and handlers as they go, so a level would not hold."""
    before = logging.root.manager.disable
    if not os.environ.get("DIALSWEEP_DEBUG"):
        logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"ray(\.|$)")
            yield
    finally:
        logging.disable(before)


@contextmanager
def _private_ray() -> Iterator[None]:
    import ray

    if ray.util.get_node_ip_address() != "127.0.0.1":
        raise DialsweepError(
            "Ray was imported before dialsweep.run, and would now listen on every interface. Set "
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 before that import, or call ray.init yourself."
        )
    # Ray's sockets go in here, and their paths must stay under 108 bytes.
    scratch = Path(tempfile.mkdtemp(prefix="ds", dir="/tmp"))
    owner = secrets.token_hex(8)
    command = [sys.executable, "-P", watchdog.__file__, owner, str(scratch)]
    # Without this file in its home, Ray's head asks the cloud metadata addresses where it runs.
    (scratch / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    inherited = {
        watchdog.MARKER: owner,
        "SPT_NOENV": "1",  # or Ray's process titles overwrite the marker
        "HOME": str(scratch),
        "DIALSWEEP_CACHE": str(cache_folder()),
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "HF_HUB_OFFLINE": "1",
    }
    if (credentials := Path.home() / ".aws").is_dir():
        (scratch / ".aws").symlink_to(credentials)
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        try:
            with _environment(inherited):
                ray.init(
                    "local",
                    num_cpus=usable_cores(),
                    num_gpus=usable_gpus(),
                    object_store_memory=max(psutil.virtual_memory().available // 4, 100 << 20),
                    include_dashboard=False,
                    log_to_driver=bool(os.environ.get("DIALSWEEP_DEBUG")),
                    _temp_dir=str(scratch),
                )
            yield
        finally:
            ray.shutdown()


@contextmanager
def _joined_ray(address: str) -> Iterator[None]:
    import ray

    try:
        ray.init(address, log_to_driver=bool(os.environ.get("DIALSWEEP_DEBUG")))
    except ConnectionError as error:
        raise DialsweepError(
            f"No Ray cluster answers at {address!r}: {error} Start it, or set RAY_ADDRESS=local "
            "to use this machine alone."
        ) from None
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def ray_session() -> Iterator[None]:
    """A Ray that the caller started is used as it is, and left running."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        with _environment(_TUNE), _silence():
            yield
    elif address := cluster_address():
        with _environment(_TUNE), _silence(), _joined_ray(address):
            yield
    else:
        with _environment(_TUNE | _PRIVATE), _silence(), _private_ray():
            yield
