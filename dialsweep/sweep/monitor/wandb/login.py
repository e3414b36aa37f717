"""Asks wandb whether to upload, to which server, and with which key.

Asking starts wandb's service and logs the process in, so the user's own process never asks. Run as
a module, this prints the variables that take the answers to a cluster's head.
"""

import json
from contextlib import suppress

import wandb


def wandb_mode() -> str:
    """online, offline or disabled. Without a login it is offline, where wandb would prompt."""
    settings = wandb.setup(wandb.Settings(silent=True)).settings
    with suppress(wandb.Error):  # the key is not even well formed
        if wandb.login(prompt=False, verify=False):  # which is false after `wandb offline`
            return "online"
    return "disabled" if settings.mode == "disabled" else "offline"


if __name__ == "__main__":
    mode, settings = wandb_mode(), wandb.setup().settings
    found = {"WANDB_ENTITY": settings.entity}
    if mode == "online":
        found |= {"WANDB_BASE_URL": settings.base_url, "WANDB_API_KEY": settings.api_key}
    elif settings.mode != "online":  # a user who only lacks a login leaves it to the head's own
        found["WANDB_MODE"] = mode
    print(json.dumps({name: value for name, value in found.items() if value}))
