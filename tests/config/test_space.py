import pytest
from hypothesis import given
from hypothesis import strategies as st

import dialsweep
from dialsweep.api import open_space
from dialsweep.config.shipped import shipped_spaces
from dialsweep.config.yaml_file import dump_yaml, one_line, parse_yaml
from dialsweep.messages.errors import InputError
from dialsweep.sweep.preflight.checks import brief
from dialsweep.sweep.setup import Setup

HEAD = "task: acts\ndata:\n  train: turns.csv\n"


def test_exponents_are_numbers_and_a_disabled_block_is_neither_drawn_nor_exported(load):
    space = load(
        HEAD + "train:\n  lr: {loguniform: [1e-5, 5E-5]}\n  losses:\n"
        "    mtl: {enabled: false, mask_rate: {uniform: [0.1, 0.2]}}\n",
        "pretrain.lr=1e-5",
    )
    assert list(space.dimensions) == ["train.lr"]
    assert space.dimensions["train.lr"].values == (1e-5, 5e-5)
    assert space.default.pretrain.lr == 1e-5
    assert space.default.to_tree()["train"]["losses"]["mtl"] == {"enabled": False}


def test_trial_0_takes_the_default_or_the_keys_own_or_the_middle_and_no_searched_loss(load):
    space = load(
        HEAD + "model: {pooling: {choice: [turn_mean, cls]}, layers: {choice: [2, 1]}}\n"
        "train:\n  lr: {loguniform: [1e-4, 1e-2]}\n  epochs: {int: [2, 9], default: 3}\n"
        "  losses: {mtl: {choice: [true, false]}, mlm: {}}\n"
    )
    assert space.defaults == {
        "train.losses.mtl.enabled": False,
        "model.pooling": "cls",
        "model.layers": 2,
        "train.lr": pytest.approx(1e-3),
        "train.epochs": 3,
    }
    assert list(space.default.train.losses.enabled()) == ["mlm"]


def test_paths_follow_the_file_and_those_of_set_the_working_folder(load, tmp_path, monkeypatch):
    monkeypatch.chdir("/")
    data = load(HEAD + "  test: gsim:sim-R/test\n", "data.dev=dev.csv").default.data
    assert (data.train, data.dev) == ([str(tmp_path / "turns.csv")], ["/dev.csv"])
    assert data.test == {"test": ["gsim:sim-R/test"]}


def test_a_byte_order_mark_and_crlf_change_nothing(load):
    saved = b"\xef\xbb\xbf" + HEAD.replace("\n", "\r\n").encode()
    assert load(saved).default == load(HEAD).default


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train:\n  epoch: 3", "line 5: train.epoch: unknown key. Did you mean 'epochs'"),
        ("train: {lr: fast}", "line 4: train.lr: 'fast' should be a valid number"),
        ("train: {lr: {logunifrom: [1, 2]}}", "'logunifrom' is not a distribution"),
        ("train: {lr: {uniform: [2, 1]}}", "the lower first"),
        ("train: {lr: {loguniform: [0, 1]}}", "above 0"),
        ("train: {epochs: {int: [1, 2.5]}}", "whole numbers"),
        ("train: {epochs: {choice: [1, 1]}}", "values that differ"),
        ("train: {epochs: {int: 3}}", "whole numbers"),
        ("train: {lr: {uniform: [1, 2], default: 3}}", "default 3 is outside"),
        ("train: {epochs: {uniform: [2, 4]}}", "train.epochs: .*integer"),
        ("train: {evaluations: {int: [2, 4]}}", "cannot be searched"),
        ("seed: {choice: [1, 2]}", "cannot be searched"),
        ("train: {losses: {dal: {teacher_mask_rate: 0.3}}}", "must be below student_mask_rate"),
        ("train: {losses: {dal: {teacher_mask_rate: {uniform: [0, 0.4]}}}}", "must be below"),
        ("train: {epochs: {int: [1, 4]}, losses: {dal: {choice: [false, true]}}}", "never act"),
        ("pretrain: {objectives: {mlm: false}}", "every objective is disabled"),
        ("sweep: {seeds: 3}", "belong to a grid"),
        ("sweep: {search: grid, rows: {small: {}}, only_rows: smal}", "Did you mean 'small'"),
        ("sweep: {search: grid, rows: {a: {train.lrr: 1}}}", "row 'a'.*Did you mean 'lr'"),
        ("task: slu", "line 4: .*'task' is given twice"),
        ("train:\n\tlr: 1", "spaces, not tabs"),
        ("train:\n  epochs:\u00a02\n  lr: 1", "Line 5 has a no-break"),
        ("train:\n  epochs:\u00a02\n\n  # fast\n  lr: 1", "Line 5 has a no-break"),
        ("sweep: {name: a\u00a0b}\nseed: 1\ntrain: a: b", r"not allowed here\.$"),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_the_fix(load, text, message):
    with pytest.raises(InputError, match=f"space.yaml.*{message}"):
        load(HEAD + text)


