"""What a user reads of a sweep whose model has learnt every label."""

from pathlib import Path

import pytest

import dialsweep
from dialsweep.cli import printing
from dialsweep.data.sets import Sets
from dialsweep.models.mistakes import errors_by_label
from dialsweep.record import offers
from dialsweep.record.folder import SweepFolder
from dialsweep.report import importance, verdicts, words
from dialsweep.report.words import percent
from dialsweep.sweep.monitor.wandb import result
from tests.report.records import searched
from tests.report.test_words import page_text
from tests.stages.test_refit import Killed, held_out, target  # noqa: F401
from tests.support import command_output, read_lines, write_lines


@pytest.fixture
def untested(target):  # noqa: F811
    del target["data"]["test"]
    return target


def test_the_estimate_leads_and_a_student_has_only_its_agreement(untested, workers, out, capsys):
    dialogues = read_lines(untested["data"]["target"])
    dialogues[0]["turns"][0]["acts"] = ["only-once"]
    write_lines(untested["data"]["target"], dialogues)
    untested["adapt"]["losses"] = {"mtl": {"enabled": {"choice": [True, False], "default": True}}}
    untested["distill"] = {"students": {"small": {"adapt": False, "model.layers": 1}}}
    status = dialsweep.run(untested, out, trials=2)
    said, folder = capsys.readouterr().err, SweepFolder(out)
    record, estimate = folder.read(), status["estimate"]
    low, high = map(percent, estimate["interval"])
    figure = f"stimated F1 {percent(estimate['score'])} (95% interval {low} to {high})"
    agreement = f"{percent(status['models'][1]['agreement'])}% agreement with the winner"
    assert "trial 0 fold 2 of 3: cross-validated F1" in said
    assert f"student “small” complete: {agreement}" in said
    assert "every label complete: cross" not in said

    text, page = printing.status(record, "text", folder), page_text(record)
    first = next(iter(verdicts.bad_news(record)), f"E{figure}.")
    assert f"<h1>{first}</h1>" in page and "Learning curves" not in page
    assert "<dt><code>adapt.mtl</code>" in page and "<dt><code>adapt.lr</code>" in page
    summary = result.summary(record)
    assert (summary["result"], summary["estimate"]) == (first, estimate)
    assert summary["models/small/dev"] is None
    winner = dialsweep.export(out, out / "winner")
    card = Path(winner["model"], "README.md").read_text()
    assert winner["score"] == estimate["score"] and "8 steps of STL" in card
    for each in (said, text, page, card):
        assert figure in each and f"macro-F1 there is {percent(estimate['macro_f1'])}" in each
        assert f"{estimate['turns']} turns in {estimate['dialogues']} dialogues" in each
        assert f"{estimate['never_held_out']} turns must always be trained on" in each
        assert "which had the same labels (macro-F1" in each
        assert not any(wrong in each for wrong in ("dev F1", "dev set", "on dev", "old domain"))

    student = dialsweep.export(out, out / "small", model="small")
    assert (student["score"], student["summary"]) == (None, agreement)
    first_line = Path(student["config"]).read_text().splitlines()[0]
    card = Path(student["model"], "README.md").read_text()
    trained = command_output("train", student["config"], "--out", out / "again")
    for each in (first_line, card, trained):
        assert agreement in each and "F1" not in each
    trained = dialsweep.train(winner["config"], out / "again")
    assert trained["score"] == status["trials"][status["best"]]["score"]
    assert "for this config, before its model learnt" in printing.trained(trained)


