from dataclasses import replace

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from dialsweep.api import open_space
from dialsweep.config.yaml_file import parse_yaml
from dialsweep.core.dialogue import Dialogue, Turn
from dialsweep.data.dialogue_set import DialogueSet
from dialsweep.stages.costs.machine import Machine
from dialsweep.stages.costs.sizes import SetSize
from dialsweep.stages.linear import Linear
from dialsweep.starter import encoders
from dialsweep.starter.comments import commented
from dialsweep.starter.facts import Facts, describe
from dialsweep.starter.sizing import size_sweep
from dialsweep.starter.summary import about_the_space, about_the_time
from dialsweep.starter.timing import seconds_of
from dialsweep.starter.tree import starter_tree

LAPTOP = Machine(cores=2, gpus=0, flops=130e9, numbers=6e8)
SERVER = Machine(cores=32, gpus=0, flops=130e9, numbers=9e8, bf16_gain=3)
GPU = Machine(cores=8, gpus=1, flops=100e12, numbers=1e11)
CLUSTER = Machine(cores=16, gpus=4, flops=30e12, numbers=15e9)


def size(examples, turns_each=10):
    previous, whole = (10, 55) if turns_each > 1 else (0, 11)
    return SetSize(
        -(-examples // turns_each), examples, 10 * examples, examples, 11, previous, whole
    )


SHIFT = Facts(
    "acts", "english", 12, False, 128, size(3500), size(2500), size(0), size(9000), size(0)
)
INTENTS = Facts(
    "acts", "english", 77, True, 128, size(2310, 1), size(900, 1), size(0), size(0), size(0)
)
LOGS_ONLY = replace(SHIFT, has_dev=False, choose_by="unlabeled")
TARGET = replace(SHIFT, target=size(200), dev=size(200), has_dev=False, choose_by="target", folds=4)
MULTI_LABEL = replace(INTENTS, is_single=False)


def sized(facts, hours, machine=LAPTOP, chosen=None, **options):
    design = size_sweep(facts, machine, encoders.lineups_for(facts, {}), hours, **options)
    data = {"train": "/train.csv", "dev": "/dev.csv"}
    data |= {"unlabeled": "/raw.csv"} if facts.unlabeled.examples else {}
    return design, open_space(starter_tree(design, data, chosen or {}))


def whole_space(block):
    losses = ["mtl.enabled", "dal.teacher_mask_rate", "dal.student_mask_rate", "mlm.enabled"]
    pretrain = ["enabled", "objectives.sbo.enabled", "objectives.pmo.enabled", "noun_phrase_ratio"]
    keys = [f"{block}.losses.{key}" for key in losses] + [f"pretrain.{key}" for key in pretrain]
    return {f"{block}.lr", *keys}


def test_half_an_hour_draws_trials_until_the_time_is_spent_and_says_what_it_leaves_out():
    design, space = sized(TARGET, 0.5)
    assert (space.sweep.hours, space.sweep.start_with) == (0.5, [])
    assert 20 < design.trials < space.sweep.trials
    assert space.sweep.stopping.first_rung == 1
    *_, left_out = about_the_space(design, space)
    assert left_out.startswith("It leaves out pretraining")
    assert left_out.endswith("as there is too little time. --whole-space puts that back.")
    assert sized(TARGET, 0.5, chosen={"sweep": {"trials": 7}})[1].sweep.hours is None


@pytest.mark.parametrize(("facts", "block"), [(TARGET, "adapt"), (SHIFT, "train")])
def test_a_day_or_a_cluster_or_the_flag_gives_the_whole_space_of_the_papers(facts, block):
    day, cluster = sized(facts, 24), sized(facts, 0.5, CLUSTER)
    for design, space in (day, cluster, sized(facts, 0.2, is_whole=True)):
        assert whole_space(block) <= space.dimensions.keys()
        assert "leaves out" not in " ".join(about_the_space(design, space))
        assert space.count(("pretrain.",)) == 13
    assert "takes 20 trials" in " ".join(about_the_time(design, space))
    assert "takes 20 trials" not in " ".join(about_the_time(*day))
    design, space = cluster
    assert (space.default.model.encoder, design.workers) == (encoders.MPNET.name, 4)
    assert space.sweep.stopping.enabled
    assert space.sweep.confirms
    assert "on 4 GPUs" in next(about_the_time(design, space))


def test_the_flag_adds_only_what_the_task_and_the_language_allow():
    facts = replace(TARGET, task="slu", span_labels=12, language="other", unlabeled=size(0))
    design, space = sized(facts, 0.5, is_whole=True)
    assert not any("dal" in key or "pmo" in key for key in space.dimensions)
    assert space.tree["pretrain"]["noun_phrases"] == "induced"
    assert space.tree["pretrain"]["noun_phrase_ratio"] == {"choice": [0.8, 0.5], "default": 0.8}
    assert list(about_the_space(design, space))[1:] == [
        "It leaves out DAL (agreeing with itself under masks), as it needs intents or acts.",
        "It leaves out PMO, as verbs are only found in English and Chinese.",
    ]


@pytest.mark.parametrize("facts", [TARGET, SHIFT, LOGS_ONLY, MULTI_LABEL])
def test_a_short_time_buys_one_good_run_and_never_a_starved_one(facts):
    design, space = sized(facts, 0.001)
    assert (space.sweep.trials, space.sweep.max_concurrent) == (1, 1)
    assert design.encoder == encoders.MINI_3
    assert design.epochs * design.epoch_steps >= 200
    assert "would not train a model that works" in list(about_the_time(design, space))[-1]


def test_ten_minutes_buy_a_whole_old_domain_run_that_every_trial_adapts():
    plan, space = sized(TARGET, 1 / 6)
    made = space.default
    assert (made.model.encoder, made.choose_by, made.folds) == (encoders.MINI_6.name, "target", 4)
    assert (made.model.context, made.model.context_turns, made.model.threshold) == (
        "pooled",
        2,
        0.5,
    )
    assert (made.train.epochs, made.train.lr, made.train.frozen_layers) == (2, 4e-4, 3)
    assert (made.adapt.steps, list(made.losses)) == (120, ["adapt.losses.mtl"])
    assert all(key.startswith("adapt.") for key in space.dimensions)
    assert "adapt.losses.dal.teacher_mask_rate" in space.dimensions
    assert seconds_of(plan) < 600
    assert plan.trials >= 3


def test_a_short_time_costs_the_student_the_search_and_a_fold_before_it_costs_steps():
    long, short = (sized(TARGET, hours)[1] for hours in (0.5, 0.06))
    assert (list(long.default.distill.students), long.sweep.stopping.enabled) == (["small"], True)
    assert not long.default.with_values(long.default.distill.students["small"]).adapt.enabled
    assert not long.sweep.confirms
    assert (short.default.folds, short.default.distill.enabled) == (3, False)
    assert (short.default.model, short.default.train) == (long.default.model, long.default.train)


def test_a_large_target_set_gets_two_passes_and_fewer_folds():
    made = sized(replace(TARGET, target=size(2400), dev=size(2400)), 0.5)[1].default
    assert (made.adapt.steps, made.folds) == (600, 3)


def test_roles_are_adapted_with_joint_context():
    made = sized(replace(TARGET, task="csrl"), 0.5)[1].default
    assert (made.model.context, made.model.context_turns, made.adapt.enabled) == (
        "joint",
        "all",
        True,
    )


def test_a_refitted_sweep_has_no_student_of_its_own_size():
    space = sized(SHIFT, 0.5)[1]
    assert (space.default.refit, space.sweep.confirms) == (True, False)
    assert list(space.default.distill.students) == ["small"]
    one_domain = replace(MULTI_LABEL, has_dev=False)
    assert sized(one_domain, 0.5)[1].default.refit
    assert not sized(replace(one_domain, train=size(10**6, 1)), 0.1)[1].default.refit


def test_half_an_hour_without_labels_buys_cheap_masked_runs_that_all_teach_two_students():
    plan, space = sized(LOGS_ONLY, 0.5)
    model = space.default.model
    assert (model.encoder, model.context) == (encoders.MINI_6.name, "pooled")
    assert list(space.default.losses) == ["train.losses.mtl"]
    assert "train.losses.mtl.enabled" not in space.dimensions
    assert space.config({"train.losses.dal.enabled": True}).train.losses.dal.guard
    assert plan.trials >= 4
    assert (space.default.distill.teachers, space.sweep.stopping.enabled) == (8, False)
    assert not (space.sweep.confirms or plan.refits)
    assert 0.75 * 1800 < seconds_of(plan) < 1800

    # The students are the same whichever trial wins.
    other = space.config(space.sample(lambda _, each: each.at(0.9)))
    students = [
        [winner.with_values(each).train for each in winner.distill.students.values()]
        for winner in (space.default, other)
    ]
    assert students[0] == students[1]


def test_students_are_short_only_where_the_teacher_has_plenty_to_label():
    def epochs(facts):
        config = sized(facts, 1)[1].default
        return config.train.epochs, config.with_values(config.distill.students["same"]).train.epochs

    utterances = replace(LOGS_ONLY, train=size(3500, 1))
    assert epochs(utterances) == (4, 2)
    assert epochs(replace(utterances, unlabeled=size(500))) == (4, 4)


def test_without_time_for_a_student_a_model_with_no_new_labels_has_joint_context():
    plan, space = sized(LOGS_ONLY, 0.04)
    assert (plan.students, space.default.model.context) == ((), "joint")


def test_more_time_buys_a_confirmation_and_a_gpu_buys_a_larger_encoder():
    assert sized(TARGET, 8)[1].sweep.confirms
    _, space = sized(SHIFT, 1, GPU)
    assert (space.default.model.encoder, space.default.train.lr) == (encoders.MPNET.name, 4e-5)


def test_one_label_an_utterance_gets_a_probe_of_the_largest_sentence_encoder_that_fits():
    spaces = [
        sized(replace(INTENTS, has_dev=False), hours)[1].default for hours in (0.5, 0.04, 0.02)
    ]
    wanted = encoders.MPNET, encoders.MINI_12, encoders.MINI_3
    for config, encoder in zip(spaces, wanted, strict=True):
        assert (config.model.encoder, config.train.probe) == (encoder.name, True)
        assert config.train.frozen_layers == encoder.layers // 2
        assert config.train.epochs <= 4
    swapped = open_space(sized(INTENTS, 0.5)[1].tree, {"model.encoder": encoders.TINY.name})
    assert swapped.default.train.frozen_layers == 0
    for other in (
        MULTI_LABEL,
        replace(INTENTS, task="slu", span_labels=7),
        replace(SHIFT, is_single=True),
    ):
        assert not sized(other, 0.5)[1].default.train.probe


def test_slots_are_adapted_in_every_layer_with_joint_context():
    slots, acts = (
        sized(facts, 0.5)[1].default
        for facts in (replace(TARGET, task="slu", span_labels=9), TARGET)
    )
    assert (acts.model.context, acts.train.frozen_layers, acts.train.lr) == ("pooled", 3, 4e-4)
    assert (slots.model.context, slots.train.frozen_layers, slots.train.lr) == ("joint", 0, 2e-4)
    assert (slots.adapt.lr, slots.adapt.head_lr, slots.adapt.target_share) == (4e-4, 5e-3, 0.75)


def test_many_labels_get_many_epochs_and_single_utterances_no_context():
    _, space = sized(MULTI_LABEL, 0.5)
    assert space.default.train.epochs == 12
    assert sized(replace(MULTI_LABEL, labels=5), 0.5)[1].default.train.epochs == 4
    assert "model.context_turns" not in space.dimensions
    assert space.default.model.context_turns == 0
    assert not space.default.distill.enabled
    assert not any("dal" in key or "pretrain" in key for key in space.dimensions)


def test_a_slow_baseline_is_counted_and_gets_a_sample_that_leaves_time_for_trials(monkeypatch):
    monkeypatch.setattr(Linear, "seconds", lambda _, load: load.train.examples / 10)
    plan, space = sized(replace(MULTI_LABEL, labels=5, train=size(40_000, 1)), 0.5)
    assert space.default.data.max_train_dialogues / 10 < seconds_of(plan) < 1800


def test_a_key_that_cannot_matter_is_left_out():
    few = replace(LOGS_ONLY, unlabeled=size(500))
    assert "max_turns" not in sized(few, 0.5)[1].tree["distill"]
    _, space = sized(replace(LOGS_ONLY, train=size(30_000), unlabeled=size(25_000)), 1, GPU)
    assert space.default.distill.max_turns > 30_000
    assert "min_epoch_steps" not in space.tree["train"]
    assert sized(replace(few, train=size(200)), 0.5)[1].default.train.min_epoch_steps == 50


def test_one_encoder_has_its_own_rate_only_if_that_would_harm_another():
    _, small = sized(MULTI_LABEL, 0.5)
    text = "\n".join(commented(small.tree))
    assert text.count("by_encoder") == 1
    assert "would harm a large one, so --set model.encoder" in text
    assert open_space(small.tree, {"model.encoder": encoders.BASE.name}).default.train.lr == 4e-5
    _, large = sized(MULTI_LABEL, 1, GPU)
    assert (large.default.model.encoder, large.default.train.lr) == (encoders.MPNET.name, 4e-5)
    assert "other" not in "\n".join(commented(large.tree))


@pytest.mark.slow
def test_sets_too_large_for_the_time_are_sampled():
    plan, space = sized(replace(LOGS_ONLY, train=size(10**6), unlabeled=size(10**6)), 0.5)
    assert space.default.model.encoder == encoders.MINI_6.name
    assert 500 < space.default.data.max_train_dialogues < 6000
    assert 5000 < space.default.distill.max_turns < 60_000
    assert seconds_of(plan) < 1800


@pytest.mark.slow
@settings(max_examples=15, phases=[Phase.explicit, Phase.generate])
@given(
    task=st.sampled_from(["acts", "slu", "csrl"]),
    language=st.sampled_from(["english", "chinese", "other"]),
    labels=st.integers(1, 200),
    examples=st.sampled_from([3, 300, 4000, 200_000]),
    raw=st.sampled_from([0, 20, 20_000]),
    turns_each=st.sampled_from([1, 10]),
    single=st.booleans(),
    target=st.sampled_from([0, 0, 200, 20_000]),
    has_dev=st.booleans(),
    machine=st.sampled_from([replace(LAPTOP, cores=1), LAPTOP, SERVER, GPU]),
    hours=st.sampled_from([0.1, 0.5, 3, 48]),
)
@example(
    task="acts",
    language="english",
    labels=77,
    examples=4000,
    raw=20_000,
    turns_each=1,
    single=True,
    target=0,
    has_dev=True,
    machine=GPU,
    hours=3,
)
def test_every_plan_fits_its_time_and_its_file_holds_the_runs_that_were_sized(
    *, task, language, labels, examples, raw, turns_each, single, target, has_dev, machine, hours
):
    train, dev, unlabeled = (size(each, turns_each) for each in (examples, 300, raw))
    facts = Facts(
        task,
        language,
        labels,
        single,
        128,
        train,
        dev,
        dev,
        unlabeled,
        size(target, turns_each),
        has_dev,
        span_labels={"acts": 0, "slu": (labels + 1) // 2, "csrl": labels}[task],
    )
    if target and not has_dev:
        facts = replace(facts, choose_by="target", folds=4)
    plan, space = sized(facts, hours, machine)
    assert seconds_of(plan) <= 3600 * hours or (plan.trials, plan.scale) == (1, 0)
    written = open_space(parse_yaml("\n".join(commented(space.tree)), "space.yaml")[0])
    assert written.tree == space.tree
    made = space.default
    assert (made.model.encoder, made.train.epochs) == (plan.encoder.name, plan.epochs)
    assert plan.steps >= min(150, plan.pass_steps)


def dialogue_set(*texts):
    return DialogueSet([Dialogue("d", tuple(Turn("user", text, ("a",)) for text in texts))])


@pytest.mark.parametrize(
    ("train", "raw", "language"),
    [
        ("I lost my card, can you block it?", "What time is the café open?", "english"),
        ("Ik wil graag een tafel voor twee", "Is er nog plek of niet", "other"),
        ("两张电影票", "明天的 IMAX 电影还有没有座位", "chinese"),
        ("チケットを二枚ください", "明日の天気は", "other"),
        ("I lost my card, can you block it?", "Ich habe meine Karte verloren", "other"),
    ],
)
def test_the_language_is_that_of_both_domains(train, raw, language):
    assert (
        describe(
            {"train": dialogue_set(train), "unlabeled": dialogue_set(raw)}, has_dev=False
        ).language
        == language
    )


def test_lengths_count_the_context_and_long_turns_raise_the_limit():
    turns = dialogue_set("two seats", "which day ?")
    facts = describe({"train": turns, "dev": turns}, has_dev=True)
    assert facts.train == SetSize(
        dialogues=1, tokens=7, examples=2, own=4.5, previous=1.5, whole=6, turns=2
    )
    assert facts.max_length == 128
    assert describe({"train": dialogue_set("word " * 200)}, has_dev=False).max_length == 256
