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
from dialsweep.report import figures, glossary, importance, tables, verdicts, words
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


def render_page(record: Record, commands: Commands, errors: list[LabelErrors] | None = None) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("dialsweep.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    influences, drawings = importance.influences(record), (figures.curves, figures.scores_by_trial)
    charts = {draw.__name__: figure for draw in drawings if (figure := draw(record))}
    panels = {}
    for number, each in enumerate(influences):
        if figure := figures.score_against(record, each.setting):
            charts[name := f"setting-{number}"], panels[name] = figure, each
    exported = offers.exported(record)
    errors_on, labels = exported.label_scores() if exported else (None, {})
    output = exported.measurement.output if exported and exported.measurement else {}
    confused = [[c["label"], c["taken_for"], str(c["count"])] for c in output.get("confusions", ())]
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
        advice=what_next(record, commands),
        exported=exported,
        models_table=tables.models_table(record),
        configs={name: dump_yaml(tree) for name, tree in trees.items()},
        table=tables.main_table(record),
        figures=charts,
        panels=panels,
        importance=importance,
        errors_on=errors_on,
        labels=tables.label_table(labels),
        confusions=tables.Table(["right label", "taken for", "times"], confused, {2}),
        glossary=glossary,
        errors=errors,
        plotly=get_plotlyjs() if charts else "",
    )


def write_page(record: Record, commands: Commands, errors: list[LabelErrors] | None = None) -> Path:
    file = commands.folder / REPORT
    write_file(file, render_page(record, commands, errors).encode())
    return file
