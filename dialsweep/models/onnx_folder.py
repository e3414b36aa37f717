"""Writes the ONNX folder, and keeps it only if it agrees with the model that it was made from."""

import json
import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dialsweep.batches.batch import Batch, Row
from dialsweep.core.dialogue import SPEAKERS, Dialogue, Json, Predicate, Turn
from dialsweep.messages.errors import DialsweepError, InputError
from dialsweep.messages.progress import counting, say, warn
from dialsweep.models.card import onnx_readme
from dialsweep.models.labeling import label_turns
from dialsweep.models.onnx_graph import output_name, quantize, write_graph
from dialsweep.models.running import Reading, Runner
from dialsweep.readers import ReadOptions
from dialsweep.serving import standalone
from dialsweep.serving.standalone import Floats
from dialsweep.tasks.model import Model
from dialsweep.training.evaluation import Output, decode, tally
from dialsweep.training.hardware import torch_resources

FORMAT = 1
_README, _REQUIREMENTS, _SCRIPT = "README.md", "requirements.txt", "predict.py"
ONNX_FILES = (
    standalone.DESCRIPTION,
    standalone.GRAPH,
    standalone.TOKENIZER,
    _README,
    _REQUIREMENTS,
    _SCRIPT,
)
"""Every file that an export writes in the folder. Any other file there is the user's."""
_PACKAGES = "numpy>=2\nonnxruntime>=1.23\ntokenizers>=0.23,<1\n"
_MOST_ERROR = {"fp32": 0.001, "int8": 0.25}
"""The root mean square error of a head's logits, as a share of their standard deviation."""
_INT8_WARNING, _INT8_REFUSAL = 0.005, 0.02  # F1 lost on dev
_FEW_EXAMPLES = 10  # so few changed examples can be near ties, whatever they do to a small dev set
_SAMPLE_DIALOGUES = 20
_Labeler = Callable[[Dialogue], list[Json]]


def _describe(runner: Runner, options: ReadOptions) -> Json:
    """All that `predict.py` knows of the model, apart from its graph and its tokenizer."""
    model, heads = runner.model, []
    for head in model.heads:
        if (described := head.describe()) is None:
            raise InputError(
                f"Task {model.task} decodes its {head.name} head in a way that the ONNX folder's "
                "predict.py does not know. Export without --onnx."
            )
        calibration = model.calibration.get(head.name)
        heads.append(described | {"output": output_name(head.name), "calibration": calibration})
    keys = ("speaker", "text", "acts", "slots")
    columns, framing = options.columns, model.framing
    return {
        "format": FORMAT,
        "task": model.task,
        "cls": framing.vocabulary.cls,
        "speaker_tokens": framing.vocabulary.speakers,
        "max_length": framing.max_length,
        "context_turns": framing.context_turns,
        "pooled": framing.pooled,
        "spelled_tokens": runner.encoder.spelled_tokens,
        "speakers": model.labels.speakers,
        "reject": bool(model.scope),
        "reading": {
            "ids": ["id", columns.name("dialogue_id"), "dialogue_id", "conversation_id"],
            "speaker": columns.speaker,  # false says that every turn is the user's
            "text": columns.text,
            "known": [*keys, *map(columns.name, keys), "predicates"],
            "sides": options.speakers.sides(),
            "others": options.speakers.others,
        },
        "heads": heads,
    }


def _made_up_dialogues(runner: Runner) -> list[Dialogue]:
    """Random words of the vocabulary, for a check without data. Some turns are cut."""
    tokenizer = standalone.load_tokenizer(runner.tokenizer / standalone.TOKENIZER)
    rng = np.random.default_rng(0)

    def turn(at: int, length: int) -> Turn:
        text = tokenizer.decode(rng.integers(tokenizer.get_vocab_size(), size=length).tolist())
        return Turn(SPEAKERS[at % 2], text, predicates=(Predicate(len(text) - 1, len(text)),))

    lengths = [*rng.integers(1, 20, (7, 4)).tolist(), [runner.model.framing.max_length, 0, 1, 5]]
    return [
        Dialogue(str(number), tuple(turn(*each) for each in enumerate(own)))
        for number, own in enumerate(lengths)
    ]


