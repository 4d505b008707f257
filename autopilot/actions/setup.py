"""init: a first autopilot.yaml, from what the repository shows."""

import json
from pathlib import Path

from autopilot.agents.selection import with_agents
from autopilot.config.toolchain import guess_toolchain
from autopilot.core.problems import BadInput
from autopilot.core.settings import Settings
from autopilot.forges.factory import default_base, forge_settings
from autopilot.git.repository import Repository
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import SETTINGS


async def write_settings(checkout: Path) -> str:
    """Returns the file's text. Never writes over one that exists."""
    if (checkout / SETTINGS).exists():
        raise BadInput(f"{SETTINGS} exists already. Edit it, or delete it to start again")
    repo, defaults = Repository(checkout), Settings()
    forge = await forge_settings(repo, defaults)
    tools = guess_toolchain(checkout)
    agents = "".join(f"\n  {name}: {{kind: {name}}}" for name in with_agents(defaults).agents)
    ignored = (await repo.git.query("check-ignore", ".env", ".env.local") or "").split()
    copies = [name for name in ignored if (checkout / name).exists()]
    lines = [
        "# Every key is optional. `autopilot doctor` checks them.",
        "version: 1",
        _line("base", await default_base(repo, defaults), "", "what PRs merge into"),
        f"forge: {{kind: {forge.kind}}}",
        f"agents:{agents}" if agents else "# agents:\n#   claude: {kind: claude}",
        _line("setup", tools.setup, "npm ci", "makes a fresh worktree ready to work in"),
        _line("verify", tools.verify, "make test", "must pass on each PR and on what lands"),
        _line("copy", copies or None, "[.env]", "ignored files that each worktree needs"),
        "# limits: {budget_usd: 20}  # for each plan",
    ]
    text = "\n".join(lines) + "\n"
    write_atomically(checkout / SETTINGS, text)
    return text


def _line(key: str, value: object, example: str, comment: str) -> str:
    setting = f"# {key}: {example}" if value is None else f"{key}: {json.dumps(value)}"
    return f"{setting}  # {comment}"
