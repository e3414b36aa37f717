"""A sweep's winner, as a config and a model."""

import json
from pathlib import Path

from dialsweep.config.schema import Config
from dialsweep.config.stored import stored_space
from dialsweep.errors import InputError
from dialsweep.models.card import model_card
from dialsweep.models.predictor import Predictor
from dialsweep.models.saving import check_replaceable, save_model
from dialsweep.models.single import write_config
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Record, Run
from dialsweep.report.words import caveats, comparisons, dev_score, headline
from dialsweep.tasks.model import Model
from dialsweep.training.finetuning import load_model
from dialsweep.training.tensors import read_description

_MARK = "dialsweep export"


def config_of(folder: SweepFolder, record: Record, run: Run) -> Config:
    space = stored_space(record.space, folder.path, record.last_folder).row(run.row)
    return space.config(run.params, seed=run.seed, threads=run.threads)


def winning_run(folder: SweepFolder, record: Record) -> Run:
    if record.best is None:
        raise InputError(f"No trial of {folder.shown} is complete. Resume it with `dialsweep run`.")
    return record.best_run(record.best.trial) or record.best


def _model_of(folder: SweepFolder, record: Record, run: Run) -> tuple[Model, Path]:
    home = folder.local if folder.has_model(record, run, locally=True) else folder.home(record)
    file = home / "runs" / run.name / (run.weights or "the model")
    if read_description(file) is None:
        raise InputError(
            f"{file} is missing or damaged. `dialsweep train` on the exported config makes it "
            "again."
        )
    tokenizer = (home / "tokenizers" / str(run.tokenizer)).local_folder()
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
    run = winning_run(folder, record)
    config = config_of(folder, record, run)
    return Predictor(*_model_of(folder, record, run), config.data), config


def export(folder: SweepFolder, record: Record, out: Path, top: int) -> Run:
    winner = winning_run(folder, record)
    runs = [winner, *record.standings()[1:top]]
    files = [out / "config.yaml", *(out / f"rank-{rank}.yaml" for rank in range(2, len(runs) + 1))]
    check_replaceable(out / "model")
    for file in files:
        if file.exists() and _MARK.encode() not in file.read_bytes().partition(b"\n")[0]:
            raise InputError(f"{file} exists, and is not from an export. Give --to another folder.")
    for stale in set(out.glob("rank-*.yaml")) - set(files):
        if _MARK.encode() in stale.read_bytes().partition(b"\n")[0]:
            stale.unlink()
    for run, file in zip(runs, files, strict=True):
        score = f"{dev_score(record.metric, run.score)} ({run.score})"
        write_config(
            config_of(folder, record, run), file, f"Trial {run.trial}, {score}. From {_MARK}."
        )
    config = config_of(folder, record, winner)
    findings = [headline(record), *comparisons(record), *caveats(record)]
    card = model_card(config, max(winner.scores), findings)
    save_model(*_model_of(folder, record, winner), config.data, card, out / "model")
    return winner
