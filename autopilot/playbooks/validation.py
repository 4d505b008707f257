"""The rules that a playbook must follow, beyond the shape of each value."""

import re
from collections.abc import Iterator, Sequence

from autopilot.config.paths import path_error
from autopilot.config.validation_errors import Keys, quoted, suggest
from autopilot.config.yaml import Document
from autopilot.core.graph import ancestors, dependants, find_cycle
from autopilot.playbooks.model import CREATE_PR, REFERENCE, Phase, Playbook, Task
from autopilot.playbooks.shell_values import unreachable

SLUG = re.compile(r"[a-z][a-z0-9-]{0,79}")
VARIABLE = re.compile(r"[^\W\d][\w-]*")

_VAGUE_WORDS = re.compile(
    r"\b(the|this|it|its|s|a|an|all|everything|is|are|was|has|have|been|be|should|and|when|as"
    r"|task|step|job|work(s|ed|ing)?|done|complete[ds]?|finish(ed|es)?|success(ful(ly)?)?"
    r"|succeed(s|ed)?|ok(ay)?|good|fine|looks?|ready|expected|correctly|properly)\b|\W"
)

Issue = tuple[Keys, str]  # where in the file, and the message


def says_nothing(success: str) -> bool:
    return not _VAGUE_WORDS.sub("", success.lower())


def check(playbook: Playbook, document: Document) -> None:
    errors = [*_name_errors(playbook, document), *_cycle_errors(playbook)]
    for n, task in enumerate(playbook.tasks):
        own = [*_task_errors(playbook, task), *_reference_errors(playbook, task, document, n)]
        errors += [(("tasks", n, *keys), message) for keys, message in own]
        for keys, message in _warnings(playbook, task):
            document.warn(message, "tasks", n, *keys)
    if not playbook.tasks:
        errors.append((("tasks",), "`tasks` is empty; add at least one"))
    for keys, message in errors:
        if document.fits(*keys):
            document.error(message, *keys)


def _warnings(playbook: Playbook, task: Task) -> Iterator[Issue]:
    """What is valid, but is unlikely to do what its author meant."""
    if says_nothing(task.success):
        fix = "name a file, a command that passes or a result that can be seen"
        yield ("success",), f"{quoted(task.success)} is too vague to verify; {fix}"
    if task.asks_an_agent_for_a_pr:
        cause = f"{task.name} asks for a PR, but agents are told not to push"
        yield ("prompt",), f"{cause}; give it `executor: {CREATE_PR}`"
    needs = playbook.needs(task)
    fallbacks = [name for name in needs if name in playbook.fallbacks]
    if 0 < len(fallbacks) < len(needs):
        failed = " or ".join(playbook.fallbacks[fallbacks[0]])
        cause = f"{task.name} runs only if {failed} fails, since {fallbacks[0]} is a fallback"
        yield ("depends_on",), f"{cause}; to have it run either way, depend on {failed} instead"
    if task.run_by == CREATE_PR and (beside := _not_waited_for(playbook, task)):
        cause = f"{task.name} can merge without {', '.join(beside[:5])}, and even if that fails"
        yield ("depends_on",), f"{cause}; add it to `depends_on`"


def _not_waited_for(playbook: Playbook, task: Task) -> list[str]:
    """The tasks that come neither before nor after it, except fallbacks and their dependants."""
    if task.name in playbook.fallbacks:
        return []
    leaders = task.name, *playbook.fallbacks
    before, after = ancestors(playbook.tasks, task.name), dependants(playbook.tasks, *leaders)
    ordered = {*before, *leaders, *after}
    return [name for name in playbook.by_name if name not in ordered]


def _name_errors(playbook: Playbook, document: Document) -> Iterator[Issue]:
    named: dict[Keys, str] = {("name",): playbook.name}
    lists: dict[str, Sequence[Phase | Task]] = {"phases": playbook.phases, "tasks": playbook.tasks}
    for key, entries in lists.items():
        first: dict[str, int] = {}
        for n, entry in enumerate(entries):
            named[key, n, "name"] = entry.name
            if first.setdefault(entry.name, n) != n:
                line = document.line(key, first[entry.name], "name")
                message = f"duplicate {quoted(entry.name)}, first on line {line}; rename one"
                yield (key, n, "name"), message
    for keys, name in named.items():
        if not SLUG.fullmatch(name):
            fix = "use up to 80 lowercase letters, digits and hyphens, starting with a letter"
            yield keys, f"{quoted(name)} is not kebab-case; {fix}"
    for name in playbook.variables:
        if not VARIABLE.fullmatch(name):
            yield ("variables", name), f"{quoted(name)} cannot be a variable; write it like_this"


