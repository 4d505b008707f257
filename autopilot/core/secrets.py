"""The secret values that autopilot knows of, and how they are masked and withheld from jobs."""

from collections.abc import Mapping
from dataclasses import dataclass

MASK = "***"


@dataclass(frozen=True)
class Secrets:
    values: frozenset[str] = frozenset()  # masked in logs; a diff that holds one is not published
    withheld: frozenset[str] = frozenset()  # values that no job's environment may hold
    withheld_names: frozenset[str] = frozenset()

    def mask(self, text: str) -> str:
        for value in sorted(self.values, key=len, reverse=True):
            text = text.replace(value, MASK)
        return text

    def scrub(self, environment: Mapping[str, str]) -> dict[str, str]:
        """An environment that a job may have."""
        return {
            name: value
            for name, value in environment.items()
            if name not in self.withheld_names and not any(s in value for s in self.withheld)
        }
