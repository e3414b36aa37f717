import shutil

import pytest

from tests.report.browser import chromium


@pytest.fixture(scope="session")
def browser():
    if not shutil.which("chromedriver"):
        pytest.skip("Chromium and its driver are not installed")
    with chromium() as browser:
        yield browser
