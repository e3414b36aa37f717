"""A saved model, ready to label and score dialogues."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from dialsweep.batches.shards import Corpus
from dialsweep.dialogue import Dialogue, Json, Turn
from dialsweep.errors import InputError
from dialsweep.prepare.profile import miss_lines
from dialsweep.prepare.readers import ReadOptions, parse_dialogue, read_dialogues
from dialsweep.prepare.tokenizing import ShardEncoder
from dialsweep.progress import warn
from dialsweep.scoring import Tally
from dialsweep.tasks import TASKS
from dialsweep.tasks.model import Model
from dialsweep.training.evaluation import Output, decode, outputs, tally

Dialogues = str | os.PathLike[str] | Mapping[str, Any] | Iterable[Mapping[str, Any] | Dialogue]
"""A path or a corpus name, or one or more dialogues in the native or the chat-log form."""

_CHUNK_TURNS = 512


def _chunks(dialogues: Iterable[Dialogue]) -> Iterator[list[Dialogue]]:
    chunk, turns = [], 0
    for dialogue in dialogues:
        chunk.append(dialogue)
        turns += len(dialogue.turns) + 1
        if turns >= _CHUNK_TURNS:
            yield chunk
            chunk, turns = [], 0
    if chunk:
        yield chunk


def _unlabeled(turn: Turn) -> Turn:
    predicates = tuple(replace(each, arguments=None) for each in turn.predicates)
    return Turn(turn.speaker, turn.text, predicates=predicates)


class Predictor:
    def __init__(self, model: Model, tokenizer: Path, options: ReadOptions) -> None:
        self.options = options
        """How files are read: at first, as the training data was."""
        self._model = model
        self._encoder = ShardEncoder(tokenizer, model.framing.vocabulary)

    @property
    def task(self) -> str:
        return self._model.task

    def read(self, data: Dialogues, *, labels: bool = True) -> Iterator[Dialogue]:
        if isinstance(data, str | os.PathLike):
            yield from read_dialogues(os.fspath(data), self.options, labels=labels)
            return
        for number, given in enumerate([data] if isinstance(data, Mapping) else data, 1):
            if isinstance(given, Dialogue):
                yield given
            else:
                yield parse_dialogue(given, self.options, f"dialogue {number}", labels=labels)

    def predict(self, data: Dialogues, *, probabilities: bool = False) -> list[Json]:
        """The dialogues in the native form and in order. Predicted labels replace any given."""
        return list(self.stream(data, probabilities=probabilities))

    def stream(self, data: Dialogues, *, probabilities: bool = False) -> Iterator[Json]:
        """Like `predict`, without holding the input or the output in memory."""
        if probabilities and not self._model.turn_head:
            raise InputError("Probabilities are those of turn labels, and this model has none.")
        for chunk in _chunks(self.read(data, labels=False)):
            yield from self._label(chunk, probabilities)
        self._report_misses(["predicates"])

    def _label(self, dialogues: list[Dialogue], probabilities: bool) -> Iterator[Json]:
        model = self._model
        turns = [[_unlabeled(turn) for turn in dialogue.turns] for dialogue in dialogues]
        corpus = Corpus([self._encoder(dialogues)])
        extras: dict[tuple[int, int], Json] = {}
        for output in outputs(model, corpus, model.examples(corpus, labeled=False)):
            shares = self._probabilities(output) if probabilities else None
            for index, (row, by_head) in enumerate(decode(model, output)):
                own, at = turns[row.dialogue], row.turn - row.first_turn
                for head, items in zip(model.heads, by_head, strict=True):
                    own[at] = head.annotate(own[at], row, items)
                if shares:
                    extras[row.dialogue, at] = {"probabilities": shares[index]}
        for number, (dialogue, own) in enumerate(zip(dialogues, turns, strict=True)):
            fields = [
                TASKS[self.task].to_json(turn) | extras.get((number, at), {})
                for at, turn in enumerate(own)
            ]
            yield {"id": dialogue.id, "turns": fields}

    def _probabilities(self, output: Output) -> list[dict[str, float]]:
        head = self._model.turn_head
        assert head
        logits = torch.from_numpy(output[1][self._model.heads.index(head)])
        rows = head.probabilities(logits).tolist()
        return [
            {label: round(p, 6) for label, p in zip(head.labels, row, strict=True)} for row in rows
        ]

    def _report_misses(self, kinds: Iterable[str]) -> None:
        wanted = [kind for kind in kinds if kind in TASKS[self.task].annotations]
        for line in miss_lines({kind: self._encoder.misses[kind] for kind in wanted}):
            warn(line)
        self._encoder.misses = {kind: Counter() for kind in self._encoder.misses}

    def _outputs(self, data: Dialogues) -> Iterator[Output]:
        number = 0
        for chunk in _chunks(self.read(data)):
            corpus = Corpus([self._encoder(chunk, number)])
            yield from outputs(self._model, corpus, self._model.examples(corpus, labeled=True))
            number += len(chunk)

    def compare(self, dialogue: Dialogue) -> dict[int, tuple[set[str], set[str]]]:
        """The right and the predicted labels, in words, by the number of each labelled turn."""
        turns: dict[int, tuple[set[str], set[str]]] = {}
        for output in self._outputs([dialogue]):
            for row, by_head in decode(self._model, output):
                right, ours = turns.setdefault(row.turn - row.first_turn, (set(), set()))
                for head, items in zip(self._model.heads, by_head, strict=True):
                    right.update(head.in_words(dialogue, row, item) for item in head.gold(row))
                    ours.update(head.in_words(dialogue, row, item) for item in items)
        return turns

    def evaluate(self, data: Dialogues) -> Json:
        """`f1`, `precision`, `recall`, `macro_f1`, the task's own parts, and each of `labels`."""
        counts: Tally = tally(self._model, self._outputs(data))
        if not counts.dialogues:
            place = os.fspath(data) if isinstance(data, str | os.PathLike) else "The data"
            raise InputError(
                f"{place} has nothing to score. Task {self.task} needs {TASKS[self.task].needs}."
            )
        self._report_misses(self._encoder.misses)
        return {**counts.scores(), "dialogues": counts.dialogues, "labels": counts.by_label()}
