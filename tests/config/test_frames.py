from pathlib import Path

import pandas as pd
import pytest

import dialsweep
from dialsweep.api import open_space
from dialsweep.data.sets import Sets
from tests.support import read_lines


def frame_of(file):
    dialogues = read_lines(file)
    return pd.DataFrame(
        {"dialogue_id": each["id"], **turn} for each in dialogues for turn in each["turns"]
    )[["dialogue_id", "speaker", "text", "acts"]]


def turns(dialogue_set):
    return [(turn.text, turn.acts) for dialogue in dialogue_set for turn in dialogue.turns]


def test_a_frame_or_a_dataset_gives_the_set_that_its_file_gives(config):
    from datasets import Dataset

    files, frames = config["data"], {key: frame_of(config["data"][key]) for key in ("train", "dev")}
    in_memory = files | {"train": frames["train"], "unlabeled": Path(files["unlabeled"])}
    space = open_space(
        config | {"data": in_memory}, {"data.dev": Dataset.from_pandas(frames["dev"])}
    )
    ours, theirs = Sets(space.default.data), Sets(open_space(config).default.data)
    assert (turns(ours.train), turns(ours.dev)) == (turns(theirs.train), turns(theirs.dev))


@pytest.mark.slow
@pytest.mark.usefixtures("workers")
def test_a_sweep_over_a_frame_is_moved_extended_and_exported_without_it(space, out, tmp_path):
    space["data"]["train"] = frame_of(space["data"]["train"])
    space["sweep"] |= {"confirm": False, "wandb": False}
    dialsweep.run(space, out, trials=1)
    moved = out.rename(tmp_path / "moved")
    assert len(dialsweep.run(out=moved, trials=2)["trials"]) == 2
    best = dialsweep.export(moved, tmp_path / "best")
    (train,) = open_space(best["config"]).default.data.train
    assert Path(train).is_relative_to(moved)
    assert Path(train).is_file()
