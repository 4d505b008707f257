"""A process that dies just as the supervisor looks for it is not left to init as a zombie."""

import asyncio
import sys

from autopilot.jobs import supervisor_client
from tests.jobs.harness import agent, ignore
from tests.support.waiting import eventually

# The real supervisor, with the race forced. It notes its children as it exits.
UNLUCKY_SUPERVISOR = """
import os, signal, sys, psutil
from autopilot.jobs import process_tree, supervisor
find, leave = process_tree.find, os._exit

def find_too_late(*args):
    for pid in find(*args):
        os.kill(pid, signal.SIGKILL)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    return find(*args)

def note_and_leave(status):
    with open(sys.argv[1], "a") as notes:
        print(len(psutil.Process().children()), file=notes)
    leave(status)

process_tree.find, os._exit = find_too_late, note_and_leave
supervisor.main()
"""


async def test_a_stopped_job_leaves_no_zombie(repo, make_runner, tmp_path, monkeypatch):
    notes = tmp_path / "children"
    monkeypatch.setattr(
        supervisor_client, "_SUPERVISOR", (sys.executable, "-c", UNLUCKY_SUPERVISOR, notes)
    )
    job = agent(f"exec >&- 2>&-; touch {tmp_path}/began; exec sleep 300", repo.tip())
    waiting = asyncio.create_task(make_runner().run(job, ignore))
    await eventually((tmp_path / "began").exists)

    await make_runner().cancel(job.id)

    assert (await waiting).ending == "cancelled"
    assert set(notes.read_text().split()) == {"0"}
