"""What `dialsweep check` prints."""

from dialsweep.core.dialogue import Json
from dialsweep.data.nouns import Nouns, nouns_for
from dialsweep.report.tables import Table
from dialsweep.report.words import counted, duration, never_held_out_line, size

GUESSED = "The nodes' speed is a guess. The sweep corrects it from its first steps."
_MOST_LABELS = 30


def _sets(sets: Json, nouns: Nouns) -> Table:
    """Where a dialogue is one utterance, the first two counts share a column."""
    counts = {f"{nouns.dialogue}s": "dialogues", f"{nouns.turn}s": "turns"}
    counts |= {"unlabelled": "unlabeled_turns", "examples": "examples"}
    header = ["set", *counts, f"tokens per {nouns.turn} (median/95%/most)", "too long"]
    rows = [
        [
            name,
            *(f"{each[count]:,}" for count in counts.values()),
            "/".join(map(str, each["turn_tokens"])),
            f"{each['cut_share']:.1%}",
        ]
        for name, each in sets.items()
    ]
    return Table(header, rows, set(range(1, len(header))))


def _labels(sets: Json, nouns: Nouns) -> str:
    counts = {name: each["labels"] for name, each in sets.items() if each["labels"]}
    labels = sorted(
        {label for each in counts.values() for label in each},
        key=lambda label: (-sum(each.get(label, 0) for each in counts.values()), label),
    )
    rows = [[label, *(f"{each.get(label, 0):,}" for each in counts.values())] for label in labels]
    table = Table([nouns.label, *counts], rows[:_MOST_LABELS], set(range(1, len(counts) + 1)))
    more = len(rows) - _MOST_LABELS
    return table.as_text() + (f"\nand {more:,} rarer ones: see --json" if more > 0 else "")


def describe(result: Json) -> str:
    sets, estimate, reruns = result["sets"], result["estimate"], result["confirmation_runs"]
    nouns = nouns_for(*(sum(each[key] for each in sets.values()) for key in ("dialogues", "turns")))
    runs = "At most " * bool(result["hours"]) + counted(result["trials"], "trial")
    runs += f" of {result['folds']} folds" if result["folds"] else ""
    runs += f" and up to {reruns} runs to confirm the best" if reruns else ""
    gpus = estimate["gpus"]
    machine = counted(gpus, "GPU") if gpus else counted(estimate["cpus"], "CPU core")
    time, disk = duration(estimate["seconds"]), size(estimate["disk_bytes"])
    if estimate["on_cluster"]:
        at_once = f"{estimate['concurrent']}{' or more' * bool(gpus)} at a time"
        outlook = (
            f"{runs}, {at_once} on the cluster's {machine}.\n"
            f"Expect about {time} once a worker is up, and {disk} of storage.\n{GUESSED}"
        )
    else:
        outlook = (
            f"{runs}, {estimate['concurrent']} at a time on this machine's {machine}.\n"
            f"Expect about {time}, {size(estimate['memory_bytes'])} of memory and {disk} of disk."
        )
    if result["never_held_out"]:
        line = never_held_out_line(result["never_held_out"], result["unscored"], nouns.turn)
        outlook = f"{line}\n{outlook}"
    return "\n\n".join([_sets(sets, nouns).as_text(), _labels(sets, nouns), outlook])
