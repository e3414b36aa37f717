import pytest
from pydantic import ValidationError

from dialsweep.messages.errors import InputError
from dialsweep.objectives import Objective, Term, View, register_loss, register_objective
from dialsweep.settings.losses import Losses, Objectives
from dialsweep.settings.recipe import Recipe
from dialsweep.settings.registry import KEEP_UNREGISTERED, LossSettings
from dialsweep.training.finetuning import build_model, finetuning_trainer
from tests.support import prepared


class Shrink(Objective):
    def terms(self, model, draw):
        batch = draw.unlabeled
        view = View(batch, batch.tokens, batch.offsets)
        return [
            Term("norm", (view,), len(batch.rows), lambda x: x.abs().pow(self.settings.power).sum())
        ]


class ShrinkSettings(LossSettings):
    objective = Shrink
    title = "Shrink"
    explanation = "The vectors of unlabelled turns are kept small."
    reads_unlabeled = True

    power: int = 2


@pytest.fixture
def shrink():
    register_loss("shrink", ShrinkSettings)
    yield
    Losses.unregister("shrink")


def recipe_with(losses, **options):
    return Recipe.model_validate({"task": "acts", "train": {"losses": losses}}, **options)


def test_a_registered_loss_survives_the_trip_to_a_worker(shrink):
    recipe = recipe_with({"shrink": {"power": 3}, "mtl": True})
    again = Recipe.model_validate_json(recipe.model_dump_json())
    assert again == recipe
    assert again.train.losses.enabled()["shrink"] == ShrinkSettings(power=3)
    assert list(again.train.losses.enabled()) == ["mtl", "shrink"]
    assert not recipe_with({"shrink": False}).train.losses.enabled()


def test_a_config_that_does_not_list_a_registered_loss_does_not_mention_it(shrink):
    assert "shrink" not in recipe_with({"mtl": True}).model_dump_json()
    assert "shrink" not in Objectives.kinds()


def test_a_bad_setting_of_a_registered_loss_is_reported_at_its_key(shrink):
    with pytest.raises(ValidationError) as caught:
        recipe_with({"shrink": {"power": "high"}})
    assert caught.value.errors()[0]["loc"] == ("train", "losses", "shrink", "power")
    with pytest.raises(ValidationError, match="Did you mean 'shrink'"):
        recipe_with({"shrank": True})


@pytest.mark.parametrize("name", ["dal", "stl", "shrink", "train", "enabled", "My Loss", "a.b"])
def test_a_used_or_unusable_name_is_refused(shrink, name):
    with pytest.raises(InputError, match=repr(name)):
        register_loss(name, ShrinkSettings)


def test_a_loss_without_its_objective_is_refused():
    with pytest.raises(InputError, match="has no `objective`"):
        register_objective("empty", LossSettings)


def test_an_unregistered_loss_is_kept_as_written_only_on_request():
    given = {"focal": {"gamma": 2, "enabled": True}}
    with pytest.raises(ValidationError, match="unknown key"):
        recipe_with(given)
    losses = recipe_with(given, context=KEEP_UNREGISTERED).train.losses
    assert list(losses.enabled()) == ["focal"]
    assert losses.model_dump(mode="json")["focal"] == given["focal"]


def test_pretraining_uses_mlm_only_when_nothing_is_listed():
    register_objective("shrink", ShrinkSettings)
    try:
        assert list(Objectives.model_validate({"shrink": None}).enabled()) == ["shrink"]
    finally:
        Objectives.unregister("shrink")
    assert list(Objectives.model_validate(None).enabled()) == ["mlm"]


def test_the_start_and_the_cost_come_from_the_loss():
    train = recipe_with({"dal": {"start_after": 3, "teacher": "ema"}, "mtl": True}).train
    assert train.start_share == 0.75
    assert [each.extra_copies for each in train.losses.enabled().values()] == [0, 1]
    assert recipe_with({"mtl": True}).train.start_share == 0


def test_an_extra_loss_trains_the_words_of_the_unlabelled_set(config):
    recipe, ready = prepared(config)
    inputs = ready.inputs()
    plain, extra = (
        finetuning_trainer(recipe, inputs, build_model(recipe, inputs), losses)
        for losses in ({}, {"shrink": ShrinkSettings()})
    )
    assert set(extra.backward(extra.plan.draws(0))) == {"stl", "shrink"}
    assert len(extra.model.encoder.rows) > len(plain.model.encoder.rows)
