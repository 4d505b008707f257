import pytest

from autopilot.core.criteria import PRINTS_NOTHING, Criterion, Expect, Verdict, combine
from autopilot.core.findings import Finding, merge_findings

CRITERIA = [Criterion(id=id, type="model_judge", text=id) for id in "ab"]


@pytest.mark.parametrize(
    ("verdicts", "signal"),
    [
        ({"a": True, "b": True}, "advance"),
        ({"a": True}, "pending"),
        ({"a": True, "other": True}, "pending"),
        ({"a": False}, "iterate"),
        ({"a": True, "b": False}, "iterate"),
    ],
)
def test_verdicts_combine(verdicts, signal):
    assert combine(CRITERIA, [Verdict(id=id, passed=p) for id, p in verdicts.items()]) == signal


@pytest.mark.parametrize(
    ("expect", "ran", "passes"),
    [
        (Expect(), (0, "", "noise"), True),
        (Expect(), (1, "", ""), False),
        (Expect(exit_codes=None, contains="ok"), (3, "all ok", ""), True),
        (Expect(exit_codes=None, contains="ok"), (0, "", "ok"), False),
        (Expect(exit_codes=None, equals="0"), (1, " 0\n", ""), True),
        (Expect(exit_codes=None, equals="0"), (0, "10", ""), False),
        (PRINTS_NOTHING, (1, "", ""), True),
        (PRINTS_NOTHING, (2, "", ""), False),
        (PRINTS_NOTHING, (0, "a match", ""), False),
        (PRINTS_NOTHING, (1, "", "cd: no such folder"), False),
    ],
)
def test_what_a_command_must_do(expect, ran, passes):
    assert (expect.unmet(*ran) is None) is passes


def finding(text, **keys):
    return Finding(**{"severity": "major", "file": "a.py", "text": text, **keys})


def test_a_repeat_keeps_its_id_and_what_is_not_repeated_is_fixed():
    history = [
        finding("The loop skips the last row of the file", id="f1", status="addressed", line=3),
        finding("No test", id="f2", status="addressed"),
    ]
    raised = [finding("the loop still skips the last row of the file", line=9), finding("New")]
    statuses = {each.id: each.status for each in merge_findings(history, raised)}
    assert statuses == {"f1": "open", "f2": "fixed", "f3": "open"}


def test_the_same_words_about_another_file_are_another_finding():
    declined = finding("No test", id="f1", status="declined")
    assert [f.status for f in merge_findings([declined], [finding("No test")])] == ["declined"]
    assert [f.status for f in merge_findings([declined], [finding("No test", file="b.py")])][
        1
    ] == "open"


def test_a_minor_that_comes_back_as_a_major_holds_the_pr_back():
    noted = merge_findings([], [finding("Slow", severity="minor")])
    assert not noted[0].blocks_merge and merge_findings(noted, [finding("Slow")])[0].blocks_merge


def unchecked(name, **keys):
    return finding(f"The argument {name} is used without any check that it is not empty", **keys)


def test_two_faults_in_much_the_same_words_are_both_kept():
    a, b = unchecked("a"), unchecked("b")
    assert a.repeats(b)
    first = merge_findings([], [a, b, a])
    assert [f.text for f in first] == [a.text, b.text]

    addressed = [f.model_copy(update={"status": "addressed"}) for f in first]
    assert [f.status for f in merge_findings(addressed, [b])] == ["fixed", "open"]


def test_of_two_reviewers_who_say_the_same_the_graver_counts():
    raised = [finding("Slow", severity="minor"), finding("slow", severity="blocker")]
    for order in (raised, raised[::-1]):
        assert [(f.severity, f.status) for f in merge_findings([], order)] == [("blocker", "open")]


@pytest.mark.parametrize(
    ("before", "severity", "after"),
    [
        ("addressed", "major", "open"),
        ("fixed", "blocker", "open"),
        ("refuted", "major", "open"),
        ("declined", "blocker", "declined"),
        ("addressed", "minor", "noted"),
    ],
)
def test_a_repeat_stands_in_its_new_words(before, severity, after):
    again = unchecked("b", severity=severity)
    [found] = merge_findings([unchecked("a", id="f1", status=before)], [again])
    assert (found.status, found.severity, found.text) == (after, severity, again.text)
