import re
import shlex

import pytest
from transformers import AutoModel, AutoTokenizer

import dialsweep
from dialsweep.api import open_space
from dialsweep.cli import starting
from dialsweep.cli.commands import app
from dialsweep.config.shipped import shipped_spaces
from dialsweep.core.dialogue import Slot
from dialsweep.messages.errors import InputError
from dialsweep.readers import read_dialogues
from dialsweep.record.folder import SweepFolder
from dialsweep.stages.costs import machine
from tests.support import read_lines, with_spans, write_lines

SHORT = ["--set=train.epochs=1", "--set=adapt.steps=10"]


@pytest.fixture(autouse=True)
def _the_same_machine(monkeypatch):
    monkeypatch.setattr(machine, "measure", lambda _: machine.Machine(2, 0, 130e9, 6e8))


@pytest.fixture
def init(tmp_path, monkeypatch):
    """Runs the command, and gives the space that it wrote."""

    def run(*arguments):
        app(["init", *map(str, arguments)], standalone_mode=False)
        return open_space("space.yaml")

    monkeypatch.chdir(tmp_path)
    return run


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


def test_the_target_files_are_cross_validated_as_they_are(config, init, tmp_path, capsys):
    data, target = config["data"], read_lines(config["data"]["dev"])
    target[0]["turns"][0]["acts"] = ["only-once"]
    files = [write_lines(tmp_path / f"new: [é] #{n}.jsonl", target[n::2]) for n in range(2)]
    flags = "--target", files[0], "--target", files[1], "--labels", "inform, only-once,"
    space = init("--data", data["train"], "--unlabeled", data["unlabeled"], *flags)
    made, said = space.default, capsys.readouterr().out
    assert (made.data.target, made.data.dev, made.data.test) == (files, None, {})
    assert (made.choose_by, made.model.keep_labels) == ("target", ["inform", "only-once"])
    assert f"{len(target[0]['turns'])} turns must always be trained on" in said
    assert (tmp_path / "space.yaml").read_text().count(" # ") > 10


@pytest.mark.parametrize(
    ("dialogues", "choose_by", "words"),
    [(1, "dev", "cannot tell how good"), (3, "target", "cannot tell trials apart")],
)
def test_a_small_target_set_is_learnt_and_its_limits_are_said(
    config, init, tmp_path, capsys, dialogues, choose_by, words
):
    file = write_lines(tmp_path / "few.jsonl", read_lines(config["data"]["dev"])[:dialogues])
    space = init("--data", config["data"]["train"], "--target", file)
    made = space.default
    assert (made.choose_by, made.is_refitted, made.adapt.enabled) == (choose_by, True, True)
    assert (space.sweep.trials == 1) == (dialogues == 1)
    assert words in capsys.readouterr().out


def test_with_a_dev_set_the_target_set_is_not_cross_validated(config, init):
    data = config["data"]
    made = init("--data", data["train"], "--target", data["test"], "--dev", data["dev"]).default
    assert (made.choose_by, made.refit, made.adapt.enabled) == ("dev", True, True)


@pytest.mark.parametrize("task", ["acts", "slu"])
def test_the_task_and_the_encoder_follow_the_data(tmp_path, task):
    turn = {"speaker": "user", "text": "两张电影票", "acts": ["buy"]}
    turn["slots"] = [{"label": "count", "start": 0, "end": 1}] * (task == "slu")
    file = write_lines(
        tmp_path / "data.jsonl", [{"turns": [turn]}, {"turns": [turn | {"text": "两张票"}]}]
    )
    starting.write_own_space({"train": file}, tmp_path / "space.yaml", {}, 0.2)
    made = open_space(tmp_path / "space.yaml").default
    assert (made.task, made.model.labels) == (task, "single")
    assert ("chinese" if task == "slu" else "multilingual") in made.model.encoder


def test_nothing_is_written_for_unusable_files(config, tmp_path):
    data, out = config["data"], tmp_path / "new/space.yaml"
    with pytest.raises(InputError, match=r"--target: .* has no labels"):
        starting.write_own_space({"train": data["train"], "target": data["unlabeled"]}, out, {})
    with pytest.raises(InputError, match="--data has no labels"):
        starting.write_own_space({"train": data["unlabeled"], "target": data["dev"]}, out, {})
    assert not out.parent.exists()


def test_a_set_that_the_sweep_would_refuse_is_refused_under_its_flag(config, init):
    train = config["data"]["train"]
    with pytest.raises(InputError, match="--dev: all its labelled turns are also in --data,"):
        init("--data", train, "--dev", train)
    with pytest.raises(InputError, match=r"--test: .*data\.dev\.csv"):
        init("--data", train, "--test", "data.dev.csv")


