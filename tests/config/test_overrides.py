"""`--set`, and the keys that hold overrides: `sweep.start_with` and `distill`."""

import pytest

from dialsweep.api import open_space
from dialsweep.config import trees
from dialsweep.config.dimensions import switches_of
from dialsweep.config.stored import stored_space
from dialsweep.config.yaml_file import dump_yaml, one_line
from dialsweep.messages.errors import InputError

SPACE = """\
train:
  lr: {loguniform: [1e-4, 1e-3], default: 2e-4}
  batch_size: {choice: [8, 32], default: 8}
  losses:
    mtl: {enabled: {choice: [false, true]}, mask_rate: {uniform: [0.1, 0.5], default: 0.2}}
"""
DEFAULTS = {"train.losses.mtl.enabled": False, "train.lr": 2e-4, "train.batch_size": 8}


def values(space):
    return dict(trees.leaves(space.default.model_dump(mode="json")))


def test_setting_any_key_to_the_value_that_it_has_changes_no_other(load_keys):
    text = "pretrain: {}\ndistill: {}"
    before = values(load_keys(text))
    for key, value in before.items():
        after = values(load_keys(text, f"{key}={one_line(value)}"))
        changed = {each for each in before | after if before.get(each) != after.get(each)}
        assert changed <= set(switches_of(key)), key  # listing a block switches it on


@pytest.mark.parametrize("written", ["", "pretrain: true", "pretrain: {objectives: {}}"])
def test_an_objective_that_is_added_joins_the_default_one(load_keys, tmp_path, written):
    space = load_keys(written, "pretrain.objectives.sbo=true")
    assert list(space.default.pretrain.objectives.enabled()) == ["mlm", "sbo"]
    assert stored_space(space.tree, tmp_path, "").default == space.default


@pytest.mark.parametrize(
    ("written", "assignments"),
    [
        ("pretrain: {objectives: {sbo: true}}", []),
        ("pretrain: {objectives: {sbo: true}}", ["pretrain.objectives.sbo.weight=2"]),
        ("", ["pretrain.objectives={sbo: true}"]),
        ("", ["pretrain.objectives.sbo=true", "pretrain.objectives.mlm=false"]),
    ],
)
def test_a_written_list_of_objectives_is_the_whole_list(load_keys, written, assignments):
    assert list(load_keys(written, *assignments).default.pretrain.objectives.enabled()) == ["sbo"]


def test_a_student_or_a_test_set_that_is_added_joins_the_one_that_was_there(load_keys):
    config = load_keys("  test: a.csv", "distill.students.b.seed=1", "data.test.far=b.csv").default
    assert config.distill.students == {"same": {}, "b": {"seed": 1}}
    assert list(config.data.test) == ["test", "far"]
    assert load_keys("distill: true").default.distill.students == {"same": {}}


@pytest.mark.parametrize("switch", ["true", "{choice: [true, false], default: true}"])
def test_a_block_that_is_switched_on_keeps_its_settings(load_keys, switch):
    pretrain = load_keys("pretrain: {enabled: false, lr: 1}", f"pretrain={switch}").default.pretrain
    assert (pretrain.enabled, pretrain.lr) == (True, 1)


def test_a_mapping_takes_the_defaults_elsewhere_and_switches_its_block_on(load_keys):
    entries = "{train.lr: 5e-4}, {train: {lr: 5e-4}}, {train.epochs: 4}, "
    entries += "{train.losses.mtl.mask_rate: 0.4}"
    assert load_keys(SPACE + f"sweep: {{start_with: [{entries}]}}").starting_points() == [
        DEFAULTS | {"train.lr": 5e-4},
        DEFAULTS | {"train.losses.mtl.enabled": True, "train.losses.mtl.mask_rate": 0.4},
    ]


