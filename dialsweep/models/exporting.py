"""One of a sweep's models, as a config and a model folder."""

import json
from pathlib import Path

from dialsweep.config import trees
from dialsweep.config.schema import Config
from dialsweep.config.stored import stored_space
from dialsweep.config.yaml_file import dump_yaml
from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError, suggest
from dialsweep.messages.progress import say
from dialsweep.models.card import model_card
from dialsweep.models.packaging import check_destination, write_model
from dialsweep.models.predictor import Predictor
from dialsweep.record import offers
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Record, Result, Run
from dialsweep.report import words
from dialsweep.settings.distill import DistillSettings
from dialsweep.storage.files import write_file
from dialsweep.tasks.model import Model
from dialsweep.training.finetuning import load_model
from dialsweep.training.tensors import read_description

_MARK = "dialsweep export"


def _trial_of(record: Record, entry: Run | Result) -> Run:
    """The run itself, or the trial whose config a student was made from."""
    if isinstance(entry, Run):
        return entry
    return record.trials[entry.settings["trial"]]


def config_of(folder: SweepFolder, record: Record, entry: Run | Result) -> Config:
    """The config that `train` makes this model from. A student's lists its teachers."""
    run = _trial_of(record, entry)
    space = stored_space(record.space, folder.path, record.last_folder).row(run.row)
    config = space.config(run.params, seed=run.seed, threads=entry.threads)
    distill = entry.settings.get("distill", False) if isinstance(entry, Result) else False
    return config.model_copy(update={"distill": DistillSettings.model_validate(distill)})


def _own_config(config: Config, entry: Run | Result) -> Config:
    """The settings of the model itself, which for a student differ from its config file's."""
    return (
        config.with_values(entry.settings.get("changes")) if isinstance(entry, Result) else config
    )


def chosen_model(folder: SweepFolder, record: Record, name: str | None = None) -> offers.Offer:
    """The model of that name, or else the best by the sweep's criterion."""
    if (best := offers.exported(record)) is None:
        raise InputError(f"No trial of {folder.shown} is complete. Resume it with `dialsweep run`.")
    named = {each.name: each for each in offers.models(record)}
    if name in {each.name for each in offers.baselines(record)}:
        raise InputError(
            f"{name} is the baseline, which is there for comparison and cannot be exported. The "
            f"models are: {', '.join(named)}. With `distill`, it teaches the students."
        )
    if name is not None and name not in named:
        raise InputError(f"{folder.shown} has no model named {name!r}. {suggest(name, named)}")
    return best if name is None else named[name]


def _model_of(folder: SweepFolder, record: Record, entry: Run | Result) -> tuple[Model, Path]:
    home = folder.local if folder.has_model(record, entry, locally=True) else folder.home(record)
    file = home / "runs" / entry.name / (entry.weights or "the model")
    if read_description(file) is None:
        raise InputError(
            f"{file} is missing or damaged. `dialsweep run` on the sweep trains it again."
        )
    tokenizer = (home / "tokenizers" / str(entry.tokenizer)).local_folder()
    _check_tokenizer(tokenizer)
    return load_model(file), tokenizer


def _check_tokenizer(tokenizer: Path) -> None:
    for file in (tokenizer / "tokenizer.json", tokenizer / "tokenizer_config.json"):
        try:
            json.loads(file.read_bytes())
        except (OSError, ValueError):
            raise InputError(
                f"{file} is missing or damaged. `dialsweep run` on the sweep restores it."
            ) from None


def winning_predictor(folder: SweepFolder, record: Record) -> tuple[Predictor, Config]:
    """The model that `export` would give, without writing it."""
    entry = chosen_model(folder, record).entry
    config = _own_config(config_of(folder, record, entry), entry)
    return Predictor(*_model_of(folder, record, entry), config.data), config


def _is_exported(file: Path) -> bool:
    return _MARK.encode() in file.read_bytes().partition(b"\n")[0]


def _config_files(out: Path, count: int) -> list[Path]:
    files = [out / "config.yaml", *(out / f"rank-{rank}.yaml" for rank in range(2, count + 1))]
    for file in files:
        if file.exists() and not _is_exported(file):
            raise InputError(f"{file} exists, and is not from an export. Give --to another folder.")
    return files


def _write_configs(
    folder: SweepFolder, record: Record, entries: list[Run | Result], files: list[Path]
) -> None:
    for stale in filter(_is_exported, set(files[0].parent.glob("rank-*.yaml")) - set(files)):
        stale.unlink()
    for entry, file in zip(entries, files, strict=True):
        tree = config_of(folder, record, entry).to_tree()
        content = dump_yaml(trees.relative_paths(tree, file.absolute().parent))
        title = f"Trial {_trial_of(record, entry).trial}"
        title += f"'s {' '.join(entry.title.split())}" if isinstance(entry, Result) else ""
        score = f"{record.criterion.name} {words.percent(entry.score)} ({entry.score})"
        write_file(file, f"# {title}, {score}. From {_MARK}.\n{content}".encode())


def export(
    folder: SweepFolder,
    record: Record,
    out: Path,
    top: int,
    *,
    model: str | None = None,
    onnx: bool = False,
    int8: bool = False,
) -> Json:
    """Writes the model and its config, and the configs of `top` - 1 runners-up."""
    chosen = chosen_model(folder, record, model)
    entry = chosen.entry
    check_destination(out, onnx=onnx or int8)
    entries = [entry, *record.standings()[1:top]]
    files = _config_files(out, len(entries))
    if files[0].exists():
        say(f"Replacing the earlier export in {out}.")
    config = _own_config(config_of(folder, record, entry), entry)
    card = model_card(config, entry.best_evaluation.score, words.card_findings(record, chosen))
    written = write_model(
        *_model_of(folder, record, entry), config, card, out, onnx=onnx, int8=int8
    )
    _write_configs(folder, record, entries, files)
    return {
        "name": chosen.name,
        "trial": _trial_of(record, entry).trial,
        "seed": config.seed,
        "threads": entry.threads,
        "score": entry.score,
        "criterion": config.criterion.name,
        "config": str(out / "config.yaml"),
        **written,
    }
