"""The chromium on PATH, driven by Playwright."""

import re
import shutil
from contextlib import contextmanager

from tests.support.waiting import wait_for

# Found on import, before the tests empty PATH.
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HOW_TO_GET_IT = "install your system's `chromium` package"

_QUIET = """
--disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --in-process-gpu --disable-software-rasterizer
"""


@contextmanager
def open_browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET.split())
        try:
            yield browser
        finally:
            browser.close()


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def press(page, name, within=None):
    """As a person does, who brings the pointer to it. Waits for the server's answer."""

    def click():
        page.mouse.move(0, 0)
        button(within or page, name).click()

    with page.expect_response(lambda response: "/steer" in response.url):
        until_it_lands(page, click)


def until_it_lands(page, act):
    """An update may move a button just as it is pressed. The page then asks for another press."""
    for _ in range(5):
        act()
        if not re.search("only just moved|under the pointer", page.locator("#toast").inner_text()):
            return


def fits(page):
    return page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")


def open_ui(project, *flags, cwd=None):
    """Starts `autopilot ui`. The process gets its address as `url`."""
    process = project.start("ui", *flags, cwd=cwd)
    said = process.log.with_suffix(".out")
    wait_for(lambda: "Ctrl-C" in said.read_text() or process.poll() is not None)
    [process.url] = (word for word in said.read_text().split() if word.startswith("http"))
    return process
