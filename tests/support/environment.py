"""An environment built from nothing, in which autopilot can find no real agent and no token."""

import os
import shutil
import sys
from pathlib import Path

# PATH holds these and no more, since autopilot looks on it for agents and for `gh`.
PROGRAMS = """
awk basename bash bwrap cat chmod cmp cp cut date dd df diff dirname echo env false find git
git-crypt git-lfs git-receive-pack git-upload-pack grep head id kill ln ls mkdir mkfifo mktemp mv
node nohup printf ps pwd readlink rg rm rmdir sed seq setpriv setsid sh sleep sort ssh-keygen stat
tail tee test touch tr true uname uniq wc xargs yes
"""
FOUND = {name: path for name in PROGRAMS.split() if (path := shutil.which(name))}
GITCONFIG = "[user]\n\tname = Test\n\temail = test@example.com\n[init]\n\tdefaultBranch = main\n"


def isolate(folder):
    """Replaces this process's environment. `folder` gets its PATH and its HOME."""
    programs = folder / "bin"
    programs.mkdir()
    for name, path in {**FOUND, "autopilot": Path(sys.executable).parent / "autopilot"}.items():
        (programs / name).symlink_to(path)
    for name in ("python", "python3"):  # a link would lose the virtual environment
        (programs / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
        (programs / name).chmod(0o755)
    kept = {"CI": os.environ["CI"]} if os.environ.get("CI") else {}
    os.environ.clear()
    os.environ.update(kept, PATH=str(programs), HOME=str(make_home(folder / "home")))
    os.environ.update(LANG="C.UTF-8", TZ="UTC", GIT_CONFIG_NOSYSTEM="1")
    return programs


def make_home(folder):
    folder.mkdir(exist_ok=True)
    (folder / ".gitconfig").write_text(GITCONFIG)
    return folder
