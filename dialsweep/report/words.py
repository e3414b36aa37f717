"""Sentences about a sweep, shared by the terminal, the report and the model card."""

from statistics import fmean
from typing import Any

from dialsweep.criterion import METRIC_NAMES
from dialsweep.dialogue import Json
from dialsweep.record import offers
from dialsweep.record.model import Comparison, Record, Run

HELD_OUT = (
    "The dev set is a tenth of the training dialogues, so its scores describe the source domain. "
    "Give data.dev to choose for the target."
)


def percent(score: float | None) -> str:
    return "" if score is None else f"{100 * score:.1f}"


def dev_score(metric: str, score: float | None) -> str:
    return f"dev {METRIC_NAMES[metric]} {percent(score)}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def short_key(key: str) -> str:
    """`train.losses.mtl.enabled` is `mtl`, and `pretrain.objectives.sbo` is `pretrain.sbo`."""
    parts = [part for part in key.split(".") if part not in ("losses", "objectives", "enabled")]
    return ".".join(parts[1:] if parts[0] in ("model", "train") else parts)


def short_value(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, float):
        return f"{value:.1e}".replace("e-0", "e-") if 0 < value < 0.01 else f"{value:.3g}"
    return str(value)


def settings_line(params: Json) -> str:
    """A switch that is on shows by its name, and one that is off not at all."""
    switches = [
        f"+{short_key(k)}" for k, value in params.items() if k.endswith(".enabled") and value
    ]
    values = [
        f"{short_key(k)}={short_value(v)}" for k, v in params.items() if not k.endswith(".enabled")
    ]
    return " ".join(switches + values)


def run_settings(run: Run) -> str:
    return " ".join(filter(None, [run.row, settings_line(run.params)]))


def headline(record: Record) -> str:
    result, best = record.confirmation, record.best
    if best is None:
        return "No trial has finished."
    if record.search == "grid":
        return f"A grid of {counted(len(record.trials), 'trial')}."
    if result is None:
        score = dev_score(record.metric, best.score)
        return f"Trial {best.trial} leads with {score}. That is one seed, and not confirmed."
    if best.trial == 0 and len(result.finalists) == 1:
        return "No clear gain over the defaults: no other trial ran to its end."
    if best.trial == 0:
        return "No clear gain over the defaults: on fresh seeds no finalist beat them."
    if result.difference is None:
        return f"Trial {best.trial} won, but failed runs left nothing to compare it with."
    return {
        "better": f"Trial {best.trial} is better than the defaults.",
        "worse": f"Trial {best.trial} won on dev, but is worse than the defaults on {result.set}.",
        "unclear": f"No clear gain over the defaults. Trial {best.trial} won on dev.",
    }[result.verdict]


def comparison_line(result: Comparison, metric: str) -> str:
    winner, default = result.winner.scores, result.default.scores
    if not winner:
        return f"No run of trial {result.winner.trial} was scored on {result.set}."
    who = f"trial {result.winner.trial}" if result.winner.trial else "the defaults"
    line = (
        f"Mean {METRIC_NAMES[metric]} on {result.set} over {counted(len(winner), 'fresh seed')}: "
        f"{percent(fmean(winner))} for {who}"
    )
    if result.winner.trial == 0 or result.difference is None:
        return f"{line}."
    line += (
        f", {percent(fmean(default))} for the defaults. Difference {100 * result.difference:+.1f}"
    )
    if result.interval:
        line += ", 95% interval {:+.1f} to {:+.1f}".format(*(100 * end for end in result.interval))
    return f"{line}."


def comparisons(record: Record) -> list[str]:
    result = record.confirmation
    return (
        [comparison_line(each, record.metric) for each in (result, *result.other_sets)]
        if result
        else []
    )


def baseline_line(record: Record) -> str | None:
    """The verdict on the very model that `export` gives."""
    if (result := record.baseline_comparison) is None:
        return None
    how = {"better": "beats", "worse": "loses to", "unclear": "is not clearly better than"}
    low, high = (100 * end for end in result.interval)
    return (
        f"The model to export ({result.model}) {how[result.verdict]} the {result.baseline} "
        f"baseline: {METRIC_NAMES[record.metric]} {percent(result.model_score)} against "
        f"{percent(result.baseline_score)} on {result.set}"
        f"{', counting turn labels alone' if result.turn_labels_only else ''}. The difference has "
        f"a 95% interval of {low:+.1f} to {high:+.1f}."
    )


def verdict_lines(record: Record) -> list[str]:
    """Both verdicts. Bad news about the baseline comes first."""
    lines, result = [headline(record), *comparisons(record)], record.baseline_comparison
    if result and (line := baseline_line(record)):
        lines.insert(0 if result.model_score < result.baseline_score else len(lines), line)
    return lines


def stage_findings(record: Record) -> list[str]:
    """What the stages have to say of their results, and which of their jobs failed."""
    said = [line for each in record.results if each.state == "complete" for line in each.findings]
    failed = (each for each in record.results if each.error and not each.shared)
    return list(dict.fromkeys([*said, *(f"{each.title} failed: {each.error}" for each in failed)]))


def card_findings(record: Record, model: offers.Offer) -> list[str]:
    """The sweep's findings, without those that are about another of its models."""
    compared = record.baseline_comparison
    if compared and compared.model != model.name:
        record = record.model_copy(update={"baseline_comparison": None})
    results = (r for r in record.results if r.role != "model" or r is model.entry)
    own = record.model_copy(update={"results": tuple(results)})
    return [*verdict_lines(record), *stage_findings(own), *caveats(record)]


def caveats(record: Record) -> list[str]:
    """What a reader must know to trust the figures."""
    chosen = "each trial's best evaluation" if record.search == "grid" else "the winner"
    lines = [HELD_OUT if record.held_out else f"The labels of {record.dev} chose {chosen}."]
    if reads := len(record.test_readings):
        lines.append(
            f"This sweep has read the test set {'once' if reads == 1 else f'{reads} times'}."
        )
    elif record.confirmation or record.baseline_comparison:
        lines.append("There is no test set, so the verdict is from dev, which flatters the winner.")
    if result := record.confirmation:
        if result.shared_pretraining:
            lines.append("The seeds share one pretraining, so the interval leaves out its luck.")
        if result.failed_runs:
            lines.append(
                f"{counted(result.failed_runs, 'run')} for the verdict failed, so none is given."
            )
    return lines


def trial_counts(record: Record) -> str:
    names = {
        "complete": "complete",
        "pruned": "stopped early",
        "failed": "failed",
        "running": "unfinished",
    }
    states = [trial.state for trial in record.trials]
    parts = [f"{states.count(state)} {name}" for state, name in names.items() if state in states]
    total = counted(record.asked, "trial")
    if len(states) != record.asked:
        total = f"{len(states)} of {total}"
    return f"{total}: {', '.join(parts)}" if parts else total


def overview(record: Record) -> str:
    return f"{record.name}: {record.state}, {duration(record.seconds)}. {trial_counts(record)}."
