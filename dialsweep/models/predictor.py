"""A saved model, ready to label and score dialogues."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TextIO, overload

import numpy as np

from dialsweep.core.dialogue import Dialogue, Json
from dialsweep.core.scoring import Tally
from dialsweep.data.dialogue_set import DialogueSet
from dialsweep.data.slots import with_own_kinds
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import say, warn
from dialsweep.models import rejection
from dialsweep.models.csv_output import write_csv
from dialsweep.models.labeling import label_turns
from dialsweep.models.running import Reading, Runner, chunks
from dialsweep.readers import Notes, ReadOptions, is_frame, parse_dialogue, read_dialogues
from dialsweep.serving import standalone
from dialsweep.stages.calibration import calibration_error
from dialsweep.tasks import TASKS
from dialsweep.tasks.model import Model
from dialsweep.training.evaluation import Output, judge

Dialogues = str | os.PathLike[str] | Mapping[str, Any] | Iterable[Any]
"""A path or a corpus name, a DataFrame, or one or more dialogues as dicts."""


class Predictor:
    """A trained model with its tokenizer and its way of reading files. `dialsweep.load` returns it.

    It reads its input a chunk at a time, and keeps the order. A turn's labels do not depend on the
    dialogues that are predicted with it, apart from near ties.
    """

    def __init__(self, model: Model, tokenizer: Path, options: ReadOptions) -> None:
        self.options = options
        """How files are read. At first it is how the training data was read."""
        self._model = model
        self._runner = Runner(model, tokenizer)

    @property
    def task(self) -> str:
        return self._model.task

    def read(self, data: Dialogues, *, labels: bool = True) -> Iterator[Dialogue]:
        """The dialogues in `data`. Without `labels` they keep the user's other fields instead."""
        model, read = self._model, self._read(data, labels, Notes())
        if labels and model.slot_head and model.turn_head:
            return iter(with_own_kinds(DialogueSet(read), acts=True, slots=True))
        return read

    def _read_source(self, source: Any, labels: bool, notes: Notes) -> Iterator[Dialogue]:
        yield from read_dialogues(
            os.fspath(source) if isinstance(source, os.PathLike) else source,
            self.options,
            labels=labels,
            keep_given=not labels,
            notes=notes,
            known_acts=self._model.labels.acts,
            needs_context=self._model.framing.context_turns != 0,
        )
        for found in notes.found if labels else ():  # a score does not show what was scored
            say(found)
        for warning in notes.warnings:
            warn(warning)

    def _read(self, data: Dialogues, labels: bool, notes: Notes) -> Iterator[Dialogue]:
        if isinstance(data, str | os.PathLike) or is_frame(data):
            yield from self._read_source(data, labels, notes)
            return
        options, keep = self.options, not labels
        for number, given in enumerate([data] if isinstance(data, Mapping) else data, 1):
            place = f"dialogue {number}"
            if isinstance(given, Dialogue):
                yield given
            elif isinstance(given, str):
                raise InputError(f"{place} is only a string. To label texts, call predict_text.")
            else:
                yield parse_dialogue(given, options, place, labels=labels, keep_given=keep)

    @overload
    def predict_text(self, text: str, *, probabilities: bool = False) -> Json: ...
    @overload
    def predict_text(self, text: list[str], *, probabilities: bool = False) -> list[Json]: ...
    def predict_text(self, text: Any, *, probabilities: bool = False) -> Any:
        """Labels one utterance, or each of a list, without context. Each result is a turn."""
        if "predicates" in TASKS[self.task].annotations:
            raise InputError(standalone.NEEDS_PREDICATES)
        dialogues = standalone.utterances(text, self._model.labels.speakers)
        turns = [each["turns"][0] for each in self.stream(dialogues, probabilities=probabilities)]
        return turns[0] if isinstance(text, str) else turns

    def predict(self, data: Dialogues, *, probabilities: bool = False) -> list[Json]:
        """Returns the dialogues in the native form. Predicted labels replace any that are given.

        A string is a path. Keys and columns that dialsweep does not read come back as they were.
        """
        return list(self.stream(data, probabilities=probabilities))

    def stream(self, data: Dialogues, *, probabilities: bool = False) -> Iterator[Json]:
        """Like `predict`, without holding the input or the output in memory."""
        for dialogue, predicted in self._labeled(data, probabilities, Notes()):
            pairs = zip(predicted, dialogue.turns, strict=True)
            turns = [standalone.with_given(ours, turn.given.extra) for ours, turn in pairs]
            yield standalone.with_given({"id": dialogue.id, "turns": turns}, dialogue.given.extra)

    def write_csv(self, data: Dialogues, out: TextIO, *, probabilities: bool = False) -> None:
        """Writes the user's table with the predicted columns added. Open `out` with newline=""."""
        notes = Notes()
        results = list(self._labeled(data, probabilities, notes))
        write_csv(results, self.options.label_separator, notes, out)

    def _labeled(
        self, data: Dialogues, probabilities: bool, notes: Notes
    ) -> Iterator[tuple[Dialogue, list[Json]]]:
        """Each dialogue as it was read, and its predicted turns without the user's own fields."""
        if probabilities and not self._model.turn_head:
            raise InputError("Probabilities are those of turn labels, and this model has none.")
        for chunk in chunks(self._read(data, False, notes)):
            yield from zip(chunk, label_turns(self._runner, chunk, probabilities), strict=True)
        if warning := self._runner.take_warnings().get("predicates"):
            warn(warning)

    def evaluate(self, data: Dialogues) -> Json:
        """Returns `f1`, `precision`, `recall`, `macro_f1`, the task's own parts and `labels`.

        It adds the `calibration_error` of the confidences and, for a model that rejects turns,
        `out_of_scope`. Rejecting changes none of the other scores.
        """
        model = self._model
        distances: list[float] = []
        is_inside: list[bool] = []
        truncated: list[bool] = []

        def noted(reading: Reading) -> Output:
            truncated.extend(map(model.truncates, reading.batch.rows))
            if model.scope:
                distances.extend(model.scope(reading.vectors).tolist())
                is_inside.extend(rejection.in_scope(model, reading))
            return reading.output

        predictions = judge(model, map(noted, self._runner.read(self.read(data), labeled=True)))
        counts, results = predictions.tally(), list(predictions.outcomes())
        if not counts.dialogues:
            place = os.fspath(data) if isinstance(data, str | os.PathLike) else "The data"
            raise InputError(
                f"{place} has nothing to score. Task {self.task} needs {TASKS[self.task].needs}."
            )
        for warning in self._runner.take_warnings().values():
            warn(warning)
        if any(truncated):
            warn(
                f"{sum(truncated):,} of the {len(truncated):,} texts are longer than the model's "
                f"{model.framing.max_length} tokens, and were labelled by their start alone."
            )
        self._check_labels_are_known(counts)
        scores: Json = {**counts.scores(), "dialogues": counts.dialogues}
        scores["calibration_error"] = calibration_error(results, model.calibration)
        if model.scope:
            scores["out_of_scope"] = rejection.rejection_scores(
                np.array(distances), np.array(is_inside)
            )
        return scores | {"labels": counts.by_label()}

    def _check_labels_are_known(self, counts: Tally) -> None:
        """Labels that are mostly new to the model come from another column or another scheme."""
        known = {*self._model.labels.acts, *self._model.labels.spans}
        unknown: Counter[str] = Counter()
        for _, kind, right, _, missed in counts.rows.tolist():
            if (label := counts.kinds[kind][1]) not in known:
                unknown[label] += right + missed
        if 2 * unknown.total() > (total := counts.rows[:, [2, 4]].sum()):
            commonest = ", ".join(f"{label!r:.60}" for label, _ in unknown.most_common(3))
            warn(
                f"{unknown.total():,} of the {total:,} labels are ones that the model does not "
                f"know, such as {commonest}, and count as misses. If they are from the wrong "
                "column, name the right one with --set data.columns.acts=NAME."
            )
