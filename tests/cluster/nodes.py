"""Runs a scenario in a process of its own, on real Ray nodes that all live on this machine."""

import gc
import importlib
import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

STORE = 80 << 20
"""The bytes of each node's object store."""


def private_environment(folder):
    """Keeps a Ray on loopback. Ray takes some of these settings at import."""
    home = folder / "home"
    home.mkdir(exist_ok=True)
    # Without this file, Ray's head asks the cloud metadata addresses where it runs.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        "HOME": str(home),
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "AWS_EC2_METADATA_DISABLED": "true",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": os.urandom(16).hex(),
        "RAY_idle_worker_killing_time_threshold_ms": "600000",  # as in cluster.yaml
        "RAY_worker_niceness": "0",  # or the tests that run beside these would starve the workers
    }


def run_scenario(function, folder, prefix=(), **environment):
    """A failed scenario must leave no Ray in the tests."""
    module = ".".join(Path(function.__code__.co_filename).with_suffix("").parts[-3:])
    command = [*prefix, sys.executable, "-m", __name__, module, function.__name__, folder]
    environment = os.environ | private_environment(folder) | environment
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@contextmanager
def s3_bucket():
    """moto's stand-in for S3, on loopback. Gives the variables that lead to its bucket `sweeps`."""
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    boto3.client("s3", "us-east-1", endpoint_url=url, **keys).create_bucket(Bucket="sweeps")
    variables = {key.upper(): value for key, value in keys.items()}
    yield variables | {"AWS_ENDPOINT_URL": url, "AWS_REGION": "us-east-1"}
    server.stop()


@contextmanager
def cluster(*workers):
    """A head without CPUs, as in cluster.yaml."""
    import ray
    from ray.cluster_utils import Cluster

    small = {"object_store_memory": STORE}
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
