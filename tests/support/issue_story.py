"""From a label to a closed issue, with no command typed: for the daemon, and the kill test."""

from collections import Counter

from tests.support.hosts import comment_kind
from tests.support.team import ANSWER, QUESTION


def take_part(team, number, until):
    """What a writer does on the forge. `until` lets autopilot work until a condition holds."""
    host = team.host
    until(lambda: team.told(number, QUESTION))
    assert team.plans() == []
    host.comment(number, ANSWER)

    [pull] = until(host.pulls)
    until(lambda: team.told(pull.number, "needs your approval"))
    assert team.project.landed() == [] and host.issue_state(number) == "open"
    host.comment(pull.number, "/autopilot approve")

    until(lambda: host.issue_state(number) == "closed")
    until(lambda: team.told(number, "Delivered") and team.told(pull.number, "Approved by"))
    until(lambda: team.told(pull.number, "comment]("))


def check(team, number, *, killed_calls=0):
    """There was one plan and one PR, each comment was written once, and each answer taken once."""
    project, [pull] = team.project, team.host.pulls()
    assert len(team.plans()) == 1 and project.landed() == ["a"]
    assert team.host.issue_state(number) == "closed"
    calls = Counter(project.calls())
    needed = Counter({("plan", ""): 2, ("implement", "a"): 1, ("judge", "acceptance"): 1})
    assert calls >= needed and (calls - needed).total() <= killed_calls, calls
    for place, verdict in ((number, "Answered"), (pull.number, "Approved")):
        told = team.told(place)
        kinds = Counter(map(comment_kind, told))
        # Its status, the question, and the acknowledgement of the answer.
        assert len(told) == 3 and kinds["waiting"] == kinds["command"] == 1, told
        assert team.told(place, f"): {verdict}") and team.told(place, f"{verdict} by"), told
    assert project.inbox() == []
