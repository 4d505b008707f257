"""The eight tools, and what each can do. Free of the SDK, since `skills check` reads it too."""

from dataclasses import dataclass
from typing import Literal

Scope = Literal["autopilot:read", "autopilot:write", "autopilot:run", "autopilot:steer"]


@dataclass(frozen=True)
class ToolInfo:
    title: str
    scope: Scope

    @property
    def read_only(self) -> bool:
        return self.scope == "autopilot:read"


TOOLS = {
    "autopilot_list": ToolInfo("List plans, playbooks and schedules", "autopilot:read"),
    "autopilot_status": ToolInfo("Show the status of plans", "autopilot:read"),
    "autopilot_history": ToolInfo("Read a run's history and logs", "autopilot:read"),
    "autopilot_validate": ToolInfo("Check a plan, spec or playbook", "autopilot:read"),
    "autopilot_save_plan": ToolInfo("Save a new plan, or an amendment", "autopilot:write"),
    "autopilot_start": ToolInfo("Start or resume a run", "autopilot:run"),
    "autopilot_schedule": ToolInfo("Add or remove a schedule", "autopilot:run"),
    "autopilot_steer": ToolInfo("Retry, skip, amend or cancel", "autopilot:steer"),
}
