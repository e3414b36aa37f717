"""What `dialsweep check` prints."""

from dialsweep.core.dialogue import Json
from dialsweep.report.tables import Table
from dialsweep.report.words import counted, duration, size

_MOST_LABELS = 30
_COUNTS = ("dialogues", "turns", "unlabeled_turns", "examples")


def _sets(sets: Json) -> Table:
    header = ["set", "dialogues", "turns", "unlabelled turns", "examples"]
    header += ["tokens a turn (median/95%/most)", "examples cut"]
    rows = [
        [
            name,
            *(f"{each[count]:,}" for count in _COUNTS),
            "/".join(map(str, each["turn_tokens"])),
            f"{each['cut_share']:.1%}",
        ]
        for name, each in sets.items()
    ]
    return Table(header, rows, set(range(1, len(header))))


def _labels(sets: Json) -> str:
    counts = {name: each["labels"] for name, each in sets.items() if each["labels"]}
    labels = sorted(
        {label for each in counts.values() for label in each},
        key=lambda label: (-sum(each.get(label, 0) for each in counts.values()), label),
    )
    rows = [[label, *(f"{each.get(label, 0):,}" for each in counts.values())] for label in labels]
    table = Table(["label", *counts], rows[:_MOST_LABELS], set(range(1, len(counts) + 1)))
    more = len(rows) - _MOST_LABELS
    return table.as_text() + (f"\nand {more:,} rarer ones: see --json" if more > 0 else "")


def describe(result: Json) -> str:
    estimate, reruns = result["estimate"], result["confirmation_runs"]
    runs = counted(result["trials"], "trial") + f" and up to {reruns} runs to confirm" * bool(
        reruns
    )
    gpus = estimate["gpus"]
    machine = counted(gpus, "GPU") if gpus else counted(estimate["cpus"], "CPU core")
    outlook = (
        f"{runs}, {estimate['concurrent']} at a time on this machine's {machine}.\n"
        f"Expect about {duration(estimate['seconds'])}, {size(estimate['memory_bytes'])} of memory "
        f"and {size(estimate['disk_bytes'])} of disk."
    )
    return "\n\n".join([_sets(result["sets"]).as_text(), _labels(result["sets"]), outlook])
