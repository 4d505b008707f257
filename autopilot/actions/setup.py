"""init: a first autopilot.yaml, from what the repository shows."""

import json
import re
from pathlib import Path

from autopilot.actions.setup_hints import forge_line, shared_lines, signoff_lines
from autopilot.agents.selection import with_agents
from autopilot.config.toolchain import guess_toolchain
from autopilot.config.toolchain.model import SECRET, UNKNOWN, Note, Toolchain
from autopilot.config.toolchain.script import Line, scripts
from autopilot.core.problems import BadInput
from autopilot.core.settings import Settings
from autopilot.core.text import one_line, printable
from autopilot.forges.factory import default_base
from autopilot.git.repository import Repository
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import SETTINGS

_NOTES_FOR_A_REASON = 4
_NOT_FOR_YAML = re.compile("[\u2028\u2029\ufeff\ufffe\uffff]")  # line breaks, or refused


async def write_settings(checkout: Path) -> str:
    """Returns the file's text. Never writes over one that exists."""
    if (checkout / SETTINGS).exists():
        raise BadInput(f"{SETTINGS} exists already. Edit it, or delete it to start again")
    repo, defaults = Repository(checkout), Settings()
    tools = guess_toolchain(checkout)
    setup, verify = scripts(tools)
    base = await default_base(repo, defaults)
    agents = [
        f"  {name}: {{kind: {name}}}  # on your PATH" for name in with_agents(defaults).agents
    ]
    ignored = (await repo.git.query("check-ignore", ".env", ".env.local") or "").split()
    copies = [name for name in ignored if (checkout / name).exists()]
    lines = [
        "# Every key is optional. `autopilot doctor` checks them.",
        "version: 1",
        f"base: {json.dumps(base)}  # what PRs merge into: git's default or current branch",
        await forge_line(repo),
        *(["agents:", *agents] if agents else ["# agents:", "#   claude: {kind: claude}"]),
        "",
        "# Makes a fresh worktree ready to work in.",
        _script("setup", setup, "npm ci"),
        "",
        "# Must pass on each PR and on what lands.",
        _script("verify", verify, "make test"),
        *_warnings(tools),
        *_left_out(tools.left_out),
        "",
        f"{f'copy: {json.dumps(copies)}' if copies else '# copy: [.env]'}"
        "  # files that git ignores and each worktree needs",
        *await shared_lines(repo),
        *await signoff_lines(repo),
        "# limits: {budget_usd: 20}  # for each plan",
    ]
    text = _NOT_FOR_YAML.sub(" ", printable("\n".join(lines))) + "\n"
    write_atomically(checkout / SETTINGS, text)
    return text


def _script(key: str, lines: list[Line], example: str) -> str:
    if not lines:
        return f"# {key}: {example}"
    if len(lines) == 1:
        [(command, source)] = lines
        return f"{key}: {json.dumps(command, ensure_ascii=False)}  # {one_line(source)}"
    script = "\n".join(f"{text}  # {one_line(note)}" if note else text for text, note in lines)
    return f"{key}: |\n{script}".replace("\n", "\n  ")


def _warnings(tools: Toolchain) -> list[str]:
    lines = [] if tools.tests else ["# No tests were found. Add the command that runs them."]
    return lines + [
        f"# CI starts {one_line(name)} ({one_line(source)}). Start it if the tests need it."
        for name, source in tools.services.items()
    ]


def _left_out(notes: list[Note]) -> list[str]:
    by_reason: dict[str, dict[str, str]] = {}
    for note in notes:
        what = one_line(note.what.replace(SECRET, "…").replace(UNKNOWN, "…"), 60)
        by_reason.setdefault(note.why, {}).setdefault(one_line(note.source), what)
    lines = ["", "# Left out of what CI runs:"] if notes else []
    for why, places in by_reason.items():
        lines.append(f"#   {one_line(why)}")
        shown = list(places.items())[:_NOTES_FOR_A_REASON]
        lines += [f"#     {what}  ({source})" for source, what in shown]
        if more := len(places) - len(shown):
            lines.append(f"#     and {more} more")
    return lines
