"""Does once, in the fork server, the loading that each start of the CLI would repeat."""

import gc
from importlib import import_module

from pydantic import BaseModel

COMMANDS = "main run status control amend inbox plan validate playbook schedule daemon"
OTHERS = "autopilot.forges.gitea.forge autopilot.forges.github.forge httpcore tests.support.dying"
OTHERS += " autopilot.actions.comments.listening autopilot.forges.github.tracker"
OTHERS += " autopilot.plans.delivery.amend autopilot.agents.command autopilot.plans.revert.workflow"


def build(model):
    for subclass in model.__subclasses__():
        if subclass.__module__.startswith("autopilot."):
            subclass.model_rebuild()
        build(subclass)


for name in [*(f"autopilot.cli.{command}" for command in COMMANDS.split()), *OTHERS.split()]:
    import_module(name)
build(BaseModel)
gc.freeze()
