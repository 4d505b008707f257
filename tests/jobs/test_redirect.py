from pathlib import Path

import pytest

from autopilot.jobs.redirect import redirect

MOVES = {Path("/app"): Path("/job"), Path("/app/.venv"): Path("/app/.venv")}


@pytest.mark.parametrize(
    "text",
    [
        "@",
        "@/lib:/usr/lib:@/lib/x.jar",
        "-modfile=@/go.mod -v",
        "-I@/lib -r@/boot",
        "--import file://@/hook.mjs",
        "cd '@' && make -C \"@/src\";@/run",
    ],
)
def test_a_path_into_the_checkout_moves(text):
    assert redirect(text.replace("@", "/app"), MOVES) == text.replace("@", "/job")


@pytest.mark.parametrize(
    "text",
    [
        "/apple /app-2 /app.old /usr/app ./app http://app/",
        '$PWD/app "$PWD"/app $(pwd)/app',
        "/app/../other /app/.git/config /app/.venv/bin",
    ],
)
def test_any_other_stays(text):
    assert redirect(text, MOVES) == text
