import os
import shutil
from contextlib import contextmanager

from selenium import webdriver


@contextmanager
def chromium():
    """Headless, and unable to resolve any host."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = ["headless", "disable-background-networking", "disable-component-update", "disable-gpu"]
    flags += [
        "host-resolver-rules=MAP * ~NOTFOUND",
        "window-size=1200,900",
        "disable-dev-shm-usage",
    ]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(
        options, webdriver.ChromeService(shutil.which("chromedriver"))
    ) as browser:
        yield browser