def _task_errors(playbook: Playbook, task: Task) -> Iterator[Issue]:
    phases = [phase.name for phase in playbook.phases]
    if phases and task.phase not in phases:
        cause = f"no phase {quoted(task.phase)} is declared" if task.phase else "`phase` is missing"
        yield ("phase",), f"{cause}; {suggest(task.phase or '', phases)}"
    for n, name in enumerate(task.depends_on):
        if name not in playbook.by_name:
            fix = suggest(name, playbook.by_name)
            yield ("depends_on", n), f"there is no task {quoted(name)} to depend on; {fix}"
    if task.fallback == task.name:
        yield ("on_failure",), "a task cannot be its own fallback; write `retry`"
    elif task.fallback and task.fallback not in playbook.by_name:
        fix = suggest(task.fallback, playbook.by_name)
        yield ("on_failure",), f"there is no task {quoted(task.fallback)} to fall back on; {fix}"
    elif task.fallback in (ancestors(playbook.tasks, task.name) if task.fallback else ()):
        cause = f"{task.name} depends on its fallback, which runs only once {task.name} has failed"
        yield ("on_failure",), f"{cause}; remove the dependency, or write `retry`"
    for n, each in enumerate(task.checks):
        if each.path and (error := path_error(REFERENCE.sub("x", each.path))):
            yield ("checks", n, "path"), error
        for reference in unreachable(each.run):
            fix = f"write `NAME={reference}` before the command, and read NAME from the environment"
            yield ("checks", n, "run"), f"no value can reach a quoted here-document; {fix}"


def _reference_errors(
    playbook: Playbook, task: Task, document: Document, n: int
) -> Iterator[Issue]:
    inputs = task.input if isinstance(task.input, dict) else {}
    texts: dict[Keys, str] = {(key,): getattr(task, key) for key in ("prompt", "success", "output")}
    texts |= {("input", key): line for key, line in inputs.items() or enumerate(task.inputs)}
    for place, each in enumerate(task.checks):
        texts |= {("checks", place, key): text for key, text in each if isinstance(text, str)}
    # From the file itself, so that one with an error of its own still counts as declared.
    written = document.data.get("variables")
    variables = written if isinstance(written, dict) else playbook.variables
    for keys, text in texts.items():
        for scope, name in dict.fromkeys(REFERENCE.findall(text)):
            if scope == "variables" and name not in variables:
                fix = suggest(name, variables) if variables else "add it under `variables`"
                yield keys, f"the variable {quoted(name)} is not declared; {fix}"
            elif scope == "input" and keys[0] == "input":
                yield keys, "an input cannot refer to an input; use a variable"
            elif scope == "input" and name not in inputs and document.fits("tasks", n, "input"):
                fix = suggest(name, inputs) if inputs else f"write `input: {{{name}: VALUE}}`"
                yield keys, f"this task has no input {quoted(name)}; {fix}"


def _cycle_errors(playbook: Playbook) -> Iterator[Issue]:
    tasks = playbook.tasks
    position = {task.name: n for n, task in enumerate(tasks)}
    failing = [t.depending_on([t.fallback]) for t in tasks if t.fallback and t.fallback != t.name]
    if direct := find_cycle(tasks):
        message = f"a dependency cycle: {' → '.join(direct)}; remove one of these dependencies"
        yield ("tasks", position[direct[0]], "depends_on"), message
    if of_fallbacks := find_cycle(failing):
        message = f"a fallback cycle: {' → '.join(of_fallbacks)}; let one of them `stop`"
        yield ("tasks", position[of_fallbacks[0]], "on_failure"), message
    # Whoever waits for a task also waits for its fallbacks.
    waiting = [
        t.depending_on([id for n in playbook.needs(t) for id in (n, *playbook.fallbacks_of(n))])
        for t in tasks
    ]
    if not (direct or of_fallbacks) and (cycle := find_cycle(waiting)):
        cause = f"a cycle through a fallback: {' → '.join(cycle)}"
        yield ("tasks", position[cycle[0]], "depends_on"), f"{cause}; remove a dependency"
