import pytest

from dialsweep.api import open_space
from dialsweep.cli import starting
from dialsweep.errors import InputError
from dialsweep.shipped import shipped_spaces
from tests.support import read_lines, write_lines


def test_init_lists_and_copies_the_shipped_spaces(tmp_path, capsys):
    starting.list_spaces()
    listed = capsys.readouterr().out
    assert all(f"{name}  " in listed for name in shipped_spaces())
    starting.copy_space("quickstart", tmp_path / "new/space.yaml")
    assert len(read_lines(open_space(tmp_path / "new/space.yaml").default.data.train[0])) == 60
    with pytest.raises(InputError, match="exists"):
        starting.copy_space("kvret", tmp_path / "new/space.yaml")
    with pytest.raises(InputError, match="Did you mean 'kvret'"):
        starting.copy_space("kvert", tmp_path / "other.yaml")


def test_the_target_is_split_by_dialogue_and_repeats_are_counted(config, tmp_path, capsys):
    data, out = config["data"], tmp_path / "my: space #1.yaml"
    target = read_lines(data["dev"])
    raw = write_lines(tmp_path / "raw [é].jsonl", read_lines(data["unlabeled"]) + target[:2])
    starting.write_own_space(data["train"], raw, data["dev"], out, {"sweep.trials": 5})
    assert "2 dialogues of" in capsys.readouterr().out
    space = open_space(out)
    assert (space.default.data.unlabeled, space.sweep.trials) == ([raw], 5)
    dev, test = (
        read_lines(each) for each in (*space.default.data.dev, *space.default.data.test["test"])
    )
    assert len(dev) == len(test) == 6
    assert sorted(each["id"] for each in dev + test) == sorted(each["id"] for each in target)
    assert "train.losses.dal.enabled" in space.dimensions
    assert out.read_text().count(" # ") > 10


@pytest.mark.parametrize("task", ["acts", "slu"])
def test_the_task_and_the_encoder_follow_the_data(tmp_path, task):
    turn = {"speaker": "user", "text": "两张电影票", "acts": ["buy"]}
    turn["slots"] = [{"label": "count", "start": 0, "end": 1}] * (task == "slu")
    file = write_lines(tmp_path / "data.jsonl", [{"turns": [turn]}])
    starting.write_own_space(file, None, None, tmp_path / "space.yaml", {})
    made = open_space(tmp_path / "space.yaml").default
    assert (made.task, made.model.labels) == (task, "single")
    assert made.model.encoder.endswith("chinese")


def test_nothing_is_written_for_unusable_files(config, tmp_path):
    data, out = config["data"], tmp_path / "new/space.yaml"
    one = write_lines(tmp_path / "one.jsonl", read_lines(data["dev"])[:1])
    with pytest.raises(InputError, match="too few"):
        starting.write_own_space(data["train"], None, one, out, {})
    with pytest.raises(InputError, match="has no labels"):
        starting.write_own_space(data["unlabeled"], None, data["dev"], out, {})
    assert not out.parent.exists()
