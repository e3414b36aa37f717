"""report.html: one file, which loads nothing from anywhere."""

from dataclasses import dataclass
from pathlib import Path

import jinja2
from plotly.offline import get_plotlyjs

from dialsweep.config.yaml_file import dump_yaml
from dialsweep.core.criterion import METRIC_NAMES
from dialsweep.record import offers
from dialsweep.record.configs import config_of
from dialsweep.record.model import Record
from dialsweep.record.status import findings
from dialsweep.report import analysis, figures, glossary, importance, tables, verdicts, words
from dialsweep.report.advice import what_next
from dialsweep.report.commands import Commands
from dialsweep.storage.files import write_file

REPORT = "report.html"


@dataclass(frozen=True)
class Mistake:
    """A turn that the model got wrong, for a report that was asked to hold text."""

    context: str
    text: str
    missed: list[str]
    spurious: list[str]


@dataclass(frozen=True)
class LabelErrors:
    """How often one label was missed and wrongly added, with a few of those turns."""

    label: str
    missed: int
    spurious: int
    examples: list[Mistake]


def _tone(record: Record) -> str:
    """The colour of the verdict's box, which follows its worst news."""
    if record.state == "failed" or verdicts.bad_news(record):
        return "worse"
    results = [*offers.comparisons(record, offers.exported(record)), record.confirmation]
    found = {each.verdict for each in results if each}
    return next((each for each in ("worse", "unclear", "better") if each in found), "unclear")


def _trial_summaries(record: Record) -> list[str]:
    """What the page says of a chosen trial, so that a chart far from the table is enough."""
    summaries = []
    for trial in record.trials:
        score = f", {words.score_words(record, trial)}" * bool(trial.scores)
        state = words.state_name(trial.state, is_live=record.state == "running")
        summaries.append(f"Trial {trial.trial}: {state}{score}. {words.run_settings(trial)}")
    return summaries


def render_page(record: Record, commands: Commands, errors: list[LabelErrors] | None = None) -> str:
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
    exported = offers.exported(record)
    errors_on, labels = analysis.label_scores(exported) if exported else (None, {})
    models = sorted(offers.models(record), key=lambda each: each != exported)
    trees = {each.name: config_of(commands.folder, record, each.entry).to_tree() for each in models}
    return templates.get_template("page.html").render(
        record=record,
        words=words,
        verdicts=verdicts,
        METRIC_NAMES=METRIC_NAMES,
        commands=commands,
        findings=findings(record),
        tone=_tone(record),
        advice=what_next(record, commands, influences),
        exported=exported,
        models_table=tables.models_table(record),
        configs={name: dump_yaml(tree) for name, tree in trees.items()},
        table=tables.main_table(record),
        summaries=_trial_summaries(record),
        figures=charts,
        panels=panels,
        compared=len(analysis.comparable(record)),
        fewest_trials=importance.FEWEST_TRIALS,
        compared_at=analysis.common_evaluation(record),
        errors_on=errors_on,
        labels=tables.label_table(labels),
        confusions=tables.confusion_table(record),
        glossary=glossary,
        errors=errors,
        plotly=get_plotlyjs() if charts else "",
    )


def write_page(record: Record, commands: Commands, errors: list[LabelErrors] | None = None) -> Path:
    file = commands.folder / REPORT
    write_file(file, render_page(record, commands, errors).encode())
    return file