def test_the_examples_are_the_held_out_errors(untested, workers, out):
    dialogues = read_lines(untested["data"]["target"])
    dialsweep.run(untested, out, trials=1)
    record, rows = SweepFolder(out).read(), held_out(out).rows
    wrong = set()
    for number, dialogue in enumerate(dialogues):
        turns = [turn for turn in dialogue["turns"] if "acts" in turn]
        for turn, row in zip(turns, (r for r in rows if r.dialogue == number), strict=True):
            right, given = set(turn["acts"]), {item.label for item in row.items}
            wrong.add(repr((turn["text"], sorted(right - given), sorted(given - right))))
    errors, labels = errors_by_label(SweepFolder(out), record), held_out(out).tally().by_label()
    assert errors[0].label == min(
        labels, key=lambda k: (not labels[k]["support"], labels[k]["f1"], k)
    )
    for each in errors:
        own = labels[each.label]
        assert each.missed == round(own["support"] * (1 - own["recall"])) and each.examples
        for mistake in each.examples:
            assert each.label in mistake.missed + mistake.spurious
            assert (
                repr((mistake.text.partition(": ")[2], mistake.missed, mistake.spurious)) in wrong
            )


def test_with_a_test_set_the_labels_and_errors_are_the_exports_own(target, workers, out):  # noqa: F811
    dialsweep.run(target, out, trials=1)
    record, model = SweepFolder(out).read(), dialsweep.export(out, out / "best")["model"]
    labels = dialsweep.load(model).evaluate(target["data"]["test"])["labels"]
    assert offers.exported(record).label_scores() == ("test", labels)
    for each in (errors := errors_by_label(SweepFolder(out), record)):
        own = labels[each.label]
        assert each.missed == round(own["support"] * (1 - own["recall"]))
    assert errors and "test set, with the worst first. They are those of the winner." in page_text(
        record
    )


@pytest.mark.parametrize(
    ("suggested", "reason"),
    [(12, "came from `suggest`"), (11, "Only one dialogue"), (0, "No labelled turn of it")],
)
def test_without_an_estimate_it_says_what_it_cannot_tell(
    untested, workers, out, monkeypatch, suggested, reason
):
    make, hard = Sets._make_folds, {"suggested": list(range(suggested))}
    monkeypatch.setattr(Sets, "_make_folds", lambda *given: make(*given).model_copy(update=hard))
    dialsweep.run(
        untested | ({} if suggested else {"choose_by": "dev", "refit": True}), out, trials=1
    )
    record, exported = SweepFolder(out).read(), dialsweep.export(out, out / "best")
    assert "cannot tell how well" in verdicts.headline(record) and exported["score"] is None
    card = Path(exported["model"], "README.md").read_text().replace("\\", "")
    text = printing.status(record, "text", SweepFolder(out))
    assert reason in text and reason in card and reason in page_text(record)
    assert f"| Score | {words.NO_SCORE} |" in card and "estimated" not in text
    assert "Label a sample of the new domain" in text


def test_a_sweep_that_stopped_before_its_refit_has_no_model(untested, workers, out):
    def kill(job, event):
        if job.stage == "refit":
            raise Killed

    workers.after_event = kill
    with pytest.raises(Killed):
        dialsweep.run(untested, out, trials=1)
    assert offers.exported(record := SweepFolder(out).read()) is None
    assert "leads so far" in page_text(record) and "leads so far" in printing.status(record, "text")
    with pytest.raises(dialsweep.InputError, match=r"has no model yet.*Resume it"):
        dialsweep.export(out, out / "best")


@pytest.mark.slow
def test_the_graph_is_not_scored_on_turns_that_the_model_learnt(untested, workers, out):
    dialsweep.run(untested, out, trials=1)
    shown = command_output("export", out, "--to", out / "best", "--onnx")
    table = [line.split()[:2] for line in shown.split("\n\n")[1].splitlines()]
    assert table == [["form", "agreement"], ["torch", "100.0"], ["fp32", "100.0"]]


def test_a_trials_score_is_that_of_all_its_folds_so_far():
    record = searched(curve=(0.1, 0, -0.1, -0.2), choose_by="target", rungs=(2,))
    assert all(score == trial.scores[1] for trial, score in importance.comparable(record))
