"""Brings a record that an earlier release wrote up to the present format."""

from dialsweep.dialogue import Json


def _lacked_memory(error: str | None) -> bool:
    return "out of memory" in (error or "")


def _assumed(old: Json) -> Json:
    """Format 1 averaged the intent loss over its labels. Only `slu` has another head to balance."""
    rows = (old["space"].get("sweep") or {}).get("rows") or {}
    tasks = {old["task"], *((row or {}).get("task") for row in rows.values())}
    return {"train.head_weights.intent": "mean"} if "slu" in tasks else {}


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
    space = old["space"]
    if _assumed(old):
        space = space | {"train": (space.get("train") or {}) | {"head_weights": {"intent": "mean"}}}
    return old | {
        "format": 2,
        "space": space,
        "assumed": _assumed(old),
        "versions": {"finetune": 1, "pretrain": 1},
        "trials": [_run_to_2(run) for run in old["trials"]],
        "reruns": [_run_to_2(run) for run in old["reruns"]],
        "results": [_pretraining_to_2(*each) for each in old["pretrainings"].items()],
        "test_readings": [f"trial-{number}" for number in old["tested"]],
    }


def migrate(fields: Json) -> Json:
    return _to_2(fields) if fields["format"] == 1 else fields