def _run_row(graph: standalone.Model, batch: Batch, row: Row, pooled: bool) -> list[Floats]:
    """A pooled model reads [CLS] and one turn at a time, so its history gets logits of zero."""
    own = np.arange(row.offset, row.offset + len(row.sources))
    if not pooled:
        return graph.run(batch.tokens[own], batch.current[own], batch.predicate[own])
    earlier: list[Floats] = []
    for turn in np.split(own, np.flatnonzero(np.isin(row.sources, row.shard.token_offsets)))[1:]:
        at = np.append(row.offset, turn)
        outputs = graph.run(batch.tokens[at], at > row.offset, batch.predicate[at], earlier)
        earlier.append(outputs[-1])
    history = ((len(own) - len(at), 0), (0, 0))
    return [np.pad(each, history) if each.ndim == 2 else each for each in outputs]


def _graph_outputs(
    model: Model, graph: standalone.Model, readings: list[Reading]
) -> Iterator[Output]:
    """The graph's logits for the same batches, in the form that the model gives them."""
    for batch, _, _ in readings:
        runs = [_run_row(graph, batch, row, model.framing.pooled) for row in batch.rows]
        by_head = zip(model.heads, zip(*runs, strict=True), strict=False)
        yield (
            batch,
            [
                np.stack(own) if own[0].ndim == 1 else np.concatenate(own)[head.reads(batch)]
                for head, own in by_head
            ],
        )


def _error(ours: list[Output], theirs: list[Output]) -> float:
    errors = []
    for index in range(len(ours[0][1])):
        right, found = (
            np.concatenate([each[1][index] for each in side]) for side in (ours, theirs)
        )
        if right.size:
            errors.append(np.sqrt(np.mean((found - right) ** 2)) / max(right.std(), 1.0))
    return float(np.max(errors, initial=0))


def _labels(value: Any) -> Any:
    """A prediction without its confidences and distances."""
    if isinstance(value, dict):
        return {key: _labels(each) for key, each in value.items() if not isinstance(each, float)}
    return list(map(_labels, value)) if isinstance(value, list) else value


def _milliseconds(label: _Labeler, dialogues: list[Dialogue]) -> float:
    """The median CPU time for a turn, when the dialogues come one at a time."""
    times = []
    for dialogue in dialogues:
        started = time.thread_time()
        label(dialogue)
        times.append((time.thread_time() - started) / len(dialogue.turns))
    return 1000 * statistics.median(times)


