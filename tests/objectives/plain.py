"""The losses as their definitions read, on padded batches through transformers' own forward."""

import numpy as np
import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from dialsweep.batches.masking import mask_tokens
from dialsweep.batches.shards import VERB


def padded(batch, values):
    rows = torch.as_tensor(np.asarray(values), device="cpu").split(batch.lengths.tolist())
    return pad_sequence(rows, batch_first=True)


def forward(encoder, batch, tokens):
    """The last hidden states and the masked-token logits, both [rows, length, ...]."""
    model = encoder.transformer.eval()
    words = model.get_input_embeddings()(padded(batch, tokens))
    words = words + padded(batch, batch.predicate)[..., None] * encoder.marks[1]
    given = {"attention_mask": padded(batch, np.ones(len(tokens), int))}
    if getattr(model.config, "type_vocab_size", 0) > 1:
        given["token_type_ids"] = padded(batch, batch.current).long()
    else:
        words = words + padded(batch, batch.current)[..., None] * encoder.marks[0]
    output = model(inputs_embeds=words, output_hidden_states=True, **given)
    return output.hidden_states[-1], output.logits


def act_logits(model, batch, tokens):
    hidden, _ = forward(model.encoder, batch, tokens)
    current = padded(batch, batch.current)[..., None]
    mean = (hidden * current).sum(dim=1) / current.sum(dim=1)
    return model.turn_head.linear(hidden[:, 0] if model.settings.pooling == "cls" else mean)


def supervised(model, batch, tokens):
    loss = 0
    if head := model.turn_head:
        acts = [row.shard.acts[row.turn].as_py() for row in batch.rows]
        targets = torch.tensor([[float(label in each) for label in head.labels] for each in acts])
        loss = functional.binary_cross_entropy_with_logits(
            act_logits(model, batch, tokens), targets
        )
    if (head := model.heads[-1]) is not model.turn_head:
        tags = np.full(len(tokens), -100)
        tags[head.reads(batch)] = head.targets(batch)
        logits = head.linear(forward(model.encoder, batch, tokens)[0])
        loss += functional.cross_entropy(logits.transpose(1, 2), padded(batch, tags + 100) - 100)
    return loss


def masked_tokens(encoder, batch, masked):
    picked = padded(batch, np.isin(np.arange(len(batch.tokens)), masked.positions))
    logits = forward(encoder, batch, masked.tokens)[1]
    return functional.cross_entropy(logits[picked], padded(batch, batch.tokens)[picked])


def finetuning_losses(model, settings, draw):
    labeled, raw = draw.labeled, draw.unlabeled
    losses = {"stl": supervised(model, labeled, labeled.tokens)}
    if settings.mtl.enabled:
        masked = mask_tokens(labeled, settings.mtl.mask_rate, draw.rng("mtl"))
        losses["mtl"] = supervised(model, labeled, masked.tokens)
    if settings.dal.enabled:
        light = mask_tokens(raw, settings.dal.teacher_mask_rate, draw.rng("teacher"))
        heavy = mask_tokens(raw, settings.dal.student_mask_rate, draw.rng("student"))
        losses["dal"] = functional.binary_cross_entropy_with_logits(
            act_logits(model, raw, heavy.tokens),
            act_logits(model, raw, light.tokens).sigmoid().detach(),
        )
    if settings.mlm.enabled:
        masked = mask_tokens(raw, settings.mlm.mask_rate, draw.rng("mlm"))
        losses["mlm"] = masked_tokens(model.encoder, raw, masked)
    return losses


def span_boundary(encoder, sbo, batch, masked):
    hidden, _ = forward(encoder, batch, masked.tokens)
    features = []
    for at, start, stop in zip(masked.positions, masked.starts, masked.stops, strict=True):
        row = batch.row_of(at)
        own, offset = hidden[row, : batch.lengths[row]], batch.offsets[row]
        after = own[(stop - offset) % len(own)]  # past the end is [CLS]
        features.append(torch.cat([own[start - offset - 1], after, sbo.places.weight[at - start]]))
    logits = sbo.layers(torch.stack(features)) @ encoder.table.T + sbo.bias
    return functional.cross_entropy(logits, torch.from_numpy(batch.tokens[masked.positions]))


def perturbation(encoder, batch, masked, unit):
    in_span = np.isin(np.arange(len(batch.tokens)), masked.positions)
    verbs = (batch.flags & VERB > 0) & ~in_span
    counted = padded(batch, in_span) & padded(batch, verbs).any(dim=1, keepdim=True)
    inputs = masked.tokens, np.where(verbs, batch.vocabulary.mask, masked.tokens)
    first, second = (forward(encoder, batch, tokens)[0][counted] for tokens in inputs)
    if unit:
        first, second = (each / each.norm(dim=1, keepdim=True) for each in (first, second))
    return -(first - second).norm(dim=1).mean()
