"""The real server, without a browser: what its buttons keep, and what damage does to its pages."""

import httpx
import pytest

from autopilot.actions.schedules import add_schedule
from autopilot.runs.identity import RunRef
from autopilot.scheduler.schedules import schedule_file
from autopilot.storage.state_paths import RepoStateDir
from tests.playbooks.books import FILE, PASSES, book, task
from tests.support.browser import open_ui
from tests.support.project import PLAN, pr
from tests.support.waiting import wait_for

OTHER = "docs/loops/2026-01-02_other"


@pytest.fixture
def run(project):
    project.without_gates()
    project.plan(pr("a"))
    return RunRef(RepoStateDir(project.path), PLAN)


def pages(ui, run):
    """The overview, the run's page and its first PR's."""
    url = httpx.URL(ui.url)
    queries = {}, {"run": run.folder.name}, {"run": run.folder.name, "node": "a"}
    return [httpx.get(url.copy_merge_params(query)) for query in queries]


def press(ui, action, run):
    request = {"action": action, "run": run.folder.name}
    answer = httpx.post(httpx.URL(ui.url).copy_with(path="/steer"), json=request, timeout=None)
    return answer.raise_for_status().text


def test_cancel_and_resume_keep_the_deadline_and_the_hold_and_show_them(project, run, ui):
    project.agent("implement", "reach working; await go; usual")
    process = project.start("run", PLAN, "--until", "7am", "--no-merge", "--stack")
    project.reached("working")
    options = run.spec().options

    press(ui, "cancel", run)
    project.finish(process, expect=130)
    for page in pages(ui, run):
        assert all(text in page.text for text in ("Resume run", "--stack --no-merge", ", 07:00<"))

    project.release("go")
    press(ui, "resume", run)
    wait_for(lambda: run.spec().ending == "parked" and not run.running)
    assert (run.spec().options, project.merged()) == (options, [])
    assert all(", 07:00<" in page.text for page in pages(ui, run))


def test_resume_lifts_a_deadline_that_has_passed_and_says_so(project, run, ui):
    project.run("--no-merge", expect=3)
    spec = run.spec()
    spec.options.until = 1
    run.end(spec, "cancelled")
    assert all("(passed)" in page.text for page in pages(ui, run))

    assert "Its deadline has passed" in press(ui, "resume", run)

    wait_for(lambda: run.spec().ending == "parked" and not run.running)
    assert run.spec().options.flags == ["--no-merge"]


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff\0"], ids=["empty", "a list", "binary"])
def test_damaged_files_are_named_on_the_overview_and_hide_no_other_plan(project, run, ui, content):
    project.settings(hooks={"pr_opened": [{"run": "true"}]})
    project.run("--no-merge", expect=3)
    project.repo.write({FILE: book(task("write", checks=PASSES))})
    project.cli("playbook", "run", FILE)
    schedule = schedule_file(add_schedule(run.home, PLAN, at="in 1h").schedule.id)
    for file in [schedule, *run.home.folder.glob("**/*.json*")]:
        file.write_bytes(content)
    project.plan(pr("b"), folder=OTHER, name="The other plan")

    overview, *others = pages(ui, run)

    assert [page.status_code for page in (overview, *others)] == [200, 200, 200]
    for text in ("The other plan", str(schedule), f"{run.folder}/run.json.damaged"):
        assert text in overview.text
    assert "Traceback" not in ui.log.with_suffix(".err").read_text()


def test_an_agents_question_is_shown_as_text_with_a_field_for_the_answer(project, run, ui):
    project.agent("implement", """answer '{"question": "Use <b> here?"}'""")
    project.run(expect=3)

    page = pages(ui, run)[0].text

    assert "Use &lt;b&gt; here?" in page and 'value="approve">Answer<' in page


def test_all_repositories_are_served_from_a_folder_that_is_none(project, run, tmp_path):
    run.home.create()
    url = httpx.URL(open_ui(project, "--all", cwd=tmp_path).url)

    assert str(project.path) in httpx.get(url).text
    assert "Story" in httpx.get(url.copy_add_param("repo", run.home.folder.name)).text
    assert httpx.get(url.copy_add_param("repo", "another")).status_code == 404
