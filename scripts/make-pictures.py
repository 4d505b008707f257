#!/usr/bin/env python
"""Makes docs/images/ from real runs of `autopilot demo` and the tutorial. The agents are scripted.

Needs the `test` extra, and `chromium` and `pngquant` on PATH.
"""

import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.support.browser import CHROMIUM, open_browser  # noqa: E402
from tests.support.environment import isolate  # noqa: E402
from tests.support.tutorial import HOME, follow  # noqa: E402

AUTOPILOT = [sys.executable, "-m", "autopilot"]
PNGQUANT = shutil.which("pngquant")
WIDTH = 1200
PLAN = "#plans a"
REPLACE_TEXT = """([old, wanted]) => {
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    for (let text; (text = texts.nextNode()); ) text.data = text.data.replaceAll(old, wanted);
}"""


@dataclass
class Picture:
    """The page that `links` lead to from the overview, from its top to the end of `down_to`."""

    links: tuple[str, ...]
    down_to: str
    scheme: str = "light"


DEMO = {
    "dashboard.png": Picture((PLAN,), "section:has(.timeline)"),
    "pr.png": Picture((PLAN, ".lane a:has-text('pr2')"), "#story", "dark"),
}
# Each is taken at the step where docs/tutorial.md shows it.
TUTORIAL = {
    "tutorial-morning.png": Picture((), "#plans"),
    "tutorial-pr.png": Picture((PLAN, ".lane a:has-text('pr3')"), "#story"),
    "tutorial-done.png": Picture((PLAN,), "section[id^=amendments-]"),
}


@contextmanager
def dashboard(checkout):
    with subprocess.Popen([*AUTOPILOT, "ui"], cwd=checkout, stdout=subprocess.PIPE) as ui:
        try:
            yield ui.stdout.readline().decode().split()[-1]
        finally:
            ui.send_signal(signal.SIGINT)


def take(browser, checkout, name, picture):
    with (
        dashboard(checkout) as url,
        browser.new_page(
            viewport={"width": WIDTH, "height": 900},
            device_scale_factor=1.5,
            color_scheme=picture.scheme,
            java_script_enabled=False,  # or its next update would bring the real paths back
        ) as page,
    ):
        page.goto(url)
        for link in picture.links:
            page.locator(link).click()
            page.wait_for_load_state()
        page.mouse.move(0, 0)
        page.evaluate(REPLACE_TEXT, [str(Path.home()), HOME])
        box = page.locator(picture.down_to).bounding_box()
        bottom = box["y"] + box["height"] + 20
        refuse_paths(page, name, bottom)
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": bottom}
        save(name, page.screenshot(clip=clip, full_page=True))


def refuse_paths(page, name, bottom):
    parts = page.locator("nav:visible, main > :visible").all()
    shown = "".join(part.inner_text() for part in parts if part.bounding_box()["y"] < bottom)
    for path in (Path.home().parent, ROOT, sys.prefix, sys.base_prefix):
        if f"{path}/" in shown:
            sys.exit(f"{name} would show a path of this machine: {path}")


def save(name, png):
    small = subprocess.run([PNGQUANT, "--nofs", "64"], input=png, capture_output=True, check=True)
    (ROOT / "docs/images" / name).write_bytes(small.stdout)
    print(f"docs/images/{name}: {len(small.stdout) // 1024} KiB")


def main():
    if not (CHROMIUM and PNGQUANT):
        sys.exit("Install your system's `chromium` and `pngquant` packages first.")
    with tempfile.TemporaryDirectory() as scratch:
        isolate(Path(scratch).resolve())
        home = Path.home()
        subprocess.run([*AUTOPILOT, "demo", home / "tally"], check=True)
        with open_browser() as browser:
            for name, picture in DEMO.items():
                take(browser, home / "tally", name, picture)
            for step, _ in follow(home):
                for name in step.pictures:
                    take(browser, home / "shop", name, TUTORIAL[name])


if __name__ == "__main__":
    main()
