"""The terms of a report, each explained once. A page lists only those that it uses."""

from dialsweep.record import offers
from dialsweep.record.model import Record
from dialsweep.report.words import METRIC_NAMES, short_key

_METRICS = {
    "f1": "A score from 0 to 100 that is high only if few labels are missed and few are wrong.",
    "macro_f1": "The mean of the labels' own F1 scores, so a rare label counts like a common one.",
}
_SETTINGS = {
    "model.encoder": "The pretrained language model that training starts from.",
    "model.context_turns": "How many earlier turns the model reads.",
    "model.pooling": "Whether a turn is read from its first token (cls) or its mean (turn_mean).",
    "model.dropout": "The share of the model's units that is switched off in each training step.",
    "model.layers": "How many of the encoder's layers are kept.",
    "model.max_length": "The most tokens that the model reads at once.",
    "train.lr": "The learning rate.",
    "train.epochs": "How many times training goes through the labelled set.",
    "train.frozen_layers": "How many of the encoder's first layers keep their weights.",
    "train.probe": "The labels' weights are fitted on the untouched encoder before it trains.",
    "train.warmup": "The share of the steps over which the learning rate rises.",
    "train.target_share": "The share of each batch that comes from the new domain's labels.",
    "pretrain.enabled": "The encoder first learns from the dialogues' text, without labels.",
    "pretrain.lr": "The learning rate of pretraining.",
    "pretrain.noun_phrase_ratio": "The share of pretraining's masks that cover a noun phrase.",
}
_ENDINGS = {
    "mask_rate": "A setting that ends in this is the share of the tokens that is hidden.",
    "weight": "A setting that ends in this says how much its loss counts.",
}


def terms(record: Record) -> dict[str, str]:
    """The words that the page uses for a sweep and its scores."""
    found = {
        "trial": "One training run, with its own values of the searched settings.",
        "evaluation": f"A scoring during training. A whole trial has {record.evaluations} (evals).",
        METRIC_NAMES[record.metric]: _METRICS[record.metric],
    }
    found["dev set"] = "The labelled dialogues that runs are compared on. None is trained on."
    found[record.criterion.name] = record.criterion.explanation
    if record.test_readings:
        found["test"] = "A set that only measures the models, and has no say in any choice."
    if record.search != "grid":
        found["defaults"] = "Trial 0, which takes every setting's default."
    if any(trial.state == "pruned" for trial in record.trials):
        found["stopped early"] = (
            "The trial was behind the others, so it was not trained to its end."
        )
    if record.finalists:
        found["fresh seeds"] = "The best trials (finalists) trained again, with other random seeds."
    if record.confirmation or record.baseline_comparison:
        found["95% interval"] = (
            "Where the true difference is likely to lie. If it holds 0, a gain is not clear."
        )
    for baseline in offers.baselines(record):
        found[f"{baseline.name} baseline"] = (
            "A simple model of the words in a turn, which trains in seconds and tags no spans."
        )
    if len(offers.models(record)) > 1:
        found["student"] = "A model that also learns the best runs' labels for unlabelled turns."
    return found


def setting_terms(record: Record) -> dict[str, str]:
    """The losses in the record's own words, and then the searched keys."""
    found = {}
    for key, loss in record.losses.items():
        name = short_key(key)
        has_own_title = loss.title.lower() != name.rpartition(".")[2]
        found[name] = f"{loss.title}. " * has_own_title + loss.explanation
    found |= {short_key(key): _SETTINGS[key] for key in record.dimensions if key in _SETTINGS}
    return found | {
        ending: text
        for ending, text in _ENDINGS.items()
        if any(key.endswith(ending) for key in record.dimensions)
    }
