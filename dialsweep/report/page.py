"""report.html: one file, which loads nothing from anywhere."""

from dataclasses import dataclass
from pathlib import Path

import jinja2
from plotly.offline import get_plotlyjs

from dialsweep.config.stored import stored_space
from dialsweep.config.yaml_file import dump_yaml
from dialsweep.core.criterion import METRIC_NAMES
from dialsweep.record import offers
from dialsweep.record.model import Record
from dialsweep.record.status import findings
from dialsweep.report import analysis, figures, glossary, importance, tables, verdicts, words
from dialsweep.report.advice import what_next
from dialsweep.report.commands import Commands
from dialsweep.storage.files import write_file

REPORT = "report.html"


@dataclass(frozen=True)
class Mistake:
    """A held-out turn that the model got wrong, for a report that was asked to hold text."""

    context: str
    text: str
    missed: list[str]
    spurious: list[str]


def _tone(record: Record) -> str:
    """The colour of the verdict's box, which follows its headline."""
    if record.state == "failed" or verdicts.loses_to_baseline(record):
        return "worse"
    result = record.baseline_comparison if verdicts.baseline_leads(record) else record.confirmation
    return result.verdict if result else "unclear"


def _winners_config(record: Record, folder: Path) -> str | None:
    if (best := record.best) is None:
        return None
    run = best if record.refits else record.best_run(best.trial) or best
    threads = next((each.entry for each in offers.models(record)), run).threads
    space = stored_space(record.space, folder, record.last_folder).row(run.row)
    config = space.config(run.params, seed=run.seed, threads=threads, distill=False)
    return dump_yaml(config.to_tree())


def _trial_summaries(record: Record) -> list[str]:
    """What the page says of a chosen trial, so that a chart far from the table is enough."""
    summaries = []
    for trial in record.trials:
        score = f", {words.score_words(record, trial)}" * bool(trial.scores)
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
    refitted = [each.entry for each in offers.models(record)[:1]]
    runs = refitted if record.refits else analysis.winners_runs(record)
    label_runs = [run for run in runs if run.labels]
    return templates.get_template("page.html").render(
        record=record,
        words=words,
        verdicts=verdicts,
        METRIC_NAMES=METRIC_NAMES,
        commands=commands,
        findings=findings(record),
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
        compared=len(analysis.comparable(record)),
        fewest_trials=importance.FEWEST_TRIALS,
        compared_at=analysis.common_evaluation(record),
        label_runs=len(label_runs),
        labels=tables.weakest_labels_table(label_runs),
        confusions=tables.confusion_table(record),
        terms=glossary.terms(record),
        setting_terms=glossary.setting_terms(record),
        mistakes=mistakes,
        plotly=get_plotlyjs() if charts else "",
    )


def write_page(record: Record, commands: Commands, mistakes: list[Mistake] | None = None) -> Path:
    file = commands.folder / REPORT
    write_file(file, render_page(record, commands, mistakes).encode())
    return file
