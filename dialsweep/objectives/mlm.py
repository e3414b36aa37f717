"""MLM: each masked token is predicted from its own vector, by the checkpoint's head."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, islice

import numpy as np
import torch

from dialsweep.batches.batch import Batch
from dialsweep.batches.masking import Masked, mask_tokens
from dialsweep.encoder.loading import LACKS_TOKEN_HEAD
from dialsweep.encoder.packing import View, to_device
from dialsweep.objectives.objective import Draw, FinetuneDraw, Objective, PretrainDraw, Trained
from dialsweep.settings.losses import MlmSettings
from dialsweep.tasks.model import Model
from dialsweep.tasks.task import Term

_FIT_TOKENS = 2000
_FIT_STEPS = 60
_FIT_LR = 3e-3


class _MaskedTokens(Objective):
    def _term(self, model: Trained, batch: Batch, masked: Masked) -> Term:
        targets, among = batch.tokens[masked.positions], self.settings.candidates(batch)
        total = partial(model.encoder.token_loss, targets=targets, among=among)
        return Term("token", (View(batch, masked.tokens, masked.positions),), len(targets), total)

    def before_training(self, model: Trained, draws: Callable[[int], Sequence[Draw]]) -> None:
        """Fits a head that the checkpoint lacks, so that its first errors harm no encoder."""
        encoder, transformer = model.encoder, model.encoder.transformer
        bias = transformer.get_output_embeddings().bias
        if not getattr(transformer.config, LACKS_TOKEN_HEAD, False) or bias is None or bias.any():
            return
        read: list[tuple[Term, torch.Tensor]] = []
        with torch.no_grad():
            for draw in (each for step in range(_FIT_STEPS) for each in draws(step)):
                (term,) = self.terms(model, draw)
                read += [(term, encoder(term.views)[0])] * (term.count > 0)
                if sum(each.count for each, _ in read) >= _FIT_TOKENS:
                    break
            tokens, running_shares = term.views[0].batch.corpus.unigram
            shares = np.diff(running_shares, prepend=0).astype(np.float32)
            odds = np.log(shares / shares.min())
            bias[to_device(tokens, encoder.device)] = to_device(odds, encoder.device)
        body = set(transformer.base_model.parameters())
        head = [each for each in transformer.parameters() if each not in body]
        optimizer = torch.optim.Adam(head, _FIT_LR)
        for term, vectors in islice(cycle(read), _FIT_STEPS):
            (term.total(vectors) / term.count).backward(inputs=head)
            optimizer.step()
            optimizer.zero_grad()


class Mlm(_MaskedTokens):
    settings: MlmSettings

    def __init__(self, settings: MlmSettings, model: Model) -> None:
        super().__init__(settings, model)
        # The paper weighs MLM against a sum over the acts. Against their mean, it would swamp them.
        self.weight /= min(head.parts for head in model.heads)

    def terms(self, model: Trained, draw: FinetuneDraw) -> list[Term]:
        masked = mask_tokens(draw.unlabeled, self.settings.mask_rate, draw.rng("mlm"))
        return [self._term(model, draw.unlabeled, masked)]


class PretrainMlm(_MaskedTokens):
    def terms(self, model: Trained, draw: PretrainDraw) -> list[Term]:
        return [self._term(model, draw.text, draw.masked)]
