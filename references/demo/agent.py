"""The demo's agent. It is a script, not a model: it copies the prepared edits beside this file.

Its first go at pr1 fails a test, its first go at pr2 has a bug that no test covers, and its pr3
leaves out a requirement. As the judge it runs the program, and as the planner it then adds pr4.
It is also a whole example of a `command` agent.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
REQUIREMENTS = [
    {"id": "r1", "text": "`--top N` charts the N commonest words"},
    {"id": "r2", "text": "Equally common words come in alphabetical order"},
    {
        "id": "r3",
        "text": "`-` as FILE reads standard input",
        "check": "test \"$(echo to be | python3 -m tally -)\" = '2 words'",
    },
]
HAND_OFFS = {
    ("pr1", "implement"): {"summary": "Added commonest(), which ranks words by their count."},
    ("pr1", "repair"): {"summary": "Ties now sort alphabetically."},
    ("pr2", "implement"): {"summary": "Added chart(), which scales its bars to the largest count."},
    ("pr2", "repair"): {"summary": "No rows now make no lines."},
    ("pr3", "implement"): {
        "summary": "Added --top N, which prints the chart below the total.",
        "left_undone": ["`-` does not read standard input yet."],
    },
    ("pr4", "implement"): {"summary": "`-` as FILE now reads standard input."},
}


def plan(task):
    if task == "amend":
        return amend()
    if Path("tally/chart.py").exists():
        return {"summary": "This scripted agent knows one todo, and that is done.", "prs": []}
    prs = [
        pr("pr1", "ranking", "Rank words by frequency", covers=["r2"]),
        pr("pr2", "chart", "Draw a bar chart", covers=["r1"]),
        pr("pr3", "option", "Add --top", covers=["r1", "r3"], depends_on=["pr1", "pr2"]),
    ]
    summary = "The ranking and the chart share no files, so they go side by side. --top needs both."
    return {"name": "Top words", "summary": summary, "requirements": REQUIREMENTS, "prs": prs}


def amend():
    if Path("tests/test_pipe.py").exists():
        return {"summary": "This scripted agent knows one amendment, and that is made.", "prs": []}
    added = pr("pr4", "pipe", "Read standard input", covers=["r3"], depends_on=["pr3"])
    return {"summary": "pr3 merged without standard input, so pr4 adds it.", "prs": [added]}


def pr(id, slug, title, **keys):
    spec = (HERE / "specs" / f"{id}.md").read_text("utf-8")
    return {"id": id, "slug": slug, "title": title, "spec": spec, **keys}


def vet(task):
    return {"approach": "Follow the spec; the standard library is enough.", "findings": []}


def edit(task):
    role = os.environ["AUTOPILOT_ROLE"]
    prepared = HERE / "edits" / task / role
    for file in [*prepared.rglob("*.py"), *prepared.rglob("*.md")]:
        file.relative_to(prepared).write_bytes(file.read_bytes())
    return HAND_OFFS.get((task, role), {"summary": "This scripted agent has no edit for that."})


def review(task):
    if task == "pr2" and "if not rows" not in Path("tally/chart.py").read_text("utf-8"):
        text = "chart([]) raises ValueError, so an empty file would crash the program."
        return {
            "findings": [{"severity": "major", "file": "tally/chart.py", "line": 3, "text": text}]
        }
    return {"findings": []}


def judge(task):
    """Acceptance. It uses the merged program, and rules on what that prints."""
    verdicts = [
        trial("r1", "to be to", "FILE --top 1", expected="3 words / to 2"),
        trial("r2", "pear fig", "FILE --top 2", expected="2 words / fig 1 / pear 1"),
        trial("r3", "to be to", "- --top 1", expected="3 words / to 2"),
    ]
    whole = all(verdict["passed"] for verdict in verdicts)
    reason = "Every part of it worked" if whole else "A part of it is missing"
    return {"verdicts": [*verdicts, {"id": "todo", "passed": whole, "reason": reason}]}


def trial(id, text, arguments, expected):
    """`text` is both in FILE and on standard input. `expected` is the output without its bars."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "text")
        file.write_text(text, "utf-8")
        argv = [str(file) if word == "FILE" else word for word in arguments.split()]
        ran = subprocess.run(
            [sys.executable, "-m", "tally", *argv], input=text, capture_output=True, text=True
        )
    if ran.returncode:
        error = ran.stderr.strip().rpartition("\n")[2].partition(":")[0]
        return {"id": id, "passed": False, "reason": f"`tally {arguments}` crashed with {error}"}
    printed = " / ".join(ran.stdout.splitlines())
    passed = "#" in printed and printed.replace("#", "").split() == expected.split()
    return {"id": id, "passed": passed, "reason": f"`tally {arguments}` on {text!r}: {printed}"}


ROLES = {
    "plan": plan,
    "vet": vet,
    "implement": edit,
    "repair": edit,
    "review": review,
    "judge": judge,
}

if __name__ == "__main__":
    sys.stdin.buffer.read()  # the prompt, which a real agent would act on
    answer = ROLES[os.environ["AUTOPILOT_ROLE"]](os.environ["AUTOPILOT_TASK"])
    Path(os.environ["AUTOPILOT_RESULT"]).write_text(json.dumps({**answer, "cost_usd": 0}))
