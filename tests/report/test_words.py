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
from dialsweep.report import analysis, glossary, tables, verdicts
from dialsweep.report.commands import Commands
from dialsweep.report.page import render_page
from dialsweep.training.predictions import Candidate, Prediction, Predictions
from tests.report.records import label_scores, searched, with_models, with_seeds

RELEASED = Path(__file__).parents[1] / "released/c96bb37"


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


@pytest.mark.parametrize("spans", [False, True])
@pytest.mark.parametrize(("baseline", "how"), [(0.95, "below"), (0.85, "below"), (0.7, "above")])
def test_a_card_gives_its_own_models_scores_and_no_others(baseline, how, spans):
    record = with_models(searched(), baseline, student=0.9, spans=spans)
    winner, student = (verdicts.card_findings(record, each) for each in offers.models(record))
    assert winner[0] == f"This model, the winner, scores {how} the linear baseline."
    assert ": 80.0 for the model" in winner[1] and ": 90.0 for the model" in student[1]
    assert not any(word in line for line in winner for word in ("90.0", "60.0", "student"))
    assert not any(word in line for line in student for word in ("80.0", "50.0", "Trial"))
    assert ("This model's F1 on test is 50.0." in winner) == spans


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
        unfinished = {"state": "interrupted", "baseline_comparison": None}
        return verdicts.headline(record.model_copy(update=unfinished))

    assert headline(baseline=0.95).startswith("So far the linear baseline is ahead: dev F1 95.0")
    assert "leads so far" in headline(baseline=0.5)
    assert "leads so far" in headline(baseline=0.95, spans=True)


def test_without_a_confirmation_the_baselines_verdict_leads_and_findings_reach_everyone():
    record = with_models(searched(), baseline=0.7, student=0.9)
    assert verdicts.headline(record).endswith(
        "the distilled student “small”, beats the linear baseline."
    )
    card = verdicts.card_findings(record, offers.exported(record))
    for shown in (page_text(record), printing.status(record, "text"), card):
        assert "The student learnt from a blend." in shown
    assert status(record)["findings"] == ["The student learnt from a blend."]


def test_a_students_dev_score_comes_with_a_warning_and_the_winners_card_has_none():
    record, warning = with_models(searched(), baseline=0.7, student=0.9), "dev chose its teachers"
    winner, student = (" ".join(verdicts.card_findings(record, m)) for m in offers.models(record))
    assert all(warning in each for each in (page_text(record), student))
    assert warning not in winner


def test_a_baseline_is_set_against_a_tagger_without_slots():
    record = with_models(searched(), baseline=0.7, spans=True)
    table = tables.models_table(record)
    assert table.header[1:4] == ["dev F1", "test F1", "test without slots"]
    assert [row[2:4] for row in table.rows] == [["50.0", "80.0"], ["", "70.0"]]
    assert table.rows[1][1] == ""


def test_choosing_without_labels_gives_no_verdict_and_calls_no_score_an_f1():
    record = with_models(searched(choose_by="unlabeled", held_out=True), baseline=0.7)
    untested = [each for each in record.results if each.role != "measurement"]
    record = record.model_copy(
        update={"baseline_comparison": None, "test_readings": (), "results": tuple(untested)}
    )
    text = printing.status(record, "text", SweepFolder(Path("s")))
    assert "cannot tell how well the model does" in verdicts.headline(record)
    assert "dialsweep suggest s --count 50 --to ask.csv" in text
    assert "F1" not in text
    ahead = with_models(searched(choose_by="unlabeled", labels=label_scores(26)), baseline=0.93)
    ahead = ahead.model_copy(update={"baseline_comparison": None, "test_readings": ()})
    first = "The linear baseline is ahead in the old domain: old-domain score 93.0 against"
    assert printing.status(ahead, "text").startswith(first)
    assert verdicts.card_findings(ahead, offers.exported(ahead))[2].startswith(first)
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


def test_labels_are_worst_first_over_the_winners_seeds():
    record = searched(labels=label_scores(a=0.9, b=0.5, c=0.7) | label_scores(0, unseen=0.0))
    record = with_seeds(record, label_scores(a=0.1, b=0.9, c=0.7))
    rows = tables.weakest_labels_table(analysis.winners_runs(record)).rows
    assert [row[0] for row in rows] == ["a", "b", "c", "unseen"]
    assert (rows[0][3], rows[0][5]) == ("50.0", "10.0–90.0")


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


def test_a_released_sweeps_losses_are_explained_too():
    found = (
        glossary.setting_terms(SweepFolder(RELEASED / n).find()) for n in ("finished", "killed")
    )
    assert [list(each) for each in found] == [["dal", "lr"], ["mtl", "lr"]]
