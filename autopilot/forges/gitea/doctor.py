"""What `doctor` can learn about a Gitea without writing to it."""

from autopilot.core.stops import Halt
from autopilot.forges.forge import Diagnosis
from autopilot.forges.gitea.comments import Discussion
from autopilot.forges.http import Api
from autopilot.forges.remote import Remote


async def diagnose(
    api: Api, root: str, remote: Remote, discussion: Discussion, base: str
) -> list[Diagnosis]:
    found = []
    try:  # Gitea's refusals name the scope that is missing
        login = await discussion.login()
        found.append(Diagnosis(True, f"Gitea accepts the token of {login}"))
        repository = await api.get(root)
        await api.get(f"{root}/issues", {"limit": 1})
        name, may = repository["full_name"], repository["permissions"]
        faults = {
            f"{login} may not write to {name}. Give them write access": not may["push"],
            f"{name} is archived. Unarchive it": repository["archived"],
            f"{name} has pull requests turned off. Enable them in its settings": (
                not repository["has_pull_requests"]
            ),
            f"{login} cannot see who may write to {name}, so comments count only from people "
            f"who approve or request changes. Make {login} an administrator of the repository": (
                not may["admin"] and await discussion.belongs_to_organization()
            ),
            f"{name} has no branch {base}. Push it, or set `base`": not await remote.peek(base),
        }
    except Halt as halt:
        return [*found, Diagnosis(False, str(halt))]
    failures = [Diagnosis(False, text) for text, applies in faults.items() if applies]
    return found + (failures or [Diagnosis(True, f"{login} has write access to {name}")])
