"""Reading a plan folder, or a lone spec, reporting every error at once."""

import os
import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from autopilot.config.paths import clean, expand, has_remark, inside, path_error
from autopilot.config.shared_files import shared_paths
from autopilot.config.text_files import read_text
from autopilot.config.validation_errors import quoted
from autopilot.config.yaml import Document, read_yaml, salvage
from autopilot.core.claims import Claims
from autopilot.core.criteria import TESTS_KEPT, VERIFY, Criterion
from autopilot.core.graph import waves
from autopilot.core.plan import Plan, Pr, Spec, for_ordering
from autopilot.core.problems import BadInput, Problem, errors
from autopilot.core.text import one_line
from autopilot.plans import validation
from autopilot.plans.schema import MAX_PRS, PlanFile, PrEntry
from autopilot.plans.specs.placeholders import as_pattern, series_of
from autopilot.plans.specs.reader import SpecParseResult, gaps, read_spec
from autopilot.plans.titles import title_at
from autopilot.plans.todo import done_folder
from autopilot.plans.verification import names_a_file, to_criterion

PLAN_FILE = "plan.yaml"
_MANY_ATTEMPTS = 10
_FILLS_GAPS = ("files", "verification")  # a PR's keys that can give what its spec leaves out


@dataclass
class PlanParseResult:
    plan: Plan | None  # None if there is any error
    problems: list[Problem]


def read_plan(path: Path, checkout: Path, *, folder_name: str | None = None) -> PlanParseResult:
    """`path` is a plan folder, its plan.yaml or state.json, or a lone spec. Never raises.

    `folder_name` is the plan's key, for a folder that is staged somewhere else.
    """
    path = Path(os.path.abspath(path))
    try:
        if os.path.isdir(path):
            plan, problems = _read_folder(path / PLAN_FILE, checkout, folder_name or path.name)
        elif path.suffix.lower() in (".md", ".markdown"):
            plan, problems = _read_lone_spec(path, checkout, folder_name or lone_spec_key(path))
        else:
            file = path.with_name(PLAN_FILE) if path.name == "state.json" else path
            plan, problems = _read_folder(file, checkout, folder_name or path.parent.name)
    except BadInput as error:
        return PlanParseResult(None, error.problems)
    problems = list(dict.fromkeys(problems))  # PRs may share a spec
    problems.sort(key=lambda p: (p.file != PLAN_FILE, p.file or "", p.line or 0))
    return PlanParseResult(None if errors(problems) else plan, problems)


def lone_spec_key(path: Path) -> str:
    """It names the spec's branch and trailer, so a copy must be read under the original's."""
    return f"{path.parent.name}.{path.stem}"


def validation_json(parsed: PlanParseResult) -> dict[str, Any]:
    """What `validate --json` prints."""
    plan = parsed.plan or Plan(name="", key="", nodes={})
    prs = list(plan.prs.values())
    return {
        "ok": parsed.plan is not None,
        "problems": [asdict(problem) for problem in parsed.problems],
        "waves": waves(plan.prs_for_ordering),
        "requirements": {
            each.id: {"text": each.text, "check": each.check, "prs": plan.covering(each.id)}
            for each in plan.requirements
        },
        "prs": {
            pr.id: {
                "files": None if pr.files is None else list(pr.files),
                "criteria": [{"id": c.id, "type": c.type, "text": c.text} for c in pr.criteria],
            }
            for pr in prs
        },
    }


def _read_lone_spec(path: Path, checkout: Path, key: str) -> tuple[Plan, list[Problem]]:
    parsed = read_spec(read_text(path, path.name), path.name)
    spec = parsed.spec
    title = title_at(path, spec.title)
    pr = Pr(
        "pr1", f"autopilot/{_slug(key)}", title, spec, path.name, spec.files, criteria=spec.criteria
    )
    problems = parsed.problems
    if not errors(problems):
        lines = {path.name: parsed.read_lines}
        problems += gaps(spec, path.name)
        problems += validation.missing_reads([pr], lines, (checkout, path.parent))
    return Plan(name=title, key=key, nodes={pr.id: pr}), problems


