"""One of a sweep's models, as a config and a model folder."""

from dataclasses import replace
from pathlib import Path

from dialsweep.config import trees
from dialsweep.config.schema import Config
from dialsweep.config.yaml_file import dump_yaml
from dialsweep.core.criterion import METRIC_NAMES
from dialsweep.core.dialogue import Dialogue, Json
from dialsweep.data.dialogue_set import DialogueSet
from dialsweep.data.reject_limit import check_reject_limit
from dialsweep.data.sets import Sets
from dialsweep.messages.errors import InputError, suggest
from dialsweep.messages.progress import say, warn
from dialsweep.models.card import model_card
from dialsweep.models.packaging import CONFIG_MARK, check_destination, write_model
from dialsweep.models.saving import check_tokenizer
from dialsweep.record import offers
from dialsweep.record.configs import config_of, trial_of
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Record, Result, Run
from dialsweep.record.status import findings
from dialsweep.report import verdicts, words
from dialsweep.settings.distill import WINNER
from dialsweep.storage.location import Location
from dialsweep.tasks.model import Model
from dialsweep.training.finetuning import load_model
from dialsweep.training.tensors import read_description

_OLD_DOMAIN_ONLY = (
    "This model's score and confidences come from the old domain. `dialsweep evaluate` scores it "
    "on labelled turns of the new one."
)


def _own_config(config: Config, entry: Run | Result) -> Config:
    """The settings of the model itself, which for a student differ from its config file's."""
    return (
        config.with_values(entry.settings.get("changes")) if isinstance(entry, Result) else config
    )


def chosen_model(folder: SweepFolder, record: Record, name: str | None = None) -> offers.Offer:
    """The model of that name, or else the best by the sweep's criterion."""
    if (best := offers.exported(record)) is None:
        problem = f"No trial of {folder.shown} is complete."
        if record.best:
            problem = (
                f"{folder.shown} has no model yet. Its winner is trained on every label after the "
                "search, and that training has not finished."
            )
        raise InputError(" ".join([problem, *findings(record), "Resume it with `dialsweep run`."]))
    named = {each.name: each for each in offers.models(record)}
    if name in {each.name for each in offers.baselines(record)} - named.keys():
        raise InputError(
            f"{name} is a baseline, which is there for comparison and cannot be exported. The "
            f"models are: {', '.join(named)}."
        )
    if name is not None and name not in named:
        raise InputError(f"{folder.shown} has no model named {name!r}. {suggest(name, named)}")
    return best if name is None else named[name]


def home_of(folder: SweepFolder, record: Record, entry: Run | Result) -> Location:
    """The sweep's folder, or its storage if the model is only there."""
    return folder.local if folder.has_model(record, entry, locally=True) else folder.home(record)


def _model_of(folder: SweepFolder, record: Record, entry: Run | Result) -> tuple[Model, Path]:
    home = home_of(folder, record, entry)
    file = home / "runs" / entry.name / (entry.weights or "the model")
    if read_description(file) is None:
        raise InputError(
            f"{file} is missing or damaged. `dialsweep run` on the sweep trains it again."
        )
    tokenizer = (home / "tokenizers" / str(entry.tokenizer)).local_folder()
    check_tokenizer(tokenizer, "`dialsweep run` on the sweep restores it.")
    return load_model(file), tokenizer


def winning_model(folder: SweepFolder, record: Record) -> tuple[Model, Path, Config]:
    """The model that `export` would give, with its tokenizer and its config."""
    entry = chosen_model(folder, record).entry
    return *_model_of(folder, record, entry), _own_config(
        config_of(folder.path, record, entry), entry
    )


def _config_text(folder: SweepFolder, record: Record, entry: Run | Result, out: Path) -> str:
    tree = trees.relative_paths(config_of(folder.path, record, entry).to_tree(), out.absolute())
    title = f"Trial {trial_of(record, entry).trial}"
    if isinstance(entry, Result) and entry.settings["name"] != WINNER:
        title += f"'s {' '.join(entry.title.split())}"
    score = words.score_words(record, entry) or words.NO_SCORE
    if not words.is_refitted(record, entry):
        score += " in the search" if record.refits else f" ({entry.score})"
    return f"# {title}, {score}. From {CONFIG_MARK}.\n{dump_yaml(tree)}"


