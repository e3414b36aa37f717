"""The terms of a report, each explained once. A page lists only those that it uses."""

from dialsweep.core.criterion import METRIC_NAMES
from dialsweep.record import offers
from dialsweep.record.model import Record
from dialsweep.report.words import short_key

_METRICS = {
    "f1": "A score from 0 to 100 that is high only if few labels are missed and few are wrong.",
    "macro_f1": "The mean of the labels' own F1 scores, so a rare label counts like a common one.",
}
_SETTINGS = {
    "model.encoder": "The pretrained language model that training starts from.",
    "model.context_turns": "How many earlier turns the model reads.",
    "model.pooling": "Whether the model reads the first token (cls) or the mean (turn_mean).",
    "model.dropout": "The share of the model's units that is switched off in each training step.",
    "model.layers": "How many of the encoder's layers are kept.",
    "model.max_length": "The most tokens that the model reads at once.",
    "train.lr": "The learning rate.",
    "train.epochs": "How many times training goes through the labelled set.",
    "train.frozen_layers": "How many of the encoder's first layers keep their weights.",
    "train.probe": "The labels' weights are fitted on the untouched encoder before it trains.",
    "train.warmup": "The share of the steps over which the learning rate rises.",
    "train.target_share": "The share of each batch that comes from the new domain's labels.",
    "pretrain.enabled": "The encoder first learns from your text, without labels.",
    "pretrain.lr": "The learning rate of pretraining.",
    "pretrain.noun_phrase_ratio": "The share of pretraining's masks that cover a noun phrase.",
    "mask_rate": "The share of the tokens that is hidden.",
    "weight": "How much a loss counts.",
}


def terms(record: Record) -> dict[str, str]:
    """The words that the page uses for a sweep and its scores."""
    turn, dialogue = record.nouns.turn, record.nouns.dialogue
    found = {
        "trial": "One training run, with its own values of the searched settings.",
        "evaluation": f"A scoring on the dev set. A whole trial has {record.evaluations} (evals).",
        METRIC_NAMES[record.metric]: _METRICS[record.metric],
        "dev set": f"The labelled {dialogue}s that runs are compared on. None is trained on.",
        record.criterion.name: record.criterion.explanation,
    }
    if record.test_readings:
        found["test"] = "A set that only measures the models, and has no say in any choice."
    if record.search != "grid":
        found["defaults"] = "Trial 0, which takes every setting's default."
    if any(trial.state == "pruned" for trial in record.trials):
        found["stopped early"] = "The trial was behind the others, so it was not finished."
    if record.finalists:
        found["fresh seeds"] = "The best trials (finalists) trained again, with other random seeds."
    if record.confirmation or record.baseline_comparison:
        found["95% interval"] = "The likely range of a difference. If it holds 0, that is unclear."
    for baseline in offers.baselines(record):
        found[f"{baseline.name} baseline"] = "A simple model of the words. It tags no slots."
    if len(offers.models(record)) > 1:
        found["student"] = f"A model distilled from the best runs' labels for unlabelled {turn}s."
    return found


def setting_terms(record: Record) -> dict[str, str]:
    """The losses in the record's own words, and then the searched keys."""
    found = {}
    for key, loss in record.losses.items():
        name = short_key(key)
        has_own_title = loss.title.lower() != name.rpartition(".")[2]
        found[name] = f"{loss.title}. " * has_own_title + loss.explanation
    for ending, meaning in _SETTINGS.items():
        if any(key.endswith(ending) for key in record.dimensions):
            found[short_key(ending)] = meaning
    return found
