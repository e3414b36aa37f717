"""Small encoders and spaces that need no download, and a way to run the command line."""

import io
import json
import re
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import yaml

from dialsweep.api import open_space
from dialsweep.cli import main
from dialsweep.config.shipped import QUICKSTART
from dialsweep.data.prepared import Preparer

CORPUS = QUICKSTART.parent
COMMAND = [sys.executable, "-m", "dialsweep"]


def read_lines(file):
    return [json.loads(line) for line in Path(file).read_text("utf-8").splitlines()]


def write_lines(file, dialogues):
    Path(file).write_text("".join(json.dumps(each) + "\n" for each in dialogues), "utf-8")
    return str(file)


def save_small_encoder(folder, family="bert", **sizes):
    """Two narrow random layers, with a vocabulary of the quick start's words."""
    import torch
    from transformers import AutoConfig, AutoModelForMaskedLM, BertTokenizer

    texts = (t["text"] for f in CORPUS.glob("*.jsonl") for d in read_lines(f) for t in d["turns"])
    words = {word for text in texts for word in re.findall(r"\w+|\S", text.lower())}
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(words | {"user", "system"})]
    BertTokenizer(vocab={token: n for n, token in enumerate(tokens)}).save_pretrained(folder)
    wide = {"hidden_dim": 64} if family == "distilbert" else {"intermediate_size": 64}
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, **wide, **sizes}
    config = AutoConfig.for_model(family, vocab_size=len(tokens), pad_token_id=0, **shape)
    torch.manual_seed(0)
    AutoModelForMaskedLM.from_config(config).save_pretrained(folder)
    return str(folder)


def small_config(encoder, folder, dialogues=12):
    """Trains in well under a second. Its data files are written to `folder`."""
    sources = {
        "train": "cinema.train",
        "unlabeled": "restaurant.unlabeled",
        "dev": "restaurant.dev",
        "test": "restaurant.test",
    }
    data = {
        key: write_lines(folder / f"{key}.jsonl", read_lines(CORPUS / f"{name}.jsonl")[:dialogues])
        for key, name in sources.items()
    }
    return {
        "task": "acts",
        "threads": 1,
        "data": data,
        "model": {"encoder": encoder, "context_turns": 1, "pooling": "turn_mean", "threshold": 0.3},
        "train": {"lr": 1e-2},
        "sweep": {"trials": 4, "confirm": False, "wandb": False},
    }


def write_space(file, tree):
    Path(file).write_text(yaml.safe_dump(tree, sort_keys=False))
    return str(file)


def cli(*arguments, status=0, **options):
    """Runs the real command, and checks its exit status."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def command_output(*arguments):
    """Runs the command line in this process, and returns its standard output."""
    output = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with patch("sys.argv", ["dialsweep", *map(str, arguments)]), redirect_stdout(output):
        try:
            main()
        except SystemExit as stop:
            assert not stop.code, f"dialsweep {arguments} exited with {stop.code}"
    return output.buffer.getvalue().decode()


def prepared(config, overrides=None):
    recipe = open_space(config, overrides).default
    return recipe, Preparer()(recipe, recipe.data)


def with_spans(config, task):
    """Rewrites the config's files, with slots or arguments on each turn's first and last word."""
    for key in ("train", "dev", "test") if task != "acts" else ():
        dialogues = read_lines(config["data"][key])
        for turns in (dialogue["turns"] for dialogue in dialogues):
            words = [[word.span() for word in re.finditer(r"\w+", t["text"])] for t in turns]
            words = [[{"start": start, "end": end} for start, end in each] for each in words]
            for at, turn in enumerate(turns):
                turn["slots"] = [{"label": "last", **words[at][-1]}]
                arguments = [{"role": "ARG0", "speaker": "user"}]
                arguments += [{"role": "ARG1", "turn": at - 1, **words[at - 1][-1]}] * (at > 0)
                turn["predicates"] = [{**words[at][0], "arguments": arguments}]
        write_lines(config["data"][key], dialogues)
    return config | {"task": task}
