"""Brings a record that an earlier release wrote up to the present format."""

from dialsweep.core.dialogue import Json


def _lacked_memory(error: str | None) -> bool:
    return "out of memory" in (error or "")


def _assumed(old: Json) -> Json:
    """The keys whose later defaults would change how this sweep trains."""
    rows = (old["space"].get("sweep") or {}).get("rows") or {}
    tasks = {old["task"], *((row or {}).get("task") for row in rows.values())}
    # Format 1 averaged the intent loss over its labels. Only `slu` has another head to balance.
    assumed = {"train.head_weights.intent": "mean"} if "slu" in tasks else {}
    sizes = (each.split()[0] for key, each in old["contents"].items() if "data." in key)
    if sum(map(int, sizes)) > 100_000:  # it shuffled a corpus of any size as a whole
        assumed["data.stream_above_dialogues"] = "never"
    return assumed


def _run_to_2(run: Json) -> Json:
    key, has_tallies = run["pretraining"], run["stage"] == "verdict" and run["state"] == "complete"
    return run | {
        "phase": run["stage"],
        "can_retry": _lacked_memory(run["error"]) and run["error"].startswith("pretraining"),
        "needs": {"pretraining": key} if key else {},
        "output": {"tests": run["tests"]},
        "files": ["tallies.json"] if has_tallies else [],
    }


def _pretraining_to_2(key: str, old: Json) -> Json:
    state = "failed" if old["error"] else "running" if old["under_way"] else "complete"
    facts = {"name": key, "stage": "pretrain", "title": f"pretraining {key[:6]}", "shared": True}
    return old | facts | {"state": state, "can_retry": _lacked_memory(old["error"])}


def _to_2(old: Json) -> Json:
    space, assumed = old["space"], _assumed(old)
    if "train.head_weights.intent" in assumed:
        space = space | {"train": (space.get("train") or {}) | {"head_weights": {"intent": "mean"}}}
    if "data.stream_above_dialogues" in assumed:
        space = space | {"data": (space.get("data") or {}) | {"stream_above_dialogues": "never"}}
    return old | {
        "format": 2,
        "space": space,
        "assumed": assumed,
        "versions": {"finetune": 1, "pretrain": 1},
        "trials": [_run_to_2(run) for run in old["trials"]],
        "reruns": [_run_to_2(run) for run in old["reruns"]],
        "results": [_pretraining_to_2(*each) for each in old["pretrainings"].items()],
        "test_readings": [f"trial-{number}" for number in old["tested"]],
    }


def _to_3(old: Json) -> Json:
    old = old | {"baseline_comparisons": list(filter(None, [old.get("baseline_comparison")]))}
    return old | {"format": 3, "started_from": "" if old.get("inherited") else None}


def migrate(fields: Json) -> Json:
    for step in (_to_2, _to_3)[fields["format"] - 1 :]:
        fields = step(fields)
    return fields
