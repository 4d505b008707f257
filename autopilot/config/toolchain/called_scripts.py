"""The text of the repository's own scripts that a command runs, to see what it really does."""

import re
from collections.abc import Iterator
from pathlib import Path

from autopilot.config.toolchain.files import as_dict, as_list, as_text, data_of, text_of

_RUNNERS = {
    "package.json": r"\b(?:npm|pnpm|yarn|bun|run-s|run-p|npm-run-all) ([^\n;&|)]*)",
    "composer.json": r"(?:\bcomposer |^@)([^\n;&|)]*)",
}
_MOVES_TO = re.compile(r"(?<![\w-])(?:cd|-C|--prefix|--cwd|--dir)[ =](\w[\w./-]*|\./[\w./-]+)")
_RUNS_NOTHING = re.compile(r"(?<!\S)(#.*|(echo|chmod|shellcheck|shfmt) [^\n;&|]*)|\$\{?\w+\}?/")
_MAKE = r"(?:\bmake|\$\(MAKE\)|\bjust)\b((?:\$\(\w+\)|[^\n;&|)])*)"


def called_scripts(command: str, folder: Path) -> str:
    """Package scripts, Makefile and justfile recipes and shell files, and those that they call."""
    found, pending = [], [(command, folder)]
    while pending:
        caller, start = pending.pop()
        for place in (start, *(start / name for name in _MOVES_TO.findall(caller))):
            for text in _called_by(caller, place):
                if text and text not in found:
                    found.append(text)
                    pending.append((text, place))
    return "\n".join(found)


def _called_by(text: str, folder: Path) -> Iterator[str]:
    for file, runner in _RUNNERS.items():
        for name in " ".join(re.findall(runner, text, re.M)).split():
            scripts = as_dict(data_of(folder / file).get("scripts"))
            if name in scripts and name != "install":
                for script in (f"pre{name}", name, f"post{name}"):
                    yield from map(as_text, as_list(scripts.get(script)))
    for arguments in re.findall(_MAKE, text):
        recipes = text_of(folder / "Makefile") or text_of(folder / "justfile")
        targets = [re.escape(word) for word in arguments.split() if not re.search("^-|=", word)]
        for target in targets or [r"\w[\w-]*"]:
            if rule := re.search(rf"^{target} *:(?!=)([^\n#]*).*((?:\n[ \t].*)*)", recipes, re.M):
                yield re.sub(r"(?m)^\s+[@-]*", "", rule[2])
                yield f"make {rule[1]}" if rule[1].strip() else ""
    # Any shell file that it names, since there are many ways to run one.
    for name in re.findall(r"[\w.][\w./-]*", _RUNS_NOTHING.sub("", text)):
        script = text_of(folder / name) if "/" in name or name.endswith(".sh") else ""
        is_shell = name.endswith(".sh") or re.match(r"#!.*sh\b", script)
        if is_shell and not name.endswith(("gradlew", "mvnw", "configure")):
            yield script
