"""`autopilot ui` and a real browser."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import CHROMIUM, HOW_TO_GET_IT, open_browser, open_ui
from tests.support.programs import need
from tests.support.waiting import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)

# The pauses that are there for a person's eyes. Those that a slow server earns stay as they are.
SHORT_PAUSES = """
const later = setTimeout;
window.setTimeout = (act, ms) => later(act, ms <= 1000 && !window.realPauses ? ms / 3 : ms);
"""


# Not for the session: while Playwright's event loop runs, no async test can.
@pytest.fixture(scope="module")
def browser():
    need(CHROMIUM, "chromium", HOW_TO_GET_IT)
    with open_browser() as browser:
        yield browser.new_context()


@pytest.fixture
def page(browser):
    """Fails its test if a script throws, the policy is broken, or anything leaves loopback."""
    page, problems = browser.new_page(), []
    page.add_init_script(SHORT_PAUSES)

    def check_host(request):
        if not request.url.startswith(("http://127.0.0.1:", "file:", "data:")):
            problems.append(request.url)

    page.set_default_timeout(PATIENCE * 1000)
    page.on("request", check_host)
    page.on("pageerror", problems.append)
    page.on("console", lambda said: "Security Policy" in said.text and problems.append(said.text))
    yield page
    page.close()
    assert problems == []


@pytest.fixture
def ui(project):
    return open_ui(project)
