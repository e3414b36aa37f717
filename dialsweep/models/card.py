"""The model card."""

from collections.abc import Iterable
from pathlib import PurePath

from dialsweep.config.schema import Config
from dialsweep.report.words import dev_score
from dialsweep.tasks import TASKS


def _names(sources: Iterable[str] | None) -> str:
    """A card travels with the model, so it names files without their folders."""
    return (
        ", ".join(f"`{PurePath(s).name if s.startswith('/') else s}`" for s in sources or ())
        or "none"
    )


def model_card(config: Config, score: float, findings: Iterable[str] = ()) -> str:
    data = config.data
    losses = ["stl", *config.train.losses.enabled()]
    objectives = list(config.pretrain.objectives.enabled()) if config.pretrain.enabled else []
    facts = {
        "Encoder": _names([config.model.encoder])
        + (" (random weights)" if config.model.init == "random" else ""),
        "Pretraining": " + ".join(objectives).upper() or "none",
        "Losses": " + ".join(losses).upper(),
        "Labelled data": _names(data.train),
        "Unlabelled data": _names(data.unlabeled),
        "Dev set": _names(data.dev) if data.dev else "a tenth of the labelled data",
        "Score": f"{dev_score(config.metric, score)}, on the set that chose these weights",
        "Seed, threads": f"{config.seed}, {config.threads}",
    }
    lines = [
        "---\ntags: [dialsweep, dialogue]\n---\n",
        f"# A dialsweep model for `{config.task}`\n",
        f"{TASKS[config.task].summary}. It has seen only the domains below.\n",
        "| | |\n|---|---|",
        *(f"| {name} | {value} |" for name, value in facts.items()),
        "",
        *(f"{finding}\n" for finding in findings),
        "```python\nimport dialsweep\n",
        'model = dialsweep.load("path/to/this/folder")',
        'model.predict([{"turns": [{"speaker": "user", "text": "A table for two"}]}])\n```\n',
    ]
    return "\n".join(lines)
