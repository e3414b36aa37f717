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
    "model.context": "Whether a turn is encoded once (pooled) or with the earlier ones (joint).",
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
    "adapt.enabled": "A short second training, with the new domain's labels.",
    "adapt.steps": "How many steps adapting to the new domain takes.",
    "adapt.lr": "The learning rate of adapting.",
    "adapt.frozen_layers": "How many of the encoder's first layers adapting leaves as they are.",
    "adapt.target_share": "The share of adapting's batches that comes from the new domain.",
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
        **{METRIC_NAMES[key]: meaning for key, meaning in _METRICS.items()},
        record.criterion.name: record.criterion.explanation,
    }
    if record.choose_by == "target":
        found["fold"] = f"One of {record.evaluations} parts of the new domain's labelled {turn}s."
    else:
        found["evaluation"] = f"A scoring on dev. A whole trial has {record.evaluations} (evals)."
        found["dev set"] = f"The labelled {dialogue}s that trials are compared on, and never learn."
    if record.estimate:
        found["estimate"] = (
            "The winner's score on what it had not learnt, less its luck in the search."
        )
    if record.test_readings:
        found["test"] = "A set that only measures the models, and has no say in any choice."
    if record.search != "grid":
        found["defaults"] = "Trial 0, which takes every setting's default."
    if any(trial.state == "pruned" for trial in record.trials):
        found["stopped early"] = "The trial was behind the others, so it was not finished."
    if record.finalists:
        found["fresh seeds"] = "The best trials (finalists) trained again, with other random seeds."
    if record.confirmation or record.baseline_comparisons or record.estimate:
        found["95% interval"] = "The likely range. A difference whose range holds 0 is unclear."
    if record.refits and len(offers.models(record)) > 1:
        found["agreement"] = (
            "A student's F1 against the winner's answers, on raw text that it did not learn. For a "
            "real score, give both exports and fresh labels to dialsweep compare."
        )
    return found


def model_terms(record: Record) -> list[str]:
    """Says what the models in a verdict are, for a reader who meets them there first."""
    kinds = {
        "linear": "The linear baseline is a logistic regression on the words.",
        "crf": "The CRF baseline is a classic tagger of slots, with no neural network.",
    }
    lines = [kinds[each.name] for each in offers.baselines(record) if each.name in kinds]
    if len(models := offers.models(record)) > 1:
        lines.append("The winner is the best trial's model. A student learns from the best models.")
    if any(each.name == "same" for each in models):
        lines.append("“same” is the usual name of one that has the winner's settings.")
    return lines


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
