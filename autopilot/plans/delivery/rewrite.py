"""Works an amendment into the text of a plan's files. A person's comments and keys stay."""

import io
import itertools
from collections import Counter
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq
from ruamel.yaml.error import YAMLError

from autopilot.config.text_files import decode, unix_lines
from autopilot.config.validation_errors import quoted
from autopilot.core.plan import Plan
from autopilot.core.problems import BadInput, Problem
from autopilot.core.text import one_line, printable
from autopilot.plans.delivery.answer import AmendedPr, AmendmentAnswer
from autopilot.plans.folder import Files
from autopilot.plans.planning.writer import stem
from autopilot.plans.reader import PLAN_FILE
from autopilot.plans.specs.reader import read_spec

Entry = dict[str, Any]


def text_of(files: Files, name: str) -> str:
    return unix_lines(decode(files[name], name)) if name in files else ""


def rewritten(plan: Plan, files: Files, answer: AmendmentAnswer, branches: str) -> dict[str, str]:
    """The new text of each file that changes. A new PR's branch goes in the folder `branches`."""
    if errors := _errors(plan, answer):
        raise BadInput(*errors)
    yaml, document = _loaded(text_of(files, PLAN_FILE))
    untouched, texts = _dumped(yaml, document), dict[str, str]()
    entries = dict(zip(plan.prs, document["prs"], strict=True))
    users = Counter(pr.spec_file for pr in plan.prs.values())
    for pr in answer.prs:
        known = plan.prs.get(pr.id)
        name = stem(pr.id, pr.slug or "")
        entry = entries[pr.id] if known else {"id": pr.id, "branch": f"{branches}/{name}"}
        _set_keys(entry, pr, plan)
        if not known:
            document["prs"].append(entry)
        spec = printable(pr.spec or "").strip()
        if spec and not (known and known.spec.text.strip() == spec):
            has_its_own = known and users[known.spec_file] == 1
            file = known.spec_file if known and has_its_own else _free_name(name, {*files, *texts})
            entry["spec"], texts[file] = file, spec + "\n"
            listed = read_spec(spec, file).spec.files
            if known and listed and listed != known.spec.files:
                entry.pop("files", None)  # it would override the new list
    for position in [n for n, id in enumerate(entries) if id in answer.drop][::-1]:
        del document["prs"][position]
    asked = tuple(each.requirement() for each in answer.requirements)
    if {each.id for each in asked}.isdisjoint(each.id for each in plan.requirements):
        asked = (*plan.requirements, *asked)  # to add one, nobody need copy out the others
    if asked != plan.requirements:
        written = dict(zip(plan.requirements, document.get("requirements") or (), strict=True))
        document["requirements"] = [
            written.get(each, each.model_dump(exclude_none=True)) for each in asked
        ]
    after = _dumped(yaml, document)
    return texts | ({PLAN_FILE: after} if after != untouched else {})


def _errors(plan: Plan, answer: AmendmentAnswer) -> list[str]:
    given = Counter([*(pr.id for pr in answer.prs), *set(answer.drop)])
    return [
        *(f"{quoted(id)} is given twice; replace it or drop it" for id in given if given[id] > 1),
        *(f"there is no PR {quoted(id)} to drop" for id in answer.drop if id not in plan.prs),
        *(
            f"{quoted(pr.id)} is new, so it needs a title and a spec"
            for pr in answer.prs
            if pr.id not in plan.prs and not (pr.title and pr.spec and pr.spec.strip())
        ),
    ]


def _set_keys(entry: Entry, pr: AmendedPr, plan: Plan) -> None:
    given = pr.model_dump(mode="json", exclude={"id", "slug", "spec"}, exclude_none=True)
    if pr.title:
        given["title"] = one_line(pr.title, 250)
    for key, value in given.items():
        now = getattr(plan.prs.get(pr.id), key, None)
        if value == (list(now) if isinstance(now, tuple) else now):
            continue
        if key in ("depends_on", "covers"):
            entry[key] = CommentedSeq(value)
            entry[key].fa.set_flow_style()
        elif value:
            entry[key] = value
        else:
            entry.pop(key, None)


def _free_name(name: str, taken: set[str]) -> str:
    names = (f"{name}.md" if n == 1 else f"{name}-{n}.md" for n in itertools.count(1))
    return next(each for each in names if each not in map(str.lower, taken))


def _loaded(text: str) -> tuple[YAML, Any]:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 100_000
    if "\n  - " in text and "\n- " not in text:
        yaml.indent(sequence=4, offset=2)
    try:
        return yaml, yaml.load(text)
    except (YAMLError, ValueError) as error:  # it reads dates and the like, which we keep as text
        cause = f"it cannot be rewritten ({one_line(str(error))}); put that value in quotes"
        raise BadInput(Problem(cause, PLAN_FILE)) from None


def _dumped(yaml: YAML, document: object) -> str:
    yaml.dump(document, text := io.StringIO())
    return text.getvalue()
