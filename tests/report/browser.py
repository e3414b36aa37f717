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


SCREENS = {"desktop": (1200, 900), "phone": (375, 740)}


def visit(browser, file, screen="desktop"):
    """Opens a page on a screen of that size. A phone has touch too."""
    (width, height), is_phone = SCREENS[screen], screen == "phone"
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": is_phone}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": is_phone})
    browser.get(file.as_uri())
