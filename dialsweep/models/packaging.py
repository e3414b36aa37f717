"""Makes a trained model ready for use, and writes it. `export` and `train` both end here."""

import json
import math
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import sha256
from itertools import compress, count
from pathlib import Path
from typing import Any

import numpy as np

from dialsweep.config.schema import Config
from dialsweep.config.validation import with_reading
from dialsweep.core.dialogue import Dialogue, Json
from dialsweep.data.dialogue_set import DialogueSet
from dialsweep.data.label_names import Spellings
from dialsweep.data.reject_limit import (
    HELD_OUT_EVERY,
    is_set_on_dev,
    wrongly_rejected,
)
from dialsweep.data.sets import Sets
from dialsweep.data.slots import with_own_kinds
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import counting, say
from dialsweep.models import rejection
from dialsweep.models.onnx_folder import ONNX_FILES, write_onnx
from dialsweep.models.onnx_graph import require_exporter
from dialsweep.models.running import Reading, Runner
from dialsweep.models.saving import (
    CARD,
    DESCRIPTION,
    MODEL_FILES,
    open_model,
    save_description,
    save_model,
)
from dialsweep.readers import ReadOptions, read_dialogues
from dialsweep.serving import standalone
from dialsweep.stages.calibration import calibration_error, fit_calibration
from dialsweep.storage.replacing import check_free, recover, replacing
from dialsweep.tasks import TASKS
from dialsweep.tasks.model import Model
from dialsweep.training.evaluation import judge

MOST_TURNS = 10_000
"""How much of each set an export reads. Of a larger one it takes a random sample of dialogues."""

CONFIG_MARK = "dialsweep export"
"""Stands in the first line of each config that an export wrote."""

_WRITTEN = ".dialsweep-written.json"
"""Holds a hash of each file that people edit, as the export wrote it."""
_EDITABLE = (".md", ".py", ".txt", ".yaml")
_FILES = {"model": MODEL_FILES, "onnx": ONNX_FILES}
_MARKS = {"model": DESCRIPTION, "onnx": standalone.DESCRIPTION}
"""The file that shows each folder to be ours, and without which nothing opens it."""


def _earlier(out: Path, *parts: str) -> list[str]:
    """The files that an export wrote in `out`, of the parts `model`, `onnx` and `configs`."""
    recover(out)
    ours = [part for part in parts if part in _MARKS and (out / part / _MARKS[part]).exists()]
    names = [f"{part}/{name}" for part in ours for name in _FILES[part]]
    for file in (out / "config.yaml", *out.glob("rank-*.yaml")) if "configs" in parts else ():
        if file.is_file() and CONFIG_MARK.encode() in file.read_bytes().partition(b"\n")[0]:
            names.append(file.name)
    return [name for name in names if os.path.lexists(out / name)]


