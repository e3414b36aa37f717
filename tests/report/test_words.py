"""What the terminal, the page and the card say of the same record."""

import csv
import json
import re
from pathlib import Path

import pytest

from benchmarks.records import LR, RATE, SWITCH
from dialsweep.cli import printing
from dialsweep.core.scoring import Breakdown, Item
from dialsweep.data.nouns import nouns_for
from dialsweep.record import offers
from dialsweep.record.folder import SweepFolder
from dialsweep.record.ledger import Ledger
from dialsweep.record.model import OUT_OF_TIME, Result
from dialsweep.record.status import status
from dialsweep.report import tables, verdicts
from dialsweep.report.commands import Commands
from dialsweep.report.page import render_page
from dialsweep.training.predictions import Candidate, Prediction, Predictions
from tests.report.records import label_scores, searched, with_models


def page_text(record):
    page = render_page(record, Commands(Path("s")))
    return page[page.index("<body>") : page.index("<script>")]


@pytest.mark.parametrize("verdict", ["worse", "unclear"])
def test_scoring_below_the_baseline_is_said_first_everywhere(verdict):
    record = with_models(searched(), baseline=0.95, student=0.9, verdict=verdict)
    first = verdicts.headline(record)
    assert ("loses to the linear" if verdict == "worse" else "scores below the linear") in first
    assert printing.status(record, "text").startswith(first)
    assert f"<h1>{first}</h1>" in page_text(record)
    assert verdicts.card_findings(record, offers.exported(record))[0] == first


@pytest.mark.parametrize(
    ("linear", "crf", "loser"), [(0.7, 0.6, "the CRF"), (0.9, 0.4, "the linear")]
)
def test_a_loss_on_either_head_is_said_first_and_advised_on(linear, crf, loser):
    record = with_models(searched(), linear, crf=crf)
    head = "slots" if "CRF" in loser else "intents"
    first = f"The model to export, the winner, loses to {loser} baseline on {head}."
    text = printing.status(record, "text", SweepFolder(Path("s")))
    assert text.startswith(first) and f"<h1>{first}</h1>" in page_text(record)
    assert verdicts.card_findings(record, offers.exported(record))[0] == first
    assert f"Do not prefer this model to {loser} baseline on {head}." in text
    assert "Train for longer" in text and " beats the " in text
    fields = status(record)
    assert fields["baseline_comparison"]["baseline"] == "linear"
    assert [each["verdict"] for each in fields["baseline_comparisons"]] == ["worse", "better"]


@pytest.mark.parametrize(("baseline", "how"), [(0.85, "loses to"), (0.7, "beats")])
def test_a_card_gives_its_own_models_scores_and_no_others(baseline, how):
    record = with_models(searched(), baseline, student=0.9)
    winner, student = (verdicts.card_findings(record, each) for each in offers.models(record))
    assert winner[0] == f"This model, the winner, {how} the linear baseline."
    assert " 80.0 for the model" in winner[1] and " 90.0 for the model" in student[1]
    assert not any(word in line for line in winner for word in ("90.0", "student"))
    assert not any(word in line for line in student for word in ("80.0", "Trial"))


def test_a_student_that_there_was_no_time_for_is_not_called_a_failure():
    ledger = Ledger(with_models(searched(), baseline=0.7))
    ledger.added(Result(name="s", stage="distill", title="student small", role="model"))
    ledger.failed("s", OUT_OF_TIME, can_retry=True)
    text = printing.status(ledger.record, "text", SweepFolder(Path("s")))
    assert "Student small was put off" in text and "fail" not in text
    assert text.endswith("Next:   dialsweep run --out s")


def test_an_unfinished_sweep_that_is_behind_the_baseline_says_so_first():
    def headline(**options):
        record = with_models(searched(), **options)
        unfinished = {"state": "interrupted", "baseline_comparisons": ()}
        return verdicts.headline(record.model_copy(update=unfinished))

    assert headline(baseline=0.95).startswith("So far the linear baseline is ahead: 95.0")
    assert "leads so far" in headline(baseline=0.5)


def test_without_a_confirmation_the_baselines_verdict_leads_and_findings_reach_everyone():
    record = with_models(searched(), baseline=0.7, student=0.9)
    assert verdicts.headline(record).endswith(
        "the student named “small”, beats the linear baseline."
    )
    card = verdicts.card_findings(record, offers.exported(record))
    for shown in (page_text(record), printing.status(record, "text"), card):
        assert "The student learnt from a blend." in shown
    assert status(record)["findings"] == ["The student learnt from a blend."]


def test_a_students_dev_score_comes_with_a_warning_and_the_winners_card_has_none():
    record, warning = with_models(searched(), baseline=0.7, student=0.9), "dev chose the runs"
    winner, student = (" ".join(verdicts.card_findings(record, m)) for m in offers.models(record))
    assert all(warning in each for each in (page_text(record), student))
    assert warning not in winner


