"""Runs autopilot in a process that is killed with SIGKILL just before its Nth write.

A write is the replacing of a file, a git command that changes something, the launch of a job, or
a request that changes the forge (counted twice: before it is sent, and before its answer is read).
The product knows nothing of this: Python's audit hooks see the writes from outside.
"""

import contextlib
import itertools
import os
import signal
import sys

import httpx
import psutil

from tests.support.forked import FORKS

GIT_WRITES = {"add", "branch", "checkout", "clean", "commit", "commit-tree", "fetch", "merge"}
GIT_WRITES |= {"push", "read-tree", "reset", "update-ref", "worktree", "write-tree"}


def run(project, *args, die_at=None, jobs_too=False, counting=""):
    """Returns the exit status, the output, and the writes that were reached.

    With `counting`, only writes of that name count.
    """
    output, writes = project.desk / "output", project.desk / "writes"
    writes.write_text("")
    env = {**os.environ, **project.env}
    process = FORKS.Process(
        target=_child, args=(args, project.path, env, output, writes, die_at, jobs_too, counting)
    )
    process.start()
    process.join(120)
    process.kill()
    process.join()
    return process.exitcode, output.read_text(), writes.read_text().splitlines()


def _child(args, cwd, env, output, writes, die_at, jobs_too, counting):
    from autopilot.cli.main import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    log = os.open(output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(log, 1)
    os.dup2(log, 2)
    seen, counter = os.open(writes, os.O_WRONLY | os.O_APPEND), itertools.count(1)

    def write(what):
        if counting not in ("", what):
            return
        os.write(seen, f"{what}\n".encode())
        if next(counter) == die_at:
            _die(jobs_too)

    def audit(event, details):
        if event == "os.rename":
            write(f"file {os.path.basename(details[1])}")
        elif event == "subprocess.Popen" and (what := _command(list(map(str, details[1])))):
            write(what)

    send = httpx.AsyncClient.send

    async def sending(client, request, **options):
        if request.method == "GET":
            return await send(client, request, **options)
        write(f"before {request.method} {request.url.path}")
        response = await send(client, request, **options)
        write(f"after {request.method} {request.url.path}")
        return response

    httpx.AsyncClient.send = sending
    sys.addaudithook(audit)
    sys.argv = ["autopilot", *args]
    sys.exit(main())


def _command(argv):
    if argv[0].endswith("git"):
        return next((f"git {word}" for word in argv if word in GIT_WRITES), None)
    return "job" if _is_supervisor(argv) else None


def _is_supervisor(argv):
    return any("supervisor" in word for word in argv)


def _die(jobs_too):
    doomed = []
    for child in psutil.Process().children() if jobs_too else ():
        with contextlib.suppress(psutil.Error):
            if _is_supervisor(child.cmdline()):
                doomed += [child, *child.children(recursive=True)]
    for process in doomed:
        with contextlib.suppress(psutil.Error):
            process.kill()
    os.kill(os.getpid(), signal.SIGKILL)
