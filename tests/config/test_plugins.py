import json
import re
import shutil
import sys
from pathlib import Path

import pytest

import dialsweep
from dialsweep.api import open_space
from dialsweep.cluster.inputs import pack_inputs
from dialsweep.config import plugins, trees
from dialsweep.config.stored import stored_space
from dialsweep.messages.errors import InputError
from dialsweep.settings.losses import Losses
from dialsweep.settings.recipe import Recipe

ROOT = Path(__file__).parents[2]
FOCAL = (ROOT / "examples/own_loss/focal.py").read_text()


@pytest.fixture(autouse=True)
def _no_plugin_stays_loaded():
    yield
    plugins.load_plugins([])


@pytest.fixture
def example(tmp_path):
    return shutil.copytree(ROOT / "examples/own_loss", tmp_path / "copy")


def test_a_plugins_settings_are_searched_and_checked_like_any_other(example, capsys):
    space = open_space(example / "space.yaml")
    open_space(example / "space.yaml")
    assert capsys.readouterr().err.count("focal.py, which adds focal") == 1
    assert not space.default.train.losses.enabled()
    (first,) = space.starting_points()
    assert space.config(first).train.losses.focal.gamma == 2
    with pytest.raises(InputError, match=r"focal.gama: unknown key. Did you mean 'gamma'"):
        open_space(example / "space.yaml", {"train.losses.focal.gama": 1})
    with pytest.raises(InputError, match="needs turn labels"):
        open_space(example / "space.yaml", {"task": "csrl"})
    with pytest.raises(InputError, match=r"train.losses.focal: unknown key"):
        open_space(example / "space.yaml", {"plugins": [], "sweep.start_with": []})


def test_a_stored_space_exports_the_settings_without_running_the_code(example):
    space = open_space(example / "space.yaml")
    params = space.starting_points()[0] | {"train.losses.focal.gamma": 3.0}
    expected, stored = space.config(params), trees.relative_paths(space.tree, example)
    plugins.load_plugins([])
    (example / "focal.py").write_text("raise SystemExit('this must not run')")
    exported = stored_space(stored, example, str(example)).config(params).with_values({}).to_tree()
    assert not Losses.registered
    (example / "focal.py").write_text(FOCAL)
    assert open_space(exported).default.train == expected.train


def test_a_worker_needs_only_the_source_and_an_edit_changes_the_version(example, monkeypatch):
    space = open_space(example / "space.yaml")
    recipe = space.config(space.starting_points()[0]).model_dump(include={"task", "train"})
    sent, version = json.dumps(plugins.plugin_sources()), Losses.registered["focal"].version
    (example / "focal.py").write_text(FOCAL.replace("1e-6", "1e-5"))
    open_space(example / "space.yaml")
    assert Losses.registered["focal"].version != version

    plugins.load_plugins([])
    monkeypatch.setattr(plugins, "_imported", {})
    shutil.rmtree(example)
    plugins.install_plugins(json.loads(sent))
    assert Recipe.model_validate(recipe).train.losses.focal.version == version


def test_what_is_sent_to_a_cluster_holds_the_plugin_the_target_and_every_encoder(
    example, encoder, tmp_path
):
    own = str(shutil.copytree(encoder, example / "encoder"))
    overrides = {
        "data.target": str(example / "test.jsonl"),
        "model.encoder": {"choice": ["hub/name", own]},
        "train.lr": {"by_encoder": {own: 0.01, "other": 0.02}},
        "distill.students.small": {"model.encoder": own},
    }
    tree = pack_inputs(open_space(example / "space.yaml", overrides), tmp_path / "sweep")
    shutil.rmtree(example)
    head = (tmp_path / "sweep").rename(tmp_path / "head")
    space = stored_space(tree, head, str(head), import_plugins=True)
    assert "focal" in Losses.registered
    small = space.default.with_values(space.default.distill.students["small"])
    assert space.config({"model.encoder": small.model.encoder}).train.lr == 0.01
    for path in (*small.plugins, *small.data.target, small.model.encoder):
        assert Path(path).is_relative_to(head)
        assert Path(path).exists()


