"""What a person does from the page, in chromium. The agent is scripted unless a test says not."""

import contextlib
import shutil
import signal
from datetime import UTC, datetime

import httpx
import pytest
from playwright.sync_api import expect

from autopilot.actions.schedules import add_schedule
from autopilot.actions.status import overview_of
from autopilot.runs.identity import RunRef, plan_runs
from autopilot.runs.inbox import Inbox, InboxItem
from autopilot.storage.state_paths import RepoStateDir
from autopilot.web.previews import left_unapplied
from tests.support.browser import button, fits, open_ui, press, until_it_lands
from tests.support.delivery import adding
from tests.support.forked import ForkedProject
from tests.support.hosted import hosted
from tests.support.model_server import Answer, Hang, ModelServer, Shell
from tests.support.project import PLAN, pr
from tests.support.proposals import proposal, proposed
from tests.support.repo import Repo
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

PHONE = {"width": 390, "height": 800}
SIGN_OFF = [{"id": "legal", "type": "human", "prompt": "May this ship?"}]


def run_of(project):
    return RunRef(RepoStateDir(project.path), PLAN)


def ends(project, ending):
    run = run_of(project)
    wait_for(lambda: run.spec().ending == ending and not run.running)


def visit(page, ui, project, node=""):
    query = {"run": run_of(project).folder.name, "node": node}
    page.goto(str(httpx.URL(ui.url).copy_merge_params(query)))


def tab_to(page, target):
    """Presses Tab until it has the focus."""
    expect(target).to_be_enabled()
    for _ in range(40):
        if target.evaluate("it => it === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {target}")


def enter(page, target):
    tab_to(page, target)

    def press_enter():
        expect(target).to_be_enabled()
        page.keyboard.press("Enter")

    until_it_lands(page, press_enter)
    assert fits(page)


def choice(page, label):
    return page.locator("#steer summary", has_text=label)


def question(id):
    return InboxItem(id=id, kind="approval", target="x", question=f"Ship {id}?")


def test_a_press_never_lands_on_what_was_not_seen(project, ui, page):
    inbox, toast = Inbox(RepoStateDir(project.path)), page.locator("#toast")
    for id in "abcd":
        inbox.ask(question(id))
    page.add_init_script("window.realPauses = true")
    page.goto(ui.url)

    def waiting():
        return "".join(item.id for item in inbox.waiting())

    # The second click of a double click, whether it comes at once or when `b` has long slid there.
    button(page, "Approve").first.dblclick()
    expect(page.locator("#inbox")).not_to_contain_text("Ship a?")
    expect(button(page, "Approve").first).to_be_enabled()
    page.mouse.down()
    page.mouse.up()
    expect(toast).to_contain_text("came under the pointer")
    assert waiting() == "bcd"

    # Enter is held on Reject, and still when the focus comes to the next one.
    button(page, "Reject").first.focus()
    page.keyboard.down("Enter")
    expect(toast).to_contain_text("Rejected")
    expect(button(page, "Reject")).to_have_count(2)
    expect(button(page, "Reject").first).to_be_enabled()
    button(page, "Reject").first.focus()
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")

    # The question changes while a note is being written.
    page.get_by_label("Note").first.fill("Fine by me")
    changed = inbox.get("c").model_copy(update={"question": "Drop the table?"})
    (RepoStateDir(project.path).inbox / "c.json").write_text(changed.model_dump_json())
    expect(page.locator("#inbox")).to_contain_text("Drop the table?")
    enter(page, button(page, "Approve").first)
    expect(toast).to_contain_text("This changed while you were on it")
    expect(page.get_by_label("Note").first).to_have_value("Fine by me")
    assert waiting() == "cd"

    # It is answered elsewhere, and the note is not lost with it.
    inbox.answer("c", approved=False)
    unsent = page.locator("#unsent textarea")
    expect(unsent).to_have_value("Fine by me")

    # The page has not caught up, so the server refuses.
    page.route(lambda url: "/steer" not in url, lambda route: route.fulfill(status=304))
    inbox.close("d")
    inbox.ask(question("d"))
    page.get_by_label("Note").fill("Ship it")
    press(page, "Approve")
    expect(toast).to_contain_text("has changed since it was shown")
    assert waiting() == "d"

    # The same port, and a new token.
    ui.send_signal(signal.SIGINT)
    project.finish(ui, expect=None)
    open_ui(project, "--port", httpx.URL(ui.url).port)
    page.unroute_all()
    expect(page.get_by_role("alert")).to_contain_text("with its token. If it was restarted, open")

    # Both notes have outlasted all that, and the browser asks before it drops them.
    with page.expect_event("dialog") as asked:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.evaluate("() => void setTimeout(() => location.reload())")
    assert asked.value.type == "beforeunload"
    expect(page.get_by_label("Note")).to_have_value("Ship it")
    expect(unsent).to_have_value("Fine by me")
    unsent.clear()
    expect(unsent).to_be_hidden()


