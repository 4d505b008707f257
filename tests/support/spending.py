"""What `report --json` would print, without the time that starting the command takes."""

from autopilot.actions.spending import Spending, charges_of_no_run
from autopilot.actions.status import overviews
from autopilot.storage.state_paths import RepoStateDir


def spending(project):
    runs = overviews(home := RepoStateDir(project.path))
    return Spending(runs, charges_of_no_run(home, runs, 0)).document
