"""report.html: one file, which loads nothing from anywhere."""

from dataclasses import dataclass
from pathlib import Path

import jinja2
from plotly.offline import get_plotlyjs

from dialsweep.config.yaml_file import dump_yaml
from dialsweep.record import offers
from dialsweep.record.model import Record
from dialsweep.report import analysis, figures, glossary, importance, tables, words
from dialsweep.report.advice import setting_name, what_next
from dialsweep.report.commands import Commands
from dialsweep.report.config import config_tree
from dialsweep.storage.files import write_file

REPORT = "report.html"


@dataclass(frozen=True)
class Mistake:
    """A dev turn that the model got wrong, for a report that was asked to hold text."""

    context: str
    text: str
    missed: list[str]
    spurious: list[str]


def _tone(record: Record) -> str:
    """The colour of the verdict's box, which follows its headline."""
    if record.state == "failed" or words.loses_to_baseline(record):
        return "worse"
    result = record.baseline_comparison if words.baseline_leads(record) else record.confirmation
    return result.verdict if result else "unclear"


def _winners_config(record: Record, folder: Path) -> str | None:
    if (best := record.best) is None or best.row:
        return None
    return dump_yaml(config_tree(record, record.best_run(best.trial) or best, folder))


def _trial_summaries(record: Record) -> list[str]:
    """What the page says of a chosen trial, so that a chart far from the table is enough."""
    summaries = []
    for trial in record.trials:
        score = f", {record.criterion.name} {words.percent(trial.score)}" * bool(trial.scores)
        state = words.state_name(trial.state, is_live=record.state == "running")
        summaries.append(f"Trial {trial.trial}: {state}{score}. {words.run_settings(trial)}")
    return summaries


def render_page(record: Record, commands: Commands, mistakes: list[Mistake] | None = None) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("dialsweep.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    influences = importance.influences(record)
    charts = {draw.__name__: figure for draw in figures.FIGURES if (figure := draw(record))}
    panels = {}
    for number, each in enumerate(influences):
        if figure := figures.score_against(record, each.setting):
            charts[name := f"setting-{number}"], panels[name] = figure, each
    label_runs = [run for run in analysis.winners_runs(record) if run.labels]
    return templates.get_template("page.html").render(
        record=record,
        words=words,
        commands=commands,
        tone=_tone(record),
        advice=what_next(record, commands, influences),
        exported=offers.exported(record),
        models=offers.models(record),
        models_table=tables.models_table(record),
        config=_winners_config(record, commands.folder),
        table=tables.main_table(record),
        summaries=_trial_summaries(record),
        figures=charts,
        panels=panels,
        setting_name=setting_name,
        compared=len(importance.scored_trials(record)),
        fewest_trials=importance.FEWEST_TRIALS,
        compared_at=analysis.common_evaluation(record),
        label_runs=len(label_runs),
        labels=tables.weakest_labels_table(label_runs),
        confusions=tables.confusion_table(record),
        savings=analysis.savings(record),
        terms=glossary.terms(record),
        setting_terms=glossary.setting_terms(record),
        mistakes=mistakes,
        plotly=get_plotlyjs() if charts else "",
    )


def write_page(record: Record, commands: Commands, mistakes: list[Mistake] | None = None) -> Path:
    file = commands.folder / REPORT
    write_file(file, render_page(record, commands, mistakes).encode())
    return file
