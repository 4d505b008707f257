"""From a todo to a merge with Qwen Code, which has no adapter. Its model is a scripted server."""

import signal

import pytest

from autopilot.runs.live_status import LIVE_FILE
from autopilot.storage.state_paths import user_folder
from tests.support.model_server import Answer, ModelServer, Shell
from tests.support.project import PLAN, pr
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

TODO = "todos/doing/greeting.md"
SPEC = """# Greet

## Files to Create/Modify
- `greeting.txt` (new)

## Acceptance Criteria
- [ ] Test command: `grep -x hello greeting.txt`
"""
PR = {"id": "pr1", "slug": "greet", "title": "Add a greeting", "type": "code", "spec": SPEC}
DONE = Answer({"summary": "Done"})


@pytest.fixture
def model(project):
    with ModelServer() as server:
        project.settings(agents={"any": server.acp_agent("qwen")})
        yield server


def role(name):
    return f"# autopilot: {name}\n"


def test_a_todo_is_planned_vetted_repaired_reviewed_and_merged(model, project):
    project.repo.commit({TODO: "# Greeting\n\nSay hello in greeting.txt.\n"})

    def malformed(_):
        model.on(role("review"), Shell("cat greeting.txt; touch stray"), Answer({"findings": []}))
        return Answer({"findings": "none"})

    model.on(role("plan"), Answer({"name": "greeting", "summary": "Say hello", "prs": [PR]}))
    model.on(role("vet"), Answer({"approach": "Write the file", "findings": []}))
    model.on(role("implement"), Shell("echo helo > greeting.txt"), DONE)
    model.on(role("repair"), Shell("echo hello > greeting.txt"), DONE)
    model.on(role("review"), malformed)

    project.cli("plan", TODO, "--yes")
    [plan] = (project.path / "docs/loops").iterdir()
    project.cli("run", plan)

    assert project.merged() == ["pr1"]
    assert project.repo.read("greeting.txt") == "hello"
    assert "hello" in model.asked(role("review"))[-1].outputs[0]  # it was asked again
    assert "stray" not in project.repo.files()


def live_files():
    return list(user_folder().glob(f"repos/*/runs/*/{LIVE_FILE}"))


def test_the_job_of_a_killed_run_is_adopted(model, project):
    project.without_gates()
    project.plan(pr("a"))
    marks = project.desk / "marks"
    work = f"touch {marks}/working; until [ -e {marks}/go ]; do sleep 0.05; done; echo a > a.txt"
    model.on(role("implement"), Shell(work), DONE)

    killed = project.start("run", PLAN)
    project.reached("working")
    killed.send_signal(signal.SIGKILL)
    killed.wait()
    for file in live_files():
        file.unlink()
    again = project.start("run", PLAN)
    wait_for(lambda: any("until [" in file.read_text() for file in live_files()))  # its activity
    project.release("go")
    project.finish(again)

    assert project.merged() == ["a"]
    assert project.repo.read("a.txt") == "a"
    assert [len(request.outputs) for request in model.asked(role("implement"))] == [0, 1]
