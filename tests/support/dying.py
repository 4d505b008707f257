"""Runs autopilot in a process that is killed with SIGKILL just before its Nth write.

A write is the replacing of a file, a git command that changes something, the launch of a job, or
a request that changes the forge (counted twice: before it is sent, and before its answer is read).
The product knows nothing of this: Python's audit hooks see the writes from outside.

The writes of `tick` include those of all that it launches, and whichever makes the Nth dies.
"""

import contextlib
import fcntl
import os
import signal
import sys

import httpx
import psutil
import requests

import autopilot.actions.todos  # the fork server loads this module, and so these only once
import autopilot.forges.gitea.tracker
import autopilot.forges.github.tracker  # noqa: F401
from tests.support.forked import FORKS
from tests.support.forked_launches import fork_launches

GIT_WRITES = {"add", "branch", "checkout", "clean", "commit", "commit-tree", "fetch", "merge"}
GIT_WRITES |= {"push", "read-tree", "reset", "update-ref", "worktree", "write-tree"}


def run(project, *args, die_at=None, jobs_too=False, counting="", count_on=False):
    """Returns the exit status, the output, and the writes that were reached.

    With `counting`, only writes of that name count. With `count_on`, those of earlier runs do too.
    """
    output, writes = project.desk / "output", project.desk / "writes"
    if not count_on:
        writes.unlink(missing_ok=True)
    writes.touch()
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
    first = psutil.Process()

    def write(what):
        if counting not in ("", what):
            return
        with writes.open("a+") as seen:
            fcntl.flock(seen, fcntl.LOCK_EX)
            seen.write(f"{what}\n")
            seen.seek(0)
            count = len(seen.readlines())
            fcntl.flock(
                seen, fcntl.LOCK_UN
            )  # a process that is being started may have the file too
        if count == die_at:
            _die(first if jobs_too else None)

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

    send_now = requests.Session.send

    def sending_now(session, request, **options):
        """PyGithub's. It uses GraphQL only to read."""
        if request.method == "GET" or request.path_url.endswith("/graphql"):
            return send_now(session, request, **options)
        write(f"before {request.method} {request.path_url}")
        response = send_now(session, request, **options)
        write(f"after {request.method} {request.path_url}")
        return response

    httpx.AsyncClient.send, requests.Session.send = sending, sending_now
    fork_launches()
    sys.addaudithook(audit)
    sys.argv = ["autopilot", *args]
    sys.exit(main())


def _command(argv):
    if argv[0].endswith("git"):
        return next((f"git {word}" for word in argv if word in GIT_WRITES), None)
    return "job" if _is_supervisor(argv) else None


def _is_supervisor(argv):
    return any("supervisor" in word for word in argv)


def _die(first):
    """With `first`, so do that process, its forks and their jobs."""
    doomed = [first] if first else []
    for child in first.children(recursive=True) if first else ():
        with contextlib.suppress(psutil.Error):
            if child.cmdline() == first.cmdline():
                doomed.append(child)
            elif _is_supervisor(child.cmdline()):
                doomed += [child, *child.children(recursive=True)]
    for process in doomed:
        with contextlib.suppress(psutil.Error):
            if process.pid != os.getpid():
                process.kill()
    os.kill(os.getpid(), signal.SIGKILL)
