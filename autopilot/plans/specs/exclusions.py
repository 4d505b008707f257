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
# What may follow a prohibition and take part of it back.
_BUT = re.compile(
    r"\b(?:except(?:ing|ion)?|other than|(?:apart|aside) from|besides|beyond|save for|unless"
    r"|outside(?! (?:of )?(?:this|the) (?:pr|scope)))\b|除了|除非|除外|以外|之外",
    re.I,
)
_THEN_EDIT = re.compile(
    r"(?:(?:\b(?:but|only|just|then|instead|may|can)|[;,.:(—–-]) (?:do |to |you )?"
    r"(?:add|append|insert|extend|register|bump|export|import|wire|remove|delete|rename|move|update"
    r"|change|edit|fix|set|replace)(?:s|ing)?\b(?! (?:nothing|no|none|of|is|are|in|by)\b)"
    r"|\b(?:but for|only the|gains?|gets? (?:a|an|one) )"
    r"|[只僅仅但](?:需|要)?(?:新增|加|改|修改|更新))"
    r"(?![^;)]*\bPATH\b)",  # "edit `b.py` instead" is about another file
    re.I,
)
_PLAIN = re.compile(
    rf"\W*(?:(?:files?|paths|these|those|the|following|any|of|do|must|should|to|are)\W+)*"
    rf"(?:{_PROHIBITION}|{_NO_CHANGES}|{_STATE}|read.only)"
    r"(?:\W+(?:files?|paths|these|those|the|following|any|of|to|in|for|this|pr))*\W*",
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
    if not found or makes_exception(note[found.end() - 2 :]):
        return False
    return bool(found[1] or not _ONE_ASPECT.search(column))


def makes_exception(after: str) -> bool:
    """Whether the words after a prohibition allow an edit after all: "except to add the flag"."""
    return bool(_BUT.search(after) or _THEN_EDIT.search(after))


def is_plain_prohibition(lead_in: str) -> bool:
    """Like "Do not modify these files:", which leaves nothing to guess."""
    return _PLAIN.fullmatch(lead_in) is not None
