"""All that is worked out from a space before Ray starts. Bad input is refused here."""

from functools import cached_property

from dialsweep.config.schema import Config
from dialsweep.config.space import MAX_GRID, Params, Space
from dialsweep.data.prepared import Prepared, Preparer
from dialsweep.messages.errors import InputError
from dialsweep.record.model import Run
from dialsweep.search.stopping import rungs_of
from dialsweep.stages import pretrain
from dialsweep.storage.location import Location

_MAY_NOT_FIT = (
    *(f"model.{key}" for key in ("encoder", "init", "layers", "max_length", "labels")),
    "train.frozen_layers",
    "adapt.frozen_layers",
)
_SHAPES_TEXT = ("model.encoder", "pretrain.noun_phrase_ratio", "pretrain.noun_phrases")


def _distilled(config: Config) -> list[Config]:
    """The configs of the students, and of any teachers that are listed, if `config` should win."""
    distill = config.distill
    listed = distill.teachers if isinstance(distill.teachers, list) else []
    changes = [*distill.students.values(), *listed] if distill.enabled else []
    return [config.with_values(each) for each in changes]


class Setup:
    """A space with its data read, its grid listed and its rungs placed.

    `run` and `check` each make one first. It prepares the configs at the space's extremes, so that
    most bad input is refused at once. Whatever else a job declares is prepared when it is planned.
    """

    def __init__(self, space: Space) -> None:
        self.space = space
        self.settings = space.sweep
        storage = self.settings.storage
        self._preparer = Preparer(Location(storage) if storage else None)
        self.grid = self._grid()
        configs = [*space.variants(*_MAY_NOT_FIT), *space.variants(*_SHAPES_TEXT)]
        configs += [each for config in configs for each in _distilled(config)]
        self.variants = [(config, self.prepare(config)) for config in configs]
        self.folds = self.prepare(self.first_config).sets.folds
        self.evaluations = self.folds.count or self.first_config.evaluations
        self.rungs = [] if self.grid else rungs_of(space, self.folds.count)

    def prepare(self, config: Config) -> Prepared:
        return self._preparer(config, config.data)

    def config(self, run: Run) -> Config:
        return self.space.row(run.row).config(run.params, seed=run.seed, threads=run.threads)

    @property
    def first_config(self) -> Config:
        return self.space.row(self.grid[0][0] if self.grid else None).default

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

    @property
    def teachers(self) -> int:
        """How many of the best runs keep their models for distilling."""
        distill, is_refitted = self.first_config.distill, self.first_config.is_refitted
        return (
            distill.teachers
            if distill.enabled and not is_refitted and isinstance(distill.teachers, int)
            else 0
        )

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

    @cached_property
    def listed_trials(self) -> list[Run]:
        """The trials that no sampler draws: a grid's, or the defaults and `sweep.start_with`."""
        space = self.space
        points = [] if self.grid else [space.defaults, *space.starting_points()]
        cells = enumerate(self.grid or [(None, each, space.default.seed) for each in points])
        return [Run(trial=n, row=row, params=params, seed=seed) for n, (row, params, seed) in cells]

    @cached_property
    def pretrainings(self) -> float:
        """The most pretrainings that the space can ask for. A searched range makes it infinite."""
        rows = self.space.rows.values() or [self.space]
        spaces = [each for each in rows if any(c.pretrain.enabled for c in each.variants())]
        count = sum(each.count(pretrain.KEYS) for each in spaces)
        if count > max(100, self.trials):  # too many to see which of them are the same
            return count
        configs = (each.config(p) for each in spaces for p in each.points(pretrain.KEYS) or ())
        return len({self.prepare(config).pretraining for config in configs} - {None})
