"""Results as the commands print them."""

import shutil
import sys
from pathlib import Path

from dialsweep.api.opening import commands_for
from dialsweep.core.dialogue import Json
from dialsweep.record import offers
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Record
from dialsweep.record.status import findings
from dialsweep.report import tables, verdicts, words
from dialsweep.report.advice import Advice, what_next

_CLOSING_ROWS = 5


def _conclusions(record: Record) -> list[str]:
    lines, search = verdicts.verdict_lines(record), verdicts.search_line(record)
    if record.search == "grid":
        lines.remove(search)
    elif record.best and record.best.trial:
        settings = words.settings_line(record.best.params) or "every switch off"
        lines.insert(lines.index(search) + 1, f"Its settings: {settings}")
    model = offers.exported(record)
    coverage = verdicts.coverage_lines(record, model)[:-1] if model else []
    return [*lines, *coverage, *findings(record), *verdicts.caveats(record)]


def _summary(record: Record, limit: int | None = None) -> str:
    """The verdict follows the tables, where the eye lands. A loss to a baseline also opens it."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    parts = [
        *verdicts.bad_news(record)[:1],
        words.overview(record),
        tables.main_table(record, limit).as_text(width) if record.trials else "",
        tables.models_table(record).as_text() if record.best else "",
        words.winners_seed_line(record),
        "\n".join(_conclusions(record)),
    ]
    return "\n\n".join(filter(None, parts))


def _advice_text(advice: Advice, label: str) -> str:
    commands = f"\n{'Then:':8}".join(advice.commands)
    return f"{advice.title} {advice.reason}\n{label:8}{commands}"


def status(record: Record, form: str, folder: SweepFolder | None = None) -> str:
    """With the `folder`, the text form ends with what to do next."""
    if form == "csv":
        return tables.csv_table(record).as_csv()
    if form == "latex":
        return tables.main_table(record).as_latex()
    advice = what_next(record, commands_for(folder)) if folder else []
    steps = (_advice_text(each, "Or:" if at else "Next:") for at, each in enumerate(advice))
    return "\n\n".join([_summary(record), *steps])


def closing_lines(folder: SweepFolder) -> None:
    record, commands = folder.read(), commands_for(folder)
    advice = what_next(record, commands)[0]
    print(f"\n{_summary(record, _CLOSING_ROWS)}\n")
    if len(record.trials) < record.asked and advice.kind != "resume":
        print("Time ran out before the last trial. The same command goes on from here.")
    print(f"Report: {Path(folder.shown, 'report.html')}")
    if commands.export() not in advice.commands:
        print(f"Export: {commands.export()}")
    print(f"\n{_advice_text(advice, 'Next:')}")


def trained(result: Json) -> str:
    is_misleading = result["held_out"] and result["choose_by"] == "dev"
    lines = f"{words.sentence(result['summary'])} Model: {result['model']}"
    return lines + f"\n{words.HELD_OUT}" * (is_misleading and result["score"] is not None)