def test_a_file_gives_the_nearest_point_and_is_not_needed_again(load_keys, tmp_path, capsys):
    best = load_keys("train: {lr: 5e-3, batch_size: 24, epochs: 9}").default
    (file := tmp_path / "best.yaml").write_text(dump_yaml(best.to_tree()))
    space = load_keys(SPACE + "sweep: {start_with: best.yaml}")
    expected = [DEFAULTS | {"train.lr": 1e-3, "train.batch_size": 32}]
    assert space.starting_points() == expected
    assert "train.epochs 4 instead of 9" in capsys.readouterr().err
    file.unlink()
    stored = stored_space(trees.relative_paths(space.tree, tmp_path), tmp_path, str(tmp_path))
    assert stored.starting_points() == expected


def test_a_space_holds_a_config_only_if_every_key_agrees(load_keys):
    space, wider = load_keys(SPACE), load_keys(SPACE, "train.lr={loguniform: [1e-5, 1e-2]}")
    params = DEFAULTS | {"train.lr": 7e-4}
    assert wider.params_giving(space.config(params)) == params
    assert space.params_giving(wider.config({"train.lr": 5e-3})) is None
    assert space.params_giving(space.default.with_values({"train.epochs": 5})) is None


def test_set_may_narrow_a_space_under_its_starting_points(load_keys, tmp_path):
    text = SPACE + "sweep: {start_with: [{train.lr: 5e-4, train.batch_size: 32}]}"
    space = load_keys(text, "train.lr=0.01")
    assert [each["train.batch_size"] for each in space.starting_points()] == [32]
    assert stored_space(space.tree, tmp_path, "").starting_points() == space.starting_points()


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{train.lr: 0.01}", "no config with train.lr 0.01"),
        ("{train.epochs: 5}", "no config with train.epochs 5"),
        ("{train.lrr: 5e-4}", "no config with train.lrr 5e-4"),
        ("{train.losses.dal.weight: 2}", "no config with train.losses.dal.weight 2"),
        ("gone.yaml", "gone.yaml cannot be read"),
    ],
)
def test_a_starting_point_outside_the_space_is_refused_at_its_line(load_keys, entry, message):
    with pytest.raises(InputError, match=f"line 12: sweep.start_with.2: .*{message}"):
        load_keys(SPACE + f"sweep:\n  start_with:\n    - {{}}\n    - {entry}")


def test_students_and_teachers_are_exported_whole_with_their_paths(load_keys, tmp_path):
    config = load_keys(
        "distill:\n  teachers: [{seed: 3, model: {encoder: ./large}}]\n"
        "  students:\n    default: {}\n    b: {train.lr: 1}\n"
        "    v1.5: {model.encoder: ./small, train.lr: 1e-3}",
        "distill.students.b.model.encoder=org/name",
    ).default
    assert config.distill.teachers == [{"seed": 3, "model": {"encoder": str(tmp_path / "large")}}]
    assert config.distill.students["b"] == {"train.lr": 1, "model.encoder": "org/name"}
    student = config.with_values(config.distill.students["v1.5"])
    assert (student.model.encoder, student.train.lr) == (str(tmp_path / "small"), 1e-3)
    assert student.with_values({"model.encoder": config.model.encoder, "train.lr": 3e-5}) == config
    assert open_space(config.to_tree()).default == config
    assert "distill" not in load_keys("").default.to_tree()


@pytest.mark.parametrize(
    ("student", "message"),
    [
        ("{train.lrr: 1}", "train.lrr: unknown key. Did you mean 'lr'"),
        ("{train.lr: {uniform: [1, 2]}}", "cannot be searched here"),
        ("{data.train: other.csv}", "cannot be changed here"),
        ("{train.epochs: 1}", "never act"),
    ],
)
def test_a_student_must_be_valid_whichever_trial_wins(load_keys, student, message):
    with pytest.raises(InputError, match=f"line 7: distill.students.small: .*{message}"):
        load_keys(
            "train: {losses: {dal: {choice: [false, true]}}}\n"
            f"distill:\n  students:\n    small: {student}"
        )
