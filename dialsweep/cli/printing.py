"""Results as the commands print them."""

import shlex

from dialsweep.dialogue import Json
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Record
from dialsweep.report import words
from dialsweep.report.tables import main_table, models_table

_CLOSING_ROWS = 5


def _findings(record: Record) -> list[str]:
    if record.search == "grid":
        return words.caveats(record)
    lines = words.verdict_lines(record)
    if record.best and record.best.trial:
        settings = f"Its settings: {words.settings_line(record.best.params)}"
        lines.insert(lines.index(words.headline(record)) + 1, settings)
    return [*lines, *words.stage_findings(record), *words.caveats(record)]


def _summary(record: Record, limit: int | None = None) -> str:
    table = main_table(record, limit).as_text()
    models = [models_table(record).as_text(), ""] if record.best else []
    return "\n".join([words.overview(record), "", table, "", *models, *_findings(record)])


def status(record: Record, form: str) -> str:
    if form == "csv":
        return main_table(record, split=True).as_csv()
    return main_table(record).as_latex() if form == "latex" else _summary(record)


def closing_lines(folder: SweepFolder) -> None:
    record, name = folder.read(), shlex.quote(folder.shown)
    print(f"\n{_summary(record, _CLOSING_ROWS)}\n")
    if len(record.trials) < record.asked:
        print("Time ran out before the last trial. The same command goes on from here.")
    print(f"Report: {folder.shown}/report.html")
    print(f"Next:   dialsweep export {name} --to best")


def trained(result: Json) -> str:
    metric, score = words.METRIC_NAMES[result["metric"]], words.percent(result["score"])
    line = f"Dev {metric} {score}. Model: {result['model']}"
    return f"{line}\n{words.HELD_OUT}" if result["held_out"] else line
