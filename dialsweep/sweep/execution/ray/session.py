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

from dialsweep.messages.errors import DialsweepError, InputError, Stalled
from dialsweep.storage.files import cache_folder
from dialsweep.sweep.execution.ray import watchdog
from dialsweep.sweep.resources.machine import (
    cluster_address,
    has_callers_ray,
    usable_cores,
    usable_gpus,
)

_STORE_BYTES_PER_CORE = 40 << 20
"""Shards only pass through a private Ray's store, so two cores get the smallest that Ray allows."""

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
    "RAY_enable_metrics_collection": "0",  # nothing would read them
    "RAY_idle_worker_killing_time_threshold_ms": "600000",  # or Ray Data's readers keep restarting
    "RAY_task_events_report_interval_ms": "0",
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


def _is_wanted(record: logging.LogRecord) -> bool:
    return record.name.split(".")[0] != "ray" or record.levelno > logging.ERROR


@contextmanager
def _silence() -> Iterator[None]:
    """Hides Ray's own messages, and leaves the calling program's logging as it is.

    Ray's loggers set their own levels as they go, so they get a filter instead.
    """
    import ray.tune  # noqa: F401 (it makes the loggers)

    if os.environ.get("DIALSWEEP_DEBUG"):
        yield
        return
    names = [name for name in logging.root.manager.loggerDict if name.split(".")[0] == "ray"]
    loggers = list(map(logging.getLogger, names))
    filtered = [*loggers, *(handler for each in loggers for handler in each.handlers)]
    for each in filtered:
        each.addFilter(_is_wanted)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"ray(\.|$)")
            yield
    finally:
        for each in filtered:
            each.removeFilter(_is_wanted)


def _start_ray() -> None:
    import ray

    try:
        ray.init(
            "local",
            num_cpus=usable_cores(),
            num_gpus=usable_gpus(),
            object_store_memory=_STORE_BYTES_PER_CORE * min(max(2, usable_cores()), 24),
            include_dashboard=False,
            log_to_driver=bool(os.environ.get("DIALSWEEP_DEBUG")),
        )
    except Exception as error:  # Ray raises a bare Exception when its start times out
        if os.environ.get("DIALSWEEP_DEBUG"):
            raise
        cause = str(error).strip().split("\n")[0].split(". ")[0].rstrip(".")
        raise Stalled(
            f"Ray did not start ({cause}). Run the command again. DIALSWEEP_DEBUG=1 shows more."
        ) from None


@contextmanager
def _private_ray() -> Iterator[None]:
    """A Ray that listens on loopback alone, reaches nothing else, and ends with this process."""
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
        "RAY_TMPDIR": str(scratch),
        "DIALSWEEP_CACHE": str(cache_folder()),
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "HF_HUB_OFFLINE": "1",
    }
    if (credentials := Path.home() / ".aws").is_dir():
        (scratch / ".aws").symlink_to(credentials)
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        try:
            with _environment(inherited):
                _start_ray()
            yield
        finally:
            ray.shutdown()


@contextmanager
def _joined_ray(address: str) -> Iterator[None]:
    import ray

    if "://" in address:
        raise InputError(
            f"RAY_ADDRESS is {address}, but a sweep must run on one of the cluster's nodes. Use "
            "`ray job submit -- dialsweep run ...`, or RAY_ADDRESS=local for this machine alone."
        )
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
    if has_callers_ray():
        with _environment(_TUNE), _silence():
            yield
    elif address := cluster_address():
        with _environment(_TUNE), _silence(), _joined_ray(address):
            yield
    else:
        with _environment(_TUNE | _PRIVATE), _silence(), _private_ray():
            yield