def _lower_cased(dialogue: Dialogue) -> Dialogue:
    turns = (
        replace(turn, acts=turn.acts and tuple(sorted({act.lower() for act in turn.acts})))
        for turn in dialogue.turns
    )
    return replace(dialogue, turns=tuple(turns))


def swept_sets(record: Record, config: Config, keys: list[str]) -> Sets:
    """Reads the config's data. Raises `InputError` unless the sets of `keys` are the sweep's."""
    unread: Json = {} if "unlabeled" in keys else {"unlabeled": None}
    unread |= {} if any(key.startswith(("test", "unlabeled")) for key in keys) else {"test": {}}
    sets = Sets(config.data.model_copy(update=unread), config.wanted_folds)
    for key in filter(sets.named.__contains__, keys):
        seen = " ".join(v for name, v in record.contents.items() if name.endswith(f"data.{key}"))
        if sets.named[key].fingerprint not in seen and not key.startswith("test"):
            # The sweeps of release 11f03f4 and before read every label in lower case.
            setattr(sets, key, DialogueSet(map(_lower_cased, sets.named[key])))
        if sets.named[key].fingerprint not in seen:
            raise InputError(
                f"data.{key} is not what the sweep saw. If it was edited, restore it. If dialsweep "
                "was upgraded, `dialsweep run` on the sweep trains again on today's reading."
            )
    return sets


def _fitting_data(record: Record, config: Config, model: Model) -> tuple[Sets | None, Config]:
    """The sets to fit on, and the config without `model.reject` if they cannot set its limit."""
    sets = None
    try:
        sets = swept_sets(record, config, ["dev"])
        if config.model.reject:
            sets = swept_sets(record, config, ["dev", "train", "target", "unlabeled"])
            check_reject_limit(config, config.data, sets, model.labels)
    except (InputError, OSError) as error:
        lacking = ["calibrated confidences"] * (not sets and not model.calibration)
        if lacking := lacking + ["`out_of_scope` marks"] * bool(config.model.reject):
            warn(f"The model is exported without {' or '.join(lacking)}. {error}")
        settings = config.model.model_copy(update={"reject": False})
        return sets, config.model_copy(update={"model": settings})
    return sets, config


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
    entries = [entry, *record.standings()[1:top]]
    names = ["config.yaml", *(f"rank-{rank}.yaml" for rank in range(2, len(entries) + 1))]
    check_destination(out, onnx=onnx or int8, configs=names)
    if (out / names[0]).exists():
        say(f"Replacing the earlier export in {out}.")
    configs = {
        k: _config_text(folder, record, each, out) for k, each in zip(names, entries, strict=True)
    }
    trained, tokenizer = _model_of(folder, record, entry)
    config = _own_config(config_of(folder.path, record, entry), entry)
    sets, config = _fitting_data(record, config, trained)
    if record.choose_by == "unlabeled":
        say(_OLD_DOMAIN_ONLY)
    if put_off := record.put_off:
        warn(f"Time ran out before {', '.join(put_off)}. `dialsweep run` on the sweep trains that.")
    summary = words.score_words(record, entry) or words.NO_SCORE
    has_score = not record.refits or bool(record.estimate and chosen.name == WINNER)
    scores = chosen.scores if has_score else {}
    card = model_card(config, summary, scores, verdicts.card_findings(record, chosen))
    written = write_model(
        trained, tokenizer, config, card, out, sets=sets, onnx=onnx, int8=int8, configs=configs
    )
    return {
        "name": chosen.name,
        "trial": trial_of(record, entry).trial,
        "seed": config.seed,
        "threads": entry.threads,
        "score": chosen.dev if has_score else None,
        "criterion": f"estimated {METRIC_NAMES[record.metric]}"
        if record.refits
        else config.criterion.name,
        "agreement": chosen.agreement,
        "summary": summary,
        "config": str(out / "config.yaml"),
        **written,
    }
