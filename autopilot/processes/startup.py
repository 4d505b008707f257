"""Puts this process in a known state, once, whatever started it."""

import os
import resource
import signal
import sys
import threading
from collections.abc import MutableMapping
from contextlib import suppress

from autopilot.processes.run import terminate_all

# `git rev-parse --local-env-vars`, less GIT_CONFIG_COUNT, which only a user sets; and what else git
# passes to a hook about the one command that it is running.
_OF_ONE_GIT_COMMAND = (
    *("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH"),
    *("GIT_CONFIG", "GIT_CONFIG_PARAMETERS", "GIT_PREFIX", "GIT_INTERNAL_SUPER_PREFIX"),
    *("GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_NO_REPLACE_OBJECTS", "GIT_REPLACE_REF_BASE"),
    *("GIT_NAMESPACE", "GIT_REFLOG_ACTION", "GIT_CHERRY_PICK_HELP"),
    *(f"GIT_{kind}_PATHSPECS" for kind in ("LITERAL", "GLOB", "NOGLOB", "ICASE")),
)
_SHOW_A_HOOK = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_PREFIX")
_M_ARENA_MAX = -8
_SMALL_STACK = 2 << 20


def prepare_process() -> None:
    leave_git_hook(os.environ)
    _save_address_space()
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            with suppress(ValueError):  # `main` was called in a thread
                signal.signal(number, end_with_children)


def leave_git_hook(environ: MutableMapping[str, str]) -> None:
    """Makes the environment of a git hook into that of the shell from which git was run."""
    if any(name in environ for name in _SHOW_A_HOOK):
        if environ.pop("GIT_AUTHOR_DATE", None):  # then the author is that of the hook's commit
            for part in ("NAME", "EMAIL"):
                environ.pop(f"GIT_AUTHOR_{part}", None)
                # git does not export the committer, so this user's identity is in the environment.
                if own := environ.get(f"GIT_COMMITTER_{part}"):
                    environ[f"GIT_AUTHOR_{part}"] = own
        environ.pop("GIT_COMMITTER_DATE", None)
        if environ.get("GIT_EDITOR") == ":":
            del environ["GIT_EDITOR"]
    for name in _OF_ONE_GIT_COMMAND:
        environ.pop(name, None)


def _save_address_space() -> None:
    """`ulimit -v` counts what a thread reserves: 8 MB of stack, and in glibc 64 MB of heap."""
    if resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY:
        return
    threading.stack_size(_SMALL_STACK)
    if sys.platform == "linux":
        import ctypes

        with suppress(AttributeError):  # another C library
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def end_with_children(number: int, _frame: object) -> None:
    """They are in sessions of their own, which the signal did not reach."""
    terminate_all()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
