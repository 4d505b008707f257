"""Turns the planner's answer into an amendment that has passed every check. Writes nothing."""

from dataclasses import dataclass

from autopilot.config.paths import branch_error
from autopilot.config.toolchain import guess_toolchain
from autopilot.core import amendment as rules
from autopilot.core.claims import covers, overlap
from autopilot.core.delivery import AmendedBy, AmendmentRound, ProposedAmendment
from autopilot.core.graph import dependants
from autopilot.core.plan import Plan
from autopilot.core.problems import BadInput, Problem, errors
from autopilot.core.state import NodeState, State
from autopilot.core.text import printable, start_of
from autopilot.gates.guards import by_name
from autopilot.plans.delivery.answer import AmendmentAnswer
from autopilot.plans.delivery.history import history_of
from autopilot.plans.delivery.rewrite import rewritten, text_of
from autopilot.plans.folder import Files, PlanFolder, digest, files_of
from autopilot.plans.loading import plan_problems
from autopilot.plans.planning.base_snapshot import BaseSnapshot, slug
from autopilot.plans.planning.checks import MAX_PROPOSED_PRS, spec_errors, vague_requirements
from autopilot.storage.state_paths import SETTINGS

_MAX_SPECS = 120_000  # characters, in one prompt


@dataclass(frozen=True)
class Drafter:
    folder: PlanFolder
    files: Files
    plan: Plan  # as those files give it
    state: State
    snapshot: BaseSnapshot
    by: AmendedBy

    def draft(self, answer: AmendmentAnswer, round: AmendmentRound) -> ProposedAmendment:
        """Raises BadInput with every error, for the planner to correct."""
        old, project = self.plan, self.snapshot.project
        if len(answer.prs) > MAX_PROPOSED_PRS:
            raise BadInput(f"{len(answer.prs)} PRs are proposed; the most is {MAX_PROPOSED_PRS}")
        key = slug(old.key) if branch_error(old.key) else old.key
        texts = rewritten(old, self.files, answer, self.snapshot.branch_folder(key))
        new = self._plan_with(texts)
        summary = start_of(project.secrets.mask(printable(answer.summary)).strip(), 2000)
        amendment = rules.compare(old, new, self.by, start_of(round.cause, 4000), summary)
        problems = errors(plan_problems(new, project))
        problems += map(Problem, rules.errors(old, new, amendment, self.state, round.prs))
        problems += vague_requirements(
            [r for r in answer.requirements if r.id in amendment.requirements]
        )
        for pr in new.prs.values():
            if pr.spec_file in texts or (pr.id in amendment.changed and not pr.criteria):
                problems += spec_errors(pr, list(new.prs.values()), self.snapshot, new.source_todo)
        if problems:
            raise BadInput(*problems)
        return ProposedAmendment(
            amendment=amendment,
            files=texts,
            replaces={name: digest(self.files.get(name)) for name in sorted(files_of(old))},
            needs_person=list(rules.needs_person(old, new, self.state, self._protection)),
        )

    def diff(self, proposal: ProposedAmendment) -> str:
        return "\n".join(
            rules.unified_diff(name, text_of(self.files, name), text)
            for name, text in sorted(
                proposal.files.items(), key=lambda item: item[0].endswith(".md")
            )
        )

    def for_planner(self, round: AmendmentRound) -> dict[str, object]:
        project = self.snapshot.project
        return {
            **self._shared(round.prs),
            "round": round,
            "settings": project.settings,
            "commit_style": self.snapshot.commit_style,
            "guessed": guess_toolchain(project.repo.checkout),
        }

    def for_vetting(self, proposal: ProposedAmendment) -> dict[str, object]:
        amendment, new = proposal.amendment, self._plan_with(proposal.files)
        kept = {criterion.text for pr in new.prs.values() for criterion in pr.criteria}
        touched = [*amendment.changed, *amendment.dropped]
        gone = [
            f"{id}: {criterion.text}"
            for id in touched
            for criterion in self.plan.prs[id].criteria
            if criterion.text not in kept
        ]
        diff = start_of(self.diff(proposal), _MAX_SPECS)
        return {**self._shared(touched), "amendment": amendment, "diff": diff, "gone": gone}

    def _protection(self, claim: str) -> str | None:
        """As `gates/guards.py` will read the claim, a catch-all lifts no guard."""
        if not by_name((claim,)):
            return None
        if covers((self.folder.name,), claim.rstrip("/")) or claim == self.plan.source_todo:
            return claim
        for protected in (SETTINGS, *self.snapshot.project.settings.protected):
            if covers((protected,), claim):
                return claim
            if claim not in self.snapshot.files and overlap((claim,), (protected,)):
                return protected
        return None

    def _shared(self, first: list[str]) -> dict[str, object]:
        """Where not every spec fits, those of `first` and their dependants matter most."""
        prs = self.plan.prs
        records = {id: self.state.prs.get(id, NodeState()) for id in prs}
        near = dependants(list(prs.values()), *first)
        order = sorted(prs, key=lambda id: (id not in first, id not in near, records[id].finished))
        shown, room = {}, _MAX_SPECS
        for id in order:
            history = history_of(records[id])
            if (size := len(prs[id].spec.text) + len(history)) <= room or id in first:
                shown[id], room = history, room - size
        known = {"plan": self.plan, "state": self.state, "records": records}
        return known | {"shown": shown, "by": self.by}

    def _plan_with(self, texts: dict[str, str]) -> Plan:
        written = {name: text.encode(errors="replace") for name, text in texts.items()}
        parsed = self.folder.parse(self.files | written)
        if parsed.plan is None:
            raise BadInput(*(Problem(each.message, each.file) for each in errors(parsed.problems)))
        return parsed.plan
