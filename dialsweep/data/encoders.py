"""Finds an encoder's files, and works out once what the rest of dialsweep needs to know of it."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch

from dialsweep.batches.vocabulary import Vocabulary
from dialsweep.core.dialogue import Json
from dialsweep.data.tokenizer_reach import reach_warning
from dialsweep.encoder.checkpoints import Gaps, first_line, load_checkpoint, naming
from dialsweep.encoder.families import FAMILIES, has_fast_path
from dialsweep.encoder.loading import keep_layers, most_tokens, quiet
from dialsweep.messages.errors import InputError
from dialsweep.storage.files import cache_folder, fingerprint, new_folder

VERSION = 3
"""Raise this when `_inspect` stores other facts or another tokenizer for the same files."""

SPEAKER_TOKENS = {"[USR]": "user", "[SYS]": "system"}
_VOCABULARIES = ["vocab.txt", "vocab.json", "merges.txt", "*.model"]
"""The older files of a tokenizer. They are read only where there is no tokenizer.json."""
_DESCRIPTIONS = ["config.json", "*token*.json", "vocab.*", "merges.txt", "*.model"]
_TOKENIZER_SETTINGS = ["tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"]
_SAFE_WEIGHTS = ["model.safetensors", "model-*.safetensors", "model.safetensors.index.json"]
_OLD_WEIGHTS = ["pytorch_model.bin", "pytorch_model-*.bin", "pytorch_model.bin.index.json"]
_CHOOSE_ANOTHER = "Choose a masked language model, such as BERT, DistilBERT or RoBERTa."


@dataclass(frozen=True)
class BaseEncoder:
    """An encoder as its publisher left it, before any training of ours.

    `find_encoder` makes it, so that checks and estimates need not load the model. Its files are
    readable, but only `usable_encoder` says whether a given config can be trained on it.
    """

    folder: Path
    files: list[Path]
    fingerprint: str
    """Names the content of `files`."""
    tokenizer: Path
    """A folder, named by its content, that holds the tokenizer with the speaker tokens."""
    vocabulary: Vocabulary
    width: int
    layers: int
    max_length: int
    parameters: int
    layer_parameters: int
    is_fast: bool
    tokens: int
    """The size of the tokenizer before it was given the speaker tokens."""
    ordinary_tokens: int
    """The same, without the tokens that its publisher added to the vocabulary."""
    embedded_tokens: int
    """The number of rows in the model's embedding table."""
    tokenizer_warning: str | None
    gaps: Gaps
    """What the weights leave unfilled. It is empty if the weights were not asked for."""


def find_encoder(name: str, *, needs_weights: bool = True) -> BaseEncoder:
    """`name` is an absolute folder or a name on the hub. Raises `InputError` for a damaged one."""
    folder = Path(name) if Path(name).is_absolute() else _from_hub(name)
    if not _matching(folder, ["config.json"]) or (needs_weights and not _weights(folder)):
        raise InputError(
            f"model.encoder: {name} does not hold a model. It needs config.json, "
            "model.safetensors and a tokenizer, as transformers' save_pretrained writes them."
        )
    files = [file for file in _matching(folder, _DESCRIPTIONS) + _weights(folder) if file.is_file()]
    try:
        content = fingerprint({file.name: _digest(file) for file in files})
        key = fingerprint([content, needs_weights, VERSION, sorted(FAMILIES)])
        known = cache_folder() / "tokenizers" / key
        if not known.is_dir():
            with new_folder(known) as unfinished, quiet(), torch.random.fork_rng(devices=[]):
                _inspect(folder, unfinished, needs_weights)
    except InputError as error:
        raise InputError(f"model.encoder: {error}") from error
    facts = json.loads((known / "facts.json").read_text())
    facts |= {"vocabulary": Vocabulary(**facts["vocabulary"]), "gaps": Gaps(**facts["gaps"])}
    return BaseEncoder(folder, files, content, next(known.glob("*/tokenizer.json")).parent, **facts)


def _matching(folder: Path, patterns: list[str]) -> list[Path]:
    """Unlike `glob`, this lists a broken link too, so that an error can name it."""
    entries = folder.iterdir() if folder.is_dir() else ()
    return sorted(each for each in entries if any(map(each.match, patterns)))


def _weights(folder: Path) -> list[Path]:
    return _matching(folder, _SAFE_WEIGHTS) or _matching(folder, _OLD_WEIGHTS)


def _vocabulary_files(folder: Path) -> list[Path]:
    return _matching(folder, ["tokenizer.json"]) or _matching(folder, _VOCABULARIES)


