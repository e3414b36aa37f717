"""What the closing run holds: the leaderboard, the models and baselines, and the verdict."""

from dialsweep.core.dialogue import Json
from dialsweep.record import offers
from dialsweep.record.model import Record, Run
from dialsweep.record.status import status
from dialsweep.report.tables import by_standing
from dialsweep.report.verdicts import caveats, headline, verdict_lines

TABLES = ("verdict", "models", "leaderboard")
_FIGURES = ("dev", "test", "ms", "mb", "agreement")


def trial_config(trial: Run) -> Json:
    in_grid = {"row": trial.row} if trial.row else {}
    return {**trial.params, "trial": trial.trial, "seed": trial.seed, **in_grid}


def _offers(record: Record) -> list[tuple[str, offers.Offer]]:
    models = [("models", each) for each in offers.models(record)]
    return models + [("baselines", each) for each in offers.baselines(record)]


def tables(record: Record) -> dict[str, tuple[list[str], list[list[object]]]]:
    """The columns and rows of each of `TABLES`."""
    keys = list(dict.fromkeys(key for trial in record.trials for key in trial_config(trial)))
    trials: list[list[object]] = [
        [trial.state, trial.score, *(str(trial_config(trial).get(key, "")) for key in keys)]
        for trial in by_standing(record)
    ]
    models = [
        [each.name, kind.removesuffix("s"), *(getattr(each, key) for key in _FIGURES)]
        for kind, each in _offers(record)
    ]
    return {
        "verdict": (["verdict"], [[line] for line in (*verdict_lines(record), *caveats(record))]),
        "models": (["name", "kind", *_FIGURES], models),
        "leaderboard": (["state", "score", *keys], trials),
    }


def summary(record: Record) -> Json:
    """The figures have the names that `status --json` gives them."""
    best, exported = record.best, offers.exported(record)
    found: Json = {
        "result": headline(record),
        "best_trial": best and best.trial,
        "exported": exported and exported.name,
    }
    for kind, each in _offers(record):
        found |= {f"{kind}/{each.name}/{key}": getattr(each, key) for key in _FIGURES}
    fields = status(record)
    verdicts = "estimate", "confirmation", "baseline_comparison", "baseline_comparisons"
    return found | {key: fields[key] for key in verdicts if fields[key]}
