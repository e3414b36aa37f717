"""Results as the commands print them."""

import shlex

from dialsweep.dialogue import Json
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Record
from dialsweep.report import words
from dialsweep.report.tables import Table, main_table

_CLOSING_ROWS = 5


def _findings(record: Record) -> list[str]:
    if record.search == "grid":
        return words.caveats(record)
    best = record.best
    settings = (
        [f"Its settings: {words.settings_line(best.params)}"]
        if best and best.trial and best.params
        else []
    )
    return [words.headline(record), *settings, *words.comparisons(record), *words.caveats(record)]


def _summary(record: Record, limit: int | None = None) -> str:
    top = f"{record.name}: {record.state}, {words.duration(record.seconds)}. {words.trial_counts(record)}."
    return "\n".join([top, "", main_table(record, limit).as_text(), "", *_findings(record)])


def status(record: Record, form: str) -> None:
    if form == "text":
        print(_summary(record))
    else:
        print(
            main_table(record, split=True).as_csv()
            if form == "csv"
            else main_table(record).as_latex()
        )


def closing_lines(folder: SweepFolder) -> None:
    record, name = folder.read(), shlex.quote(folder.shown)
    print(f"\n{_summary(record, _CLOSING_ROWS)}\n")
    if len(record.trials) < record.asked:
        print("Time ran out before the last trial. The same command goes on from here.")
    print(f"Report: {folder.shown}/report.html")
    print(f"Next:   dialsweep export {name} --to best")


def exported(result: Json) -> None:
    print(
        f"Trial {result['trial']}, seed {result['seed']}: {words.percent(result['score'])} on dev."
    )
    print(f"Config: {result['config']}\nModel:  {result['model']}")
    print(f"Next:   dialsweep predict {shlex.quote(result['model'])} DIALOGUES.jsonl")


def trained(result: Json) -> str:
    line = f"Dev {words.METRIC_NAMES[result['metric']]} {words.percent(result['score'])}. Model: {result['model']}"
    source = (
        "\nThe dev set is a tenth of the training dialogues, so this describes the source domain."
    )
    return line + source * result["held_out"]


def scores(result: Json) -> str:
    rates = ("precision", "recall", "f1")
    support = sum(each["support"] for each in result["labels"].values())
    named = [*result["labels"].items(), ("all", result | {"support": support})]
    rows = [
        [name, *(words.percent(each[rate]) for rate in rates), str(each["support"])]
        for name, each in named
    ]
    table = Table(["label", "precision", "recall", "F1", "support"], rows, {1, 2, 3, 4})
    parts = [
        f"{key.removesuffix('_f1')} {words.percent(value)}"
        for key, value in result.items()
        if key.endswith("_f1")
    ]
    return f"{table.as_text()}\n\nF1 {words.percent(result['f1'])} ({', '.join(parts)})"
