"""Codex, through `codex exec`."""

import json
import os
import re
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from autopilot.agents.adapter import Account, Billing, CliAdapter
from autopilot.agents.codex.account import billed_account, codex_billing
from autopilot.agents.codex.config import as_flags, flag_config, hides_variable, merged, user_config
from autopilot.agents.codex.errors import classify, reset_time, too_long
from autopilot.agents.codex.permissions import permission_settings, restrains
from autopilot.agents.codex.project import CONFIG, project_config, provide_project
from autopilot.agents.codex.session import last_turn
from autopilot.agents.codex.usage import SessionUsage, tokens_of
from autopilot.agents.executable import split_argv
from autopilot.agents.json_extract import Json, text_at
from autopilot.agents.pricing import Tokens
from autopilot.agents.strict_schema import strict_schema
from autopilot.core.settings import AgentSettings
from autopilot.jobs.agent_protocol import AgentCommand, Unstartable, WriteAccess
from autopilot.jobs.job import AgentReport
from autopilot.storage.atomic_write import write_atomically

_UNATTENDED = {
    "approval_policy": "never",
    "allow_login_shell": False,  # one would reset PATH, losing the project's tools
    "check_for_update_on_startup": False,
}
_SANDBOX_FLAGS = {
    *("--sandbox", "-s", "--approve-for-me"),
    *("--dangerously-bypass-approvals-and-sandbox", "--yolo"),
}
_BLOCKED_WRITE = re.compile(r"Read-only file system|Operation not permitted", re.IGNORECASE)
_NETWORK_WAITS = 3  # it would wait for ever


class CodexAdapter(CliAdapter):
    NOISE = r'^(?!\{)|^\{"type":"error"|^\{"type":"item\.\w+","item":\{"id":"\w+","type":"error"'
    FINAL = r'^\{"type":"turn\.(completed|failed)"'

    _errors = 0  # in a row
    _worked = False
    _total = Tokens()  # of the session, earlier jobs included

    @classmethod
    async def account(
        cls, agent: AgentSettings, program: tuple[str, ...], env: Mapping[str, str]
    ) -> Account | None:
        return await billed_account(program, split_argv(agent)[1], env)

    @classmethod
    def billing(cls, agent: AgentSettings, env: Mapping[str, str]) -> Billing:
        return codex_billing(agent, env)

    def launch(self, program: tuple[str, ...], worktree: Path) -> AgentCommand:
        self.note_billing()
        schema = strict_schema(self.call.request.get("schema") or {})
        schema_file = self.folder / "agent-schema.json"
        if schema:
            write_atomically(schema_file, json.dumps(schema), durable=False)
        project = project_config(self.checkout)
        config = merged(merged(user_config(self._home, self.flags), project), self._flag_config)
        settings = _UNATTENDED | provide_project(self.checkout, worktree, project)
        # Its own default searches a stored index, and opens no live page.
        settings["web_search"] = config.get("web_search", "live") if self.web_access else "disabled"
        if hides_variable(config, "GIT_CONFIG_KEY_0"):  # git would fail on the gap, in any command
            settings["shell_environment_policy.set.GIT_CONFIG_COUNT"] = "0"

        def argv(access: WriteAccess) -> tuple[str, ...]:
            return (
                *(*program, "exec", "--json", *as_flags(settings)),
                *self._sandbox_flags(access, worktree, project, config),
                *self.option(str(schema_file) if schema else None, "--output-schema"),
                *self.option(self.agent.model, "--model", "-m"),
                *self.flags,
                *(("resume", self.resume_id) if self.resume_id else ()),
                "-",
            )

        least = WriteAccess(writable=(worktree,), guarded=(self.checkout,))
        return replace(self.command(argv(least), {}, self._home), argv_with=argv)

    def _sandbox_flags(
        self, access: WriteAccess, worktree: Path, project: Json, config: Json
    ) -> tuple[str, ...]:
        given = {flag.partition("=")[0] for flag in self.flags} & _SANDBOX_FLAGS
        if given or self._flag_config.keys() & {"sandbox_mode", "default_permissions"}:
            return as_flags({"sandbox_workspace_write.network_access": True})
        if self.sandbox and not restrains(project):
            # Its own sandbox cannot always start inside ours, which confines the same writes.
            return "--sandbox", "danger-full-access"
        if self.sandbox and os.geteuid() == 0:
            raise Unstartable(
                f"the permissions in {CONFIG} need Codex's own sandbox, which root cannot start "
                "inside autopilot's; run as another user, or set `sandbox: false`"
            )
        return as_flags(permission_settings(access, self.checkout, worktree, project, config))

    @property
    def _home(self) -> Path:
        return self.state_folder("CODEX_HOME", ".codex")

    @property
    def _flag_config(self) -> Json:
        return flag_config(self.flags)

    def read(self, event: Json) -> str | None:
        match event.get("type"):
            case "thread.started":
                self.session_id = text_at(event, "thread_id")
            case "item.started" | "item.completed" if text_at(event, "item", "type") != "error":
                self.error, self._errors, self._worked = None, 0, True
                self._count_requests()
                return self._item(event.get("item"))
            case "error":  # so far only a retry or a warning
                return self._retry(text_at(event, "message"))
            case "turn.failed":
                self.error = classify(text_at(event, "error", "message"))
            case "turn.completed":
                self.finished = True
                self._total = tokens_of(event.get("usage"))
        return None

    def report(self, exit_code: int | None, stderr: str) -> AgentReport:
        turn = last_turn(self._home, self.session_id)
        self._count_requests()
        if not (self.meter.tokens or self.resumed):  # with `--ephemeral` there is no file
            self.meter.add(self.model, self._total, summed=True)
        self.tokens = self.meter.tokens
        if self.error and self.error.outcome != "crashed" and not (self.tokens or self._worked):
            self.cost_usd = 0  # its first request was turned down
        self.denied = (*turn.denials(stderr), *self.denied)
        if self.error and not self.error.retry_at:
            reset = reset_time(self.error.detail, turn.counts, turn.ended_at or time.time())
            self.error = replace(self.error, retry_at=reset)
        report = super().report(exit_code, stderr)
        if self.error and too_long(self.error.detail):
            report.session = None
        return report

    @cached_property
    def _usage(self) -> SessionUsage:
        return SessionUsage(self._home, self.session_id, self.began, self.meter)

    def _count_requests(self) -> None:
        if self.session_id and (self.began or not self.resumed):
            self._usage.catch_up()

    def _item(self, item: object) -> str:
        if text_at(item, "type") == "agent_message":
            self.text = text_at(item, "text")
        elif text_at(item, "status") == "failed":  # its sandbox leaves no other trace of a denial
            lines = text_at(item, "aggregated_output").splitlines()
            if blocked := next(filter(_BLOCKED_WRITE.search, lines), None):
                self.denied += (f"{text_at(item, 'command')[:80]}: {blocked.strip()}",)
        subjects = ("command", "text", "query", "type")
        return next(filter(None, (text_at(item, key) for key in subjects)), "")

    def _retry(self, message: str) -> str:
        self._errors += 1
        self.error = classify(message)
        offline = "waiting for network" in message and self._errors >= _NETWORK_WAITS
        refused = self.error.outcome == "refused" and self._errors >= 2
        self.hopeless = offline or refused
        return message
