"""What the words after a test command expect of it. In doubt, that is exit status 0."""

import re

from autopilot.core.criteria import FAILS, PRINTS_NOTHING, Expect
from autopilot.plans.specs.command_detection import ends_in_search, is_search

MODAL = r"(?:(?:must|should|still|now|also) )*"
_EXITS_0 = r"exit(?:s)?(?: with)?(?: (?:exit )?(?:code|status))? (?:0|zero)"
PASSES = rf"(?:pass(?:es)?|succeeds?|(?:is|be) green|通過|通过|{_EXITS_0})"
PLAINLY = r"(?: (?:cleanly|successfully|locally|(?:with no|without) (?:errors|failures)))?"
NOTHING = (
    r"(?:(?:return|print|find|show|output|produce|give|yield|report|match|ha)(?:s|es|ve)? "
    r"(?:nothing|empty|(?:no|zero) (?:match(?:es)?|hits?|results?|output|lines))"
    r"|(?:is|be|comes back) empty|no (?:matches|hits|output)|[無无](?:輸出|输出|結果|结果))"
)

_CLAUSE_END = re.compile(r"[,;()—–→\n，；（）]|\.(?: |$)|(?<!\w)-+>?(?!\w)|=>|\b(?:and|but|then)\b")
# What follows these is about the code under test: "checks that it warns and exits 2".
_DESCRIBES = re.compile(r"\b(?:that|covers?|covering|asserts?|verif(?:y|ies)|proves?|including)\b")
_NOT_NOW = re.compile(
    r"\b(?:today|currently|previously|initially|at first|beforehand|until|if|unless|otherwise"
    r"|on (?:main|master|the (?:base|old)|failure|regressions?)|before(?! \w+ing\b)"
    r"|without (?:the|this) (?:fix|change|patch|pr))\b"
)
_LEAD = (
    r"(?:(?:it|which|this|the command|both|all|each|must|should|will|still|now|also|always|is"
    r"|expect(?:s|ed)?:?|to|with|an?) )*"
)
_EXIT = (
    r"(?:(?:fails?|exits?|returns?|ends?|gives?|errors out|(?:be )?rejected) (?:with )?(?:an? )?)?"
    r"(?:exit(?:s|code)?(?: with)?(?: (?:exit )?(?:code|status))?|return code|status|code|rc)"
    r"(?: (?:is|of|must be|should be))?[ :=]*|(?:退出|結束|结束)[碼码][為为 :：]*"
)
_NUMBER = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)\b"
_STATUS = re.compile(rf"{_LEAD}(?:{_EXIT})({_NUMBER}(?: or {_NUMBER})*)")
_SUCCESS = re.compile(rf"{_LEAD}(?:{PASSES}{PLAINLY}|(?:not|does not|never) fails?)(?!\w)")
_FAILURE = re.compile(
    rf"{_LEAD}(?:(?:(?:exits?|returns?|fails?) (?:with )?(?:an? )?|{_EXIT})?non-?zero"
    r"(?: exit)?(?: (?:code|status))?(?= when| with| for| on| because|$)"
    r"|(?:does )?not exit (?:with )?0"
    r"|fails?(?= with | because |$)|exits? with an error|失敗|失败)"
)
_SOME_FAIL = re.compile(r"expects? [1-9]\d* fail")
_SILENCE = re.compile(rf"{_LEAD}{NOTHING}(?! on stderr)")
# A clause that still speaks of the command. After any other, "fails" may be said of anything.
_COMMAND_DOES = re.compile(
    rf"{_LEAD}(?:print|write|output|show|say|report|warn|list|refuse|reject|error|fail|exit|run)s?\b"
)
_ZERO = re.compile(r"\D*\b(?:0|zero|none|no)\b")
_HTTP = 100  # "returns status 200"
_FOUND_OR_NOT = Expect(exit_codes=(0, 1))


def expectation(command: str, words: str) -> tuple[Expect, bool]:
    """What the command must do, and whether the words claim more. They are in lower case."""
    clauses = _clauses(words)
    read = []
    for clause in _clauses(_DESCRIBES.split(words)[0]):
        if found := not _NOT_NOW.search(clause) and _read(command, clause):
            read.append(found)
        elif not _COMMAND_DOES.match(clause):
            break
    stated = {expect for expect, _ in read}
    more = sum(whole for _, whole in read) < len(clauses)
    if len(stated) == 1:
        return stated.pop(), more
    if Expect() not in stated and stated:  # "fails, exit code 2": the narrowest counts
        return min((e for e, _ in read), key=lambda e: len(e.exit_codes or ())), True
    counts_none = clauses and _ZERO.match(clauses[0]) and ends_in_search(command, counting=True)
    if counts_none and not stated:
        return _FOUND_OR_NOT, True  # `grep -c` exits 1 when it prints 0
    return Expect(), more or bool(stated)


def _clauses(words: str) -> list[str]:
    return [clause for part in _CLAUSE_END.split(words) if (clause := part.strip(" :。"))]


def _read(command: str, clause: str) -> tuple[Expect, bool] | None:
    """What a clause expects, and whether that is all that it says."""
    if found := _STATUS.match(clause):
        codes = {int(code) for code in found[1].split(" or ")}
        if max(codes) >= _HTTP and "exit" not in found[0]:
            return None
        if clause[found.end() :].startswith(" when"):  # this run may be that case, or may not
            codes.add(0)
        return Expect(exit_codes=tuple(sorted(codes))), found[0] == clause
    if found := _SUCCESS.match(clause):
        return Expect(), found[0] == clause
    if found := _FAILURE.match(clause):
        return FAILS, found[0] == clause
    if _SOME_FAIL.match(clause):
        return FAILS, False
    if (found := _SILENCE.match(clause)) and ends_in_search(command):
        whole = found[0] == clause and is_search(command)
        return PRINTS_NOTHING if whole else _FOUND_OR_NOT, whole
    return None
