"""What wandb's own settings say: whether to upload, to which server, and with which key.

`wandb login` and `wandb offline` write those settings to files, and variables override them.
"""

import os

import wandb
from wandb.sdk import wandb_setup
from wandb.sdk.lib import wbauth


def _asked_mode() -> str:
    mode = wandb_setup.singleton().settings.mode
    return {"dryrun": "offline", "offline": "offline", "disabled": "disabled"}.get(mode, "online")


def _login() -> wbauth.Auth | None:
    host = wandb_setup.singleton().settings.base_url
    try:
        return wbauth.authenticate_session(
            host=host, source="dialsweep", prompt=False, update_session=False
        )
    except wandb.Error:  # the key is not even well formed
        return None


def wandb_mode() -> str:
    """online, offline or disabled. Without a login it is offline, where wandb would prompt."""
    return "offline" if (mode := _asked_mode()) == "online" and not _login() else mode


def wandb_environment() -> dict[str, str]:
    """The variables that take these settings to a cluster's head. With no key, its own apply."""
    settings = wandb_setup.singleton().settings
    key = getattr(_login(), "api_key", None)
    found = {
        "WANDB_MODE": None if _asked_mode() == "online" else _asked_mode(),
        "WANDB_BASE_URL": settings.base_url if key else os.environ.get("WANDB_BASE_URL"),
        "WANDB_ENTITY": settings.entity,
        "WANDB_API_KEY": key,
    }
    return {name: value for name, value in found.items() if value}