def _slug(key: str) -> str:
    """Letters of any script are kept, or specs named in Chinese would all share one branch."""
    slug = re.sub(r"[^\w-]+", "-", key.lower()).strip("-")
    return slug.encode()[:200].decode(errors="ignore") or "spec"


def _read_folder(file: Path, checkout: Path, key: str) -> tuple[Plan, list[Problem]]:
    if file.name == PLAN_FILE and file.parent.is_dir() and not os.path.lexists(file):
        fix = f"add one to {quoted(file.parent.name)}, or name a single spec (.md) instead"
        raise BadInput(Problem(f"the folder has no {PLAN_FILE}; {fix}", PLAN_FILE))
    document = read_yaml(file, file.name)
    header, entries = _entries(document)
    validation.check_ids(entries, document)
    validation.check_branches(entries, document)
    validation.check_requirements(header.requirements, entries, document)
    validation.check_adoption(header.requirements, entries, document)
    ordered = validation.check_dependencies(entries, document)
    reader = _PrReader(document, file.parent, checkout)
    prs = [reader.pr(entry, n) for n, entry in enumerate(entries)]
    shared = shared_paths(checkout)
    if ordered:
        lines = {name: parsed.read_lines for name, parsed in reader.specs.items()}
        document.problems += validation.missing_reads(prs, lines, (checkout, file.parent))
        validation.warn_of_overlaps(for_ordering(prs, shared), document)
    plan = Plan(
        name=one_line(header.name or "") or key,
        key=key,
        nodes={pr.id: pr for pr in prs},
        source_todo=header.source_todo,
        issue=header.issue,
        todo_text=_todo_text(header.source_todo, checkout, document),
        requirements=header.requirements,
        notes=header.notes,
        shared=shared,
        hooks=header.hooks,
        budget_usd=header.budget_usd,
        manual_merge=header.merge == "manual",
    )
    return plan, document.problems


def _entries(document: Document) -> tuple[PlanFile, list[PrEntry]]:
    """As much of the file as fits the model, so that a typo does not hide the other errors."""
    listed = document.data.get("prs") if isinstance(document.data, dict) else None
    if isinstance(listed, list) and len(listed) > MAX_PRS:
        message = f"more than {MAX_PRS:,} PRs; split the plan"
        raise BadInput(Problem(message, document.file, document.line("prs")))
    if whole := document.validate(PlanFile):
        if not whole.prs:
            document.error("the plan has no PRs; list at least one under `prs`", "prs")
        return whole, list(whole.prs)
    entries = listed if isinstance(listed, list) else []
    return salvage(PlanFile, document.data, prs=()), [
        salvage(PrEntry, entry, id="", branch="", title="", spec="") for entry in entries
    ]


def _todo_text(source_todo: str | None, checkout: Path, document: Document) -> str:
    if not source_todo:
        return ""
    path = inside(checkout, source_todo)
    if path is None:  # its text would go into prompts, and it would be moved at the end
        cause = "is outside the repository, so it is not read; move it in, or remove the line"
    else:
        try:
            found = path if os.path.lexists(path) else done_folder(path) / path.name
            return read_text(found, source_todo)
        except BadInput as error:
            cause = f"is not read: {error.problems[0].message}"
        except OSError as error:
            cause = f"is not read: {error.strerror}; check the path"
    document.warn(f"`source_todo` {quoted(source_todo)} {cause}", "source_todo")
    return ""