def test_given_sets_are_named_as_they_are_and_the_time_is_passed_on(config, init, capsys):
    data = config["data"]
    space = init(
        "--data", data["train"], "--dev", data["dev"], "--test", data["test"], "--hours", 2
    )
    made = space.default
    assert (made.data.dev, made.data.test) == ([data["dev"]], {"test": [data["test"]]})
    assert (made.choose_by, made.refit) == ("dev", True)
    assert "dialsweep run space.yaml --hours 2" in capsys.readouterr().out


@pytest.mark.parametrize("has_dev", [False, True])
def test_raw_dialogues_choose_only_where_there_is_no_dev_set(config, init, has_dev):
    data = config["data"]
    dev = ("--set", f"data.dev={data['dev']}") * has_dev
    space = init("--data", data["train"], "--unlabeled", data["unlabeled"], *dev)
    assert space.default.choose_by == ("dev" if has_dev else "unlabeled")
    assert list(space.default.distill.students) == (["small"] if has_dev else ["same", "small"])


def test_a_dev_set_that_has_no_say_is_not_called_a_tenth_of_the_data(config, init, capsys):
    sets = [f"--{flag}={config['data'][flag]}" for flag in ("unlabeled", "dev")]
    init("--data", config["data"]["train"], *sets, "--set", "choose_by=unlabeled")
    assert "The dev set is taken to be from the old domain, so" in capsys.readouterr().out


def test_the_users_own_encoder_is_the_only_one(config, init, encoder):
    data = config["data"]
    own = ("--set", f"model.encoder={encoder}", "--set", "sweep.confirm.seeds=2", "--hours", 0.03)
    space = init("--data", data["train"], "--unlabeled", data["unlabeled"], *own)
    models = [space.default]
    models += map(space.default.with_values, space.default.distill.students.values())
    assert {each.model.encoder for each in models} == {str(encoder)}
    assert space.default.train.lr == 6e-4
    assert space.sweep.confirms


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--hours", "0"), "Give a time above 0"),
        (("--hours", "nan"), "Give a time above 0"),
        (("--labels", " ,"), "keep_labels"),
        (("kvret",), "takes only --out"),
    ],
)
def test_flags_that_make_no_sense_are_refused(config, init, flags, message):
    with pytest.raises(InputError, match=message):
        init("--data", config["data"]["train"], *flags)


def test_a_table_of_utterances_needs_no_other_flag(init, tmp_path, capsys):
    rows = [f"please {verb} my card {n},{verb}" for n in range(10) for verb in ("block", "send")]
    (tmp_path / "train.csv").write_text("\n".join(["text,category", *rows]))
    made = init("--data", "train.csv").default
    assert (made.task, made.model.labels, made.model.context_turns) == ("acts", "single", 0)
    assert made.train.probe
    assert "'category' as the labels" in capsys.readouterr().out


def test_column_flags_bring_slots_and_split_labels(init, tmp_path):
    rows = [f"{n};book {n} seats;O count O;buy+ask" for n in range(5)]
    (tmp_path / "train.csv").write_text("\n".join(["chat;said;marks;aim", *rows]))
    columns = {"id": "chat", "text": "said", "slots": "marks", "label": "aim"}
    flags = [each for key, name in columns.items() for each in (f"--{key}-column", name)]
    space = init("--data", "train.csv", *flags, "--label-separator", "+")
    turn = next(read_dialogues("train.csv", space.default.data)).turns[0]
    assert (set(turn.acts), turn.slots) == ({"buy", "ask"}, (Slot("count", 5, 6),))
    assert space.default.task == "slu"
    assert "train.head_weights.intent" in space.dimensions


def test_joined_labels_are_noticed_and_the_flag_that_is_named_splits_them(init, tmp_path, capsys):
    (tmp_path / "train.csv").write_text("text,intent\na,buy\nb,ask\nc,buy<div>ask\nd,buy\n")
    assert init("--data", "train.csv").default.model.labels == "single"
    said = capsys.readouterr().err
    assert "train.csv, line 4" in said
    assert "delete space.yaml" in said
    flags = shlex.split(re.search("add `(.*)`", said)[1])
    assert flags == ["--label-separator", "<div>"]
    (tmp_path / "space.yaml").unlink()
    assert init("--data", "train.csv", *flags).default.model.labels == "multi"
    assert "several joined" not in capsys.readouterr().err


