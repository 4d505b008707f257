"""Sorts the steps of one CI job into installs, checks and what is left out."""

import posixpath
import re
from dataclasses import dataclass, field
from pathlib import Path

from autopilot.config.toolchain import classify, shell
from autopilot.config.toolchain.adapt import adapt, own_environment
from autopilot.config.toolchain.called_scripts import called_scripts
from autopilot.config.toolchain.files import as_env
from autopilot.config.toolchain.model import (
    SECRET,
    WORKTREE,
    CiJob,
    Command,
    Env,
    Note,
    Step,
    Toolchain,
)
from autopilot.core.text import printable

_ALWAYS_SET = {"HOME", "PATH", "PWD", "USER", "WORKTREE", "IFS", "OSTYPE", "PIPESTATUS"}
_ONLY_FOR_CI = re.compile(
    r"\w*(COLORS?|CACHE\w*|OUTPUT_FORMAT|TELEMETRY\w*|NOLOGO|BACKTRACE|_HOME)|HOME|PATH|TERM|PIP_\w+"
    r"|UV_SYSTEM_PYTHON|UV_PYTHON|POETRY_\w+|RUSTC_WRAPPER|GOBIN|GOPATH|VIRTUAL_ENV|BUNDLE_PATH"
    r"|(?!GO111|COMPOSER_ROOT)\w*_VERSION|CARGO_INCREMENTAL|GIT_(?!AUTHOR|COMMITTER)\w+"
)
_SETS_FOR_LATER_STEPS = re.compile(r"""echo ["']?(\w+)=(.*?)["']? *>> *"?\$\{?GITHUB_ENV\}?"?""")
# Each makes an environment of its own, and might remove itself from ours.
_INSTALLS_A_MANAGER = re.compile(r"install( -\S+| pip)* [\"']?(uv|poetry|pdm|pipenv)(?![\w-])\S*$")
_SHIPPING_STEP = re.compile(r"\W*(deploy|publish|upload|release|push|notify)\b", re.I)
_SECRETS_OF_CI_TOOLS = re.compile(r"(GITHUB|GH|CODECOV|COVERALLS|TURBO|NX|NPM|SONAR|CC|GRADLE)_")
_INSTALLS_PYTHON_PACKAGES = re.compile(
    r"""\bpip[\d.]*[})"]* install|setup\.py (dev|install)""", re.I
)
_ONLY_PIP = re.compile(r"install( -\S+)* pip( -\S+)*$")


def sort_job(job: CiJob, checkout: Path) -> Toolchain:
    sorter = _Sorter(checkout)
    for step in job.steps:
        sorter.add_step(step)
    found = sorter.found
    while found.checks and found.checks[-1].kind == "prepare":
        found.checks.pop()
    found.services = dict.fromkeys(job.services, job.source) | found.services
    return found


