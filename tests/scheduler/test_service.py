"""The files for systemd and launchd. Neither manager runs here; systemd's checker does."""

import os
import plistlib
import shlex
import shutil
import subprocess

import psutil
import pytest

from autopilot.core.problems import BadInput
from autopilot.scheduler.service import launchd_service, secrets_file, systemd_service
from autopilot.storage.state_paths import shipped
from tests.support.programs import need

ODD_FOLDER = '/opt/my "tools"/100%/$bin'


@pytest.fixture
def complaints(tmp_path):
    found = shutil.which("systemd-analyze", path="/usr/bin:/bin")
    checker = need(found, "systemd-analyze", "install the systemd package")

    def about(*units):
        env = {**os.environ, "XDG_RUNTIME_DIR": str(tmp_path)}
        ran = subprocess.run([checker, "--user", "verify", *units], env=env, capture_output=True)
        return (ran.stdout + ran.stderr).decode() + "failed" * bool(ran.returncode)

    return about


def test_systemd_accepts_the_units_that_ship_and_would_notice_a_typo(complaints, tmp_path):
    names = ("autopilot.service", "autopilot-tick.service", "autopilot-tick.timer")
    units = [shipped("systemd") / name for name in names]
    assert complaints(*units, shipped("systemd") / "autopilot-worker@srv-clone.service") == ""
    (typo := tmp_path / names[0]).write_text(units[0].read_text().replace("KillMode", "KilMode"))
    assert "KilMode" in complaints(typo)


@pytest.mark.parametrize("flags", [[], ["--timer"]])
def test_install_writes_units_with_this_path_and_no_secret(project, home, complaints, flags):
    project.env |= {"PATH": f"{ODD_FOLDER}:.:{os.environ['PATH']}", "GITHUB_TOKEN": "hush"}
    assert "systemctl --user enable" in project.cli("service", "install", *flags).stdout

    units = sorted((home / ".config/systemd/user").iterdir())
    assert complaints(*units) == ""
    text = units[0].read_text()
    assert rf'"PATH=/opt/my \"tools\"/100%%/$bin:{os.environ["PATH"]}"' in text
    assert "\nKillMode=process\n" in text  # or else a restart would kill the agents
    assert "hush" not in text
    if flags:
        command = next(line for line in text.splitlines() if line.startswith("ExecStart="))
        assert subprocess.run(shlex.split(command.removeprefix("ExecStart="))).returncode == 0


def test_the_launchd_agent_starts_a_daemon_with_the_secrets_file_read(home):
    (text,) = launchd_service({"PATH": ODD_FOLDER}).files.values()
    agent = plistlib.loads(text.encode())
    assert agent["AbandonProcessGroup"] and agent["KeepAlive"]
    secrets_file().parent.mkdir(parents=True)
    secrets_file().write_text("GITHUB_TOKEN=dummy\n")

    env = {**agent["EnvironmentVariables"], "HOME": str(home)}
    with subprocess.Popen(agent["ProgramArguments"], env=env, stdout=subprocess.PIPE) as daemon:
        try:
            assert b"The daemon is running" in daemon.stdout.readline()
            seen = psutil.Process(daemon.pid).environ()
        finally:
            daemon.terminate()
    assert (seen["GITHUB_TOKEN"], seen["PATH"]) == ("dummy", ODD_FOLDER)


def test_a_line_break_cannot_add_a_line_to_a_unit():
    with pytest.raises(BadInput, match="PATH holds a character"):
        systemd_service({"PATH": "/bin\nExecStartPre=/bin/false"})