@contextmanager
def _replacing(out: Path, old: list[str]) -> Iterator[Path]:
    """Replaces an earlier export's files. One that the user may have edited stays, renamed."""

    def digests(folder: Path, names: Iterable[str]) -> dict[str, str]:
        files = {name: folder / name for name in names if name.endswith(_EDITABLE)}
        return {k: sha256(v.read_bytes()).hexdigest() for k, v in files.items() if v.is_file()}

    written: Json = {}
    with suppress(OSError, ValueError):
        written = json.loads((out / _WRITTEN).read_bytes())
    kept = {}
    with replacing(out, old + [_WRITTEN] * (out / _WRITTEN).exists(), _MARKS.values()) as new:
        yield new
        ours = digests(new, [str(each.relative_to(new)) for each in new.rglob("*")])
        for name, digest in digests(out, old).items():
            if digest not in (written.get(name), ours.get(name)):
                free = (f"{name}.kept{n or ''}" for n in count())
                kept[name] = next(each for each in free if not os.path.lexists(out / each))
                (new / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(out / name, new / kept[name])
        staying = {name: digest for name, digest in written.items() if name not in old}
        (new / _WRITTEN).write_text(json.dumps(staying | ours, indent=1, sort_keys=True))
    for name, copy in kept.items():
        say(f"{out / name} may have been edited, so it is kept as {Path(copy).name}.")


def check_destination(out: Path, *, onnx: bool = False, configs: Iterable[str] = ()) -> None:
    """Raises what would stop `write_model`, so that a caller can ask before it does any work."""
    if onnx:
        require_exporter()
    new = [f"{part}/{name}" for part in (_FILES if onnx else ["model"]) for name in _FILES[part]]
    check_free(out, _earlier(out, "model", "onnx", "configs"), [*new, *configs])


def write_model(
    model: Model,
    tokenizer: Path,
    config: Config,
    card: str,
    out: Path,
    *,
    sets: Sets | None,
    onnx: bool = False,
    int8: bool = False,
    configs: Mapping[str, str] | None = None,
) -> Json:
    """Calibrates the model, fits `model.reject`, and writes `out/model` and perhaps `out/onnx`.

    `sets` are those that the model was trained with, or None if they are not to be had. A
    calibration that the model already has is kept. `configs` are texts by their file names, which
    replace an earlier export's. Without any those stay, since `train` may have been given one.
    """
    if sets and model.slot_head:
        model.slot_head.synonyms = sets.synonyms
    runner, dev = Runner(model, tokenizer), _sample(sets.dev) if sets else []
    readings = list(runner.read(counting(dev, "Reading dev"), labeled=True))
    facts = {} if config.is_refitted else _calibrate(model, readings)  # it has learnt these turns
    if sets and config.model.reject:
        facts |= _fit_rejection(runner, config, sets, readings)
    parts = ["model", "onnx", *(["configs"] if configs else [])]
    with _replacing(out, _earlier(out, *parts)) as new:
        save_model(model, tokenizer, config.data, card, new / "model")
        checked = dev if readings else []
        facts |= _write_graph(runner, config.data, checked, new, out, onnx, int8)
        for form in facts.get("forms", ()) if config.is_refitted else ():
            form["dev_f1"] = None  # the model has learnt these turns
        for name, text in (configs or {}).items():
            (new / name).write_text(text, "utf-8")
    return facts | {"model": str(out / "model")}


def convert_model(
    folder: Path, out: Path, *, onnx: bool, int8: bool, dev: str | None, reading: Mapping[str, Any]
) -> Json:
    """Exports a model's folder. `dev` scores its forms, and calibrates it if nothing did before.

    Where `out` holds that very folder, or is it, the model stays in place with all its files.
    """
    if onnx or int8:
        require_exporter()
    model, options = open_model(folder)
    runner = Runner(model, folder)
    dialogues = _read_dev(model, dev, with_reading(options, reading)) if dev else []
    readings = list(runner.read(dialogues, labeled=True))
    if dev and not readings:
        raise InputError(
            f"--dev: {dev} has nothing to score. Task {model.task} needs {TASKS[model.task].needs}."
        )
    facts = _calibrate(model, readings)
    home = Path("." if folder.resolve() == out.resolve() else "model")
    if not (is_in_place := folder.resolve() == (out / home).resolve()):
        old = _earlier(out, "model", "onnx", "configs")
    elif facts or onnx or int8:
        old = _earlier(out, "onnx") + [str(home / DESCRIPTION)] * bool(facts)
    else:
        return {"model": str(folder)}
    with _replacing(out, old) as new:
        if not is_in_place:
            card = (folder / CARD).read_text("utf-8", "replace") if (folder / CARD).exists() else ""
            save_model(model, folder, options, card, new / home)
        elif facts:
            save_description(model, options, new / home)
        facts |= _write_graph(runner, options, dialogues, new, out, onnx, int8)
    return facts | {"model": str(out / home)}


def _read_dev(model: Model, source: str, options: ReadOptions) -> list[Dialogue]:
    """Labels of another scheme would make every prediction wrong, and every confidence low."""
    acts, spans = model.labels.acts, model.labels.spans
    read = read_dialogues(source, options, known_acts=acts)
    whole = DialogueSet(map(Spellings(acts, spans).respell, read))
    dev = _sample(with_own_kinds(whole, acts=bool(acts), slots=bool(model.slot_head)))
    given = [act for each in dev for turn in each.turns for act in turn.acts or ()]
    if acts and 2 * len(unknown := [act for act in given if act not in acts]) > len(given):
        raise InputError(
            f"--dev: the model does not know {len(unknown):,} of the {len(given):,} labels in "
            f"{source}, such as {unknown[0]!r}. Give data with the labels that it was trained on."
        )
    return dev


def _write_graph(
    runner: Runner,
    options: ReadOptions,
    dev: list[Dialogue],
    new: Path,
    out: Path,
    onnx: bool,
    int8: bool,
) -> Json:
    if onnx or int8:
        forms = write_onnx(runner, options, dev, new / "onnx", int8=int8)
        return {"onnx": str(out / "onnx"), "forms": forms}
    if _earlier(out, "onnx"):
        say(f"Removing the earlier model's graph from {out / 'onnx'}. --onnx writes a new one.")
    return {}


def _sample(dialogue_set: DialogueSet) -> list[Dialogue]:
    size = dialogue_set.counts["dialogues"]
    wanted = math.ceil(size * MOST_TURNS / max(dialogue_set.counts["turns"], 1))
    chosen = np.random.default_rng(0).permutation(size) < wanted
    return list(compress(dialogue_set, chosen))


def _calibrate(model: Model, dev: list[Reading]) -> Json:
    results = list(judge(model, (each.output for each in dev)).outcomes())
    if model.calibration or not results:
        return {}
    model.calibration = fit_calibration(results)
    before, after = (calibration_error(results, each) for each in ({}, model.calibration))
    return {"calibration_error": {"before": before, "after": after}}


def _fit_rejection(runner: Runner, config: Config, sets: Sets, dev: list[Reading]) -> Json:
    model = runner.model
    marks = (each for reading in dev for each in rejection.in_scope(model, reading))
    is_inside = np.fromiter(marks if model.turn_head else (), bool)
    if not is_inside.any():
        raise InputError(
            "model.reject needs turns with acts in data.train and in data.dev, and there are none. "
            "Label some, or remove the key."
        )

    def read(dialogues: Iterable[Dialogue], *, labeled: bool) -> Iterable[Reading]:
        return runner.read(counting(dialogues, "Fitting model.reject"), labeled=labeled)

    rest, held_out = _sample(sets.unlabeled) if sets.unlabeled else [], []
    if not is_set_on_dev(config, config.data):
        held_out = rest[::HELD_OUT_EVERY]
        del rest[::HELD_OUT_EVERY]
    classes = rejection.predicted_classes(model, read(rest, labeled=False))
    for dialogue_set in filter(None, (sets.train, sets.target)):
        classes += rejection.labeled_classes(model, read(_sample(dialogue_set), labeled=True))
    scope = rejection.fit_scope(classes, model.encoder.width)

    share, far = wrongly_rejected(config), rejection.distances(scope, dev)
    limit = rejection.choose_limit(far[is_inside], far[~is_inside], share)
    if len(new := rejection.distances(scope, read(held_out, labeled=False))):
        limit = max(limit, rejection.choose_limit(new, new[:0], share))
    model.scope = scope.scaled(limit).to(model.encoder.device)
    scores = rejection.rejection_scores(far / limit, is_inside)
    return {} if config.is_refitted else {"out_of_scope": scores}
