"""The tutorial's agent. It is a script, not a model: it copies the prepared edits beside this file.

It gets pr1 wrong at first, asks a question about pr2, and gives up on pr3. Its plan forgets the
cancelled orders, so that acceptance fails and it has to add pr5.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
EXPORT = "python3 -m shop export"
REQUIREMENTS = [
    {"id": "r1", "text": "`export` prints each order's id, date and total as CSV"},
    {"id": "r2", "text": "Totals are in euros", "check": f"{EXPORT} | grep -F 12.50"},
    {"id": "r3", "text": "`--since DATE` leaves out older orders"},
    {"id": "r4", "text": "Cancelled orders do not appear", "check": f"! {EXPORT} | grep ^1003"},
]
# All that it understands of what a person says. Once that is in the prompt, its step is `told`.
AWAITED = {"pr2": "semicolons, please", "pr3": "28 february"}
ANSWERS = {
    ("pr1", "implement"): {"summary": "Added euros()."},
    ("pr1", "repair"): {"summary": "Amounts now keep both decimals."},
    ("pr2", "implement"): {
        "summary": "The todo does not say which separator the accountant's spreadsheet expects.",
        "question": "Should the columns be separated by commas or by semicolons?",
    },
    ("pr2", "told"): {"summary": "Added write_csv(), with semicolons."},
    ("pr3", "implement"): {"summary": "Added since(), and a test on the real orders."},
    ("pr3", "repair"): {"blocked": "Order 1004 is dated 30 February. I cannot know its real date."},
    ("pr3", "told"): {"summary": "Order 1004 is now dated 2026-02-28."},
    ("pr4", "implement"): {"summary": "Added `shop export`, with --since."},
    ("pr5", "implement"): {"summary": "The CSV now leaves out cancelled orders."},
}


def plan(task, prompt):
    if Path("tests/test_cancelled.py").exists():
        return {"summary": "This scripted agent knows one todo, and that is done.", "prs": []}
    if task == "amend":
        return amend()
    prs = [
        pr("pr1", "euros", covers=["r2"]),
        pr("pr2", "csv", covers=["r1"], depends_on=["pr1"]),
        pr("pr3", "dates", covers=["r3"]),
        pr("pr4", "command", covers=["r1", "r3", "r4"], depends_on=["pr2", "pr3"]),
    ]
    summary = "Amounts and dates share no files, so they go side by side. The command comes last."
    return {"name": "Export", "summary": summary, "requirements": REQUIREMENTS, "prs": prs}


def amend():
    if not Path("tests/test_command.py").exists():
        return {"summary": "Only a person can supply that date.", "prs": []}
    added = pr("pr5", "cancelled", covers=["r4"], depends_on=["pr4"])
    return {"summary": "No spec mentioned cancelled orders, so pr5 drops them.", "prs": [added]}


def pr(id, slug, **keys):
    spec = (HERE / "specs" / f"{id}.md").read_text("utf-8")
    return {"id": id, "slug": slug, "title": spec.splitlines()[0][2:], "spec": spec, **keys}


def edit(task, prompt):
    told = task in AWAITED and AWAITED[task] in prompt.lower()
    step = "told" if told else os.environ["AUTOPILOT_ROLE"]
    prepared = HERE / "edits" / task / step
    for file in [*prepared.rglob("*.py"), *prepared.rglob("*.json")]:
        file.relative_to(prepared).write_bytes(file.read_bytes())
    return ANSWERS.get((task, step), {"summary": "This scripted agent has no edit for that."})


def approve(task, prompt):
    return {"approach": "Follow the spec; the standard library is enough.", "findings": []}


def judge(task, prompt):
    """Acceptance. It uses the merged program, and rules on what that prints."""
    rows, recent = export(), export("--since", "2026-02-01")
    ids, recent_ids = ([row[:4] for row in each[1:]] for each in (rows, recent))
    verdicts = [
        verdict("r1", rows[:1] == ["id;date;total"], f"It begins {' / '.join(rows[:2])}"),
        verdict("r2", "1002;2026-02-03;12.50" in rows, f"It has {' / '.join(rows[2:3])}"),
        verdict("r3", recent_ids[:1] == ["1002"], f"February has {', '.join(recent_ids)}"),
        verdict("r4", "1003" not in ids, f"1003 is cancelled, and it lists {', '.join(ids)}"),
    ]
    whole = all(each["passed"] for each in verdicts)
    reason = "Every part of it works" if whole else "A part of it is missing"
    return {"verdicts": [*verdicts, verdict("todo", whole, reason)]}


def export(*flags):
    ran = subprocess.run([*EXPORT.split(), *flags], capture_output=True, text=True)
    return ran.stdout.splitlines()


def verdict(id, passed, reason):
    return {"id": id, "passed": passed, "reason": reason}


ROLES = {
    "plan": plan,
    "vet": approve,
    "implement": edit,
    "repair": edit,
    "review": approve,
    "judge": judge,
}

if __name__ == "__main__":
    prompt = sys.stdin.buffer.read().decode("utf-8", "replace")
    answer = ROLES[os.environ["AUTOPILOT_ROLE"]](os.environ["AUTOPILOT_TASK"], prompt)
    Path(os.environ["AUTOPILOT_RESULT"]).write_text(json.dumps({**answer, "cost_usd": 0}))
