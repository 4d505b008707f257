"""Makes the scripted agent the only one in autopilot.yaml, so that the tutorial costs nothing."""

import re
import sys
from pathlib import Path

AGENTS = "agents:\n  scripted: {kind: command, argv: [python3, scripted/agent.py]}\n"

settings = Path(__file__).resolve().parents[1] / "autopilot.yaml"
if not settings.exists():
    sys.exit("There is no autopilot.yaml yet. Run `autopilot init` first.")
# `init` lists the agents on PATH, or else leaves an example in a comment.
others = re.sub(r"(?m)^(# )?agents:.*\n(#?  +.*\n)*", "", settings.read_text("utf-8"))
settings.write_text(f"{others.rstrip()}\n\n{AGENTS}", "utf-8")
print(f"autopilot.yaml now has one agent, which is a script:\n\n{AGENTS}", end="")
