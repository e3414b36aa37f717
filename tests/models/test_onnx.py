"""The ONNX folder predicts what the model does, and is not written if it would not."""

import json
import shutil
import subprocess
import sys
from functools import cache

import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import dialsweep
from dialsweep.models import onnx_folder, onnx_graph
from dialsweep.serving import standalone
from dialsweep.settings.tasks import TASK_OUTLINES
from dialsweep.tasks import TASKS
from dialsweep.tasks.acts import Acts, TurnHead
from tests.models.comparing import assert_same
from tests.models.conftest import RELEASED
from tests.support import command_output, read_lines, save_small_encoder, with_spans

pytestmark = pytest.mark.slow
every_task = pytest.mark.parametrize("task", ["acts", "slu", "csrl"])

PIECES = [
    "two ",
    "tickets",
    " ",
    "\n",
    "Jose\u0301",
    "पुणे",
    "😀",
    "👨‍👩‍👧",
    "字",
    "\u200b",
    "\x00",
    "[MASK]",
]
TEXTS = st.lists(st.sampled_from([*PIECES, "book a table " * 12]), max_size=6).map("".join)
SPANS = st.fixed_dictionaries({"start": st.integers(-1, 8), "end": st.integers(-1, 14)})
TURNS = st.fixed_dictionaries(
    {"speaker": st.sampled_from(["user", "system", "Agent", "USER", " customer"]), "text": TEXTS},
    optional={
        "predicates": st.lists(SPANS, max_size=2),
        "acts": st.just(["stale"]),
        "channel": st.sampled_from(["web", None, [1]]),
        "confidence": st.sampled_from([1, {"stale": 1}]),
    },
)
DIALOGUES = st.fixed_dictionaries(
    {"turns": st.lists(TURNS, min_size=1, max_size=4)},
    optional={"id": st.sampled_from(["007", 7, "", None]), "conversation_id": st.just("c")},
)
# The filter must work where nothing but its three packages can be imported.
ALONE = """
import runpy, sys
sys.modules.update(dict.fromkeys(["dialsweep", "torch", "transformers", "pyarrow", "onnx"]))
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


@cache
def both(folder):
    return dialsweep.load(folder), standalone.Model(folder / "onnx")


def run_filter(folder, content, *flags):
    command = [sys.executable, "-c", ALONE, folder / "onnx" / "predict.py", *flags]
    return subprocess.run(command, input=content, capture_output=True, check=False)


@every_task
def test_the_filter_prints_what_predict_prints(exported, task):
    folder, flags = exported(task), ["--probabilities"] * (task != "csrl")
    done = run_filter(
        folder, b"\xef\xbb\xbf" + (folder / "test.jsonl").read_bytes() + b"\n", *flags
    )
    assert (done.returncode, done.stderr) == (0, b"")
    ours = command_output("predict", folder, folder / "test.jsonl", *flags)
    assert '"confidence"' in ours
    assert_same(*([json.loads(line) for line in each.splitlines()] for each in (ours, done.stdout)))


@every_task
@given(dialogue=DIALOGUES)
def test_both_agree_on_odd_text(exported, task, dialogue):
    assert_same(*(each.predict(dialogue) for each in both(exported(task))))


def test_both_take_one_text_or_a_list(exported):
    for model in both(exported("slu")):
        listed = model.predict_text(["Two tickets, please.", ""])
        assert [turn["text"] for turn in listed] == ["Two tickets, please.", ""]
        assert_same(listed[0], model.predict_text("Two tickets, please."))
        assert model.predict_text([]) == []
    for model in both(exported("csrl")):
        with pytest.raises((dialsweep.InputError, standalone.InputError), match="predicates"):
            model.predict_text("I like it")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"hello", "not valid JSON"),
        (b"\xff\xfe{}", "UTF-8"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[]", "Write it as an object"),
        (b'{"messages": []}', "no 'turns'"),
        (b'{"turns": [{"speaker": "user", "text": 7}]}', "text is 7"),
        (b'{"turns": [{"speaker": "Ann", "text": "hi"}]}', "unknown speaker 'Ann'"),
        (b'{"turns": [{"speaker": "user", "text": "\\ud83d"}]}', "lone surrogate"),
        (b'{"turns": [{"speaker": "user", "text": "", "predicates": [{"start": NaN}]}]}', "whole"),
    ],
    ids=range(9),
)
def test_bad_input_is_refused_with_its_line(exported, line, message):
    with pytest.raises(standalone.InputError, match=f"^line 2.*{message}"):
        list(both(exported("acts"))[1].predict_lines([b"\n", line]))


def test_the_filter_keeps_what_came_before_a_bad_line(exported):
    done = run_filter(exported("acts"), b'{"turns": [{"speaker": "user", "text": "hi"}]}\nhello\n')
    assert (done.returncode, json.loads(done.stdout)["id"]) == (2, "line:1")
    assert done.stderr.startswith(b"Error: line 2")


def test_every_file_is_readable_and_holds_no_path(exported):
    folder = exported("acts")
    for file in (*(folder / "model").iterdir(), *(folder / "onnx").glob("*.*")):
        assert file.stat().st_mode == (folder / "train.jsonl").stat().st_mode, file
        assert sys.prefix.encode() not in file.read_bytes()


def test_a_released_model_exports_in_int8_and_is_scored_on_dev(released_model, tmp_path):
    (released_model / "predict.py").write_text("raise SystemExit")
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx" / standalone.DESCRIPTION).write_text("{}")
    (tmp_path / "onnx" / "service.py").write_text("mine")
    dev = RELEASED / "data" / "dev.jsonl"
    result = dialsweep.export(released_model, tmp_path, int8=True, dev=dev)
    model, fp32, int8 = result["forms"]
    assert model["dev_f1"] == fp32["dev_f1"] == dialsweep.load(released_model).evaluate(dev)["f1"]
    assert int8["dev_f1"] == pytest.approx(fp32["dev_f1"], abs=0.02)
    assert int8["mb"] < 0.7 * fp32["mb"]
    weights = onnx.load(tmp_path / "onnx" / "model.onnx").graph.initializer
    assert not [each.name for each in weights if "intent" in each.name and "quant" in each.name]
    assert result["calibration_error"]["after"] < result["calibration_error"]["before"]
    assert (tmp_path / "onnx" / "service.py").read_text() == "mine"
    assert not (tmp_path / "model" / "predict.py").exists()


def test_a_graph_that_disagrees_is_not_written(exported, tmp_path, monkeypatch):
    graph = exported("slu") / "onnx" / "model.onnx"

    def write_stale_graph(model, file):
        shutil.copyfile(graph, file)

    def open_changed(folder, open_model=dialsweep.models.packaging.open_model):
        model, options = open_model(folder)
        with torch.no_grad():
            model.heads[-1].linear.bias[1] += 0.1
        return model, options

    monkeypatch.setattr(onnx_folder, "write_graph", write_stale_graph)
    monkeypatch.setattr("dialsweep.models.packaging.open_model", open_changed)
    with pytest.raises(dialsweep.DialsweepError, match="fp32 ONNX graph disagrees"):
        dialsweep.export(exported("slu"), tmp_path, onnx=True)
    assert not list(tmp_path.iterdir())


def test_without_the_exporter_the_install_line_is_given(released_model, tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_graph, "find_spec", lambda name: name != "onnxscript")
    with pytest.raises(dialsweep.InputError, match=r"Run: pip install onnxscript$"):
        dialsweep.export(released_model, tmp_path / "out", onnx=True)
    assert not (tmp_path / "out").exists()


def test_a_folder_of_the_users_own_is_not_replaced(released_model, tmp_path):
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx" / "model.onnx").write_text("mine")
    with pytest.raises(dialsweep.InputError, match="did not write"):
        dialsweep.export(released_model, tmp_path, onnx=True)


class _Topics(Acts):
    summary = "Finds the topics of each turn"

    def heads(self, width, labels, settings):
        return [TurnHead("topic", width, labels, settings)]


def test_a_task_of_ones_own_exports_with_no_other_edit(config, tmp_path, monkeypatch):
    monkeypatch.setitem(TASKS, "topics", _Topics())
    monkeypatch.setitem(TASK_OUTLINES, "topics", _Topics().outline())
    config["model"]["encoder"] = save_small_encoder(tmp_path / "encoder", "electra")  # no fast path
    dialsweep.train(config | {"task": "topics"}, tmp_path)
    shown = command_output("export", tmp_path, "--to", tmp_path / "out", "--onnx")
    assert "made-up text" in shown
    assert "Finds the topics" in (tmp_path / "out/model/README.md").read_text()
    dialogues = read_lines(config["data"]["test"])
    assert_same(*(each.predict(dialogues, probabilities=True) for each in both(tmp_path / "out")))

    monkeypatch.setattr(TurnHead, "describe", lambda _: None)
    with pytest.raises(dialsweep.InputError, match="topic head"):
        dialsweep.export(tmp_path, tmp_path / "other", onnx=True)
    monkeypatch.delitem(TASKS, "topics")
    with pytest.raises(dialsweep.InputError, match="register_task"):
        dialsweep.load(tmp_path)


def test_a_pooled_model_passes_the_check_and_predicts_alike(config, tmp_path):
    config["model"] |= {"context": "pooled", "context_turns": 2, "max_length": 12}
    dialsweep.train(with_spans(config, "slu"), tmp_path, overrides={"train.epochs": 2})
    result = dialsweep.export(tmp_path, tmp_path, onnx=True, dev=config["data"]["dev"])
    assert result["forms"][0]["dev_f1"] == result["forms"][1]["dev_f1"]
    dialogues = read_lines(config["data"]["test"])
    assert_same(*(each.predict(dialogues) for each in both(tmp_path)))


def test_a_span_model_says_which_tokenizers_it_needs(exported, monkeypatch):
    monkeypatch.setattr(standalone, "Tokenizer", type("Version1", (), {"compile": None}))
    with pytest.raises(ImportError, match="pip install 'tokenizers<1'"):
        standalone.Model(exported("slu") / "onnx")


def test_set_says_how_to_read_the_dev_file_of_a_model(released_model, tmp_path):
    (dev := tmp_path / "dev.csv").write_text("Said,Meant\nyes,INFORM\n")
    columns = {"data.columns.text": "Said", "data.columns.acts": "Meant"}
    result = dialsweep.export(released_model, tmp_path / "out", dev=dev, overrides=columns)
    assert "calibration_error" in result
    dev.write_text("Said,Meant\na table for two,renamed\n")
    with pytest.raises(dialsweep.InputError, match="does not know 1 of the 1 labels"):
        dialsweep.export(released_model, tmp_path / "out", dev=dev, overrides=columns)
    with pytest.raises(dialsweep.InputError, match="--set says how to read"):
        dialsweep.export(released_model, tmp_path / "out", overrides=columns)
