"""The paths in one line of a file list, apart from the words that describe them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from autopilot.config.markdown import spans
from autopilot.config.paths import clean, path_error
from autopilot.plans.specs.exclusions import TOUCH, forbids, makes_exception, note_excludes
from autopilot.plans.specs.placeholders import as_pattern

MAX_ENTRY = 2000  # characters of a bullet that are searched for paths; the rest is description

_VERB = re.compile(rf"{TOUCH}|new|add(?:ed)?|(?:re)?(?:mov|nam|writ)[a-z]*|read|see|files?", re.I)
_JOINS = {",", "，", "、", "+", "&", "/", "and", "or", "and/or", "和", "與", "与", "及"}
_ARROWS = {"→", "->", "-->", "=>", "⇒", "⟶", "➜"}
_DASHES = {"—", "–", "-", "--"}
_LINK = re.compile(r"\[([^\[\]]+)\]\(([^()\s]*)\)")
_WORD = re.compile(
    r"-{1,2}>|=>|(?:\{[^{}]*\}|<\w+(?: \w+){1,2}>|\([\w.-]+\)(?=/)"
    r"|:(?=[\w\\/:])|(?!-{1,2}>)[^\s,;:()，、；：（）。—–→⇒])+|\S"
)
_EXTENSION = re.compile(r"(?:[\w*\]}>]\.|(?:^|/)\.)[A-Za-z{*][\w,{}*-]*$")
_WELL_KNOWN = re.compile(r"[A-Z][a-z]+file|README|LICEN[CS]E|CHANGELOG|CODEOWNERS|NOTICE|VERSION")
_PLAIN_NAME = re.compile(r"(?!(?:none|tbd|todo|etc|nothing|unknown)$)[a-z][a-z\d_-]+")
_RENAMED = re.compile(
    r"[^\w→>]*(?:(?:git )?(?:renamed?|moved?|mv)(?: it)?(?: here)? (?:from|to|as|into)"
    r"|was|formerly|previously|becomes|→|->)(?: :)?",
    re.I,
)
_ALSO_EDIT = re.compile(
    r"(?:^|[;,—–(] |\b(?:and|also|then|plus) )(?:update|edit|modify|change|create|delete|touch)$"
    r"|^(?:\( )?(?:and|plus|with|along with|as well as)(?: its| the)?(?: tests?)?(?: in)?$",
    re.I,
)
_UNDER = re.compile(r"\b(?:under|in|inside|within|relative to)\b|下", re.I)


@dataclass(frozen=True)
class Word:
    text: str
    code: bool  # it was in backticks

    @property
    def is_path(self) -> bool:
        """By its looks alone."""
        text = self.text
        if "://" in text or text.lower() in ("e.g", "i.e") or not re.search(r"[\w*]", text):
            return False
        if not self.code:
            return bool(
                _EXTENSION.search(text) or _WELL_KNOWN.fullmatch(text) or text.endswith(("/", "*"))
            )
        if re.search(r"[=|\"']|^\$[A-Z{( ]|\s-|\(\)", text):
            return False
        return bool(re.search(r"[/\\]", text) or _EXTENSION.search(text)) or bool(
            _WELL_KNOWN.fullmatch(text)
        )

    @property
    def could_be_path(self) -> bool:
        """Where a path is expected, `src` and src/api will do."""
        if self.is_path or "://" in self.text:
            return self.is_path
        if self.code:
            return re.fullmatch(r"[\w.@+*\[\]-]+", self.text) is not None
        parts = re.split(r"[/\\]", self.text)
        return len(parts) > 1 and any(parts) and not all(map(_is_filler, parts))


def words_of(text: str) -> list[Word]:
    return [word for word in _split(_LINK.sub(_link_text, text[:MAX_ENTRY])) if word.text]


def _link_text(link: re.Match[str]) -> str:
    shown = link[1]
    return shown if "`" in shown or Word(shown, False).is_path else f"`{link[2]}`"


def _split(text: str) -> Iterator[Word]:
    for piece, code in spans(text):
        for word in [piece.strip()] if code else _WORD.findall(piece):
            if not code:
                word = re.sub(r"^(\*\*?|[\"'“‘])(?![*/.])(.+?)(\*\*?|[\"'”’])\.?$", r"\2", word)
                word = re.sub(r"^\*\*(?=\w)|^[*_]+$|(?<=\w)[.!?]$", "", word)
                word = re.sub(r"\\_\\_", "__", word)
            # `a.py:12`, `a.py::name` and `a.py#L3` all name a.py
            yield Word(re.sub(r"(?<=\w)(?::\d[\d:,–-]*|::?[\w.:]+|#L\d[\dL-]*)$", "", word), code)


def _is_filler(word: str) -> bool:
    letters = word.strip("[]*_")
    return not re.search(r"\w\w", letters) or letters in _JOINS or bool(_VERB.fullmatch(letters))


def targets_of(words: list[Word], leading_only: bool) -> list[Word]:
    """The run of paths that opens an entry, after any label; else those in its first clause."""
    if len(words) == 1 and not leading_only and _PLAIN_NAME.fullmatch(words[0].text):
        return words
    for start, word in enumerate(words):
        labelled = start > 0 and words[start - 1].text in (":", "：")
        # In "Add `retry` to `client.py`", the first backticks are not the file.
        vague = start > 0 and not labelled and any(w.is_path for w in _clause(words[start:]))
        if word.is_path or (word.could_be_path and not vague and not (leading_only and word.code)):
            return _joined_paths(words, start)
        if word.code or not _is_filler(word.text):
            break
    if leading_only:
        return []
    buried = [word for word in _clause(words) if word.is_path and " " not in word.text]
    return [word for word in buried if not path_error(as_pattern(word.text))] or [
        target
        for n, word in enumerate(words[:6])
        if word.text in _DASHES and words[n + 1 : n + 2] and words[n + 1].is_path
        for target in _joined_paths(words, n + 1)  # "Tests — `tests/test_a.py`"
    ]


def _clause(words: list[Word]) -> list[Word]:
    ends = (n for n, word in enumerate(words) if not word.code and word.text in (*_DASHES, ";"))
    return words[: next(ends, len(words))]


def _joined_paths(words: list[Word], start: int) -> list[Word]:
    """Paths joined by commas, `and` or an arrow, with any asides in brackets between them."""
    found = [words[start]]
    joined, aside = "", 0
    for word in words[start + 1 :]:
        text = "" if word.code else word.text.lower()
        if text in ("(", "（", ")", "）"):
            aside += 1 if text in "(（" else -1
        elif aside > 0:
            continue
        elif text in _JOINS or text in _ARROWS or text in ("to", "renamed", "moved"):
            joined = text
        elif joined and (word.is_path or (joined in _ARROWS and "/" in word.text)):
            found.append(word)
            joined = ""
        else:
            break
    return found


def _after(words: list[Word], targets: list[Word]) -> list[Word]:
    return words[words.index(targets[-1]) + 1 :]


def other_name(words: list[Word], targets: list[Word]) -> list[Word]:
    """The far side of a rename, from what follows a path: "(renamed from `old.py`)"."""
    rest = _after(words, targets)
    n = next((n for n, word in enumerate(rest[:8]) if word.is_path), 0)
    is_rename = _RENAMED.fullmatch(_prose(rest[:n])) and not path_error(rest[n].text)
    return [rest[n]] if is_rename else []


def _prose(words: list[Word]) -> str:
    return " ".join("PATH" if w.is_path else "X" if w.code else w.text for w in words)


def excluded(words: list[Word], targets: list[Word]) -> list[Word]:
    """Those of the targets that the entry says to leave alone."""
    if forbids(_prose(words[: words.index(targets[0])])):
        return [] if makes_exception(_prose(_after(words, targets))) else targets
    found, starts, excludes = [], [words.index(target) for target in targets], False
    for start, end in reversed(list(zip(starts, [*starts[1:], len(words)], strict=True))):
        note = _prose(words[start + 1 : end])
        if end == len(words) or re.search("[(（]", note):  # else the next one's note is for both
            excludes = note_excludes(note)
        found += [words[start]] if excludes else []
    return found[::-1]


def edited_in_passing(words: list[Word], targets: list[Word]) -> list[Word]:
    """Paths in the description that it says to edit: "…, and update `b.py`"."""
    rest = _after(words, targets)
    paths = ((n, word) for n, word in enumerate(rest) if word.is_path and " " not in word.text)
    return [word for n, word in paths if _ALSO_EDIT.search(_prose(rest[max(n - 4, 0) : n]))]


def folder_of(lead_in: str) -> str:
    """`web/src/`, from "All under `web/src/`:"."""
    words = words_of(lead_in)
    paths = [word.text for word in words if word.is_path]
    if len(paths) != 1 or path_error(paths[0]) or "{" in paths[0]:
        return ""
    before = words[: next(n for n, word in enumerate(words) if word.is_path)]
    if _EXTENSION.search(paths[0]) or not _UNDER.search(" ".join(w.text for w in before[-2:])):
        return ""
    return clean(paths[0] + "/").removeprefix("./")


def goes_on_as_sentence(words: list[Word], targets: list[Word]) -> bool:
    return _prose(_after(words, targets))[:1].isalpha()
