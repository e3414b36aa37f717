"""Training on the best device: `python -m unittest tests.cuda.test_device`.

It needs only training's own packages, and downloads nothing. Without a GPU, the tests that can
run on the CPU do, and the others skip.
"""

import tempfile
import unittest
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import torch

from benchmarks import synthetic
from dialsweep.location import Location
from dialsweep.training.finetuning import Evaluated, build_model, finetune, finetuning_trainer
from dialsweep.training.measuring import finetuning_cost, gpu_memory
from dialsweep.training.pretraining import StoredEncoder, pretrain
from dialsweep.training.recipe import Recipe

LOSSES = {"mtl": True, "dal": {"start_after": 0, "teacher": "ema"}, "mlm": True}
needs_gpu = unittest.skipUnless(torch.cuda.is_available(), "there is no GPU")


def recipe(precision="auto", **train):
    model = {"init": "random", "precision": precision, "context_turns": 1, "pooling": "turn_mean"}
    objectives = {"mlm": True, "sbo": True, "pmo": True}
    pretraining = {"objectives": objectives, "max_steps": 2, "batch_size": 4}
    return Recipe(task="acts", model=model, train={"lr": 1e-3, **train}, pretrain=pretraining)


class Device(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.inputs = synthetic.inputs(self.folder / "base", "tiny", dialogues=12)

    def trainer(self, settings):
        return finetuning_trainer(settings, self.inputs, build_model(settings, self.inputs))

    def test_a_cut_run_resumes_and_its_loss_falls(self):
        given = recipe(epochs=8), self.inputs, Location(str(self.folder / "run"))
        next(islice((each for each in finetune(*given) if isinstance(each, Evaluated)), 1, None))
        start, *_, last = finetune(*given)
        self.assertEqual(start.step, start.steps // 2)
        self.assertLess(last.evaluations[-1]["losses"]["stl"], last.evaluations[0]["losses"]["stl"])

    def test_pretraining_stores_an_encoder(self):
        stored, inputs = StoredEncoder.under(str(self.folder), "key"), self.inputs
        list(pretrain(recipe(), inputs.base, inputs.vocabulary, inputs.unlabeled, stored))
        self.assertGreater(stored.seconds(), 0)

    @needs_gpu
    def test_losses_and_gradients_match_the_cpu(self):
        def result(precision):
            trainer = self.trainer(recipe(precision, losses=LOSSES))
            losses = trainer.backward(trainer.plan.draws(0), dropout=False)
            gradients = {n: p.grad for n, p in trainer.parameters.items() if p.grad is not None}
            return {name: each.cpu() for name, each in (losses | gradients).items()}

        with patch("dialsweep.training.finetuning.best_device", lambda: torch.device("cpu")):
            expected = result("fp32")
        torch.testing.assert_close(result("fp32"), expected, atol=1e-4, rtol=1e-3)
        torch.testing.assert_close(result("auto"), expected, atol=1e-2, rtol=5e-2)

    @needs_gpu
    def test_a_step_never_waits_for_the_gpu(self):
        trainer = self.trainer(recipe("bf16", losses=LOSSES))
        trainer.advance()
        torch.cuda.set_sync_debug_mode("error")
        self.addCleanup(torch.cuda.set_sync_debug_mode, "default")
        trainer.advance()
        self.assertEqual(trainer.step, 2)

    @needs_gpu
    def test_the_peak_memory_is_measured(self):
        cost = finetuning_cost(recipe(losses=LOSSES), self.inputs)
        peak, total = gpu_memory()
        self.assertTrue(3 * cost.trained_bytes / 2 < peak < total)
