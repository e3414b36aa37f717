"""`run --cluster`, with an `ssh` that runs the head's side here, in a home of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from moto import mock_aws

import dialsweep
from dialsweep.api import open_space
from dialsweep.cluster.client import _follow
from dialsweep.cluster.inputs import pack_inputs
from dialsweep.cluster.protocol import Message
from dialsweep.config.stored import stored_space
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Record
from dialsweep.sweep.resources.clusters import ClusterFile, with_cluster_storage
from tests.cluster.hub_server import NAME, HubServer
from tests.cluster.test_files import AWS
from tests.support import COMMAND, prepared, write_space
from tests.sweep.wandb_server import WandbServer

KEY = "5ec2e7" * 6 + "abcd"
SSH = """#!/bin/bash
test -d {home} || {{ echo "No route to host" >&2; exit 255; }}
while [[ $1 != 127.0.0.1 ]]; do shift; done
shift
# At a lower SHLVL, bash would read .bashrc for rsync too.
cd {home} && unset WANDB_API_KEY WANDB_MODE HF_TOKEN HF_ENDPOINT HF_HOME HF_HUB_OFFLINE
SHLVL=2 HOME={home} HF_HUB_CACHE={home}/hub exec bash -c "$*"
"""


@pytest.fixture
def server():
    with WandbServer() as server:
        yield server
        server.shutdown()


@pytest.fixture
def private_encoder(encoder, tmp_path, monkeypatch):
    """Its token is the same text as wandb's key, so one search finds either."""
    with HubServer(encoder, KEY) as hub:
        monkeypatch.setenv("HF_TOKEN", KEY)
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", hub.url)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
        yield NAME
        hub.shutdown()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("rsync"), reason="rsync is not installed")
def test_a_sweep_outlives_its_client_and_its_results_outlive_the_head(
    space, out, server, private_encoder, tmp_path, monkeypatch
):
    home, ssh = tmp_path / "head", tmp_path / "bin/ssh"
    for folder in (home, ssh.parent):
        folder.mkdir()
    (home / ".bashrc").write_text(f"echo Welcome; export PATH={Path(sys.executable).parent}:$PATH")
    ssh.write_text(SSH.format(home=home))
    ssh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{ssh.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    monkeypatch.setenv("WANDB_BASE_URL", server.url)
    monkeypatch.delenv("WANDB_MODE")
    provider = {"type": "local", "head_ip": "127.0.0.1", "worker_ips": []}
    provider["dialsweep_storage"] = str(storage := tmp_path / "storage")
    file = {"cluster_name": "test", "provider": provider, "auth": {"ssh_user": "me"}}
    cluster = write_space(tmp_path / "cluster.yaml", file)
    space["model"]["encoder"] = private_encoder
    space["sweep"] |= {"wandb": True, "max_concurrent": 1, "trials": 1000}  # it never ends
    arguments = [write_space(tmp_path / "space.yaml", space), "--cluster", cluster, "--out", out]

    storage.touch()  # a file, where the folder should be
    with pytest.raises(dialsweep.InputError, match=r"cannot use the storage.*Nothing was sent"):
        dialsweep.run(space, out, cluster=cluster)
    assert not list(home.rglob("*.jsonl"))
    storage.unlink()

    with subprocess.Popen(
        [*COMMAND, "run", *arguments], stderr=subprocess.PIPE, text=True
    ) as client:
        assert any("Running" in line for line in client.stderr)
        client.kill()
    pid = int(next(home.rglob("*.pid")).read_text())
    assert psutil.Process(pid).environ()["WANDB_API_KEY"] == KEY
    assert dialsweep.status(out)["state"] == "running"
    dialsweep.stop(out)
    assert dialsweep.status(out)["state"] == "interrupted"
    trials = max(2, len(dialsweep.status(out)["trials"]))
    status = dialsweep.run(space, out, cluster=cluster, trials=trials)
    assert (status["state"], len(status["trials"])) == ("finished", trials)
    assert not [f for f in tmp_path.rglob("*") if f.is_file() and KEY.encode() in f.read_bytes()]

    shutil.move(home / "hub", tmp_path)  # as if this machine had fetched it too
    shutil.rmtree(home)
    shutil.rmtree(storage)
    assert dialsweep.status(out) == status
    best = dialsweep.export(out, tmp_path / "best")
    assert dialsweep.load(best["model"]).evaluate(space["data"]["dev"])["f1"] == best["score"]
    assert dialsweep.train(best["config"], tmp_path / "again")["score"] == best["score"]
    assert len(server.runs) == trials + 1


def follow(out, *messages):
    out.mkdir()
    link = SimpleNamespace(ask=lambda _: messages, address=SimpleNamespace(folder="sweeps/s"))
    _follow(link, None, SweepFolder(out))


def test_the_record_of_measuring_a_gpu_never_replaces_the_sweeps_own(out):
    follow(out, Message(record=Record(id="ours")), Message(record=Record(), active={}))
    assert SweepFolder(out).find().id == "ours"


def test_the_command_that_syncs_offline_runs_names_the_users_own_folder(out, capsys):
    follow(out, Message(line="To upload: wandb sync /home/me/sweeps/s/wandb/offline-run-*"))
    assert capsys.readouterr().err == f"To upload: wandb sync {out}/wandb/offline-run-*\n"


def test_a_packed_grid_needs_nothing_outside_its_folder(config, out, tmp_path):
    data = config["data"]
    config["sweep"] |= {
        "search": "grid",
        "rows": {"a": {}, "b": {"data": {"dev": data["test"], "test": data["dev"]}}},
    }
    space = open_space(config)
    tree = pack_inputs(space, out)
    moved = Path(shutil.move(out, tmp_path / "moved"))
    for name, row in stored_space(tree, moved, str(moved)).rows.items():
        ours, theirs = prepared(row.tree), prepared(space.rows[name].tree)
        assert ours[1].shards == theirs[1].shards
        assert ours[0].model.encoder.startswith(str(moved))
        assert ours[0].data.dev[0].startswith(str(moved))


def test_cloud_workers_without_storage_are_refused_at_once(config, out, tmp_path):
    cluster = write_space(tmp_path / "cluster.yaml", AWS | {"provider": {"type": "aws"}})
    with pytest.raises(dialsweep.InputError, match=r"dialsweep_storage.*sweep\.storage=s3://"):
        dialsweep.run(config, out, cluster=cluster)


@mock_aws
def test_the_shipped_cluster_file_names_the_bucket_of_this_account(config, out):
    def storage(overrides):
        space = open_space(config, overrides)
        return with_cluster_storage(space, ClusterFile(**AWS), SweepFolder(out)).sweep.storage

    assert storage({}) == "s3://dialsweep-123456789012"
    assert storage({"sweep.storage": "s3://mine"}) == "s3://mine"


def test_a_folder_that_ray_deletes_after_its_job_is_refused(config, tmp_path):
    out = tmp_path / "runtime_resources/working_dir_files/_ray_pkg_0/sweeps/space"
    with pytest.raises(dialsweep.InputError, match=r"Ray deletes .* Give --out"):
        dialsweep.run(config, out)
    assert not out.exists()
