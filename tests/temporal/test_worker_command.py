"""A worker that could run nothing says why, and takes no job."""

import pytest
import yaml
from filelock import FileLock

from autopilot.cli.worker import worker
from autopilot.core.problems import BadInput
from autopilot.storage.state_paths import RepoStateDir

AGENTS = {"any": {"kind": "command", "argv": ["true"]}}


@pytest.fixture
def settle(repo, origin, server, monkeypatch):
    monkeypatch.chdir(repo.path)

    def write(agents=AGENTS, **runner):
        settings = {"agents": agents, "runner": server.runner(**runner)}
        repo.write({"autopilot.yaml": yaml.safe_dump(settings)})

    return write


@pytest.mark.parametrize(
    ("settings", "slots", "error"),
    [
        ({}, 0, "--slots must be 1 or more"),
        ({"kind": "local"}, 1, "a worker needs a server"),
        ({"remote": "nowhere"}, 1, "git remote add nowhere"),
        ({"agents": {}}, 1, "no agent found"),
        ({"api_key_env": "UNSET_KEY"}, 1, "UNSET_KEY, which is not set"),
        ({"namespace": "misspelt"}, 1, "refused: Namespace misspelt is not found"),
        ({"heartbeat_timeout": 0}, 1, "heartbeat_timeout"),
    ],
)
def test_bad_settings_give_the_cause(settle, settings, slots, error):
    settle(**settings)
    with pytest.raises(BadInput, match=error):
        worker(slots=slots)


def test_a_clone_has_one_worker(settle, repo, capsys):
    settle()
    home = RepoStateDir(repo.path)
    home.create()
    with FileLock(home.folder / "worker.lock"):
        assert worker() == 4
    assert "already running in this clone" in capsys.readouterr().err
