"""--var, for `playbook run` and `schedule add`."""

from typing import Annotated

from cyclopts import Parameter

from autopilot.core.problems import BadInput

Pairs = Annotated[list[str] | None, Parameter(json_list=False)]


def read_pairs(pairs: list[str] | None) -> dict[str, str]:
    if bad := [pair for pair in pairs or () if not pair.partition("=")[0] or "=" not in pair]:
        raise BadInput(*(f"--var {pair!r} is not NAME=VALUE" for pair in bad))
    return dict(pair.split("=", 1) for pair in pairs or ())
