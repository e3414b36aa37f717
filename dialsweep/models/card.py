"""The README files of an exported model. Names that came from the user are shown as plain text."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import PurePath

from dialsweep.config.schema import Config
from dialsweep.core.criterion import METRIC_NAMES, other_metric
from dialsweep.report.words import percent
from dialsweep.settings.losses import StlSettings
from dialsweep.tasks import TASKS

_ENCODER_ALONE = (
    "transformers loads the encoder alone from this folder. The heads that give the labels are in "
    "`heads.safetensors`, so `transformers.pipeline` would answer from a new, random head."
)


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _escaped(text: str) -> str:
    """Markdown that shows as `text`, with no link, image, tag, emphasis or new table cell."""
    return re.sub(
        r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|^[#=+-]", r"\\\g<0>", _printable(text)
    )


def _code(text: str) -> str:
    """Inline code, unless the text could end it or the table cell that it stands in."""
    return _escaped(text) if re.search(r"[`|<\[]", text) else f"`{_printable(text)}`"


def _names(sources: Iterable[str] | None) -> str:
    """A card travels with the model, so it names files without their folders."""
    names = (PurePath(each).name if each.startswith("/") else each for each in sources or ())
    return ", ".join(map(_code, names)) or "none"


def _example(task: str) -> str:
    turn = {"speaker": "user", **TASKS[task].example_turn()}
    return json.dumps({"turns": [turn]}, ensure_ascii=False)


def _usage(task: str) -> str:
    is_text = set(turn := TASKS[task].example_turn()) == {"text"}
    call = f"predict_text({json.dumps(turn['text'])})" if is_text else f"predict({_example(task)})"
    return (
        "```python\nimport dialsweep\n\n"
        'model = dialsweep.load(".")  # this folder\'s path, or "hf:OWNER/NAME" on the hub\n'
        f"print(model.{call})\n```\n\n{_ENCODER_ALONE} To predict without torch, run "
        "`dialsweep export . --to ../served --onnx`.\n"
    )


def model_card(
    config: Config, score: str, scores: Mapping[str, float], findings: Iterable[str] = ()
) -> str:
    """`score` is in words. `scores` are from the same turns, and give the other metric."""
    data, is_refitted = config.data, config.is_refitted
    other = other_metric(config.metric)
    if other in scores and config.choose_by != "unlabeled":
        score += f"; {METRIC_NAMES[other]} {percent(scores[other])}"
    losses, adapting = (["stl", *each.losses.enabled()] for each in (config.train, config.adapt))
    adapted = f"{config.adapt.steps} steps of {' + '.join(adapting).upper()}"
    held_out = _names(data.dev) if data.dev else f"a tenth of {_names(data.train)}"
    if config.choose_by == "target":
        held_out = f"{_names(data.target)}, a part at a time"
    objectives = list(config.pretrain.objectives.enabled()) if config.pretrain.enabled else []
    reads_unlabeled = (
        objectives
        or config.distill.enabled
        or any(each.reads_unlabeled for each in config.losses.values())
    )
    facts = {
        "Encoder": _names([config.model.encoder])
        + (" (random weights)" if config.model.init == "random" else ""),
        "Pretraining": _escaped(" + ".join(objectives).upper()) or "none",
        "Losses": _escaped(" + ".join(losses).upper()),
        "Adapting": _escaped(adapted) if config.adapt.enabled else "none",
        "Labelled data": _names(
            [*data.train, *(data.target or ()), *(data.dev or []) * is_refitted]
        ),
        "Unlabelled data": _names(data.unlabeled if reads_unlabeled else None),
        "Held out before the last training" if is_refitted else "Dev set": held_out,
        "Score": score + ", on the set that chose these weights" * (not is_refitted),
        "Out-of-scope turns": "marked" if config.model.reject else "not marked",
        "Seed, threads": f"{config.seed}, {config.threads}",
    }
    explained = {each.title: each for each in (StlSettings(), *config.losses.values())}
    lines = [
        "---\nlibrary_name: dialsweep\ninference: false\ntags: [dialsweep, dialogue]\n---\n",
        f"# A dialsweep model for {_code(config.task)}\n",
        _usage(config.task),
        f"{TASKS[config.task].summary}. It knows only the domains of the files below.\n",
        "| | |\n|---|---|",
        *(f"| {name} | {value} |" for name, value in facts.items()),
        "",
        *(f"{_escaped(each.title)}: {_escaped(each.explanation)}\n" for each in explained.values()),
        *(f"{_escaped(finding)}\n" for finding in findings),
    ]
    return "\n".join(lines)


def onnx_readme(task: str) -> str:
    return (
        f"# A dialsweep model for {_code(task)}, in ONNX\n\n"
        "```sh\npip install -r requirements.txt\n"
        f"echo {shlex.quote(_example(task))} | python predict.py\n```\n\n"
        f"```python\nfrom predict import Model\n\nprint(Model().predict({_example(task)}))\n```\n\n"
        f"{TASKS[task].summary}. This folder needs neither dialsweep nor torch. The card of the "
        "model that it was made from is `../model/README.md`.\n"
    )