def test_a_module_is_a_plugin_even_if_its_package_imports_it(load_keys, tmp_path, monkeypatch):
    (package := tmp_path / "lab_of_losses").mkdir()
    (package / "__init__.py").write_text("from . import focal")
    (package / "focal.py").write_text(FOCAL)
    monkeypatch.syspath_prepend(tmp_path)
    for _ in range(2):
        space = load_keys("plugins: lab_of_losses.focal\ntrain: {losses: {focal: true}}")
        assert (
            type(space.default.train.losses.focal)
            is sys.modules["lab_of_losses.focal"].FocalSettings
        )
        plugins.load_plugins([])
        assert not Losses.registered


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "mine.py cannot be imported: FileNotFoundError"),
        ("x = (", r"SyntaxError: .*mine.py, line 1"),
        ("\nimport nothing_like_it", "mine.py, line 2 cannot .*No module named 'nothing_like_it'"),
        (FOCAL + "raise SystemExit(3)", "SystemExit: 3"),
        (FOCAL.replace('"focal"', '"mtl"'), r"mine.py, line \d+ .*'mtl' is already used"),
    ],
    ids=["missing", "syntax", "import", "exit", "used name"],
)
def test_a_plugin_that_fails_is_refused_with_its_file_and_cause(
    load_keys, tmp_path, source, message
):
    if source:
        (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=f"space.yaml, line 4: plugins: .*{message}"):
        load_keys("plugins: [mine.py]")
    assert not Losses.registered


def test_two_plugins_cannot_share_a_name_and_a_module_must_exist(load_keys, example):
    shutil.copy(example / "focal.py", example / "again.py")
    with pytest.raises(InputError, match=r"again.py.*'focal' is already used"):
        load_keys("plugins: [copy/focal.py, copy/again.py]")
    with pytest.raises(InputError, match="No module named 'copy/focal'"):
        load_keys("plugins: [copy/focal]")


def test_the_example_and_the_manuals_loss_train(config, tmp_path, capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL)
    (tmp_path / "humility.py").write_text(code)
    config["plugins"] = [str(ROOT / "examples/own_loss/focal.py"), str(tmp_path / "humility.py")]
    config["train"] |= {"epochs": 1, "losses": {"focal": {"gamma": 0}, "humility": {"margin": 0}}}
    dialsweep.train(config, tmp_path / "out")
    last = [line for line in capsys.readouterr().err.splitlines() if "focal" in line][-1]
    losses = {name: float(value) for name, value in re.findall(r"([a-z]+)\S* (\d+\.\d{4})", last)}
    assert losses["focal"] == pytest.approx(losses["stl"], rel=0.05)  # dropout differs by view
    assert losses["humility"] > 0


@pytest.mark.slow
@pytest.mark.usefixtures("workers")
def test_the_example_is_swept_and_resumed_and_exports_without_its_code(example, encoder, tmp_path):
    short = {"model.encoder": str(encoder), "model.max_length": 32, "train.epochs": 1}
    short |= {"train.min_epoch_steps": 0, "sweep.confirm": False, "sweep.stopping": False}
    short |= {"sweep.wandb": False}
    out = tmp_path / "sweep"
    dialsweep.run(example / "space.yaml", out, trials=1, overrides=short)
    plugins.load_plugins([])
    second = dialsweep.run(out=out, trials=2)["trials"][1]
    assert (second["state"], second["params"]["train.losses.focal.gamma"]) == ("complete", 2)

    plugins.load_plugins([])
    (example / "focal.py").write_text("raise SystemExit('this must not run')")
    dialsweep.write_report(out)
    best = dialsweep.export(out, tmp_path / "best")
    assert "focal.py" in Path(best["config"]).read_text()
    assert dialsweep.load(best["model"]).evaluate(str(example / "dev.jsonl"))["f1"] == best["score"]