@pytest.mark.parametrize(
    "theirs",
    [
        {"min": 1e-5, "max": 1e-3},
        {"low": 1e-5, "high": 1e-3, "default": 1e-4},
        {"randint": [2, 6]},
        {"by_encoder": {"other": [1, 2]}},
        [1e-5, 1e-4],
        "tune.loguniform(1e-5, 1e-3)",
        range(3),
    ],
)
def test_a_range_of_another_tuner_is_refused_with_an_example_of_ours(theirs):
    with pytest.raises(InputError, match=r"train\.lr: .*`lr: \{loguniform: \[1e-5, 1e-3\]\}`"):
        open_space({"task": "acts", "data": {"train": "turns.csv"}, "train": {"lr": theirs}})


PLAIN = st.none() | st.booleans() | st.integers(-9, 10**6) | st.floats(allow_nan=False)


@given(st.lists(PLAIN | st.text("a b:,#{'e1.-")))
def test_a_value_on_one_line_reads_back_the_same(values):
    assert parse_yaml(f"key: {one_line({'a': values})}", "here")[0] == {"key": {"a": values}}


def test_yaml_past_the_limits_is_refused(load):
    aliases = "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n},' * 9}]\n" for n in range(12))
    for text, message in (
        ("k0: &k0 [1]\n" + aliases, "aliases written out"),
        ("a: &a [*a]", "aliases written out"),
        ("a: " + "[" * 5000, "nested more than 20"),
        ("#" * 1_000_001, "over 1,000,000 bytes"),
        ("task: é".encode("cp1252"), "not UTF-8"),
    ):
        with pytest.raises(InputError, match=message):
            load(text)


@given(st.text() | st.from_regex(r"[0-9]+e-?[0-9]", fullmatch=True) | st.floats(allow_nan=False))
@pytest.mark.slow
def test_what_is_written_reads_back_the_same(value):
    assert parse_yaml(dump_yaml({"key": value}), "here")[0] == {"key": value}


@given(st.text("abk:-[]{}&*!,#|>? \n'\"0.e<", max_size=25))
def test_any_text_is_read_or_refused_cleanly(text):
    try:
        parse_yaml(text, "here")
    except InputError as error:
        assert str(error).startswith("here")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data.dev": "missing.jsonl"}, "data.dev: .*missing.jsonl: no such file"),
        ({"model.encoder": "./nowhere"}, "nowhere does not hold a model"),
        ({"model.layers": {"int": [1, 3]}}, "has only 2"),
        ({"model.max_length": 1000}, "at most 512"),
        ({"task": "csrl", "train.losses.dal": True}, "has none. Remove it"),
        ({"task": "csrl"}, "data.train has no labels"),
        ({"sweep.search": "grid"}, "train.lr: a grid cannot list a continuous range"),
    ],
)
def test_bad_input_is_refused_before_any_work(space, workers, out, change, message):
    with pytest.raises(InputError, match=message):
        dialsweep.run(space, out, overrides=change)
    assert not out.exists()


@pytest.mark.parametrize(("content", "message"), [("", "holds no dialogues"), ("{}\n{", "line ")])
def test_an_empty_set_or_a_broken_line_is_refused(space, workers, out, tmp_path, content, message):
    (tmp_path / "dev.jsonl").write_text(content)
    with pytest.raises(InputError, match=f"data.dev: .*dev.jsonl.*{message}"):
        dialsweep.run(space, out)


@pytest.mark.parametrize("name", shipped_spaces())
def test_every_shipped_space_is_valid_and_scales_down(name):
    space = open_space(shipped_spaces()[name], {"model.encoder": "small", "model.layers": 1})
    for row in space.rows.values() or [space]:
        assert (row.default.model.encoder, row.default.model.layers) == ("small", 1)
        assert space.sweep.search != "grid" or row.points()
        if name.startswith("papers/"):
            assert row.default.train.schedule == "constant"
            assert row.default.train.losses.dal.teacher == "self"


def test_a_continuous_range_under_pretrain_gets_a_warning(space):
    space["pretrain"] = {"max_steps": 1, "noun_phrase_ratio": {"uniform": [0, 1]}}
    assert "pretrain.noun_phrase_ratio takes too many values" in brief(Setup(open_space(space)))[-1]