def test_each_hint_about_a_column_can_be_pasted_into_init(init, tmp_path):
    rows = "".join(f"{n},user,hi {n},greet\n{n},agent,yes,\n" for n in range(4))
    (tmp_path / "train.csv").write_text("Case Ref,who,text,intent\n" + rows)
    with pytest.raises(InputError) as raised:
        init("--data", "train.csv")
    named, denied = map(shlex.split, re.findall("`(.*?)`", str(raised.value)))
    assert named == ["--id-column", "Case Ref"]
    assert init("--data", "train.csv", *named).default.data.columns.dialogue_id == "Case Ref"
    (tmp_path / "space.yaml").unlink()
    assert init("--data", "train.csv", *denied).default.data.columns.dialogue_id is False


def test_suggested_turns_are_a_target_set_that_gives_no_score(config, init, tmp_path, capsys):
    rows = [f"d{n},1,user,a table for {n},?,request,inform" for n in range(4)]
    header = "dialogue_id,turn,speaker,text,ask,guess,acts"
    (tmp_path / "ask.csv").write_text("\n".join([header, *rows]))
    for flag in ("--dev", "--test"):
        with pytest.raises(InputError, match="Give it as --target"):
            init("--data", config["data"]["train"], flag, "ask.csv")
    space = init("--data", config["data"]["train"], "--target", "ask.csv")
    assert space.default.data.target == [str(tmp_path / "ask.csv")]
    assert "cannot tell how good the model is" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.usefixtures("workers")
@pytest.mark.parametrize("dialogues", [1, 3])
def test_the_space_runs_as_it_was_written_and_exports_a_model(
    config, init, encoder, out, dialogues
):
    data = config["data"]
    write_lines(data["dev"], read_lines(data["dev"])[:dialogues])
    sets = ("--data", data["train"], "--unlabeled", data["unlabeled"], "--target", data["dev"])
    space = init(
        *sets,
        "--set",
        f"model.encoder={encoder}",
        "--set",
        "model.max_length=32",
        "--hours",
        0.001,
        *SHORT,
    )
    checked = dialsweep.check("space.yaml")
    assert ("dev" in checked["sets"], checked["folds"]) == (
        (False, 2) if dialogues > 1 else (True, 0)
    )
    status = dialsweep.run("space.yaml", out, overrides={"sweep.wandb": False})
    assert [each["state"] for each in status["trials"]] == ["complete"] * space.sweep.trials
    assert (status["estimate"] is None) == (dialogues == 1)
    assert dialsweep.load(dialsweep.export(out, "best")["model"])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["roles", "intents"])
def test_roles_and_lone_utterances_can_be_adapted_as_written(config, init, encoder, tmp_path, kind):
    data = (with_spans(config, "csrl") if kind == "roles" else config)["data"]
    for file in (data["train"], data["dev"]) * (kind == "intents"):
        turns = (turn for each in read_lines(file) for turn in each["turns"] if turn["acts"])
        write_lines(file, [{"turns": [t | {"acts": t["acts"][:1], "slots": []}]} for t in turns])
    own = "--set", f"model.encoder={encoder}", "--hours", 0.001, *SHORT
    made = init("--data", data["train"], "--target", data["dev"], *own).default
    assert (made.task == "csrl", made.train.probe) == (kind == "roles", kind == "intents")
    assert dialsweep.train("space.yaml", tmp_path / "model")["choose_by"] == "target"


@pytest.mark.slow
@pytest.mark.usefixtures("workers")
def test_every_part_of_the_whole_space_trains_on_a_sentence_encoder(config, init, encoder, out):
    AutoModel.from_pretrained(encoder).save_pretrained(folder := out.parent / "headless")
    AutoTokenizer.from_pretrained(encoder).save_pretrained(folder)
    data = config["data"]
    sets = ("--data", data["train"], "--unlabeled", data["unlabeled"], "--target", data["dev"])
    own = f"--set=model.encoder={folder}", "--set=pretrain.max_steps=2", "--hours=0.001"
    space = init(*sets, *own, *SHORT, "--whole-space")
    everything = {key: True for key in space.dimensions if key.endswith(".enabled")}
    everything["pretrain.noun_phrase_ratio"] = 0.8
    status = dialsweep.run("space.yaml", out, overrides=everything | {"sweep.wandb": False})
    assert (status["trials"][0]["state"], len(status["pretrainings"])) == ("complete", 1)
    losses = SweepFolder(out).read().trials[0].evaluations[-1].losses
    assert set(losses) == {"stl", "mtl", "dal", "mlm"}
