"""Every test runs in an environment built from nothing, so none can find a real agent or token."""

import contextlib
import signal
from multiprocessing import forkserver

import pytest
from hypothesis import settings

from tests.support.environment import isolate, make_home
from tests.support.forked import ForkedProject
from tests.support.github import description
from tests.support.leftovers import ending_leftovers
from tests.support.repo import Repo
from tests.support.terminal import Terminal

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A script's `&` starts us with Ctrl-C ignored, and each process under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_terminal_summary(terminalreporter):
    if not description.in_use():
        terminalreporter.write_line(
            "GitHub's API description is not installed, so traffic with the GitHub test server "
            "is not validated. To get it, run scripts/install-test-tools.",
            yellow=True,
        )


@pytest.fixture(scope="session", autouse=True)
def programs(tmp_path_factory):
    """The one folder on PATH. Made before any wider fixture starts a server."""
    folder = isolate(tmp_path_factory.mktemp("environment"))
    forkserver.ensure_running()  # before any test has a HOME, so that it is not taken for a stray
    return folder


@pytest.fixture(autouse=True)
def home(tmp_path_factory, tmp_path, monkeypatch):
    """Torn down after the test's other fixtures, so it ends whatever they have left running."""
    folder = make_home(tmp_path_factory.mktemp("home"))
    monkeypatch.setenv("HOME", str(folder))
    with ending_leftovers(folder, tmp_path):
        yield folder


@pytest.fixture
def repo(tmp_path):
    return Repo.create(tmp_path / "project")


@pytest.fixture
def project(repo, tmp_path):
    with contextlib.closing(ForkedProject(repo, tmp_path / "desk")) as project:
        yield project


@pytest.fixture
def terminal(project):
    """Starts autopilot in a real terminal."""
    with contextlib.ExitStack() as opened:
        yield lambda *args: opened.enter_context(Terminal(args, project.path))
