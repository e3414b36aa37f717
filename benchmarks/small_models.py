"""The models that the serving and rejection benchmarks share. Each is trained once, and kept."""

from pathlib import Path

import dialsweep
from benchmarks.datasets import SHIFTS, write_files
from dialsweep.core.dialogue import Json
from dialsweep.storage.files import cache_folder

FOLDER = cache_folder() / "benchmarks" / "serving"
TINY = "google/bert_uncased_L-2_H-128_A-2"
NAMES = [*SHIFTS, "kvret", "duconv", "clinc150"]


def sets_of(name: str, folder: Path) -> dict[str, str]:
    if name in SHIFTS:
        return {key: str(file) for key, file in write_files(name, folder / "data" / name).items()}
    sources = {
        "kvret": [f"convlab:kvret/{part}" for part in ("train", "validation", "test")],
        "duconv": [f"csrl:duconv.{part}" for part in ("dev", "dev", "test")],
        "clinc150": ["clinc150:train/in_scope", "clinc150:val/in_scope", "clinc150:test"],
    }
    return dict(zip(("train", "dev", "test"), sources[name], strict=True))


def _small_chinese_encoder(folder: Path) -> str:
    """The hub has none, so this is BERT-tiny's shape with random weights."""
    import torch
    from transformers import AutoConfig, AutoModelForMaskedLM, AutoTokenizer

    if not folder.is_dir():
        tokenizer = AutoTokenizer.from_pretrained("google-bert/bert-base-chinese")
        torch.manual_seed(0)
        shape = AutoConfig.from_pretrained(TINY, vocab_size=len(tokenizer))
        AutoModelForMaskedLM.from_config(shape).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    return str(folder)


def config_of(name: str, folder: Path) -> Json:
    """A shift's model sees nothing of the new domain. DuConv's learns from the small dev set."""
    sets = sets_of(name, folder)
    data: Json = {
        key: sets[key] for key in (["train", "dev"] if name in ("kvret", "clinc150") else ["train"])
    }
    model: Json = {"encoder": TINY, "pooling": "turn_mean", "context_turns": 1}
    train: Json = {"lr": 1e-3, "epochs": 1, "min_epoch_steps": 800, "evaluations": 1}
    if name == "duconv":
        model = {"encoder": _small_chinese_encoder(folder / "chinese"), "max_length": 96}
    if name == "clinc150":
        encoder = "sentence-transformers/all-MiniLM-L6-v2"
        model |= {"encoder": encoder, "labels": "single", "context_turns": 0}
        train = {"lr": 2e-4, "epochs": 2, "batch_size": 32, "evaluations": 1}
    task = {"kvret": "slu", "duconv": "csrl"}.get(name, "acts")
    return {"task": task, "threads": 1, "data": data, "model": model, "train": train}


def trained(name: str, folder: Path) -> Path:
    if not (folder / name / "model").is_dir():
        dialsweep.train(config_of(name, folder), folder / name)
    return folder / name / "model"
