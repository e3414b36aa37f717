"""What the report says to do next. Its commands are run as a shell would split them."""

import csv
import html
import math
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dialsweep
from benchmarks.records import LR, SPACE
from dialsweep.api import open_space
from dialsweep.config.distributions import Distribution
from dialsweep.config.trees import with_values
from dialsweep.record.folder import SweepFolder
from dialsweep.report import advice
from dialsweep.report.commands import Commands
from tests.report.records import rising, searched, with_models
from tests.support import command_output, save_small_encoder, with_spans


def advised(record, folder="s", **options):
    return {each.kind: each for each in advice.what_next(record, Commands(Path(folder), **options))}


def follow(command):
    program, *arguments = shlex.split(command)
    assert program == "dialsweep"
    return command_output(*arguments)


def test_with_nothing_left_to_gain_it_says_to_stop():
    found = advised(with_models(searched(space=SPACE | {"refit": True}), 0.7, student=0.9))
    assert [each.commands for each in found.values()] == [("dialsweep export s --to best",)]


def test_the_advice_to_stop_names_a_label_that_does_not_work():
    record = with_models(searched(space=SPACE | {"refit": True}), 0.7, student=0.9)
    (stop,) = advised(record).values()
    assert stop.title == "Stop here, but do not rely on 1 weak label."
    assert stop.reason.endswith("More labelled examples may mend bye (F1 42.0).")


def test_a_search_is_extended_by_as_many_trials_again_within_limits():
    assert [advice.more_trials(count) for count in (2, 20, 100)] == [10, 40, 140]


def test_a_model_that_loses_to_the_baseline_is_never_recommended():
    lost = with_models(searched(), baseline=0.95, verdict="worse")
    assert list(advised(lost)) == ["errors", "longer", "refit"]
    assert next(iter(advised(with_models(searched(rising), baseline=0.95)))) == "errors"


def test_an_unfinished_sweep_is_only_told_to_go_on():
    record = searched(rising)
    for state, kind in {"running": "wait", "interrupted": "resume"}.items():
        assert list(advised(record.model_copy(update={"state": state}))) == [kind]


def test_commands_are_quoted_and_never_name_a_folder_that_is_in_use(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "-it's $(my) sweep"
    Path(f"{name}-wider").mkdir()
    (command,) = advised(searched(rising), name)["widen"].commands
    assert shlex.split(command)[2:6] == ["--out", f"./{name}-wider-2", "--from", f"./{name}"]
    (on_cluster,) = advised(searched(rising), on_cluster=True)["widen"].commands
    assert "--cluster FILE" in on_cluster and "--from" not in on_cluster


@pytest.mark.parametrize(("high", "is_advised"), [(0.3, True), (0.35, False)])
def test_a_range_is_widened_only_as_far_as_the_schema_allows(high, is_advised):
    key, rates = "train.losses.dal.teacher_mask_rate", [0.05, high]
    record = searched(lambda params: 0.6 + params["model.dropout"])
    trials = [
        t.model_copy(update={"params": {key: t.params["model.dropout"]}}) for t in record.trials
    ]
    dal = {key: {"uniform": rates}, "train.losses.dal.student_mask_rate": 0.45}
    changes = {
        "trials": tuple(trials),
        "dimensions": {key: Distribution("uniform", tuple(rates))},
        "space": with_values(record.space, dal),
    }
    assert ("widen" in advised(record.model_copy(update=changes))) == is_advised


@pytest.mark.slow
@pytest.mark.parametrize("by_encoder", [False, True])
def test_run_ends_with_a_command_that_widens_the_range_and_keeps_the_trials(
    space, workers, tmp_path, by_encoder
):
    if by_encoder:
        first, second = space["model"]["encoder"], save_small_encoder(tmp_path / "second")
        space["model"]["encoder"] = {"choice": [first, second]}
        space["train"]["lr"] = {"by_encoder": {first: space["train"]["lr"], "other": 1e-3}}
    workers.follow(lambda job: [0.9 + math.log(job.recipe["train"]["lr"]) / 20] * 4)
    space["sweep"] |= {"search": "random", "trials": 24 if by_encoder else 8}
    out = tmp_path / "my sweep"
    old = dialsweep.run(space, out)["trials"]
    *_, reason, last = command_output("run", "--out", out).splitlines()
    assert "top of its range, 1.0e-3 to 0.03" in reason
    follow(last.removeprefix("Next:"))
    new = dialsweep.status(tmp_path / "my sweep-wider")["trials"]
    assert [each["params"] for each in new[: len(old)]] == [each["params"] for each in old]
    assert len(workers.runs()) == len(new) > len(old)
    assert max(each["params"][LR] for each in new) > 3e-2


def test_the_command_for_more_trials_runs(space, workers, out):
    workers.follow(lambda job: [0.1, 0.2, 0.3, 0.4])
    dialsweep.run(space, out, trials=2)
    follow(advised(SweepFolder(out).read(), out)["trials"].commands[0])
    assert len(dialsweep.status(out)["trials"]) == 10


def test_a_sweep_that_never_learnt_its_dev_set_is_told_to_refit(config, workers, out):
    dialsweep.run(config, out, trials=1, overrides={"train.epochs": 1})
    follow(advised(SweepFolder(out).read(), out)["refit"].commands[0])
    assert dialsweep.status(f"{out}-refit")["estimate"]["by"] == "dev"
    assert "refit" not in advised(SweepFolder(Path(f"{out}-refit")).read(), f"{out}-refit")


@pytest.mark.slow
def test_a_sweep_without_labels_of_the_new_domain_is_told_how_to_get_some(
    config, workers, out, monkeypatch
):
    monkeypatch.chdir(out.parent)
    shutil.copyfile(config["data"]["dev"], "labelled.jsonl")
    old_domain = {key: config["data"][key] for key in ("train", "unlabeled")}
    config["data"] = old_domain | {"dev": config["data"]["test"]}
    dialsweep.run(config | {"choose_by": "unlabeled"}, out, overrides={"train.epochs": 1})
    found = advised(SweepFolder(out).read(), "sweep")
    ask, train_on_them = found["suggest"].commands
    follow(ask)
    with Path("ask.csv").open(encoding="utf-8-sig") as file:
        rows = [row | {"acts": row["ask"] and "inform"} for row in csv.DictReader(file)]
    with Path("ask.csv").open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    follow(train_on_them)
    assert "target" in workers.runs()[-1].shards
    again = advised(SweepFolder(Path("sweep-labelled")).read(), "sweep-labelled")["suggest"]
    assert again.commands[1].endswith("'data.target=[ask.csv, ask-2.csv]'")
    follow(found["label"].commands[0])
    assert dialsweep.status("sweep-measured")["estimate"]["by"] == "cross-validation"


def printed(folder):
    """The commands of "What next", which must be the same in the terminal and on the page."""
    lines = re.findall(r"^(?:Next|Or|Then): +(.*)", command_output("status", folder), re.MULTILINE)
    page = dialsweep.write_report(folder).read_text().split('id="next"')[1].split("</section>")[0]
    on_page = re.findall(r"<pre.*?>(.*?)</pre>", re.sub("</?span>", "", page))
    assert list(map(html.unescape, on_page)) == lines
    return lines


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "kinds"),
    [
        ({LR: 1e-7}, ["errors", "longer", "refit"]),
        ({"sweep.search": "grid"}, ["seeds"]),
        ({"sweep.search": "grid", "sweep.seeds": 3}, ["table"]),
    ],
)
def test_each_command_of_what_next_runs_as_it_is_printed(config, workers, tmp_path, changes, kinds):
    out, short = tmp_path / "my sweep's", {"train.epochs": 1, "train.evaluations": 1}
    dialsweep.run(with_spans(config, "slu"), out, overrides=short | changes)
    assert list(advised(SweepFolder(out).read(), out)) == kinds
    for command in printed(out):
        follow(command)
    if "longer" in kinds:
        assert {job.recipe["train"]["epochs"] for job in workers.runs()} == {1, 2}
    assert len(dialsweep.status(out)["trials"]) == (3 if "sweep.search" in changes else 1)


