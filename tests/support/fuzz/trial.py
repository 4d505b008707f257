"""One run of a scenario through the real command line, with the person at work beside it."""

import contextlib
import json
import os
import select
import time
from dataclasses import dataclass, field

import psutil

from tests.support.environment import make_home
from tests.support.forked import ForkedProject
from tests.support.fuzz import checks, scripts
from tests.support.fuzz.checkout import Checkout, Unreadable
from tests.support.fuzz.commands import NEVER_CONCURRENT
from tests.support.fuzz.person import Person
from tests.support.fuzz.scenario import PRS, Move
from tests.support.leftovers import ending_leftovers
from tests.support.project import PLAN, pr
from tests.support.repo import Repo
from tests.support.waiting import PATIENCE, wait_for

STARTS = 6  # of the run, before the person gives up
ENDINGS = {0: "done", 1: "blocked", 3: "parked"}


@dataclass
class Result:
    ending: str = "crashed"
    merges: int = 0
    broken: list = field(default_factory=list)  # (promise, how). 7 is for a crash or a hang
    commands: list = field(default_factory=list)  # (who, when, command, exit status), in order

    def __str__(self):
        faults = [f"  promise {promise}: {how}" for promise, how in self.broken]
        log = [f"    {who}: {what} ({when}) -> {code}" for who, when, what, code in self.commands]
        return "\n".join([*faults, *log])


class Crash(Exception):
    pass


def attempt(scenario, folder):
    with ending_leftovers(folder):
        return Trial(scenario, folder).run()


@contextlib.contextmanager
def _between_git_commands(run, checkout):
    """Suspends the run once none of its git commands is at work, nor a merge half done."""

    def is_idle():
        process.suspend()
        with contextlib.suppress(psutil.Error):
            children = [c for c in process.children() if c.status() != psutil.STATUS_ZOMBIE]
            busy = any(child.name() == "git" for child in children)
            if not (busy or (checkout.path / ".git/index.lock").exists()):
                return True
        process.resume()
        return False

    process = psutil.Process(run.pid)
    wait_for(is_idle)
    try:
        yield
    finally:
        process.resume()


