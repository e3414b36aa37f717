"""What the losses that predict masked tokens share: the choice of tokens that they score."""

from typing import Literal

from dialsweep.batches.batch import Batch
from dialsweep.batches.shards import Ints
from dialsweep.objectives.objective import LossSettings


class TokenLossSettings(LossSettings):
    """The keys of a loss that picks each masked token out of a set of candidates."""

    predicts_tokens = True

    softmax: Literal["full", "corpus"] = "full"
    """The candidates are the whole vocabulary, or only the tokens that occur in the text.

    Dialogues use a small part of a vocabulary, so `corpus` is much faster for a small encoder.
    """

    @property
    def trains_every_embedding(self) -> bool:
        return self.softmax == "full"

    def candidates(self, batch: Batch) -> Ints | None:
        """The sorted tokens to score. None stands for the whole vocabulary."""
        return None if self.softmax == "full" else batch.corpus.unigram[0]