def test_a_plan_is_steered_by_keyboard_on_a_phone(project, ui, page):
    project.without_gates()
    project.plan(pr("a"), pr("b"), pr("c", depends_on=["b"]))
    project.agent(
        "implement",
        """case $N in
        1) echo begun > a.txt; reach working; await never ;;
        2) answer '{"question": "Tabs or spaces?"}' ;;
        *) echo finished >> a.txt ;;
        esac""",
        "a",
    )
    project.agent("implement", "await never", "b")
    run = project.start("run", PLAN, "--until", "2099-01-01 07:00")
    project.reached("working")
    options = run_of(project).spec().options
    page.set_viewport_size(PHONE)

    visit(page, ui, project, "a")
    enter(page, choice(page, "Redirect"))
    tab_to(page, page.get_by_label("New direction"))
    page.keyboard.type("Use the csv module")
    enter(page, button(page, "Redirect"))
    expect(page.locator("#inbox")).to_contain_text("Tabs or spaces?")
    assert "Use the csv module" in project.prompt("implement", "a", 2)

    visit(page, ui, project, "b")
    enter(page, choice(page, "Skip"))
    expect(page.locator("#skip")).to_contain_text("and what depends on it: c")
    enter(page, button(page, "Skip b"))
    project.finish(run, expect=3)

    page.goto(ui.url)
    tab_to(page, page.get_by_label("Answer"))
    page.keyboard.type("Spaces")
    enter(page, button(page, "Answer"))
    expect(page.locator(".tiles")).to_contain_text("1 of 3 2 skipped")
    ends(project, "blocked")
    assert project.repo.read("a.txt") == "begun\nfinished"
    assert "Spaces" in project.prompt("implement", "a", 3)
    assert run_of(project).spec().options == options

    project.answers("plan", "amend", adding("e"), adding("e"), adding("d"))
    visit(page, ui, project)
    enter(page, choice(page, "Amend"))
    tab_to(page, page.get_by_label("What should change"))
    page.keyboard.type("Add a file")
    enter(page, button(page, "Draft the change"))
    expect(page.locator("#preview")).to_contain_text("+# Add e")

    ui.send_signal(signal.SIGKILL)
    ui = open_ui(project)
    visit(page, ui, project)
    expect(page.locator("#preview")).to_contain_text("You asked: Add a file")
    enter(page, button(page, "Draft it again"))
    expect(page.locator("#preview")).to_contain_text("+# Add e")
    tab_to(page, page.get_by_label("What else it should know"))
    page.keyboard.type("Call it d")
    enter(page, button(page, "Revise"))
    expect(page.locator("#preview")).to_contain_text("+# Add d")
    assert all(text in project.prompt("plan", "amend", 3) for text in ("Add a file", "Call it d"))
    assert "d" not in project.statuses()
    enter(page, button(page, "Apply and resume"))
    wait_for(lambda: project.merged() == ["a", "d"])
    ends(project, "blocked")
    assert left_unapplied() == {}

    visit(page, ui, project)
    enter(page, choice(page, "Revert"))
    enter(page, button(page, "Show what goes"))
    expect(page.get_by_label("What goes")).to_contain_text("d.txt")
    enter(page, button(page, "Discard"))
    expect(page.locator("#toast")).to_contain_text("Nothing was changed")

    visit(page, ui, project, "a")
    enter(page, choice(page, "Revert"))
    enter(page, button(page, "Show what goes"))
    expect(page.get_by_label("What goes")).to_contain_text("Files:\n  a.txt")
    assert "a.txt" in project.repo.files()
    enter(page, button(page, "Revert that"))
    expect(page.locator("header .pill")).to_contain_text("reverted")
    assert project.repo.files() == ["README.md", "d.txt"]