@dataclass
class _PrReader:
    document: Document
    folder: Path
    checkout: Path
    specs: dict[str, SpecParseResult] = field(default_factory=dict)

    def pr(self, entry: PrEntry, n: int) -> Pr:
        name = clean(entry.spec)
        spec = self.spec(name, n)
        files = self.files(entry, n)
        series = spec.series if files is None else series_of(entry.files or ())
        files = spec.files if files is None else files
        criteria = spec.criteria + self.verification(entry, spec, n)
        describes_work = spec.text.strip() and not entry.adopt
        if describes_work and all(self.document.fits("prs", n, k) for k in _FILLS_GAPS):
            self.document.problems += gaps(replace(spec, files=files, criteria=criteria), name)
        self.check_details(entry, n)
        return Pr(
            id=entry.id,
            branch=entry.branch,
            title=one_line(entry.title, 250),
            spec=spec,
            spec_file=name,
            files=files,
            series=series,
            criteria=criteria,
            depends_on=tuple(dict.fromkeys(entry.depends_on)),
            type=entry.type,
            subagent=entry.subagent,
            size=entry.size,
            select=entry.select,
            gate=entry.gate,
            bound=entry.bound,
            adopt=entry.adopt,
            covers=tuple(dict.fromkeys(entry.covers)),
        )

    def check_details(self, entry: PrEntry, n: int) -> None:
        document = self.document
        if not one_line(entry.title) and document.fits("prs", n, "title"):
            document.error("the title is empty; say what the PR does", "prs", n, "title")
        if entry.type not in ("code", "docs"):
            document.warn(f"unknown type {quoted(entry.type)}; use code or docs", "prs", n, "type")
        if entry.gate and entry.select and entry.gate not in entry.select:
            message = f"the gate {quoted(entry.gate)} is not in `select`; add it there"
            document.warn(message, "prs", n, "gate")
        if (entry.bound.max_attempts or 0) > _MANY_ATTEMPTS:
            message = f"over {_MANY_ATTEMPTS} attempts can cost a lot; lower it, or set a budget"
            document.warn(message, "prs", n, "bound", "max_attempts")

    def spec(self, name: str, n: int) -> Spec:
        if name in self.specs:
            return self.specs[name].spec
        path = None if name.startswith(("/", "../")) else inside(self.folder, name)
        if path is None:
            message = f"the spec {quoted(name)} is outside the plan folder; move it in"
        elif not os.path.isfile(path):
            message = (
                f"the spec {quoted(name)} is not in the plan folder; write it, or fix the name"
            )
        else:
            try:
                self.specs[name] = read_spec(read_text(path, name), name)
            except BadInput as error:
                self.specs[name] = SpecParseResult(Spec(""), error.problems)
            self.document.problems += self.specs[name].problems
            return self.specs[name].spec
        if self.document.fits("prs", n, "spec"):
            self.document.error(message, "prs", n, "spec")
        return Spec("")

    def files(self, entry: PrEntry, n: int) -> Claims:
        """None if the plan does not say. Every PR changes something, so `[]` counts as that."""
        found: list[str] = []
        for k, path in enumerate(entry.files or ()):
            if message := path_error(as_pattern(path)):
                self.document.error(message, "prs", n, "files", k)
                continue
            found += expand(as_pattern(path))
            if has_remark(path):
                message = f"{quoted(path)} is read as one path; write each path alone on its line"
                self.document.warn(message, "prs", n, "files", k)
        return tuple(dict.fromkeys(found)) if entry.files else None

    def verification(self, entry: PrEntry, spec: Spec, n: int) -> tuple[Criterion, ...]:
        taken = {criterion.id: "a bullet of the spec" for criterion in spec.criteria}
        taken[VERIFY] = "the repository's `verify` command"
        taken[TESTS_KEPT] = "the guard on existing tests"
        criteria = []
        for k, each in enumerate(entry.verification):
            keys = ("prs", n, "verification", k)
            if each.id in taken:
                message = f"duplicate id {quoted(each.id)}: {taken[each.id]} has it; choose another"
                self.document.error(message, *keys, "id")
            elif invalid := validation.id_error(each.id):
                self.document.error(invalid, *keys, "id")
            taken[each.id] = "an earlier criterion"
            try:
                criteria.append(to_criterion(each, self.folder, self.checkout))
            except BadInput as error:
                self.document.error(error.problems[0].message, *keys, "rubric_ref")
                continue
            if criteria[-1].rubric == each.rubric_ref and names_a_file(each.rubric_ref):
                message = f"there is no rubric {quoted(each.rubric_ref)}; write it, or fix the name"
                self.document.warn(message, *keys, "rubric_ref")
        return tuple(criteria)
