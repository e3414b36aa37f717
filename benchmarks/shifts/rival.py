"""Runs SetFit on the turn labels, in an environment of its own and within a cell's time.

It has no time limit, and takes one text for each example. So short tries, which hold out a quarter
of the new domain's labels, choose the threshold and whether the text has the turn before. They also
show how fast it trains. The last try learns every label, and is sized to the whole time.
"""

import json
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks.shifts.cell import ENCODER, Cell
from benchmarks.shifts.predictions import TARGET_WEIGHT, Decider, Example, f1, targets
from dialsweep.core.dialogue import Json
from dialsweep.storage.files import cache_folder

REQUIREMENT = "setfit==1.2.0"
FEW_STEPS, MORE_STEPS, MOST_STEPS = 20, 80, 50_000


def steps_within(seconds: float, few_took: float, more_took: float) -> int:
    """Two short tries tell the cost of a step apart from the cost of any try."""
    step = (more_took - few_took) / (MORE_STEPS - FEW_STEPS)
    if step <= 0:  # on a very small set, training is lost in the noise
        step = more_took / MORE_STEPS
    return min(MORE_STEPS + max(0, int((seconds - more_took) / step)), MOST_STEPS)


def _python(cell: Cell) -> Path:
    """The interpreter of SetFit's environment, which is made on first use with our torch."""
    folder = cache_folder() / "benchmarks" / REQUIREMENT.replace("==", "-")
    if not (folder / "installed").exists():
        torch = f"torch=={version('torch').partition('+')[0]}"
        cell.run(sys.executable, "-m", "venv", folder)
        cell.run(folder / "bin/python", "-m", "pip", "install", torch, REQUIREMENT)
        (folder / "installed").touch()
    return folder / "bin/python"


def _forms(train: list[Example]) -> dict[str, Callable[[Example], str]]:
    """The ways to write an example as one text."""
    names_speaker = len({each.speaker for each in train}) > 1

    def alone(each: Example) -> str:
        return f"{each.speaker}: {each.text}" if names_speaker else each.text

    forms = {"turn": alone}
    if any(each.previous for each in train):
        forms["context"] = lambda each: f"{each.previous} [SEP] {alone(each)}"
    return forms


def run_setfit(cell: Cell) -> Json:
    old, new, scored = map(cell.examples, ("train", "target", "scored"))
    if not (decider := Decider.of(old + new)).labels:
        return {"answers": {}, "seconds": 0}
    forms = _forms(old)
    seen, unseen = ([each for each in new if bool(each.dialogue % 4) == kept] for kept in (1, 0))

    def attempt(form: str, steps: int, is_last: bool = False) -> tuple[np.ndarray, float]:
        """The probabilities, and the seconds of training. A finished try is not repeated."""
        train = old + (new if is_last else seen) * TARGET_WEIGHT
        if not (answer := cell.folder / f"{form}-{'last' if is_last else steps}.npz").exists():
            task = {
                "encoder": cell.encoder or ENCODER,
                "seed": cell.seed,
                "steps": steps,
                "single": decider.at_most_one,
                "train": list(map(forms[form], train)),
                "targets": targets(train, decider.labels).astype(int).tolist(),
                "scored": list(map(forms[form], scored if is_last else unseen)),
            }
            python, script = _python(cell), Path(__file__).with_name("with_setfit.py")
            cell.folder.mkdir(parents=True, exist_ok=True)
            (given := cell.folder / "task.json").write_text(json.dumps(task))
            cell.run(python, "-I", script, given, unfinished := cell.folder / "unfinished.npz")
            unfinished.rename(answer)
        with np.load(answer) as stored:
            return stored["probabilities"], float(stored["seconds"])

    tries = {form: attempt(form, MORE_STEPS) for form in forms}
    cuts = {form: decider.best_threshold(tries[form][0], unseen) for form in forms}
    form = max(forms, key=lambda each: f1(unseen, decider.decide(tries[each][0], cuts[each])))
    steps = steps_within(3600 * cell.hours, attempt(form, FEW_STEPS)[1], tries[form][1])
    probabilities, seconds = attempt(form, steps, is_last=True)
    given = {"acts": decider.decide(probabilities, cuts[form])}
    return {"answers": {"SetFit": given}, "seconds": seconds, "form": form, "steps": steps}
