"""What a playbook's run keeps on disk, beside the state that every run has."""

from pydantic import Field

from autopilot.core.base import Sha, Stored
from autopilot.playbooks.model import Playbook

DONE = "done"  # the word for a task whose status is `merged`
TASK_WORDS = {"merged": DONE, "implementing": "running"}


class PlaybookRunConfig(Stored):
    """playbook.json: what the run is a run of."""

    version: int = 1
    playbook: Playbook  # as last read
    file: str | None = None  # None: it is not read again
    variables: dict[str, str] = Field(default_factory=dict)
    context: str = ""  # from the hook that started it
    chain: tuple[str, ...] = ()  # the playbooks whose hooks led to it
    summons: str = ""  # tells that hook's call from every other
    start: Sha | None = None  # where its branch begins; None: at the base
