from autopilot.scheduler.service import systemd_service


def test_the_service_keeps_to_the_shells_cloud_without_its_keys():
    shell = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_PROFILE": "work", "AWS_SESSION_TOKEN": "secret"}

    [unit] = systemd_service(shell).files.values()

    assert "CLAUDE_CODE_USE_BEDROCK=1" in unit and "AWS_PROFILE=work" in unit
    assert "AWS_SESSION_TOKEN" not in unit
