"""Checks the confidence cuts that a report gives: python -m benchmarks.coverage [MODEL DATA]

Each draw takes whole dialogues with some number of labelled turns, and finds the cut from them. The
cut fails if the precision of the whole population is below the promise. The population is a model's
answers for DATA, or else made-up answers whose confidence is their chance of being right.
"""

import sys

import numpy as np

import dialsweep
from dialsweep.stages.coverage import PRECISIONS, cut_for

DRAWS = 500


def made_up():
    """For each dialogue, its [turns, (confidence, is right)]."""
    rng = np.random.default_rng(0)
    confidences = rng.beta(4, 0.7, (100_000, 1)).round(3)
    return list(np.stack([confidences, rng.random(confidences.shape) < confidences], axis=-1))


def answers(model, data):
    def labels(turn):
        slots = turn.get("slots", ())
        return {*turn.get("acts", ()), *((s["label"], s["start"], s["end"]) for s in slots)}

    def answer(right, said):
        own = [
            *said.get("confidence", {}).values(),
            *(s["confidence"] for s in said.get("slots", ())),
        ]
        return min(own, default=-1), labels(said) == labels(right.to_json())

    predictor = dialsweep.load(model)
    return [
        np.array(
            [
                answer(*each)
                for each in zip(d.turns, said["turns"], strict=True)
                if each[0].is_labeled
            ]
        )
        for d, said in zip(predictor.read(data), predictor.predict(data), strict=True)
    ]


def main(population):
    rng, (confidences, is_right) = np.random.default_rng(0), np.concatenate(population).T
    print("| Turns | Precision | A cut is given | It fails | By more than a point | Answered |")
    print("|---|---|---|---|---|---|")
    for turns in (200, 1000):
        for precision in PRECISIONS:
            found = []
            for _ in range(DRAWS):
                count = round(turns * len(population) / len(confidences))
                own = np.concatenate(
                    [population[at] for at in rng.integers(len(population), size=count)]
                )
                given = own[own[:, 0] >= 0]
                cut = cut_for(precision, given[:, 0], given[:, 1] > 0, len(own))
                if cut["confidence"] is not None:
                    found.append((is_right[confidences >= cut["confidence"]].mean(), cut["share"]))
            true, shares = np.array(found).reshape(-1, 2).T
            counts = len(found), (true < precision).sum(), (true < precision - 0.01).sum()
            cells = [*(each / DRAWS for each in counts), shares.mean() if found else 0]
            print(f"| {turns} | {precision:.0%} | {' | '.join(f'{each:.1%}' for each in cells)} |")


if __name__ == "__main__":
    main(answers(*sys.argv[1:]) if sys.argv[1:] else made_up())
