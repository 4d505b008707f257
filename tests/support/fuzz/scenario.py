"""What a seed stands for: the repository, the plan, and who runs which command when."""

import random
from dataclasses import dataclass, field

from tests.support.fuzz import commands

PRS = {"a": [], "b": ["a"], "c": []}  # with their dependencies


@dataclass(frozen=True)
class Move:
    """A command of the person's, set off by a job."""

    command: str
    pr: str = "a"  # whose file it touches, if any
    delay: float | None = None  # the job waits for it, or else goes on this many seconds before it


@dataclass(frozen=True)
class Scenario:
    """As it stands, a careful agent and a person who does nothing."""

    branch: str = "main"  # of the checkout
    hook: bool = False
    settings: dict = field(default_factory=dict)
    broken: tuple = ()  # the PRs whose first try fails `verify`
    # By job, such as implement.a.1: its commands before and after its edit.
    agent: dict = field(default_factory=dict)
    # By job, which may also be verify.N for the Nth `verify` of the run.
    person: dict = field(default_factory=dict)
    accepts_loss: bool = False  # when asked about a merge that they dropped


def draw(seed):
    dice = random.Random(seed)
    broken = tuple(id for id in PRS if dice.random() < 0.2)
    reviewed = dice.random() < 0.15
    settings = {
        "merge": {"method": dice.choice(["squash", "squash", "merge", "rebase"])},
        "max_parallel": dice.choice([1, 3]),
        "review": {"enabled": reviewed},
    }
    if dice.random() < 0.1:
        settings["setup"] = dice.choice(commands.SETUP)
    jobs = [f"implement.{id}.1" for id in PRS] + [f"repair.{id}.1" for id in broken]
    jobs += [f"review.{id}.1" for id in PRS if reviewed]
    return Scenario(
        branch=dice.choice(["main", "main", "topic"]),
        hook=dice.random() < 0.25,
        settings=settings,
        broken=broken,
        agent={job: (_careless(dice), _careless(dice)) for job in jobs},
        person=_moves(dice, jobs + [f"verify.{n}" for n in range(1, 6)]),
        accepts_loss=dice.random() < 0.5,
    )


def _careless(dice):
    return dice.choices(list(commands.AGENT), k=dice.randint(0, 2))


def _moves(dice, jobs):
    moves = {}
    for command in dice.choices([*commands.PERSON, *commands.FAVOURED], k=dice.randint(3, 7)):
        # A merge follows a `verify` within a few tenths of a second.
        concurrent = dice.random() < 0.3 and command not in commands.NEVER_CONCURRENT
        delay = round(dice.uniform(0, 0.2), 3) if concurrent else None
        moves.setdefault(dice.choice(jobs), []).append(Move(command, dice.choice(list(PRS)), delay))
    return moves
