"""Runs a scenario in a process of its own, on real Ray nodes that all live on this machine."""

import gc
import importlib
import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


def run_scenario(function, folder, **environment):
    """Ray takes some settings at import, and a failed scenario must leave no Ray in the tests."""
    home = folder / "home"
    home.mkdir(exist_ok=True)
    # Without this file, Ray's head asks the cloud metadata addresses where it runs.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    private = {
        "HOME": str(home),
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "AWS_EC2_METADATA_DISABLED": "true",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": os.urandom(16).hex(),
    }
    module = ".".join(Path(function.__code__.co_filename).with_suffix("").parts[-3:])
    command = [sys.executable, "-m", "tests.cluster.nodes", module, function.__name__, folder]
    done = subprocess.run(
        command, env=os.environ | private | environment, capture_output=True, text=True, timeout=420
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@contextmanager
def cluster(*workers):
    """A head without CPUs, as in cluster.yaml."""
    import ray
    from ray.cluster_utils import Cluster

    small = {"object_store_memory": 100 << 20}
    head = {"num_cpus": 0, "include_dashboard": False, **small}
    made = Cluster(initialize_head=True, head_node_args=head)
    try:
        made.nodes = [made.add_node(**small, **each) for each in workers]
        ray.init(made.address, log_to_driver=False)
        yield made
    finally:
        ray.shutdown()
        made.shutdown()


def lose(nodes, node):
    """Ray's own `remove_node` leaves the node's workers running for another second."""
    (raylet,) = node.all_processes["raylet"]
    processes = psutil.Process(raylet.process.pid).children(recursive=True)
    nodes.remove_node(node, allow_graceful=False)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


if __name__ == "__main__":
    gc.set_threshold(100_000)  # as the command line does
    getattr(importlib.import_module(sys.argv[1]), sys.argv[2])(Path(sys.argv[3]))
