"""Applies `--set` to a space, so that a key changes and the keys beside it do not."""

from dialsweep.config import trees
from dialsweep.config.dimensions import field_of, is_switchable
from dialsweep.config.distributions import is_distribution
from dialsweep.core.dialogue import Json
from dialsweep.settings import Settings


def _implied_entries(tree: Json, block: str) -> Json | None:
    """The entries that a block has without listing them, and would lose once it lists another."""
    written = trees.get(tree, block)
    if block == "data.test" and isinstance(written, str | list):
        return {"test": written}
    if written not in (None, {}) or not (field := field_of(block)):
        return None
    if isinstance(field.default, Settings):
        return field.default.model_dump(mode="json", exclude_unset=True, exclude={"enabled"})
    return field.default if isinstance(field.default, dict) else None


def overridden(tree: Json, overrides: Json) -> Json:
    """A new tree with the dotted keys set. Only a key that is given a mapping is replaced whole."""
    for key, value in overrides.items():
        names = key.split(".")
        for block in (".".join(names[:end]) for end in range(1, len(names))):
            if entries := _implied_entries(tree, block):
                tree = trees.with_values(tree, {block: entries})
        keeps_settings = is_switchable(key) and (value is True or is_distribution(value))
        tree = trees.with_values(tree, {f"{key}.enabled" if keeps_settings else key: value})
    return tree
