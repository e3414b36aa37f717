"""The page in a real browser with no network, on a desktop and on a phone."""

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from dialsweep.report.commands import Commands
from dialsweep.report.page import write_page
from tests.report.browser import SCREENS, visit
from tests.report.records import rising, searched, with_models

pytestmark = pytest.mark.slow

MARKS = """return Object.fromEntries([...document.querySelectorAll('.plot')].map(
    plot => [plot.id, plot.querySelectorAll('.scatterlayer .trace:last-child .point').length]))"""
COLUMN = """return [...document.querySelectorAll('#leaderboard tbody tr')]
    .filter(row => row.offsetParent).map(row => Number(row.dataset.trials))"""


@pytest.fixture(scope="module")
def record():
    return with_models(searched(rising, 500), baseline=0.7, student=0.95)


@pytest.fixture(scope="module", params=SCREENS)
def screen(request, browser, record, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a  sweep's folder")
    visit(browser, write_page(record, Commands(folder)), request.param)
    return request.param


@pytest.fixture
def page(browser, screen):
    yield browser
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def centred(page, selector):
    element = page.find_element("css selector", selector)
    page.execute_script("arguments[0].scrollIntoView({block: 'center', inline: 'center'})", element)
    return element


def test_the_page_fits_the_screen(page, screen):
    assert page.execute_script("return document.documentElement.scrollWidth") <= SCREENS[screen][0]


def test_choosing_a_row_marks_its_trial_in_every_chart(page, record):
    trial = record.best
    centred(page, f"tr[data-trials='{trial.trial}'] td").click()
    marks = page.execute_script(MARKS)
    assert (marks["curves"], marks["scores_by_trial"]) == (4, 1)
    assert sum(count for name, count in marks.items() if "setting" in name) == len(trial.params)
    curve = page.execute_script("return document.getElementById('curves').data.at(-1).y")
    assert curve[:4] == pytest.approx([100 * score for score in trial.scores])
    assert f"trial: {trial.trial}, state: complete" in page.find_element("id", "chosen").text

    page.find_element("css selector", "#chosen button").click()
    assert page.find_elements("css selector", "tr.chosen") == []
    assert page.execute_script("return document.getElementById('curves').data.at(-1).y") == []


def test_choosing_a_mark_shows_its_row(page, record):
    mark = centred(page, "#scores_by_trial .trace:nth-child(4) .point")  # the winner is drawn last
    ActionChains(page, duration=0).move_to_element(mark).pause(0.1).click().perform()
    row = page.find_element("css selector", "tr.chosen")
    assert row.get_attribute("data-trials") == str(record.best.trial)
    row.send_keys(Keys.ENTER)
    assert not page.find_element("id", "chosen").is_displayed()


def test_columns_sort_by_their_exact_values_and_a_long_table_unfolds(page, record):
    def seconds():
        return [record.trials[number].seconds for number in page.execute_script(COLUMN)]

    every = sorted(trial.seconds for trial in record.trials)
    centred(page, "#leaderboard th:nth-child(5) button").click()
    assert seconds() == every[:12]
    centred(page, "#leaderboard th:nth-child(5) button").click()
    centred(page, "#leaderboard .unfold").click()
    assert seconds() == every[::-1]
    centred(page, "#leaderboard .unfold").click()


def test_the_first_click_on_a_score_puts_the_best_first(page, record):
    centred(page, "#leaderboard th:nth-child(3) button").click()
    scores = [record.trials[number].score for number in page.execute_script(COLUMN)]
    assert scores == sorted((trial.score for trial in record.trials), reverse=True)[:12]


def test_a_swiped_table_keeps_its_first_column(page):
    script = """const box = document.querySelector('#leaderboard .scroll'); box.scrollLeft = 9999;
        const left = each => each.getBoundingClientRect().left;
        return left(box.querySelector('tbody tr:not(.folded) td')) - left(box)"""
    assert page.execute_script(script) == pytest.approx(0, abs=1)


def test_a_command_is_copied_as_it_stands(page):
    centred(page, "#next button").click()
    shown = page.find_element("css selector", "#next pre").get_attribute("textContent")
    box = page.execute_script(
        "return document.body.appendChild(document.createElement('textarea'))"
    )
    box.send_keys(Keys.CONTROL, "v")
    assert box.get_attribute("value") == shown
    assert "--from" in shown and "loguniform: [1e-5, 0.01]" in shown


def test_a_swipe_or_a_wheel_over_a_chart_scrolls_the_page_and_zooms_nothing(page, screen):
    state = "return [scrollY, document.getElementById('curves')._fullLayout.yaxis.range]"
    centred(page, "#curves")
    top, scale = page.execute_script(state)
    x, y = 250, SCREENS[screen][1] // 2 + 60
    if screen == "phone":
        touches = [("touchStart", 0), *(("touchMove", up) for up in (30, 80, 150)), ("touchEnd", 0)]
        for kind, up in touches:
            points = [{"x": x, "y": y - up}] * (kind != "touchEnd")
            page.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    else:
        wheel = {"type": "mouseWheel", "x": x, "y": y, "deltaX": 0, "deltaY": 150}
        page.execute_cdp_cmd("Input.dispatchMouseEvent", wheel)
    WebDriverWait(page, 10, 0.05).until(lambda _: page.execute_script(state)[0] > top + 50)
    assert page.execute_script(state)[1] == scale