def test_all_repositories_with_a_run_that_died(project, page, tmp_path):
    project.without_gates()
    project.plan(pr("a"), pr("b"))
    project.agent("implement", """answer '{"blocked": "Which currency?"}'""", "a")
    project.agent("implement", "reach working; await never", "b")
    run = project.start("run", PLAN)
    project.reached("working")
    wait_for(lambda: project.record("a").get("worktree"))
    run.send_signal(signal.SIGTERM)
    project.finish(run, expect=130)

    gone = RepoStateDir(Repo.create(tmp_path / "gone").path)
    gone.create()
    shutil.rmtree(gone.checkout)
    with contextlib.closing(ForkedProject(Repo.create(tmp_path / "shop"), tmp_path / "d")) as shop:
        shop.without_gates()
        shop.settings(hooks={"after_complete": [{"run": "touch hooked", "mode": "ask_first"}]})
        shop.plan(pr("a"))  # under the same name
        shop.run()
    ui = open_ui(project, "--all")
    page.goto(ui.url)

    assert page.locator("main h2").all_inner_texts()[:3] == [
        "Waiting for you",
        "Blocked",
        "Needs a resume",
    ]
    expect(page.locator("#repositories")).to_contain_text(f"{gone.checkout} has moved or gone")
    expect(page.locator(".tile dd")).to_contain_text(["1 of 3", "1", "2", "1"])
    expect(page.locator("#inbox")).to_contain_text("shop · Story")
    press(page, "Approve")
    wait_for(lambda: "after_complete touch hooked: ran" in hooks_of(shop))

    expect(page.locator("#stopped")).to_contain_text("its agents work on")
    expect(page.locator("#now")).to_contain_text("Add b")
    press(page, "Cancel run", page.locator("#stopped"))
    expect(page.locator("#stopped")).to_contain_text("It was cancelled")
    expect(page.locator("#now")).to_have_count(0)

    press(page, "Dismiss", page.locator("#stopped"))
    expect(page.locator("#dismissed summary")).to_have_text("Dismissed (1)")
    expect(page.locator("#stopped")).to_have_count(0)
    expect(page.locator("#blocked")).to_contain_text("This run was cancelled, and stays stopped")
    press(page, "Retry")
    expect(page.locator("#toast")).to_contain_text("stays stopped")
    expect(page.locator("#stopped")).to_be_visible()  # something new has happened to it
    assert len(project.calls()) == 2 and not run_of(project).running

    page.locator("#repositories a", has_text="shop").click()
    page.locator("#plans a", has_text="Story").click()
    expect(page.locator("header .pill")).to_contain_text("done")

    for id in "ab":
        project.agent("implement", "usual", id)
    visit(page, ui, project, "b")  # an address with no repository means the current one
    choice(page, "Redirect").click()
    page.get_by_label("New direction").fill("Keep it short")
    page.get_by_label("Tick to resume all of it: a, b").check()
    press(page, "Redirect")
    ends(project, "done")


def test_the_answer_about_a_todo_is_planned_and_run_with_no_daemon(project, ui, page):
    project.without_gates()
    project.repo.commit({"todos/export.md": "---\nautopilot: true\n---\n# Export\n"})
    project.answers("plan", "", proposal(questions=["Which format?"]), proposal(proposed("a")))
    added = add_schedule(RepoStateDir(project.path), "todos", cron="@yearly", no_merge=True)
    project.cli(*added.schedule.command(now := datetime.now(UTC), now), expect=3)

    page.goto(ui.url)
    page.get_by_label("Note").fill("CSV, please")
    press(page, "Try again")

    expect(page.locator("#inbox")).to_contain_text("Add a")  # built, and held as its schedule says
    assert "CSV, please" in project.prompt("plan", "", 2)
    [run] = plan_runs(RepoStateDir(project.path))
    wait_for(lambda: not run.running)
    assert run.spec().ending == "parked" and project.merged() == []


def hooks_of(project):
    return "\n".join(overview_of(run_of(project)).hook_lines)


def test_the_buttons_steer_a_real_agent_cli_on_gitea(page, tmp_path):
    """The model behind the CLI is a scripted server."""
    done = Answer({"summary": "Done", "declined": [], "blocked": None})
    with ModelServer() as model, hosted("gitea", tmp_path) as project:
        project.settings(agents={"claude": model.agent("claude")}, ci={"grace": 0})
        project.plan(pr("a", verification=SIGN_OFF))
        model.on("# autopilot: implement", Shell("echo hello > a.txt"), Hang())
        project.begin()
        project.until(lambda: any(isinstance(each.move, Hang) for each in model.requests))
        ui = open_ui(project)
        visit(page, ui, project)

        press(page, "Cancel run")
        project.end(expect=130)
        model.on("# autopilot: implement", done)
        press(page, "Resume run")
        ends(project, "parked")
        assert project.pull("a").state == "open"

        page.get_by_label("Note").fill("Too curt")
        press(page, "Reject")
        expect(page.locator("#blocked")).to_contain_text("Too curt")
        ends(project, "blocked")

        model.on("Say please", Shell("echo please >> a.txt"), done)
        page.get_by_label("Guidance for a").fill("Say please")
        press(page, "Retry")
        ends(project, "parked")
        assert project.landed() == []
        press(page, "Approve")
        expect(page.locator("header .pill")).to_contain_text("done")
        ends(project, "done")

        assert project.pull("a").state == "merged"
        assert project.on_main("a.txt") == "hello\nplease"
