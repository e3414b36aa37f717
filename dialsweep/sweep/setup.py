"""All that is worked out from a space before Ray starts. Bad input is refused here."""

import math
from functools import cached_property

from dialsweep.config.schema import Config
from dialsweep.config.space import MAX_GRID, Params, Space
from dialsweep.errors import InputError
from dialsweep.location import Location
from dialsweep.prepare.prepared import Prepared, Preparer
from dialsweep.record.model import Run
from dialsweep.record.stopping import rungs_from
from dialsweep.sweep.disk import BYTES_PER_RUN, REPORT_BYTES, DiskPlan
from dialsweep.tasks import TASKS
from dialsweep.training.pretraining import StoredEncoder

_SHAPES_SHARDS = (
    "model.encoder",
    "pretrain.noun_phrase_ratio",
    "pretrain.noun_phrases",
    "pretrain.objectives.pmo.enabled",
)
_MAY_NOT_FIT = ("model.encoder", "model.init", "model.layers", "model.max_length", "model.labels")
_SHAPES_PRETRAINING = (
    "pretrain.",
    *(f"model.{key}" for key in ("encoder", "init", "layers", "max_length", "precision")),
)


class Setup:
    def __init__(self, space: Space) -> None:
        self.space = space
        self.settings = space.sweep
        storage = self.settings.storage
        self._preparer = Preparer(Location(storage) if storage else None)
        self.grid = self._grid()
        self.rungs = self._rungs()
        configs = [*space.variants(*_MAY_NOT_FIT), *space.variants(*_SHAPES_SHARDS)]
        self.variants = [(config, self.prepare(config)) for config in configs]
        self.disk_slots = self.disk.slots_under(self.settings.max_disk_gb)

    def prepare(self, config: Config) -> Prepared:
        return self._preparer(config, config.data)

    def config(self, run: Run) -> Config:
        return self.space.row(run.row).config(run.params, seed=run.seed, threads=run.threads)

    @property
    def trials(self) -> int:
        return len(self.grid) or self.settings.trials

    @property
    def finalists(self) -> int:
        return self.settings.confirm.finalists if self.settings.confirms else 0

    @property
    def reruns(self) -> int:
        """The most runs that confirmation takes."""
        return (self.finalists + 3) * self.settings.confirm.seeds if self.finalists else 0

    def _grid(self) -> list[tuple[str | None, Params, int]]:
        """(row, params, seed). The seeds are outermost, so more of them only add to the list."""
        if self.settings.search != "grid":
            return []
        cells = []
        for name in self.space.rows or [None]:
            space = self.space.row(name)
            points = space.points()
            if points is None:
                ranges = [
                    key for key, each in space.dimensions.items() if each.every_value() is None
                ]
                problem = "a grid cannot list a continuous range. Give it a `choice`."
                if not ranges:
                    problem = f"the grid has over {MAX_GRID:,} combinations. Use `search: random`."
                raise InputError(space.origin.describe(next(iter(ranges), "sweep.search"), problem))
            points.sort(key=lambda params: params != space.defaults)
            cells += [(name, params, space.default.seed) for params in points]
        seeds = range(self.settings.seeds)
        return [(row, params, seed + more) for more in seeds for row, params, seed in cells]

    def _rungs(self) -> list[int]:
        stopping, evaluations = self.settings.stopping, self.space.default.train.evaluations
        if self.grid or not stopping.enabled:
            return []
        trains = [
            c.train for c in self.space.variants("train.epochs", "train.losses.dal.start_after")
        ]
        waits = [
            each.losses.dal.start_after / each.epochs for each in trains if each.losses.dal.enabled
        ]
        earliest = math.floor(evaluations * max(waits, default=0) + 1e-9) + 1
        first = earliest if stopping.first_rung == "auto" else stopping.first_rung
        if first < earliest:
            problem = f"at evaluation {first} DAL has not acted yet. Use {earliest} or later."
            raise InputError(self.space.origin.describe("sweep.stopping.first_rung", problem))
        return rungs_from(first, stopping.reduction, evaluations)

    @cached_property
    def pretraining_configs(self) -> dict[str, Config] | None:
        """A config for each pretraining that the space can ask for; None if there is no end."""
        configs = {}
        for space in self.space.rows.values() or [self.space]:
            if not any(config.pretrain.enabled for config in space.variants()):
                continue
            points = space.points(_SHAPES_PRETRAINING)
            if points is None:
                return None
            for config in map(space.config, points):
                if key := self.prepare(config).pretraining:
                    configs[key] = config
        return configs

    def pretrainings_to_do(self) -> dict[str, Config]:
        return {
            key: config
            for key, config in (self.pretraining_configs or {}).items()
            if StoredEncoder.under(self.settings.storage, key).seconds() is None
        }

    def unshareable_keys(self) -> list[str]:
        dimensions = self.space.dimensions.items()
        return [
            k
            for k, each in dimensions
            if k.startswith(_SHAPES_PRETRAINING) and each.every_value() is None
        ]

    def _model_bytes(self, config: Config) -> float:
        prepared = self.prepare(config)
        base, labels = prepared.base, TASKS[config.task].labels(prepared.shards["train"].open())
        dropped = 0 if config.model.layers == "all" else base.layers - config.model.layers
        heads = base.width * (len(labels.acts) + 2 * len(labels.spans) + 8)
        return 4 * (base.parameters - dropped * base.layer_parameters + heads) + 50e3

    @cached_property
    def disk(self) -> DiskPlan:
        models, checkpoints = [], []
        for config in self.space.largest():
            model, dal = self._model_bytes(config), config.train.losses.dal
            copies = 4 if dal.enabled and dal.teacher == "ema" else 3  # weights and two moments
            base = self.prepare(config).base
            span_head = 4 * (5 * base.width**2 + 32 * base.width + base.vocabulary.size)
            models.append(model)
            checkpoints.append(copies * (model + span_head * config.pretrain.enabled))
        tokenizers = {prepared.base.tokenizer for _, prepared in self.variants}
        fixed = REPORT_BYTES + BYTES_PER_RUN * (self.trials + self.reruns + 1)
        fixed += sum(file.stat().st_size for folder in tokenizers for file in folder.iterdir())
        pretrainings = (
            math.inf if self.pretraining_configs is None else len(self.pretraining_configs)
        )
        return DiskPlan(max(models), max(checkpoints), fixed, self.finalists + 1, pretrainings)

    @property
    def trial_memory(self) -> float:
        """A rough bound on one trial's main memory: the libraries, the weights, the activations."""
        return 0.8e9 + 10 * self.disk.model
