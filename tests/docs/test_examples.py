"""The promise to programs: what the user pages show keeps working."""

import inspect
import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

import dialsweep
from dialsweep.api import open_space
from dialsweep.cli.commands import app
from dialsweep.config import plugins, trees
from dialsweep.config.yaml_file import parse_yaml
from dialsweep.models.predictor import Predictor

ROOT = Path(__file__).parents[2]
PAGES = {file.name: file.read_text() for file in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
PYTHON_IS_RUN_BY = {
    "tutorial.md": "tests/docs/test_tutorial.py",
    "deploying.md": "tests/models/test_deploying_page.py",
    "plugins.md": "tests/config/test_plugins.py",
}


def examples(language):
    return [
        pytest.param(code, id=f"{name}-{number}")
        for name, page in sorted(PAGES.items())
        for number, code in enumerate(re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL), 1)
    ]


@pytest.mark.parametrize("example", examples("yaml"))
def test_each_yaml_example_is_a_valid_space(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "examples/own_loss/focal.py", tmp_path)
    (tmp_path / "best").mkdir()
    (tmp_path / "best/config.yaml").write_text("task: acts\ndata: {train: a.csv}")
    given = parse_yaml(example, "the page")[0]
    data = {"train": "a.csv", "unlabeled": "b.csv"} | given.get("data", {})
    space = open_space({"task": "acts"} | given | {"data": data})
    plugins.load_plugins([])
    assert len(space.starting_points()) == len(trees.get(given, "sweep.start_with") or ())


def test_each_page_with_python_has_a_test_that_runs_it():
    for name in (name for name, page in PAGES.items() if "```python" in page):
        assert name in (ROOT / PYTHON_IS_RUN_BY[name]).read_text()


def test_each_command_in_an_example_has_the_flags_that_it_is_given():
    commands = typer.main.get_command(app).commands
    script = "".join(each.values[0] for each in examples("sh")).replace("\\\n", "")
    lines = re.findall(r"^(?:\S*/)?dialsweep ([^|>\n]+)", script, re.MULTILINE)
    assert lines
    for name, *words in (shlex.split(line, comments=True) for line in lines):
        flags = {word.partition("=")[0] for word in words if word.startswith("--")}
        assert flags <= {flag for each in commands[name].params for flag in each.opts}, words


def test_each_function_in_the_table_of_commands_takes_the_arguments_that_it_lists():
    calls = re.findall(r"(?<=[`)])(\.?)([a-z_]+)\(([a-z_0-9=, ]*)\)", PAGES["commands.md"])
    assert {name for _, name, _ in calls} >= set(filter(str.islower, dialsweep.__all__))
    for is_method, name, arguments in calls:
        signature = inspect.signature(getattr(Predictor if is_method else dialsweep, name))
        listed = ["self"] * bool(is_method) + arguments.split(", ")
        keywords = {each[:-1]: None for each in listed if each.endswith("=")}
        signature.bind(*listed[: len(listed) - len(keywords)], **keywords)
