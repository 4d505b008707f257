"""Real runs with a scripted agent, watched and steered in chromium."""

import pytest
from playwright.sync_api import expect

from autopilot.core.state import NodeState, State
from autopilot.jobs.journal import Journal
from autopilot.runs.identity import RunRef
from autopilot.storage.state_paths import RepoStateDir
from tests.support.browser import button, fits, press
from tests.support.project import PLAN, pr
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

MARKUP = "<u>{{ 7 * 7 }}</u> &amp;"
SIGN_OFF = [{"id": "legal", "type": "human", "prompt": f"Is {MARKUP} approved?"}]
PLAYBOOK = """\
name: notes
description: Draft the notes of a release.
version: "1.0"
variables: {release: ""}
tasks:
  - name: draft
    capability: implementation
    prompt: Draft the notes.
    success: draft.txt exists
    checks: [{type: file_exists, path: draft.txt}]
"""


def open_plan(page, ui):
    page.goto(ui.url)
    page.locator("#plans a").click()


def tones(page):
    return page.locator(".node").evaluate_all("all => all.map(node => node.classList[1])")


def test_the_morning_after(project, ui, page, tmp_path):
    project.settings(vetting=False, hooks={"on_error": [{"run": ["false"], "mode": "auto"}]})
    project.plan(pr("a", title=MARKUP), pr("b"), pr("c", depends_on=["b"]))
    project.agent("implement", f"echo '{MARKUP}' | tee a.txt; answer '{{\"cost_usd\": 1.25}}'", "a")
    project.agent("implement", """answer '{"blocked": "Which currency?"}'""", "b")
    project.agent("review", f"finding minor '{MARKUP}'")
    project.run(expect=1)
    project.cli("schedule", "add", PLAN, "--cron", "0 2 * * *")

    page.goto(ui.url)
    for text in ("1 of 3", "$1.25 + unknown"):
        expect(page.locator(".tiles")).to_contain_text(text)
    expect(page.locator("#blocked")).to_contain_text("Which currency?")
    expect(page.locator("#schedules")).to_contain_text(PLAN)
    expect(page.locator("#hooks")).to_contain_text("failed")

    page.locator("#plans a").click()
    expect(page.locator(".why.skipped")).to_contain_text("it depends on b")
    assert tones(page) == ["merged", "blocked", "skipped"]
    boxes = page.locator(".node rect").all()
    assert len({box.evaluate("box => getComputedStyle(box).stroke") for box in boxes}) == 3
    drawn = page.locator(".graph, .timeline").all_inner_texts()

    page.locator(".node.merged a").click()
    page.locator("#logs a", has_text="implement").click()
    for part in ("h1", "#findings", ".log", "#diff"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert page.locator("u").count() == 0
    page.set_viewport_size({"width": 360, "height": 700})
    assert fits(page)

    project.cli("report", "--html", tmp_path / "report.html")
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator(".graph, .timeline").all_inner_texts() == drawn
    assert page.locator(".bars rect.agent").count() == 2
    assert page.locator("u, script, [src], link:not([href^='data:'])").count() == 0


def test_a_run_is_watched_and_steered(project, ui, page):
    project.without_gates()
    project.plan(pr("a", verification=SIGN_OFF), pr("b"), pr("c", depends_on=["a"]))
    project.agent("implement", "echo first; await more; echo second; await never", "b")
    run = project.start("run", PLAN)
    open_plan(page, ui)
    page.locator(".lane a", has_text="Add b").click()
    expect(page.locator(".log")).to_contain_text("first")
    project.release("more")
    expect(page.locator(".log")).to_contain_text("second")

    page.go_back()
    expect(page.locator("#inbox")).to_contain_text(MARKUP)
    expect(page.locator(".why.pending")).to_contain_text("waits for a")
    press(page, "Cancel run")
    page.get_by_label("Note").fill("Too vague")
    project.finish(run, expect=130)
    expect(page.locator("#inbox")).to_contain_text("This run was cancelled, and stays stopped")
    expect(page.get_by_label("Note")).to_be_focused()  # through all those updates
    press(page, "Reject")
    expect(page.locator("#toast")).to_contain_text("stays stopped")
    expect(page.locator(".node", has_text="Add a")).to_contain_text("rejected")
    assert RunRef(RepoStateDir(project.path), PLAN).spec().ending == "cancelled"

    project.agent("implement", "usual", "b")
    press(page, "Resume run")
    expect(page.locator("#blocked")).to_contain_text("Too vague")
    expect(page.locator("header .pill")).to_contain_text("blocked")
    press(page, "Retry")
    expect(page.locator("header .pill")).to_contain_text("needs you")
    expect(button(page, "Approve")).to_be_enabled()
    page.get_by_label("Note").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("Approved. The run is resumed")
    expect(page.locator("header .pill")).to_contain_text("done")
    wait_for(lambda: not RunRef(RepoStateDir(project.path), PLAN).running)
    assert project.merged() == ["b", "a", "c"]

    ui.send_signal(2)
    expect(page.get_by_role("alert")).to_contain_text("open the new address")


def test_a_playbooks_tasks_are_done_and_never_merged(project, ui, page):
    project.repo.write({"playbooks/notes.yml": PLAYBOOK})
    project.agent("task", """usual; answer '{"summary": "Three entries"}'""")
    project.cli("playbook", "run", "playbooks/notes.yml", "--var", "release=1.2")
    open_plan(page, ui)
    expect(page.locator("h1")).to_contain_text("(release=1.2)")
    expect(page.locator(".node")).to_contain_text("draft · done")
    expect(page.locator(".legend li")).to_contain_text(["Agent", "Checks"])
    expect(page.locator("main")).not_to_contain_text("merged", ignore_case=True)
    page.locator(".node a").click()
    expect(page.locator("#output")).to_contain_text("Three entries")


def test_200_prs_on_a_phone_by_keyboard_and_in_the_dark(project, ui, page):
    """Their state and journal are made up, since running them would take minutes."""
    prs = [pr(f"pr{n}", depends_on=[f"pr{n - 20}"] if n >= 20 else []) for n in range(200)]
    project.plan(*prs)
    target = RunRef(RepoStateDir(project.path), PLAN)
    target.folder.mkdir(parents=True)
    records = {each.id: NodeState(status="merged", title="long" * 40) for each in prs}
    target.own_state_file.write_text(State(status="done", prs=records).model_dump_json())
    for id in records:
        for step in ("implement", "check", "review", "ci", "merge"):
            Journal(target.folder).write(id, "step", step)

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(ui.url)
    assert fits(page)
    page.locator("#plans a").click()
    expect(page.locator(".bars rect.ci")).to_have_count(200)
    assert tones(page) == ["merged"] * 200 and fits(page)

    def brightness():
        colour = page.evaluate("() => getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0])

    assert brightness() > 200
    page.emulate_media(color_scheme="dark")
    assert brightness() < 50

    page.locator(".lane a").first.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".crumbs")).to_have_text("Story / pr1")
