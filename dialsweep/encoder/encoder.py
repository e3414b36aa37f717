"""The encoder as tasks and objectives see it: views in, vectors out."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from dialsweep.batches.batch import Batch
from dialsweep.batches.shards import Ints
from dialsweep.encoder import fast, plain
from dialsweep.encoder.dropout import Dropout
from dialsweep.encoder.families import FAMILIES, has_fast_path
from dialsweep.encoder.linear import with_spare_rows
from dialsweep.encoder.packing import Packed, View, pack, pack_whole, to_device
from dialsweep.encoder.pooled import ContextMixer, passes_of, read_pooled
from dialsweep.encoder.softmax import cross_entropy
from dialsweep.messages.errors import InputError

NO_DROPOUT = Dropout()
MOST_CACHED_BYTES = 500e6
# cuDNN's attention is left out. It makes a new plan for each shape, and most batches have new ones.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Encoder(nn.Module):
    """Runs a transformers masked language model on the views that heads and losses ask for.

    It keeps the weights in transformers' own modules, so that they load and save as usual. Its
    outputs and gradients equal those of transformers' padded forward pass, up to rounding.
    """

    def __init__(self, transformer: Any, pooled_turns: int | None = None) -> None:
        """With `pooled_turns` each turn is encoded alone, and reads that many earlier ones."""
        super().__init__()
        self.transformer = transformer
        self.is_fast = has_fast_path(transformer.config)
        self.width: int = transformer.config.hidden_size
        # Added to the current turn, in a model without segments, and to the predicate.
        self.marks = nn.Parameter(0.02 * torch.randn(2, self.table.shape[1]))
        # After `train_only`, the rows of the embedding table that are trained in its place.
        self.rows: nn.Parameter | None = None
        self._trained_tokens = self._row_of = np.empty(0, np.int64)
        self.is_pooled = pooled_turns is not None
        self.mixer = ContextMixer(self.width, pooled_turns) if pooled_turns else None
        self._frozen = 0
        self._cached: dict[bytes, Tensor] = {}
        """The frozen layers' output for the passes that `cache` was given, by their tokens."""

    @property
    def table(self) -> nn.Parameter:
        return self.transformer.get_input_embeddings().weight

    @property
    def device(self) -> torch.device:
        return self.marks.device

    def train_only(self, tokens: Ints, *, token_head: bool = False) -> None:
        """Trains the embeddings of these tokens alone, and the masked-token head only if asked.

        No other row could get a gradient, and AdamW leaves such a row as it is, but only after
        reading it: for a small encoder that costs more than the layers.
        """
        if not token_head:
            body = set(self.transformer.base_model.parameters())
            for parameter in set(self.transformer.parameters()) - body:
                parameter.requires_grad_(False)
        elif not self.is_fast:  # transformers' own head reads the whole table
            return
        if self.rows is None and not self.table.requires_grad:  # `freeze` came first
            return
        self.table.requires_grad_(False)
        self._trained_tokens = tokens
        self._row_of = np.full(len(self.table), -1)
        self._row_of[tokens] = np.arange(len(tokens))
        self.rows = nn.Parameter(self.table[to_device(tokens, self.device)])

    def freeze(self, layers: int) -> None:
        """Freezes the embeddings and the first `layers` layers. With 0 it freezes nothing.

        Call it before making the trainer. The backward pass then ends at the first trained layer.
        """
        if not layers:
            return
        body, config = self.transformer.base_model, self.transformer.config
        lists = (each for each in body.modules() if isinstance(each, nn.ModuleList))
        stack = next((each for each in lists if len(each) == config.num_hidden_layers), None)
        if stack is None:
            raise InputError(
                f"The layers of an encoder of type {config.model_type} cannot be frozen one by "
                "one. Set train.frozen_layers to 0."
            )
        if layers > len(stack):
            raise InputError(
                f"train.frozen_layers is {layers}, and the encoder has only {len(stack)} layers. "
                f"Set it to {len(stack)} or less."
            )
        self.settle()
        self.rows = None
        self.marks.requires_grad_(False)
        body.requires_grad_(False)
        stack[layers:].requires_grad_(True)
        self._frozen = layers if self.is_pooled and self.is_fast else 0

    @torch.no_grad()
    def cache(self, batches: Iterable[Batch]) -> None:
        """Keeps the frozen layers' output for these batches, in a pooled model, up to a limit.

        Nothing else adds to the cache. Rounding depends on a batch's shape, so a cache that filled
        during training would make a resumed run differ from an unbroken one.
        """
        room = MOST_CACHED_BYTES
        for batch in batches if self._frozen else ():
            passes = {each.tobytes(): each for each in passes_of(batch, batch.tokens)}
            with sdpa_kernel(_ATTENTION_KERNELS):
                outputs = self._frozen_outputs(list(passes.values()))
            room -= sum(
                each.nbytes
                for key, each in zip(passes, outputs, strict=True)
                if key not in self._cached
            )
            if room < 0:
                return
            self._cached.update(zip(passes, outputs, strict=True))

    def _frozen_outputs(self, passes: list[Ints]) -> list[Tensor]:
        """These layers run without dropout, so that a cached turn and a new one are alike."""
        new = [each for each in passes if each.tobytes() not in self._cached]
        outputs: Iterator[Tensor] = iter(())
        if new:
            packed = pack_whole(new)
            words = self._look_up(packed.tokens)
            segments = torch.zeros_like(words[:, 0], dtype=torch.long)
            lower = slice(self._frozen)
            hidden = fast.encode(self.transformer, words, segments, packed, NO_DROPOUT, lower)
            outputs = iter(hidden.split(packed.lengths.tolist()))
        keys = (each.tobytes() for each in passes)
        return [self._cached[key] if key in self._cached else next(outputs) for key in keys]

    def _encode_turns(self, passes: list[Ints], dropout: Dropout) -> Tensor:
        packed = pack_whole(passes)
        if not self._frozen:
            return self._encode(packed, dropout)
        hidden = with_spare_rows(torch.cat(self._frozen_outputs(passes)))
        return fast.run_layers(self.transformer, hidden, packed, dropout, slice(self._frozen, None))

    @torch.no_grad()
    def settle(self) -> None:
        """Brings the full embedding table up to date with the rows being trained."""
        if self.rows is not None:
            self.table[to_device(self._trained_tokens, self.device)] = self.rows

    def _look_up(self, tokens: Ints) -> Tensor:
        if self.rows is not None:
            rows = self._row_of[tokens]
            if rows.min() >= 0:
                return torch.embedding(self.rows, to_device(rows, self.device))
            if torch.is_grad_enabled():
                raise RuntimeError("A training batch has a token that train_only was not given.")
            self.settle()
        return torch.embedding(self.table, to_device(tokens, self.device))

    def _encode(self, packed: Packed, dropout: Dropout) -> Tensor:
        has_segments = getattr(self.transformer.config, "type_vocab_size", 0) > 1
        words = self._look_up(packed.tokens)
        marked = np.stack([packed.current & (not has_segments), packed.predicate], axis=1)
        if marked.any():
            words = words + to_device(marked.astype(np.float32), self.device) @ self.marks
        segments = to_device(packed.current * int(has_segments), self.device)
        path = fast if self.is_fast else plain
        return path.encode(self.transformer, words, segments, packed, dropout)

    def forward(self, views: Sequence[View], dropout: Dropout = NO_DROPOUT) -> list[Tensor]:
        """For each view, the [reads, width] vectors that it asks for, all from one pass."""
        sizes = [len(view.reads) for view in views]
        if not any(sizes):
            return [self.marks.new_zeros(0, self.width) for _ in views]
        with sdpa_kernel(_ATTENTION_KERNELS):
            if self.is_pooled:
                vectors = read_pooled(
                    views, partial(self._encode_turns, dropout=dropout), self.mixer
                )
            else:
                packed, answers = pack(views)
                encoded = self._encode(packed, dropout)
                vectors = torch.embedding(encoded, to_device(answers, self.device))
        return list(vectors.split(sizes))

    def token_loss(self, vectors: Tensor, targets: Ints, among: Ints | None = None) -> Tensor:
        """The summed cross-entropy of the model's own masked-token head.

        The softmax is over the sorted tokens `among`, or over the whole vocabulary.
        """
        model = self.transformer
        if self.is_fast:
            for function in FAMILIES[model.config.model_type](model).token_head:
                vectors = function(vectors)
            decoder = model.get_output_embeddings()
            return self.projected_loss(vectors, decoder.weight, decoder.bias, targets, among)
        logits = plain.token_logits(model, vectors).float()
        if among is not None:
            logits, targets = logits[:, to_device(among, self.device)], among.searchsorted(targets)
        return functional.cross_entropy(logits, to_device(targets, self.device), reduction="sum")

    def projected_loss(
        self, vectors: Tensor, weight: Tensor, bias: Tensor, targets: Ints, among: Ints | None
    ) -> Tensor:
        """As `token_loss`, for the logits `vectors @ weight.T + bias`, with a row a token."""
        if among is not None:
            index = to_device(among, self.device)
            is_tied = weight is self.table
            weight = self._look_up(among) if is_tied else weight.index_select(0, index)
            bias, targets = bias.index_select(0, index), among.searchsorted(targets)
        return cross_entropy(vectors, weight, bias, to_device(targets, self.device))