def test_the_commands_that_resume_and_wait_run_as_printed(space, workers, out):
    def interrupt(job, event):
        if job.name == "trial-1":
            raise KeyboardInterrupt

    space["train"] |= {"epochs": 1, "evaluations": 1, "lr": {"choice": [1e-2, 2e-2]}, "losses": {}}
    workers.follow(lambda job: [job.recipe["train"]["lr"]])
    workers.after_event = interrupt
    with pytest.raises(KeyboardInterrupt):
        dialsweep.run(space, out, trials=2)
    with SweepFolder(out).lock():
        running = SweepFolder(out).read().model_copy(update={"state": "running"})
        assert "trial" in follow(advised(running, out)["wait"].commands[0])
    workers.after_event = lambda job, event: None
    follow(*printed(out))
    assert dialsweep.status(out)["state"] == "finished"


@pytest.mark.slow
def test_a_sweep_that_diverged_is_told_a_rate_that_works(space, workers, out):
    with pytest.raises(dialsweep.SweepFailed):
        dialsweep.run(space, out, trials=1, overrides={LR: 1e30, "train.epochs": 1})
    follow(advised(SweepFolder(out).read(), out)["mend"].commands[0])
    assert dialsweep.status(f"{out}-slower")["state"] == "finished"


def test_each_model_on_the_page_has_the_command_and_the_config_that_give_it(
    space, workers, out, monkeypatch
):
    monkeypatch.chdir(out.parent)
    space["train"]["epochs"] = {"by_encoder": {space["model"]["encoder"]: 1, "other": 9}}
    space["distill"] = {"teachers": 1, "students": {"-it's small": {"model.layers": 1}}}
    status, names = dialsweep.run(space, out, trials=1), []
    for part in (out / "report.html").read_text().split('<div class="model">')[1:]:
        command, config = (
            html.unescape(re.sub("</?span>", "", each))
            for each in re.findall(r"<pre.*?>(.*?)</pre>", part, re.DOTALL)[:2]
        )
        names.append("-it's small" if "student" in follow(command) else "winner")
        Path("shown.yaml").write_text(config)
        written = Path(shlex.split(command)[-1], "config.yaml")
        assert open_space("shown.yaml").default == open_space(written).default
    assert len(list(Path().glob("best*/model"))) == 2  # neither has replaced the other
    assert names[0] == status["exported"] and sorted(names) == ["-it's small", "winner"]


def test_status_and_report_start_without_torch(tmp_path):
    folder = shutil.copytree(
        Path(__file__).parents[1] / "released/c96bb37/finished", tmp_path / "s"
    )
    code = (
        "import sys; from dialsweep.cli.commands import app\n"
        "for verb in ('status', 'report'): app([verb, sys.argv[1]], standalone_mode=False)\n"
        "assert 'dialsweep.config.space' in sys.modules\n"
        "assert not {'torch', 'transformers', 'ray'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code, folder], check=True)