def test_each_baseline_has_a_score_only_in_the_column_of_its_head():
    table = tables.models_table(with_models(searched(), baseline=0.7, crf=0.6))
    columns = dict(zip(table.header, zip(*table.rows, strict=True), strict=True))
    assert columns["test F1"] == ("70.0", "", "")
    assert columns["test intents"] == ("80.0", "70.0", "")
    assert columns["test slots"] == ("50.0", "", "60.0")


def test_choosing_without_labels_gives_no_verdict_and_calls_no_score_an_f1():
    record = with_models(searched(choose_by="unlabeled", held_out=True), baseline=0.7)
    untested = [each for each in record.results if each.role != "measurement"]
    record = record.model_copy(
        update={"baseline_comparisons": (), "test_readings": (), "results": tuple(untested)}
    )
    text = printing.status(record, "text", SweepFolder(Path("s")))
    assert "cannot tell how well the model does" in verdicts.headline(record)
    assert "dialsweep suggest s --count 50 --to ask.csv" in text
    assert "F1" not in text
    ahead = with_models(searched(choose_by="unlabeled", labels=label_scores(26)), baseline=0.93)
    ahead = ahead.model_copy(update={"baseline_comparisons": (), "test_readings": ()})
    first = "The linear baseline is ahead in the old domain: 93.0 against"
    assert printing.status(ahead, "text").startswith(first)
    assert verdicts.card_findings(ahead, offers.exported(ahead))[0].startswith(first)
    assert "only 26 labels" in page_text(ahead) and "dev set of the old domain" in page_text(ahead)
    assert "dev F1" not in render_page(record, Commands(Path("s")))


def test_a_user_who_gave_intents_and_utterances_reads_of_them():
    nouns = nouns_for(dialogues=50, turns=50)
    record = searched(held_out=True, nouns=nouns, task="acts", losses={})
    record = with_models(record, baseline=0.7, student=0.9)
    page, text = page_text(record), printing.status(record, "text", SweepFolder(Path("s")))
    assert "The weakest intents" in page and "50 utterances" in text
    prose = re.sub(r"<pre.*?</pre>|earlier turns", "", page + text, flags=re.DOTALL)
    assert not re.findall(r"\b(?:acts?|turns?|dialogues?)\b", prose)


def test_a_sweep_without_a_finished_trial_has_no_winner_yet():
    record = searched().model_copy(update={"state": "running", "trials": ()})
    for text in (page_text(record), printing.status(record, "text")):
        assert "no winner yet" in text
        assert "chose the winner" not in text


def test_the_weakest_labels_are_those_of_the_model_to_export():
    record = with_models(searched(labels=label_scores(inform=0.1, bye=0.9)), 0.7, student=0.9)
    table = page_text(record).split('id="labels"')[1].split("</table>")[0]
    assert re.findall(r"<tr><td>(\w+)", table) == ["bye", "inform", "unseen"]
    assert "42.0" in table and "small" in table


def test_a_confusion_is_a_label_missed_and_another_given_in_the_same_place():
    yes, thanks, bye = (Item("intent", label) for label in ("yes", "thanks", "bye"))
    city, there = Item("slot", "city", 0, 2, 6), Item("slot", "name", 0, 8, 9)
    judged = [
        ([yes, bye], [thanks, bye]),
        ([yes, city], [thanks, city._replace(label="name")]),
        ([yes, city], [there]),
    ]
    rows = [
        Prediction(0, gold, [Candidate(each.group, each, 1, True) for each in said], 0.5)
        for gold, said in judged
    ]
    assert Predictions(rows, Breakdown(prefixed=True)).confusions() == [
        {"label": "intent:yes", "taken_for": "intent:thanks", "count": 2},
        {"label": "slot:city", "taken_for": "slot:name", "count": 1},
    ]


def test_the_csv_keeps_its_columns_and_adds_exact_ones():
    record = searched()
    header, *rows = csv.reader(printing.status(record, "csv").splitlines())
    assert header[:6] == ["trial", "state", "dev F1", "evals", "time", "settings"]
    for row in (dict(zip(header, row, strict=True)) for row in rows):
        trial = record.trials[int(row["trial"])]
        assert (row["state"], float(row["seconds"])) == (trial.state, trial.seconds)
        for key in (LR, SWITCH, RATE):
            assert json.loads(row[key] or "null") == trial.params.get(key)
    assert tables.Table(["a"], [["-1e-05"], ["-1+1"]], set()).as_csv() == "a\n-1e-05\n'-1+1"


def test_a_stopped_trial_has_one_name_and_a_narrow_table_loses_nothing():
    record = searched()
    for text in (page_text(record), printing.status(record, "text")):
        assert "stopped early" in text and "pruned" not in text
    table = tables.leaderboard(record)
    assert max(map(len, table.as_text(80).splitlines())) <= 80
    assert table.as_text(80).split() == table.as_text().split()
