import random

import numpy as np
import pytest

from dialsweep.batches.examples import turn_examples
from dialsweep.batches.shards import Corpus
from dialsweep.core.dialogue import Dialogue, Turn
from dialsweep.data.words import encode_words
from dialsweep.settings.recipe import Recipe
from dialsweep.stages import linear
from dialsweep.stages.baseline import TrainingPart
from dialsweep.stages.job import Stored
from dialsweep.storage.location import Location
from dialsweep.tasks import TASKS

LINEAR = linear.Linear()


def corpus(rows):
    dialogues = [Dialogue("", (Turn("user", text, (intent,)),)) for text, intent in rows]
    return Corpus([encode_words(dialogues)])


def fit(*corpora, weights=(1,), chosen=None, single=True):
    chosen = chosen or [turn_examples(each, [0], labeled=True) for each in corpora]
    recipe = Recipe(task="acts", model={"labels": "single" if single else "multi"})
    parts = list(map(TrainingPart, corpora, chosen, weights))
    return LINEAR.fit(parts, TASKS["acts"].labels(*corpora), recipe)


def said(model, text):
    asked = corpus([(text, "")])
    (row,) = model.answers(asked, model.examples(asked, labeled=True)).probabilities
    return dict(zip(model.labels, row.tolist(), strict=True))


@pytest.mark.parametrize("single", [True, False])
def test_with_many_labels_it_is_small_and_reads_every_word(monkeypatch, tmp_path, single):
    """Each of 100 labels gets the share of turns and weights that it would have among 20,000."""
    monkeypatch.setattr(linear, "MOST_NEGATIVES", 100 * 50)
    monkeypatch.setattr(linear, "MOST_WEIGHTS", 100 * 100)
    rng, filler = random.Random(0), ["i", "need", "help", "with", "my", "the", "please", "about"]

    def rows(each):
        return [
            (" ".join([*rng.sample(filler, 3), f"verb{n % 10}", f"thing{n // 10}"]), f"faq{n}")
            for n in range(100)
            for _ in range(each)
        ]

    model, test = fit(corpus(rows(4)), single=single), corpus(rows(1))
    assert model.predictions(test).at(0.25).tally().score("f1") > 0.97
    assert model.weights.nnz <= 100 * 100
    model.save(Location(str(tmp_path)) / LINEAR.file)
    examples = model.examples(test, labeled=True)
    loaded = (
        LINEAR.labeler(Stored(stage="linear", folder=str(tmp_path)))
        .answers(test, examples)
        .probabilities
    )
    np.testing.assert_array_equal(loaded, model.answers(test, examples).probabilities)


def test_it_learns_only_the_chosen_examples_and_heeds_their_weights():
    old = corpus([("stop it", "cancel"), ("go on", "resume")])
    new = corpus([("stop it", "pause"), ("once more", "repeat")])
    chosen = [turn_examples(old, [0], labeled=True), turn_examples(new, [0], labeled=True)[:1]]
    for weights, wanted in [([1, 5], "pause"), ([5, 1], "cancel")]:
        model = fit(old, new, chosen=chosen, weights=weights)
        answer = said(model, "stop it")
        assert max(answer, key=answer.get) == wanted
        assert said(model, "once more")["repeat"] < 1e-6