@dataclass(frozen=True)
class _Reference:
    """What the model itself makes of the dev set, or of made-up dialogues where there is none."""

    runner: Runner
    readings: list[Reading]
    sample: list[Dialogue]
    is_dev: bool

    @property
    def model(self) -> Model:
        return self.runner.model

    def label(self, dialogue: Dialogue) -> list[Json]:
        return label_turns(self.runner, [dialogue], probabilities=False)[0]

    @property
    def outputs(self) -> list[Output]:
        return [each.output for each in self.readings]

    def _changed(self, outputs: list[Output]) -> list[bool]:
        """For each example, whether those outputs label it differently from the model."""
        ours, theirs = (
            [items for output in side for _, items in decode(self.model, output)]
            for side in (self.outputs, outputs)
        )
        return [a != b for a, b in zip(ours, theirs, strict=True)]

    def facts(self, form: str, outputs: list[Output], label: _Labeler, size: int) -> Json:
        return {
            "form": form,
            "dev_f1": tally(self.model, outputs).score("f1") if self.is_dev else None,
            "agreement": 1 - statistics.fmean(self._changed(outputs)) if self.is_dev else None,
            "ms": _milliseconds(label, self.sample),
            "mb": size / 1e6,
        }

    def check(self, form: str, folder: Path) -> Json:
        """Returns the facts of the folder's graph, or raises if it disagrees with the model."""
        graph = standalone.Model(folder)
        outputs = list(_graph_outputs(self.model, graph, self.readings))
        if not (error := _error(self.outputs, outputs)) <= _MOST_ERROR[form]:
            _refuse(form, f"its logits are off by {error:.1%} of their spread")

        def label(dialogue: Dialogue) -> list[Json]:
            return graph.predict(dialogue.to_json())[0]["turns"]

        facts = self.facts(form, outputs, label, (folder / standalone.GRAPH).stat().st_size)
        if form == "fp32":
            self._check_labels(label)
        elif self.is_dev:
            self._check_loss(outputs, tally(self.model, self.outputs).score("f1") - facts["dev_f1"])
        return facts

    def _check_labels(self, label: _Labeler) -> None:
        """From text to labels, which covers what `predict.py` does around the graph."""
        ours, theirs = (
            [_labels(turn) for each in self.sample for turn in side(each)]
            for side in (self.label, label)
        )
        changed = sum(a != b for a, b in zip(ours, theirs, strict=True))
        if changed > 1 + len(ours) // 100:  # a near tie may fall either way
            _refuse("fp32", f"it labels {changed} of {len(ours)} turns differently")

    def _check_loss(self, outputs: list[Output], lost: float) -> None:
        changed = self._changed(outputs)
        loss = f"loses {100 * lost:.1f} points of F1 on the labelled turns"
        if lost > _INT8_REFUSAL and sum(changed) > _FEW_EXAMPLES:
            _refuse("int8", f"it {loss}")
        if lost > _INT8_WARNING:
            warn(
                f"int8 {loss}, where it changes {sum(changed)} of {len(changed):,} examples. "
                "Without --int8 the graph is exact."
            )


def _refuse(form: str, reason: str) -> None:
    advice = "Export without --int8." if form == "int8" else "Use the model folder instead."
    raise DialsweepError(
        f"The {form} ONNX graph disagrees with the model: {reason}. It was not written. {advice}"
    )


@contextmanager
def _as_the_graph_computes(model: Model) -> Iterator[None]:
    """Moves the model to the CPU, and has it compute in fp32 for a while."""
    settings = model.cpu().settings
    model.settings = settings.model_copy(update={"precision": "fp32"})
    try:
        yield
    finally:
        model.settings = settings


def write_onnx(
    runner: Runner, options: ReadOptions, dev: list[Dialogue], folder: Path, *, int8: bool
) -> list[Json]:
    """Returns the dev F1, agreement, time and size of the model and of each form of its graph."""
    model = runner.model
    description = json.dumps(_describe(runner, options), indent=1, ensure_ascii=False)
    with _as_the_graph_computes(model):
        say("Writing and checking the ONNX graph. For a large encoder this takes minutes.")
        dialogues = dev or _made_up_dialogues(runner)
        readings = list(runner.read(counting(dialogues, "Checking the graph"), labeled=bool(dev)))
        reference = _Reference(runner, readings, dialogues[:_SAMPLE_DIALOGUES], bool(dev))
        size = sum(each.nbytes for each in model.weights().values())
        with torch_resources(1):
            forms = [reference.facts("torch", reference.outputs, reference.label, size)]

        folder.mkdir()
        (folder / standalone.DESCRIPTION).write_text(description, "utf-8")
        (folder / _README).write_text(onnx_readme(model.task), "utf-8")
        (folder / _REQUIREMENTS).write_text(_PACKAGES)
        shutil.copyfile(standalone.__file__, folder / _SCRIPT)
        shutil.copyfile(runner.tokenizer / standalone.TOKENIZER, folder / standalone.TOKENIZER)
        write_graph(model, graph := folder / standalone.GRAPH)
        forms.append(reference.check("fp32", folder))
        if int8:
            quantize(graph, graph)
            forms.append(reference.check("int8", folder))
    return forms
