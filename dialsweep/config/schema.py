"""A config: a recipe, its data, and the settings of a sweep over it."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from dialsweep.config import trees
from dialsweep.config.validation import Origin, validate
from dialsweep.core.dialogue import Json
from dialsweep.data.sets import SET_KEYS, DataSettings
from dialsweep.messages.errors import suggest
from dialsweep.settings import Count, NonNegative, Positive, Settings, Switchable, listed
from dialsweep.settings.distill import DistillSettings
from dialsweep.settings.recipe import Recipe


class Resources(Settings):
    """`sweep.resources`: what each trial is given."""

    cpu: Count = 1
    gpu: Annotated[NonNegative, Field(le=1)] | None = None


class Stopping(Switchable):
    """`sweep.stopping`: when ASHA compares trials, and what share of them goes on."""

    first_rung: Literal["auto"] | Count = "auto"
    reduction: Annotated[Count, Field(ge=2)] = 2


class Confirm(Switchable):
    """`sweep.confirm`: how many of the best trials are trained again, and on how many seeds."""

    finalists: Count = 3
    seeds: Annotated[Count, Field(ge=2)] = 5


class Wandb(Switchable):
    """`sweep.wandb`: where the sweep is mirrored."""

    project: Annotated[str, Field(pattern=r"^[^/\\#?%:]+$", max_length=128)] = "dialsweep"
    entity: str | None = None


def _one_or_more(given: Any) -> Any:
    return [given] if isinstance(given, str | dict) else given or []


class SweepSettings(Settings):
    """The `sweep` block: how many trials run, how they are drawn, and what they may use."""

    trials: Count = 40
    hours: Positive | None = None
    """The search ends when the sweep needs the rest of this time to finish, resumes included."""
    search: Literal["tpe", "random", "grid"] = "tpe"
    start_with: Annotated[list[str | Json], BeforeValidator(_one_or_more)] = Field(
        default_factory=list
    )
    """Config files, or mappings of dotted keys. `Space.starting_points` gives them as params."""
    seeds: Count = 1
    rows: dict[str, Json | None] = Field(default_factory=dict)
    only_rows: Annotated[list[str], BeforeValidator(listed), Field(min_length=1)] | None = None
    stopping: Stopping = Stopping()
    max_concurrent: Literal["auto"] | Count = "auto"
    resources: Literal["auto"] | Resources = "auto"
    confirm: Confirm = Confirm()
    max_disk_gb: Positive | None = None
    storage: str | None = None
    wandb: Wandb = Wandb()

    @model_validator(mode="after")
    def _grid_keys_need_a_grid(self) -> Self:
        if self.search != "grid" and (self.rows or self.seeds > 1):
            raise ValueError("`rows` and `seeds` belong to a grid. Add `search: grid`.")
        if self.search == "grid" and self.hours:
            raise ValueError("a grid runs to its end. Remove `hours`, and give run --hours.")
        for name in self.only_rows or ():
            if name not in self.rows:
                raise ValueError(f"only_rows: there is no row {name!r}. {suggest(name, self.rows)}")
        return self

    @property
    def confirms(self) -> bool:
        return self.confirm.enabled and self.search != "grid"


def _without_unused(block: Any) -> Any:
    if not isinstance(block, dict):
        return block
    if block.get("enabled") is False:
        return {"enabled": False}
    return {key: _without_unused(value) for key, value in block.items() if value not in (None, {})}


class Config(Recipe):
    """One value for every key. A `Space` makes one for each trial, and `export` writes the best."""

    data: DataSettings
    distill: DistillSettings = DistillSettings(enabled=False)
    sweep: SweepSettings = SweepSettings()

    def with_values(
        self, overrides: Mapping[str, Any] | None, place: str = "the config"
    ) -> "Config":
        """A copy with some keys changed, such as a student's. They may be dotted or nested.

        Raises `InputError`, naming `place`, if the result is not a valid config.
        """
        changes = dict(trees.leaves(overrides or {}))
        tree = trees.with_values(self.model_dump(mode="json"), changes)
        return validate(Config, tree, Origin(place))

    def to_tree(self) -> Json:
        """Every key that shapes the training, as a config file has it."""
        own_blocks = {"sweep", "distill", "plugins"}
        tree = _without_unused(self.model_dump(mode="json", exclude=own_blocks))
        for key in ("adapt", "folds", "refit"):  # most configs have no use for these
            if getattr(self, key) == Recipe.model_fields[key].default:
                del tree[key]
        if self.plugins:
            tree = {"plugins": list(self.plugins)} | tree
        if self.distill.enabled:
            tree["distill"] = self.distill.model_dump(mode="json", exclude={"enabled"})
        sets = {key: tree["data"].pop(key) for key in SET_KEYS if key in tree["data"]}
        if list(sets.get("test", ())) == ["test"]:
            sets["test"] = sets["test"]["test"]
        sets = {
            key: each[0] if isinstance(each, list) and len(each) == 1 else each
            for key, each in sets.items()
        }
        changed = self.data.model_dump(mode="json", exclude_defaults=True)
        tree["data"] = sets | {key: value for key, value in tree["data"].items() if key in changed}
        return tree
