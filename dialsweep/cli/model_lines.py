"""What the commands that export and use models print."""

import shlex
from collections.abc import Iterator

from dialsweep.core.criterion import METRIC_NAMES
from dialsweep.core.dialogue import Json
from dialsweep.data.nouns import nouns_for
from dialsweep.readers.values import escaped_label
from dialsweep.report.tables import Table, label_table
from dialsweep.report.words import counted, difference_line, percent

_MOST_ROWS, _MOST_LABELS = 10, 30
_VERDICTS = {"better": "better", "worse": "worse", "unclear": "not clearly better or worse"}


def _rejection_line(scores: Json) -> str:
    parts = []
    if scores["examples"]:
        parts.append(f"catches {percent(scores['caught'])}% of {scores['examples']:,} such turns")
    if inside := scores["in_scope_examples"]:
        parts.append(
            f"wrongly rejects {percent(scores['wrongly_rejected'])}% of {inside:,} in scope"
        )
    auroc = "" if scores["auroc"] is None else f" (AUROC {scores['auroc']:.3f})"
    return f"Out of scope: it {', and '.join(parts)}{auroc}."


def _forms_table(forms: list[Json]) -> str:
    key, title = ("agreement", "agreement") if forms[0]["dev_f1"] is None else ("dev_f1", "dev F1")
    rows = [[f["form"], percent(f[key]), f"{f['ms']:.2f}", f"{f['mb']:.1f}"] for f in forms]
    table = Table(["form", title, "ms a turn", "MB"], rows, {1, 2, 3}).as_text()
    if forms[0]["agreement"] is None:
        return f"{table}\nWith no dev set, the graph was checked on made-up text."
    return table


def exported(result: Json) -> Iterator[str]:
    if "trial" in result:
        student = "" if result["name"] == "winner" else f", student {result['name']!r}"
        yield f"Trial {result['trial']}{student}, seed {result['seed']}: {result['summary']}."
    if error := result.get("calibration_error"):
        before, after = percent(error["before"]), percent(error["after"])
        yield f"Calibration error on dev: {before} points before calibrating, {after} after."
        if error["after"] > error["before"]:
            yield "It can rise by chance when dev is small, since few predictions fall in each bin."
    if "out_of_scope" in result:
        yield _rejection_line(result["out_of_scope"])
    if "forms" in result:
        yield f"\n{_forms_table(result['forms'])}\n"
    for key, title in (("config", "Config:"), ("model", "Model: "), ("onnx", "ONNX:  ")):
        if key in result:
            yield f"{title} {result[key]}"
    if "onnx" in result:
        yield f"Next:   python {shlex.quote(result['onnx'] + '/predict.py')} < DIALOGUES.jsonl"
    else:
        yield f"Next:   dialsweep predict {shlex.quote(result['model'])} DIALOGUES.jsonl"


def evaluated(result: Json) -> Iterator[str]:
    labels, totals = result["labels"], "(all)"
    while totals in labels:
        totals = f"({totals})"
    support = sum(each["support"] for each in labels.values())
    yield label_table(labels | {totals: result | {"support": support}}).as_text()
    parts = [
        f"{key.removesuffix('_f1')} {percent(value)}"
        for key, value in result.items()
        if key.endswith("_f1")
    ]
    yield f"\nF1 {percent(result['f1'])} ({', '.join(parts)})"
    if "out_of_scope" in result:
        yield _rejection_line(result["out_of_scope"])


def compared(result: Json) -> Iterator[str]:
    """The verdicts come last, where the eye lands."""

    def scores(each: Json) -> str:
        pair = f"{METRIC_NAMES[result['metric']]} {percent(each['old'])} to {percent(each['new'])}"
        difference = difference_line(each["difference"], each["interval"])
        return f"{_VERDICTS[each['verdict']]}: {pair}. {difference}"

    lower = {name: each for name, each in result["labels"].items() if each["new"] < each["old"]}
    rows: list[list[str]] = []
    for name, each in lower.items():
        if each["worse"] or len(rows) < _MOST_ROWS:
            figures = percent(each["old"]), percent(each["new"]), str(each["support"])
            rows.append([name, *figures, "worse" if each["worse"] else "may be chance"])
    if rows:
        header = ["label that fell", "old F1", "new F1", "support", ""]
        yield Table(header, rows, {1, 2, 3}).as_text()
        yield f"And {len(lower) - len(rows)} more, which --json lists.\n" * (len(lower) > len(rows))
    turns = counted(result["turns"], nouns_for(result["dialogues"], result["turns"]).turn)
    yield (
        f"Of {turns}, the new model fixed {result['fixed']:,} and broke {result['broken']:,}. "
        f"{result['still_wrong']:,} changed and stayed wrong."
    )
    for name, part in result["parts"].items() if len(result["parts"]) > 1 else ():
        yield f"Its {name} score is {scores(part)}"
    yield f"The new model is {scores(result)}"
    worse = ", ".join(result["worse_labels"])
    yield f"It is clearly worse on {worse}." if worse else "No single label is clearly worse."


def suggested(result: Json, count: int) -> Iterator[str]:
    labels = ", ".join(map(escaped_label, result["labels"][:_MOST_LABELS]))
    more = len(result["labels"]) - _MOST_LABELS
    only = "" if result["asked"] == count else " There are no more that differ."
    yield f"Wrote {result['table']}. Turns to label: {result['asked']}.{only}"
    how = (
        "Write exactly one label, or leave it blank if none fits."
        if result["single"]
        else f"Join several labels with {result['separator']}, and write - for none."
    )
    yield f"Fill in `acts` where `ask` is ?. {how} A `guess` is never read."
    if result["slots"]:
        yield "Fill in `slots` on the same rows, as in `guess_slots`. A blank says there are none."
    yield f"Known labels: {labels}{f' and {more:,} more' * (more > 0)}. You may add others."
    yield "Next: give the table as data.target, and run a new sweep with --from this one."
