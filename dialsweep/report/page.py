"""report.html: one file, which loads nothing from anywhere."""

from dataclasses import dataclass
from pathlib import Path

import jinja2
from plotly.offline import get_plotlyjs

from dialsweep.files import write_file
from dialsweep.record.model import Record
from dialsweep.report import analysis, tables, words
from dialsweep.report.figures import FIGURES

REPORT = "report.html"


@dataclass(frozen=True)
class Mistake:
    context: str
    text: str
    missed: list[str]
    spurious: list[str]


def write_page(record: Record, folder: Path, mistakes: list[Mistake] | None = None) -> Path:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("dialsweep.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    winner = record.best and record.best_run(record.best.trial)
    page = templates.get_template("page.html").render(
        record=record,
        words=words,
        table=tables.main_table(record),
        labels=tables.label_table(winner.labels) if winner and winner.labels else None,
        figures={draw.__name__: figure for draw in FIGURES if (figure := draw(record))},
        compared_at=analysis.common_evaluation(record),
        effects=analysis.effects(record),
        savings=analysis.savings(record),
        mistakes=mistakes,
        plotly=get_plotlyjs(),
    )
    write_file(folder / REPORT, page.encode())
    return folder / REPORT
