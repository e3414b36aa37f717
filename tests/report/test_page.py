import pytest

import dialsweep
from dialsweep.record.folder import SweepFolder
from dialsweep.report import tables
from tests.report.browser import visit
from tests.support import read_lines, with_spans, write_lines

MARKUP = "<script>document.title='hacked'</script>"


def shown(browser, file):
    """The page's text, and the number of marks in each plot."""
    visit(browser, file)
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert browser.title.endswith("dialsweep report")
    plots = browser.find_elements("css selector", ".plot")
    marks = {p.get_attribute("id"): len(p.find_elements("css selector", ".point")) for p in plots}
    return browser.find_element("tag name", "body").text, marks


@pytest.mark.slow
def test_every_plot_draws_and_markup_stays_text(space, workers, out, browser):
    for key in ("train", "dev"):
        dialogues = read_lines(space["data"][key])
        dialogues[0]["turns"][0] |= {"acts": ["<script>"], "text": MARKUP}
        write_lines(space["data"][key], dialogues)
    space["data"]["test"] = {"<b>far</b>": space["data"]["test"]}
    space["sweep"]["confirm"] = {"finalists": 1, "seeds": 2}
    dialsweep.run(space, out, trials=8)
    text, marks = shown(browser, out / "report.html")
    charts = {"curves", "scores_by_trial", "setting-0", "setting-1"}
    assert marks.keys() == charts
    assert min(marks.values()) >= 2
    assert text.index("defaults") < text.index("Leaderboard")
    assert "<script>" in browser.find_element("id", "labels").get_attribute("textContent")
    assert "on <b>far</b> over 2 fresh seeds" in text
    assert MARKUP not in text
    assert MARKUP in shown(browser, dialsweep.write_report(out, examples=True))[0]


@pytest.mark.slow
def test_a_grid_and_a_failed_sweep_have_reports(space, workers, tmp_path, browser):
    grid = {"train.lr": 1e-2, "sweep.search": "grid", "sweep.rows": {MARKUP: {}}, "sweep.seeds": 2}
    dialsweep.run(space, tmp_path / "grid", overrides=grid)
    text, _ = shown(browser, tmp_path / "grid/report.html")
    assert f"{MARKUP} +mtl 2 " in text
    assert " ± " in text
    with pytest.raises(dialsweep.SweepFailed):
        dialsweep.run(space, tmp_path / "failed", trials=2, overrides={"train.lr": 1e30})
    assert "every trial failed" in shown(browser, dialsweep.write_report(tmp_path / "failed"))[0]


@pytest.mark.parametrize(("task", "label"), [("slu", "last="), ("csrl", " ARG1=")])
def test_the_span_tasks_sweep_export_and_show_their_errors(space, workers, out, task, label):
    dialsweep.run(with_spans(space, task), out, trials=2)
    best = dialsweep.export(out, out / "best")
    header = tables.models_table(SweepFolder(out).read()).header
    assert ({"test intents", "test slots"} <= set(header)) == (task == "slu")
    assert dialsweep.load(best["model"]).evaluate(space["data"]["dev"])["f1"] == best["score"]
    page = dialsweep.write_report(out, examples=True).read_text()
    assert label in page.split('id="mistakes"')[1].split("</section>")[0]
