import pytest

import dialsweep
from dialsweep.readers import ReadOptions, read_dialogues
from tests.readers.formats import TABLES, WITH_SPANS
from tests.support import prepared, read_lines, write_lines


@pytest.mark.slow
def test_every_form_gives_the_same_shards_and_predictions(config, tmp_path, monkeypatch):
    def shards(source, cache):
        monkeypatch.setenv("DIALSWEEP_CACHE", str(cache))
        made = prepared(config, {"data.dev": source})[1].shards["dev"]
        return made.key, [shard.dialogues for shard in made.open().shards]

    def predictions(source):
        """Without the names and columns of the form's own, which come back beside them."""
        ours = ("speaker", "text", "acts", "confidence")
        return [
            (each["id"], [[turn[key] for key in ours] for turn in each["turns"]])
            for each in model.predict(source)
        ]

    dialsweep.train(config, tmp_path)
    model, clean = dialsweep.load(tmp_path), config["data"]["dev"]
    without_slots = [
        each | {"turns": [turn | {"slots": []} for turn in each["turns"]]}
        for each in read_lines(clean)
    ]
    write_lines(clean, without_slots)  # a table cannot hold them
    dialogues = list(read_dialogues(clean, ReadOptions()))
    expected = shards(clean, tmp_path / "cache"), predictions(clean), model.evaluate(clean)
    for name, write in (WITH_SPANS | TABLES).items():
        (folder := tmp_path / "forms" / name).mkdir(parents=True)
        source = str(write(folder, dialogues))
        found = shards(source, tmp_path / name), predictions(source), model.evaluate(source)
        assert found == expected, name
