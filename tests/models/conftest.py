import shutil
from pathlib import Path

import pytest

import dialsweep
from tests.support import save_small_encoder, small_config, with_spans

RELEASED = Path(__file__).parents[1] / "released" / "c96bb37"

# Between them they cover both poolings, a model with segments and one without, both ways of
# numbering positions, and a bias for the distance between tokens.
_MODELS = {
    "acts": ("mpnet", {}, {"pooling": "cls", "context_turns": "all", "reject": True}),
    "slu": ("roberta", {"type_vocab_size": 1}, {}),
    "csrl": ("bert", {}, {"context_turns": "all"}),
}


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """Gives the folder with a task's `model` and `onnx`, which is made when it is first needed."""
    folders = {}

    def export(task):
        if task not in folders:
            folder, (family, sizes, settings) = tmp_path_factory.mktemp(task), _MODELS[task]
            encoder = save_small_encoder(folder / "encoder", family, **sizes)
            config = with_spans(small_config(encoder, folder, dialogues=4), task)
            config["model"] |= {"max_length": 24, **settings}
            dialsweep.train(config, folder, overrides={"train.epochs": 20, "train.evaluations": 1})
            dialsweep.export(folder, folder, onnx=True)
            folders[task] = folder
        return folders[task]

    return export


@pytest.fixture
def released_model(tmp_path):
    """A copy of the SLU model that an earlier release exported."""
    return shutil.copytree(RELEASED / "exports" / "slu" / "model", tmp_path / "released")