class Trial:
    def __init__(self, scenario, folder):
        self.scenario, self.result = scenario, Result()
        repo = Repo(folder / "project")
        for made in (repo.path, folder / "tmp"):
            made.mkdir(parents=True)
        repo.git("init", "--initial-branch=main", "--template=")
        home = make_home(folder / "home")
        env = {"HOME": str(home), "TMPDIR": str(folder / "tmp")}
        self.project = project = ForkedProject(repo, folder / "desk", env)
        project.without_gates()
        project.settings(base="main", **scenario.settings)
        project.plan(
            *(
                pr(id, files=[f"src/{id}.txt", f"src/{id}-new.txt"], depends_on=needs)
                for id, needs in PRS.items()
            )
        )
        scripts.install(project, scenario)
        self.desk, self.checkout = project.desk, Checkout(repo.path, home)
        self.person = Person(self.checkout, self.desk, env, self.broke)
        self.person.set_up(scenario)
        self.accepted = set()  # the PRs whose loss the person agreed to
        self.seen = 0  # the last step of the base that the run cannot have missed

    def broke(self, promise, how):
        if (promise, how) not in self.result.broken:
            self.result.broken.append((promise, how))

    def run(self):
        try:
            with self._pipes():
                self._see_it_through()
        except Crash as crash:
            self.result.ending = "crashed"
            self.broke(7, str(crash))
        except Unreadable as error:
            self.broke(6, str(error))
        log = (self.desk / "commands").read_text().splitlines()
        self.result.commands = [tuple(line.split("\t")) for line in log]
        return self.result

    def _see_it_through(self):
        for start in range(1, STARTS + 1):
            self._mark_seen()
            status, said = self._autopilot("run", PLAN, expect=ENDINGS)
            if status == 3 and not json.loads(self._autopilot("inbox", "--json")[1]):
                raise Crash(f"the run stopped, and asks nothing:\n{said}")
            self.person.log("-", "autopilot run", status)
            self.result.ending = ENDINGS[status]
            records = json.loads(self._autopilot("status", PLAN, "--json")[1])["prs"]
            self._check(records)
            if status == 0 or start == STARTS:
                return
            self._answer(records)

    def _check(self, records):
        checkout, desk = self.checkout, self.desk
        merged = [id for id, record in records.items() if record["status"] == "merged"]
        self.result.merges = len(checks.landings(checkout))
        self.person.look()
        found = [
            (3, checks.untested_trees(checkout, desk)),
            (4, checks.missing_dependencies(checkout, self.accepted)),
            (6, checks.foreign_edits(checkout, desk)),
            (6, checks.moved_branches(checkout)),
            (6, checks.lost_work(checkout, desk)),
            (6, checks.damage(checkout)),
        ]
        if self.result.ending == "done":
            found.insert(0, (4, checks.missing_merges(checkout, merged, self.accepted, self.seen)))
        for promise, faults in found:
            for fault in faults:
                self.broke(promise, fault)

    def _answer(self, records):
        """Does what the inbox and the report ask for."""
        for item in json.loads(self._autopilot("inbox", "--json")[1]):
            id, question = item["node"], item["question"]
            if "your changes" in question:
                self.person.make(Move("make way"), "the inbox")
            if "the base itself fails" in question:
                self.person.make(Move("fix the base"), "the inbox")
            if "no longer on" not in question:
                self._steer(question, "approve", item["id"])
            elif self.scenario.accepts_loss:
                self.accepted.add(id)
                self._steer(question, "approve", item["id"])
            else:
                self._steer(question, "retry", PLAN, id)
        for id, record in records.items():
            if record["status"] == "blocked":
                self._steer(record["error"], "retry", PLAN, id)

    def _steer(self, why, command, *args):
        status, _ = self._autopilot(command, *args)
        self.person.log(" ".join(why.split()), f"autopilot {command}", status)

    def _autopilot(self, *args, expect=(0,)):
        """Lets the person make their moves until the command ends."""
        process, deadline = self.project.start(*args), time.monotonic() + 2 * PATIENCE
        while process.poll() is None:
            left = max(0, deadline - time.monotonic())
            ready, _, _ = select.select([self._meet, process.sentinel], [], [], left)
            if not ready:
                raise Crash(f"autopilot {args[0]} hung")
            if self._meet in ready:
                for job in os.read(self._meet, 4096).decode().split():
                    self._move_at(job, process)
        out, err = (process.log.with_suffix(end).read_text() for end in (".out", ".err"))
        if "Traceback" in out + err or process.poll() not in expect:
            raise Crash(f"autopilot {args[0]} exited with {process.poll()}:\n{out}{err}")
        return process.poll(), out + err if args[0] == "run" else out

    def _move_at(self, job, run):
        def release():
            os.write(self._waits[job], b"\n")

        for move in sorted(self.scenario.person[job], key=lambda move: move.delay is not None):
            alone = move.command in NEVER_CONCURRENT
            with _between_git_commands(run, self.checkout) if alone else contextlib.nullcontext():
                self.person.make(move, job, release)
            if move.delay is None:
                self._mark_seen()
        release()

    def _mark_seen(self):
        self.seen = len(self.checkout.steps("main")) - 1

    @contextlib.contextmanager
    def _pipes(self):
        """A job names itself in `meet`, and then waits for a line from its own pipe."""
        with contextlib.ExitStack() as opened:

            def pipe(path):
                os.mkfifo(path)
                opened.callback(os.close, descriptor := os.open(path, os.O_RDWR))
                return descriptor

            (self.desk / "waits").mkdir()
            self._meet = pipe(self.desk / "meet")
            self._waits = {job: pipe(self.desk / "waits" / job) for job in self.scenario.person}
            yield
