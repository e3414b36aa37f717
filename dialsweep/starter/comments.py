"""Writes a space as YAML that explains itself."""

from collections.abc import Iterator

from dialsweep.config.distributions import BY_ENCODER, is_distribution
from dialsweep.config.yaml_file import one_line
from dialsweep.core.dialogue import Json

_COMMENTS = {
    "task": "acts, slu (intents and slots) or csrl",
    "metric": "macro_f1 gives rare labels as much weight as common ones",
    "choose_by": "target: by cross-validation; unlabeled: on a tenth of the training set",
    "folds": "each is held out in turn, and the export then learns them all",
    "refit": "the winner is trained once more, on the held-out labels too",
    "data": "paths are relative to this file",
    "data.train": "labelled",
    "data.target": "labelled examples of the new domain",
    "data.unlabeled": "raw text of the new domain; any labels are ignored",
    "data.dev": "the search chooses by this",
    "data.test": "read only once every model is chosen",
    "data.max_train_dialogues": "there is no time to train on them all",
    "model.encoder": "a hub name or a folder",
    "model.layers": "there is time for the first layers only; `all` takes every one",
    "model.precision": "this CPU is faster in bf16; `auto` is fp32 on a CPU",
    "model.labels": "single: each example has exactly one label; multi: any number",
    "model.keep_labels": "the model gives no other label or slot",
    "model.threshold": "a number, or `dev` to choose it on the held-out labels",
    "model.context": "each turn is encoded once; `joint` encodes it with the earlier turns",
    "model.context_turns": "how many earlier turns the model reads",
    "model.dropout": "a distribution is a choice, uniform, loguniform or int",
    "pretrain": "on the text above; trials with the same settings share it",
    "pretrain.objectives.mlm.softmax": "scores only the tokens of this text, which is faster",
    "pretrain.objectives.sbo": "a masked span is predicted from the tokens on each side",
    "pretrain.objectives.pmo": "hiding the verbs must change a masked span's vectors",
    "pretrain.noun_phrase_ratio": "the share of masked spans that are noun phrases (alpha)",
    "train.epochs": "sized from the number of examples and labels",
    "train.min_epoch_steps": "a small set is repeated to fill an epoch",
    "train.warmup": "a share of the steps",
    "train.frozen_layers": "the first layers keep their weights, which is also faster",
    "train.probe": "the labels are first learnt from the untouched encoder, in one quick pass",
    "train.head_weights": "how much each head's loss counts",
    "train.losses.mtl": "the labelled text again, partly masked",
    "train.losses.dal": "on unlabelled text, the answers with few and with many masks must agree",
    "train.losses.mlm": "masked tokens of the unlabelled text are filled in",
    "adapt": "a short run on data.target; trials with the same `train` start from the same model",
    "adapt.target_share": "of each batch comes from data.target",
    "adapt.averaged_runs": "the export has the mean weights of so many runs of the winner",
    "distill": "a student learns the labels that the sweep's models give to data.unlabeled",
    "distill.max_turns": "a student has too few steps to read more",
    "distill.students": "each is the winner's config with these overrides",
    "distill.students.same": "as large as the defaults",
    "distill.students.small": "for fast serving",
    "sweep.hours": "trials are drawn until the rest of this time is needed to finish",
    "sweep.trials": "at most; trial 0 takes every default",
    "sweep.max_concurrent": "the one trial gets every core",
    "sweep.stopping": "ASHA stops poor trials, if there are enough to compare",
    "sweep.stopping.first_rung": "after so many folds",
    "sweep.confirm": "trains the best trials and the defaults again on fresh seeds",
}


def _comment(key: str, value: object) -> str | None:
    if key != "train.lr" or not (isinstance(value, dict) and BY_ENCODER in value):
        return _COMMENTS.get(key.replace("adapt.losses", "train.losses"))
    return "this encoder's rate would harm a large one, so --set model.encoder=... gets `other`"


def commented(tree: Json, path: tuple[str, ...] = ()) -> Iterator[str]:
    """The lines of the file. `path` holds the names of the blocks around `tree`."""
    indent = "  " * len(path)
    for name, value in tree.items():
        key = ".".join((*path, name))
        start = f"{indent}{one_line(name)}:"
        comment = f" # {about}" if (about := _comment(key, value)) else ""
        if (
            isinstance(value, dict)
            and value
            and (BY_ENCODER in value or not is_distribution(value))
        ):
            yield start + comment
            yield from commented(value, (*path, name))
        else:
            yield f"{start} {one_line(value)}{comment}"
