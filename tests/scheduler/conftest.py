import pytest


@pytest.fixture
def project(project):
    project.without_gates()
    return project
