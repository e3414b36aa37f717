"""Both sides of the time to quality get the same labels, and neither reads the scored turns."""

from pathlib import Path

from benchmarks.stock_search import split
from benchmarks.stock_trial import dev_scores, load
from benchmarks.time_to_quality import sets_of
from dialsweep.api import open_space
from tests.support import read_lines, write_lines


def test_the_stock_side_trains_on_three_quarters_and_chooses_by_the_rest(config, tmp_path):
    new = read_lines(config["data"]["dev"])
    parts = split(Path(config["data"]["dev"]), tmp_path, seed=0)
    target, dev = (read_lines(parts[key]) for key in ("target", "dev"))
    assert len(dev) == round(len(new) / 4)
    assert sorted(map(str, target + dev)) == sorted(map(str, new))

    config["data"] |= {key: str(file) for key, file in parts.items()}
    made = open_space(config, {"train.epochs": 1, "train.lr": 1e-2}).default
    data = load([made])
    never, often = (list(dev_scores(made, data, grouped=True, repeats=n)) for n in (0, 5))
    assert often > never


def test_the_logs_lose_the_scored_dialogues(config, tmp_path):
    (shift := tmp_path / "shift").mkdir()
    logs = read_lines(config["data"]["unlabeled"])
    write_lines(shift / "logs.jsonl", logs)
    write_lines(shift / "heldout.jsonl", logs[:2])
    assert read_lines(sets_of(shift, tmp_path)["unlabeled"]) == logs[2:]
