"""Keeps secrets out of a job's files and out of the text of its result."""

import hashlib
import json
import os
from typing import Any

from autopilot.core.secrets import MASK, Secrets


class Masking:
    """A command's stdout must reach the verifier as printed. On disk each secret in it is
    replaced by a stand-in, which only somebody who knows the secret can turn back.
    """

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._stand_ins = {
            value: f"{MASK}[{hashlib.sha256(os.fsencode(value)).hexdigest()[:6]}]"
            for value in sorted(secrets.values, key=len, reverse=True)
        }
        # Agents print JSON, in which a secret may be escaped.
        forms = {form for value in secrets.values for form in (value, json.dumps(value)[1:-1])}
        self.masks = {os.fsencode(form): MASK.encode() for form in forms}
        self.stand_ins = {os.fsencode(v): s.encode() for v, s in self._stand_ins.items()}

    def reveal(self, text: str) -> str:
        for value, stand_in in self._stand_ins.items():
            text = text.replace(stand_in, value)
        return text

    def mask(self, data: Any) -> Any:
        """Text, or JSON data with text in it. What cannot be stored as UTF-8 is replaced too."""
        if isinstance(data, str):
            return self._secrets.mask(data).encode(errors="replace").decode()
        if isinstance(data, dict):
            return {self.mask(key): self.mask(value) for key, value in data.items()}
        return [self.mask(item) for item in data] if isinstance(data, list | tuple) else data