def _from_hub(name: str) -> Path:
    """A model that is in the hub's cache is used as it is, so that no connection is opened."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str):
            folder = Path(config).parent
            if _weights(folder) and _vocabulary_files(folder):
                return folder
        with quiet():
            folder = Path(snapshot_download(name, allow_patterns=_DESCRIPTIONS))
            for patterns in (_SAFE_WEIGHTS, _OLD_WEIGHTS):
                if not _weights(folder):
                    snapshot_download(name, allow_patterns=patterns)
    except Exception as error:  # the hub's client raises its HTTP library's errors as well
        raise InputError(
            f"model.encoder: {name!r} is not a folder, and could not be fetched from the hub "
            f"({first_line(error)}). Check the name, or give a model's folder."
        ) from error
    return folder


def _digest(file: Path) -> str:
    return _digest_of_version(file, file.stat().st_size, file.stat().st_ctime_ns)


@cache
def _digest_of_version(file: Path, _size: int, _changed: int) -> str:
    """Each config of a space asks for its encoder, and hashing large weights takes a second."""
    with naming([file]), file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _inspect(folder: Path, into: Path, needs_weights: bool) -> None:
    """Writes `facts.json` and the tokenizer's folder. Each part of the model is loaded once."""
    from transformers import AutoConfig, AutoTokenizer

    with naming([folder / "config.json"], _CHOOSE_ANOTHER):
        facts = _shape(AutoConfig.from_pretrained(folder))
    vocabulary = _vocabulary_files(folder)
    if not vocabulary:
        raise InputError(
            f"{folder} has no tokenizer files. Save its tokenizer there too, with save_pretrained."
        )
    with naming(vocabulary + _matching(folder, _TOKENIZER_SETTINGS), "Save the tokenizer again."):
        tokenizer = AutoTokenizer.from_pretrained(folder)
        facts |= _tokenizer_facts(tokenizer, folder)
    tokenizer.save_pretrained(into / "tokenizer")
    (into / "tokenizer").rename(into / _digest(into / "tokenizer" / "tokenizer.json")[:16])
    gaps = Gaps()
    if needs_weights:
        weights = _matching(folder, ["model.safetensors"]) or _weights(folder)
        with naming(weights):
            _, gaps = load_checkpoint(folder)
    (into / "facts.json").write_text(json.dumps(facts | {"gaps": asdict(gaps)}))


def _shape(config: Any) -> Json:
    from transformers import AutoModelForMaskedLM

    if getattr(config, "is_encoder_decoder", False):
        raise ValueError(f"a model of type {config.model_type} has a decoder too")
    with torch.device("meta"):
        model = AutoModelForMaskedLM.from_config(config)
        facts = {
            "width": config.hidden_size,
            "layers": config.num_hidden_layers,
            "max_length": most_tokens(model),
            "parameters": model.num_parameters(),
            "embedded_tokens": len(model.get_input_embeddings().weight),
            "is_fast": has_fast_path(config),
        }
        keep_layers(config, config.num_hidden_layers - 1)
        shorter = AutoModelForMaskedLM.from_config(config)
    return facts | {"layer_parameters": facts["parameters"] - shorter.num_parameters()}


def _tokenizer_facts(tokenizer: Any, folder: Path) -> Json:
    """Describes the tokenizer, and then gives it the speaker tokens."""
    if not tokenizer.is_fast:
        raise InputError(f"{folder} has a tokenizer that gives no offsets. {_CHOOSE_ANOTHER}")
    if tokenizer.cls_token_id is None or tokenizer.mask_token_id is None:
        raise InputError(f"{folder} has no [CLS] or no [MASK] token. {_CHOOSE_ANOTHER}")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ValueError(f"a {type(tokenizer).__name__} finds no vocabulary there")
    if {each.name for each in _vocabulary_files(folder)} == {"vocab.json"}:
        raise ValueError("without merges.txt it would split every word into letters")
    facts = {
        "tokens": len(tokenizer),
        "ordinary_tokens": len(tokenizer) - len(tokenizer.get_added_vocab()),
        "tokenizer_warning": reach_warning(tokenizer),
    }
    known = tokenizer.get_vocab()  # an encoder that `dialsweep pretrain` wrote has them already
    words = [
        [known[token]] if token in known else tokenizer.encode(word, add_special_tokens=False)
        for token, word in SPEAKER_TOKENS.items()
    ]
    tokenizer.add_tokens(list(SPEAKER_TOKENS), special_tokens=True)
    speakers = tokenizer.convert_tokens_to_ids(list(SPEAKER_TOKENS))
    cls, mask = tokenizer.cls_token_id, tokenizer.mask_token_id
    return facts | {"vocabulary": asdict(Vocabulary(len(tokenizer), cls, mask, speakers, words))}
