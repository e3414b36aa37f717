"""The examples in docs/deploying.md run as they are written."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dialsweep
from dialsweep.serving import standalone
from tests.models.comparing import assert_same
from tests.support import command_output

pytestmark = pytest.mark.slow
PAGE = (Path(__file__).parents[2] / "docs" / "deploying.md").read_text("utf-8")


def example(heading):
    return re.search(rf"^#+ {heading}\n.*?^```\w+\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)[1]


@pytest.fixture(autouse=True)
def _beside_an_export(exported, tmp_path, monkeypatch):
    for name in ("model", "onnx"):
        shutil.copytree(exported("acts") / name, tmp_path / "best" / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("predict", None)


def test_a_sweep_is_exported(config, workers):
    config["model"]["reject"] = True
    dialsweep.run(config, "sweeps/quickstart", trials=1, overrides={"train.epochs": 1})
    shown = command_output(*example("Deploying a model").splitlines()[-1].split()[1:])
    assert re.search(r"torch +[\d.]+ +[\d.]+ +[\d.]+\nfp32 ", shown)
    models = dialsweep.load("best"), standalone.Model("best/onnx")
    ours, theirs = (each.predict_text("Two tickets", probabilities=True) for each in models)
    assert "out_of_scope" in ours
    assert_same(ours, theirs)


def test_the_filter():
    result = json.loads(subprocess.check_output(example("The filter"), shell=True))
    assert result["id"] == "d1"
    assert "acts" in result["turns"][0]


def test_the_module(capsys):
    exec(example("The module"))
    assert [line[0] for line in capsys.readouterr().out.splitlines()] == ["[", "{"]


def test_the_web_service():
    sys.path.insert(0, "best/onnx")
    exec(example("A web service"), service := {"__name__": "service"})
    client = service["app"].test_client()
    answer = client.post("/predict", json={"turns": [{"speaker": "user", "text": "Hi"}]})
    assert "acts" in answer.json["turns"][0]
    refusal = client.post("/predict", json={"turns": [{"text": "Hi"}]})
    assert refusal.status_code == 400
    assert "no 'speaker'" in refusal.json["error"]


def test_the_model_with_dialsweep_installed(capsys):
    exec(example("With dialsweep installed"))
    assert "'row_id': 7" in capsys.readouterr().out
