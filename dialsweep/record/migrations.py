"""Brings a record that an earlier release wrote up to the present format."""

import json
import re

from dialsweep.core.dialogue import Json

_LOSSES_OF_FORMAT_1 = {
    "train.losses.mtl": "The model learns the labelled turns again, with some tokens masked.",
    "train.losses.dal": (
        "On unlabelled turns, the model's answer to a heavily masked turn is trained to match its "
        "answer to a lightly masked one."
    ),
    "train.losses.mlm": "The model also learns to fill in masked tokens of the unlabelled turns.",
    "pretrain.objectives.mlm": "In pretraining, the encoder learns to fill in masked tokens.",
    "pretrain.objectives.sbo": (
        "In pretraining, a masked span is predicted from the tokens on each side of it."
    ),
    "pretrain.objectives.pmo": (
        "In pretraining, hiding a turn's verbs must change the vectors of masked spans."
    ),
}


def _losses(old: Json) -> Json:
    """Format 1 kept no words for its losses. These are the ones that its space or rows name."""
    space, losses = json.dumps(old["space"]), {}
    for key, explanation in _LOSSES_OF_FORMAT_1.items():
        block, _, name = key.split(".")
        if re.search(rf'"{block}[".]', space) and re.search(rf'[".]{name}[".]', space):
            losses[key] = {"title": name.upper(), "explanation": explanation}
    return losses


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
    space = old["space"]
    if "train.head_weights.intent" in _assumed(old):
        space = space | {"train": (space.get("train") or {}) | {"head_weights": {"intent": "mean"}}}
    if "data.stream_above_dialogues" in _assumed(old):
        space = space | {"data": (space.get("data") or {}) | {"stream_above_dialogues": "never"}}
    return old | {
        "format": 2,
        "space": space,
        "assumed": _assumed(old),
        "losses": _losses(old),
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
