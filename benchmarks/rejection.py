"""What `model.reject` catches and wrongly rejects, and how well confidences are calibrated.

python -m benchmarks.rejection [clinc150] [gsim] [sgd] [nlupp] [multidogo]
"""

import argparse
import tempfile
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.datasets import SHIFTS
from benchmarks.small_models import FOLDER, config_of, sets_of, trained
from dialsweep.api import open_space
from dialsweep.core.dialogue import Dialogue, Json
from dialsweep.data.sets import Sets
from dialsweep.models import rejection
from dialsweep.models.packaging import write_model
from dialsweep.models.running import Runner
from dialsweep.models.saving import open_model
from dialsweep.readers import ReadOptions, read_dialogues
from dialsweep.serving.standalone import softmax
from dialsweep.stages.calibration import calibration_error
from dialsweep.training.evaluation import judge


def read(source: str) -> list[Dialogue]:
    return list(read_dialogues(source, ReadOptions()))


def rejecting(name: str, folder: Path, data: Json) -> Runner:
    """The trained model as `export` leaves it with `model.reject: true` and these sets."""
    source = trained(name, folder)
    config = open_space(config_of(name, folder) | {"data": data}, {"model.reject": True}).default
    model, _ = open_model(source)
    with tempfile.TemporaryDirectory() as out:
        write_model(model, source, config, "", Path(out), sets=Sets(config.data))
    return Runner(model, source)


def scores(runner: Runner, dialogues: list[Dialogue]) -> Json:
    model, readings = runner.model, list(runner.read(dialogues, labeled=True))
    is_inside = np.array([each for one in readings for each in rejection.in_scope(model, one)])
    found = rejection.rejection_scores(rejection.distances(model.scope, readings), is_inside)
    if not model.turn_head.single:
        return found
    top = softmax(np.concatenate([each.logits[0] for each in readings])).max(axis=1)
    results = list(judge(model, (each.output for each in readings)).outcomes())
    inside = [each for each, kept in zip(results, is_inside, strict=True) if kept]
    return found | {
        "auroc_of_top_probability": roc_auc_score(~is_inside, -top),
        "accuracy": np.mean([is_right for *_, is_right in inside]),
        "calibration_error_before": calibration_error(inside, {}),
        "calibration_error_after": calibration_error(inside, model.calibration),
    }


def clinc150(folder: Path) -> None:
    """No out-of-scope turn is in the training or the dev set."""
    sets = sets_of("clinc150", folder)
    test = read(sets.pop("test"))
    for key, value in scores(rejecting("clinc150", folder, sets), test).items():
        print(f"clinc150 {key}: {value:.4g}")


def with_strangers(dialogues: list[Dialogue]) -> list[Dialogue]:
    """CLINC150's out-of-scope test utterances, each in place of a labelled turn of the user's."""
    places = [
        (dialogue, at)
        for dialogue in dialogues
        for at, turn in enumerate(dialogue.turns)
        if turn.acts and turn.speaker == "user"
    ]
    chosen = (places[index] for index in cycle(np.random.default_rng(0).permutation(len(places))))
    strangers = [each.turns[0] for each in read("clinc150:test") if not each.turns[0].acts]
    return [
        replace(dialogue, turns=(*dialogue.without_labels().turns[:at], stranger))
        for stranger, (dialogue, at) in zip(strangers, chosen, strict=False)
    ]


def shift(name: str, folder: Path) -> None:
    sets = sets_of(name, folder)
    test = read(sets["test"])
    for keys in (["train", "unlabeled"], ["train", "unlabeled", "dev"]):
        runner = rejecting(name, folder, {key: sets[key] for key in keys})
        wrong = scores(runner, test)["wrongly_rejected"]
        caught = scores(runner, with_strangers(test))["caught"]
        print(f"{name}, {' + '.join(keys)}: wrongly rejects {wrong:.1%}, catches {caught:.1%}")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["clinc150", *SHIFTS])
    parser.add_argument("--folder", type=Path, default=FOLDER, help="where the models are kept")
    flags = parser.parse_args(arguments)
    for name in flags.names:
        if name == "clinc150":
            clinc150(flags.folder)
        else:
            shift(name, flags.folder)


if __name__ == "__main__":
    main()
