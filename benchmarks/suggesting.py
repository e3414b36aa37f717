"""What suggested labels are worth against random ones: python -m benchmarks.suggesting DIR

Each draw trains one fixed config on the source, takes turns of the new domain as `suggest` picks
them or at random, gives them the corpus's own labels, and trains the config again with them as
`data.target`. It scores the dev set, unless asked for the test set. DIR keeps the finished runs.
"""

import argparse
import random
from functools import cache, partial
from pathlib import Path
from statistics import fmean, stdev

from benchmarks.runs import TINY, checkpoints, kept, prepare
from dialsweep.core.dialogue import Dialogue, Json
from dialsweep.models.running import Runner
from dialsweep.models.suggesting import suggestions
from dialsweep.readers import ReadOptions, read_dialogues, write_dialogues
from dialsweep.training.evaluation import predict
from dialsweep.training.hardware import torch_resources

COUNTS = (50, 100, 200)
SHIFTS = {
    "sgd": ("sgd:Media/train", "sgd:Flights/train", "sgd:Flights/dev", "sgd:Flights/test"),
    "nlupp": ("nlupp:banking/general", *(f"nlupp:hotels/{n}" for n in ("0-9", "10-13", "14-19"))),
}
"""The source, and the new domain's pool, dev set and test set."""
EPOCHS = {"sgd": 2, "nlupp": 5}

Place = tuple[int, int]  # a dialogue of the pool, and a turn of it


@cache
def _pool(shift: str) -> list[Dialogue]:
    """The dialogues, with their numbers as their ids."""
    dialogues = read_dialogues(SHIFTS[shift][1], ReadOptions())
    return [Dialogue(str(number), each.turns) for number, each in enumerate(dialogues)]


def _trained(shift: str, seed: int, target: Path | None) -> tuple[Runner, Json]:
    source, _, dev, test = SHIFTS[shift]
    recipe, ready = prepare(
        {
            "task": "acts",
            "seed": seed,
            "data": {"train": source, "target": target and str(target), "dev": dev, "test": test},
            "model": {"encoder": TINY, "context_turns": 1, "pooling": "turn_mean"},
            "train": {"epochs": EPOCHS[shift], "batch_size": 32, "lr": 2e-3, "evaluations": 1},
        }
    )
    (model,) = checkpoints(recipe, ready.inputs())
    scores = {
        key: predict(model, ready.shards[key].open()).tally().score("f1") for key in ("dev", "test")
    }
    return Runner(model, ready.base.tokenizer), scores


def _first_round(shift: str, seed: int) -> Json:
    """The scores with no label, and the turns in the order in which each method asks for them."""
    (runner, scores), pool = _trained(shift, seed, None), _pool(shift)
    turns = [(number, at) for number, each in enumerate(pool) for at in range(len(each.turns))]
    source = read_dialogues(SHIFTS[shift][0], ReadOptions())
    chosen = suggestions(runner, pool, source, [], max(COUNTS))
    return scores | {
        "suggested": [(int(each.dialogue.id), each.index) for each in chosen],
        "random": random.Random(seed).sample(turns, max(COUNTS)),
    }


def _second_round(shift: str, seed: int, places: list[Place], file: Path) -> Json:
    asked, pool = set(map(tuple, places)), _pool(shift)
    dialogues = []
    for number in sorted({number for number, _ in asked}):
        pairs = enumerate(zip(pool[number].without_labels().turns, pool[number].turns, strict=True))
        dialogues.append(Dialogue(str(number), tuple(p[(number, at) in asked] for at, p in pairs)))
    write_dialogues(file, dialogues)
    return _trained(shift, seed, file)[1]


def _draw(shift: str, seed: int, folder: Path) -> dict[tuple[str, int], Json]:
    first = kept(folder / f"{shift}-{seed}.json", partial(_first_round, shift, seed))
    scores = {}
    for method in ("random", "suggested"):
        scores[method, 0] = first
        for count in COUNTS:
            file = folder / f"{shift}-{seed}-{method}-{count}.jsonl"
            measure = partial(_second_round, shift, seed, first[method][:count], file)
            scores[method, count] = kept(file.with_suffix(".json"), measure)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--shifts", nargs="+", choices=SHIFTS, default=list(SHIFTS))
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--on", choices=["dev", "test"], default="dev")
    given = parser.parse_args()
    print("shift | labels", *(0, *COUNTS), sep=" | ")
    for shift in given.shifts:
        with torch_resources(1):
            draws = [_draw(shift, seed, given.folder) for seed in range(given.draws)]
        for method in ("random", "suggested"):
            columns = ([100 * each[method, n][given.on] for each in draws] for n in (0, *COUNTS))
            cells = (f"{fmean(c):.1f} ± {stdev(c) if c[1:] else 0:.1f}" for c in columns)
            print(shift, method, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
