"""Finds an encoder's files, and gives its tokenizer the speaker tokens."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from dialsweep.batches.vocabulary import Vocabulary
from dialsweep.encoder.families import has_fast_path
from dialsweep.encoder.loading import quiet
from dialsweep.errors import InputError
from dialsweep.files import cache_folder, fingerprint, new_folder, source_fingerprint

SPEAKER_TOKENS = {"[USR]": "user", "[SYS]": "system"}
_DESCRIPTIONS = ["config.json", "*token*.json", "vocab.*", "merges.txt", "*.model"]
_SAFE_WEIGHTS = ["model.safetensors", "model-*.safetensors", "model.safetensors.index.json"]
_OLD_WEIGHTS = ["pytorch_model.bin"]


@dataclass(frozen=True)
class BaseEncoder:
    folder: Path
    files: list[Path]
    fingerprint: str
    tokenizer: Path
    """A folder, named by its content, that holds the tokenizer with the speaker tokens."""
    vocabulary: Vocabulary
    width: int
    layers: int
    max_length: int
    parameters: int
    layer_parameters: int
    is_fast: bool


def _matching(folder: Path, patterns: list[str]) -> list[Path]:
    return sorted({file for pattern in patterns for file in folder.glob(pattern)})


def _weights(folder: Path) -> list[Path]:
    return _matching(folder, _SAFE_WEIGHTS) or _matching(folder, _OLD_WEIGHTS)


def _from_hub(name: str) -> Path:
    """A model that is in the hub's cache is used as it is, so that no connection is opened."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _weights(Path(config).parent):
            return Path(config).parent
        with quiet():
            folder = Path(snapshot_download(name, allow_patterns=_DESCRIPTIONS))
            for patterns in (_SAFE_WEIGHTS, _OLD_WEIGHTS):
                if not _weights(folder):
                    snapshot_download(name, allow_patterns=patterns)
    except Exception as error:  # the hub's client raises its HTTP library's errors as well
        raise InputError(
            f"model.encoder: {name!r} is not a folder, and could not be fetched from the hub "
            f"({str(error).splitlines()[0]}). Check the name, or give a model's folder."
        ) from error
    return folder


def _digest(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _vocabulary(tokenizer: Any) -> Vocabulary:
    if tokenizer.cls_token_id is None or tokenizer.mask_token_id is None:
        raise ValueError("its tokenizer has no [CLS] or no [MASK] token")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ValueError("it has no tokenizer files")
    known = tokenizer.get_vocab()  # as in an encoder that `dialsweep pretrain` wrote
    words = [
        [known[token]] if token in known else tokenizer.encode(word, add_special_tokens=False)
        for token, word in SPEAKER_TOKENS.items()
    ]
    tokenizer.add_tokens(list(SPEAKER_TOKENS), special_tokens=True)
    speakers = tokenizer.convert_tokens_to_ids(list(SPEAKER_TOKENS))
    return Vocabulary(
        len(tokenizer), tokenizer.cls_token_id, tokenizer.mask_token_id, speakers, words
    )


def _inspect(folder: Path, into: Path) -> None:
    import torch
    from transformers import AutoConfig, AutoModelForMaskedLM, AutoTokenizer

    def size(config: Any) -> int:
        with torch.device("meta"):
            return AutoModelForMaskedLM.from_config(config).num_parameters()

    with quiet():
        config, tokenizer = (
            AutoConfig.from_pretrained(folder),
            AutoTokenizer.from_pretrained(folder),
        )
        vocabulary = _vocabulary(tokenizer)
        tokenizer.save_pretrained(into / "tokenizer")
        positions = getattr(config, "max_position_embeddings", 512)
        facts = {
            "vocabulary": asdict(vocabulary),
            "width": config.hidden_size,
            "layers": config.num_hidden_layers,
            # RoBERTa and its kin skip their first two positions, and list two more than they take.
            "max_length": positions - 2 if positions % 8 == 2 else positions,
            "parameters": size(config),
            "is_fast": has_fast_path(config),
        }
        config.num_hidden_layers -= 1
        facts["layer_parameters"] = facts["parameters"] - size(config)
    (into / "facts.json").write_text(json.dumps(facts))
    (into / "tokenizer").rename(into / _digest(into / "tokenizer" / "tokenizer.json")[:16])


def find_encoder(name: str, *, needs_weights: bool = True) -> BaseEncoder:
    folder = Path(name) if Path(name).is_absolute() else _from_hub(name)
    if not (folder / "config.json").is_file() or (needs_weights and not _weights(folder)):
        raise InputError(
            f"model.encoder: {name} does not hold a model. It needs config.json, "
            "model.safetensors and a tokenizer, as transformers' save_pretrained writes them."
        )
    files = _matching(folder, _DESCRIPTIONS) + _weights(folder)
    content = fingerprint({file.name: _digest(file) for file in files})
    known = (
        cache_folder()
        / "tokenizers"
        / fingerprint([content, source_fingerprint("prepare/encoders.py")])
    )
    if not known.is_dir():
        with new_folder(known) as partial:
            try:
                _inspect(folder, partial)
            except ValueError as error:
                raise InputError(
                    f"model.encoder: {name} cannot be used: {str(error).splitlines()[0]}. "
                    "Choose a masked language model, such as BERT, DistilBERT or RoBERTa."
                ) from error
    facts = json.loads((known / "facts.json").read_text())
    facts["vocabulary"] = Vocabulary(**facts["vocabulary"])
    return BaseEncoder(folder, files, content, next(known.glob("*/tokenizer.json")).parent, **facts)
