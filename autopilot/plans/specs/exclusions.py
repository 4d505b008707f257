"""Whether a spec's words say to leave files alone, as opposed to how to change them."""

import re

TOUCH = r"(?:modif|touch|edit|chang|alter|updat|delet|creat)[a-z]*"

_PROHIBITION = (
    rf"(?:not|n['’]t|never)\W+(?:(?:to|be)\W+)*{TOUCH}"
    r"|(?:不要?|請勿|请勿|禁止)(?:修改|更動|改|動|动)"
)
_NO_CHANGES = r"no (?:changes?|edits?)(?: needed)?"
_STATE = r"un(?:touched|changed)|reference only|out of scope|off.limits|(?<=are )read.only"

# "Read-only files" are to be left alone; "Read-only mode" is a feature.
_OF_FILES = (
    r"(?:(?![ -]\w)| (?:file|path|folder|director|module|dependenc|reference|context|input|source)"
    r"| (?:for|in|by|here|and|but|the|these|from)\b)"
)
_FORBIDS = re.compile(
    rf"{_PROHIBITION}|{_NO_CHANGES}|{_STATE}|\bexcluded\b|(?:read.only|\bexclude\b){_OF_FILES}"
    r"|^\W*(?:leave|not)(?:\W*$| (?:the[ms]?e?|this|those|all|alone|as|in|intact|part|\w+ed)\b)",
    re.I,
)
_ASKS_FOR_EDITS = re.compile(
    r"\W*(?:add|change|create|delete|edit|fix|modify|move|refactor|remove|rename|rewrite"
    r"|split|update|make(?! sure| no))\b",
    re.I,
)
_EXCEPTION = re.compile(
    r"\b(?:except|other than|apart from|besides|outside|beyond|anything but|only (?:to|in))\b"
    r"(?![^(]*\)|.*(?:particular|especially|such as|including))",
    re.I,
)
# After a path, only a bare note excludes it: "do not change the API" still means to edit the file.
_NOTE = re.compile(
    r"\W*(?:(?:do|must|should|leave|keep|stays?|is)\W*)*"
    rf"(?:({_PROHIBITION})|{_NO_CHANGES}|{_STATE}|read.only)"
    r"(?: (?:it|this|this file))?[*_ ]*(?:$|[.,;)。）]|[—–-] )",
    re.I,
)
_ONE_ASPECT = re.compile(
    r"\b(?:api|behaviou?r|interface|signature|breaking|schema|test|impact|compat|export)", re.I
)


def forbids(lead_in: str) -> bool:
    """Whether the last thing said before some paths is to leave them alone."""
    sentence = re.split(r"[.;。；] ", lead_in)[-1]
    found = _FORBIDS.search(sentence)
    if not found or _ASKS_FOR_EDITS.match(sentence):
        return False
    return not _EXCEPTION.search(sentence, found.end())


def note_excludes(note: str, column: str = "") -> bool:
    """Whether what follows a path excludes it. Under `Public API`, "unchanged" does not."""
    found = _NOTE.match(note)
    return bool(found and (found[1] or not _ONE_ASPECT.search(column)))
