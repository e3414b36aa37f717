import gzip
import io
import subprocess
import sys

import pytest
from pydantic import ValidationError

from dialsweep.core.dialogue import Dialogue, Turn
from dialsweep.messages.errors import InputError
from dialsweep.readers import ReadOptions, is_path, read_dialogues
from tests.readers import formats

HEADER = "dialogue_id,speaker,text,acts\n"
DIALOGUES = [Dialogue("a", (Turn("user", "né", ("greet",)), Turn("system", "yes")))]


def load(source):
    return list(read_dialogues(str(source), ReadOptions()))


def test_only_paths_are_paths():
    assert all(map(is_path, ["d.csv", "logs/*.jsonl", "gsim", "C:/d.csv", "12:30.csv"]))
    assert not any(map(is_path, ["gsim:sim-M/train", "csrl:duconv.dev", "hf:a/b/train", "-"]))


def test_options_survive_json():
    options = ReadOptions(speakers={"user": "caller", "system": [1]}, columns={"text": "said"})
    assert options.speakers.sides() == {
        "user": "user",
        "caller": "user",
        "system": "system",
        "1": "system",
    }
    assert ReadOptions.model_validate(options.model_dump(mode="json")) == options


@pytest.mark.parametrize("speakers", [{"user": ["Agent"]}, {"system": ["user"], "user": []}])
def test_a_name_on_both_sides_is_refused(speakers):
    with pytest.raises(ValidationError, match="both the user and the system"):
        ReadOptions(speakers=speakers)


def test_standard_input_is_json_lines_and_stays_open(tmp_path, monkeypatch):
    content = io.BytesIO(formats.native(tmp_path, DIALOGUES).read_bytes())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(content, encoding="ascii"))
    assert load("-") == DIALOGUES
    assert not content.closed


def test_a_literal_path_wins_over_a_pattern(tmp_path):
    folder = tmp_path / "export [1]"
    folder.mkdir()
    for name in ("d[1]", "d1", "~$d1"):
        (folder / f"{name}.csv").write_text(f"{HEADER}{name},user,hi,")
    assert [each.id for each in load(folder / "d[1].csv")] == ["d[1]"]
    assert [each.id for each in load(folder / "*.csv")] == ["d1", "d[1]"]


def test_a_dialogue_may_run_on_into_the_next_file_but_not_come_back(tmp_path):
    (tmp_path / "1.csv").write_text(HEADER + "a,user,1,\nb,user,2,")
    (tmp_path / "2.csv").write_text(HEADER + "b,user,3,")
    assert [len(each.turns) for each in load(tmp_path / "*.csv")] == [1, 2]
    (tmp_path / "3.csv").write_text(HEADER + "a,user,4,")
    with pytest.raises(InputError, match=r"3\.csv, line 2: .* also stands at .*1\.csv, line 2"):
        load(tmp_path / "*.csv")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("trian.csv", "no such file"),
        ("logs/*.jsonl", "no such file"),
        ("", r"a pattern such as .*\*\.csv"),
        ("x" * 300, "cannot be read"),
    ],
    ids=["misspelt", "pattern", "folder", "too long"],
)
def test_a_wrong_path_is_explained(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.csv.gz", HEADER, "cannot be read: Not a gzipped file"),
        ("d.csv.gz", gzip.compress(HEADER.encode(), mtime=0)[:-9], "cannot be read: .* ended"),
        ("d.xlsx", HEADER, "cannot be read as a workbook"),
        ("d.parquet", HEADER, "cannot be read as Parquet"),
        ("d.arrow", HEADER, "cannot be read"),
        ("d.zip", "", r"does not read \.zip files"),
    ],
)
def test_a_file_that_is_not_what_its_name_says_is_explained(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_class_labels_are_read_by_name_and_a_split_must_be_chosen(tmp_path):
    import datasets

    columns = {"dialogue_id": ["a", "a"], "speaker": [1, 0], "text": ["né", "yes"]}
    features = {
        "dialogue_id": datasets.Value("string"),
        "speaker": datasets.ClassLabel(names=["agent", "customer"]),
        "text": datasets.Value("string"),
        "acts": datasets.List(datasets.ClassLabel(names=["bye", "greet"])),
    }
    split = datasets.Dataset.from_dict(columns | {"acts": [[1], None]}, datasets.Features(features))
    datasets.DatasetDict(train=split, test=split).save_to_disk(str(tmp_path / "set"))
    split.to_parquet(tmp_path / "d.parquet")
    assert load(tmp_path / "set/train") == load(tmp_path / "d.parquet") == DIALOGUES
    with pytest.raises(InputError, match=r"several splits.*set/train"):
        load(tmp_path / "set")


def test_a_hub_name_goes_to_load_dataset(tmp_path, monkeypatch):
    """`datasets` takes a local OWNER/NAME folder for the hub's, so no network is needed."""
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "owner/name"
    folder.mkdir(parents=True)
    formats.parquet(folder, DIALOGUES, formats.records).rename(folder / "train.parquet")
    assert load("hf:owner/name/train") == load("hf:owner/name/default/train") == DIALOGUES
    with pytest.raises(InputError, match="hf:owner/name/test cannot be loaded"):
        load("hf:owner/name/test")
    with pytest.raises(InputError, match="hf:OWNER/NAME/SPLIT"):
        load("hf:owner/name")


def test_importing_the_readers_loads_nothing_heavy():
    heavy = {"datasets", "pooch", "pyarrow", "python_calamine", "torch"}
    code = f"import sys, dialsweep.readers; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
