import contextlib

import psutil
import pytest

from tests.support.night import processes_under


@pytest.fixture
def project(project, home):
    """Without gates. What a daemon starts outlives it, so a failed test must end that too."""
    project.without_gates()
    yield project
    project.close()
    for process in processes_under(home):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
