"""A config: a recipe, its data, and the settings of a sweep over it."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from dialsweep.dialogue import Json
from dialsweep.errors import suggest
from dialsweep.prepare.sets import DataSettings
from dialsweep.settings import Count, NonNegative, Positive, Settings, Switchable, listed
from dialsweep.training.recipe import Recipe


class Resources(Settings):
    cpu: Count = 1
    gpu: Annotated[NonNegative, Field(le=1)] | None = None


class Stopping(Switchable):
    first_rung: Literal["auto"] | Count = "auto"
    reduction: Annotated[Count, Field(ge=2)] = 2


class Confirm(Switchable):
    finalists: Count = 3
    seeds: Annotated[Count, Field(ge=2)] = 5


class Wandb(Switchable):
    project: Annotated[str, Field(pattern=r"^[^/\\#?%:]+$", max_length=128)] = "dialsweep"
    entity: str | None = None


class SweepSettings(Settings):
    trials: Count = 40
    search: Literal["tpe", "random", "grid"] = "tpe"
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
    data: DataSettings
    sweep: SweepSettings = SweepSettings()

    def to_tree(self) -> Json:
        """Every key that shapes the training, as a config file has it."""
        tree = _without_unused(self.model_dump(mode="json", exclude={"sweep"}))
        sets = {
            key: tree["data"].pop(key)
            for key in ("train", "unlabeled", "dev", "test")
            if key in tree["data"]
        }
        if list(sets.get("test", ())) == ["test"]:
            sets["test"] = sets["test"]["test"]
        sets = {
            key: each[0] if isinstance(each, list) and len(each) == 1 else each
            for key, each in sets.items()
        }
        changed = self.data.model_dump(mode="json", exclude_defaults=True)
        tree["data"] = sets | {key: value for key, value in tree["data"].items() if key in changed}
        return tree