@dataclass
class _Sorter:
    """Follows the job's shell: where it is, and what it has set."""

    checkout: Path
    found: Toolchain = field(default_factory=Toolchain)
    folder: str = "."
    exported: Env = field(default_factory=dict)  # in this shell
    for_later_steps: Env = field(default_factory=dict)
    rest_left_out: str = ""
    in_venv: bool = False  # CI has made one, and ours takes its place

    def add_step(self, step: Step) -> None:
        if not step.same_shell:
            self.folder, self.exported = step.folder, dict(self.for_later_steps)
        for statement in shell.statements(printable(step.script)):
            program = re.match(r"\$\{?(\w+)\}?(?= )", statement)  # as in `$CARGO test`
            if program and (value := (step.env | self.exported).get(program[1], "")).isalnum():
                statement = value + statement[program.end() :]
            statement = adapt(statement, self.checkout / self.folder)
            if not self._follow(statement) and (why := self._add(statement, step)):
                tests = statement if classify.is_test(statement) else ""
                self.found.left_out.append(Note(step.source, statement, why, tests))

    def _follow(self, statement: str) -> bool:
        """True if all that it does is change the shell."""
        program, *arguments = shell.words(statement) or [""]
        if program in ("cd", "pushd", "popd") and shell.is_simple(statement):
            target = arguments[0] if arguments and arguments != ["-"] else WORKTREE
            path = posixpath.join(self.folder, target)
            self.folder = posixpath.normpath(re.sub(r".*\$\{WORKTREE\}", ".", path))
        elif classify.MAKES_A_VENV.match(statement) and "\n" not in statement:
            self.in_venv = True
        elif later := _SETS_FOR_LATER_STEPS.fullmatch(statement):
            self.for_later_steps |= as_env({later[1]: later[2]})
        elif program in ("", "export") and all("=" in word for word in arguments):
            self.exported |= {m[1]: m[2] for m in shell.ASSIGNMENT.finditer(statement)}
        else:
            return False
        return True

    def _add(self, statement: str, step: Step) -> str | None:
        """Returns why not, if that is worth saying."""
        simple = shell.is_simple(statement)
        if simple and (classify.is_noise(statement) or _ONLY_PIP.search(statement)):
            return None
        if started := re.search(r"docker.compose.* up((?: [\w-]+)*)", statement):
            names = [name for name in started[1].split() if name[0] != "-"] or ["docker compose"]
            self.found.services |= dict.fromkeys(names, step.source)
        scripts = called_scripts(statement, self.checkout / self.folder)
        env = step.env | self.exported
        why = step.left_out or self.rest_left_out or self._refusal(statement, scripts, env)
        if _SHIPPING_STEP.match(step.name) and not why:
            why = classify.PUBLISHES
        if why == classify.INSTALLS_THE_BUILD and self.found.tests:
            self.rest_left_out = "it follows an install that was left out"
        if why == classify.CROSS_COMPILES:
            self.rest_left_out = why
        if why:
            return why
        kind = classify.kind_of(statement, scripts)
        secrets = [name for name, value in env.items() if SECRET in value]
        if kind == "test" and not all(map(_SECRETS_OF_CI_TOOLS.match, secrets)):
            return "it needs a secret"
        if not kind:
            return "it is not known to be a check"
        if kind != "install" and classify.cannot_fail(statement, scripts):
            return "it cannot fail"
        if kind == "install" and self.found.checks and re.search(r"(?<!-)dist\b|\.whl", statement):
            kind = "prepare"  # of what a check has built
        pip = _INSTALLS_PYTHON_PACKAGES.search(f"{statement}\n{scripts}")
        needs_venv = self.in_venv or bool(pip) or statement.startswith("maturin develop")
        env = own_environment(statement, scripts) | _usable(env, f"{statement}\n{scripts}")
        command = Command(statement, kind, step.source, self.folder, env, needs_venv)
        (self.found.installs if kind == "install" else self.found.checks).append(command)
        return None

    def _refusal(self, statement: str, scripts: str, env: Env) -> str | None:
        if re.match(r"[/~]|\.\.(/|$)|.*\$", self.folder):
            return "it runs outside the repository"
        if statement.startswith("exit"):
            return "it only reports an earlier step"
        if why := classify.why_left_out(statement):
            return why
        if why := classify.harm(scripts):
            return f"{why}, in a script that it runs"
        if classify.PIP_INSTALL.match(statement) and _INSTALLS_A_MANAGER.search(statement):
            return "install that tool yourself"
        if re.match(r"make\b.* install\b", statement) and (
            not scripts or re.search(r"PREFIX|DESTDIR|/usr|(?m:^install )", scripts, re.I)
        ):
            return classify.INSTALLS_THE_BUILD
        downloads = [note.what for note in self.found.left_out if re.match("curl|wget", note.what)]
        files = (word.removeprefix("./") for word in shell.words(statement) if "." in word[1:])
        if any(re.search(rf"[/ ]{re.escape(f)}( |$)", what) for f in files for what in downloads):
            return "it needs a download that was left out"
        read = shell.variables_read(statement) | {*re.findall(r"\$\{?(\w+)", statement)} & {*env}
        unset = read - _ALWAYS_SET - _usable(env, statement).keys()
        if any(re.search("SECRET|TOKEN|PASSWORD|KEY", name + env.get(name, "")) for name in unset):
            return "it needs a secret"
        return "it needs a value that only CI has" if unset else None


def _usable(env: Env, text: str) -> Env:
    """Without secrets, CI's own values, and settings of CI's machine that `text` does not read."""
    usable: Env = {}
    for name, value in env.items():
        known = shell.variables_read(value) <= _ALWAYS_SET | usable.keys()
        plain = "\n" not in value and not classify.why_left_out(f"A={value} true")
        wanted = value != "''" and not _ONLY_FOR_CI.fullmatch(name)
        read = re.search(rf"\$\{{?{name}\b", " ".join([text, *env.values()]))
        if known and plain and name != "PATH" and (wanted or read):
            usable[name] = printable(value)
    return usable
