"""Finds the model that the settings name among those that an agent offers."""

from dataclasses import dataclass
from difflib import SequenceMatcher

from autopilot.agents.acp.turn import objects
from autopilot.agents.json_extract import Json, dig, text_at
from autopilot.core.text import listed


@dataclass(frozen=True)
class ModelChoice:
    names: dict[str, str]  # by id
    current: str
    option: str | None  # its config option; None for the older `session/set_model`

    @classmethod
    def of(cls, session: Json) -> "ModelChoice":
        for option in objects(session.get("configOptions")):
            if (option.get("category") or option.get("id")) == "model":
                entries = objects(option.get("options"))
                values = [v for entry in entries for v in objects(entry.get("options", [entry]))]
                names = {text_at(value, "value"): text_at(value, "name") for value in values}
                return cls(names, text_at(option, "currentValue"), text_at(option, "id"))
        models = objects(dig(session, "models", "availableModels"))
        names = {text_at(model, "modelId"): text_at(model, "name") for model in models}
        return cls(names, text_at(session, "models", "currentModelId"), None)

    def find(self, wanted: str) -> str | None:
        """An id, or a name that only one model has."""
        if wanted in (*self.names, self.current):
            return wanted
        named = [id for id, name in self.names.items() if name.lower() == wanted.lower()]
        return named[0] if len(named) == 1 else None

    def why_not(self, wanted: str) -> str:
        if not self.names:
            return "it offers no choice of model. Remove `model`, and use its own flag in `argv`"
        # Some offer hundreds, so the likeliest come first.
        ids = sorted(self.names, key=lambda id: -SequenceMatcher(None, wanted, id).ratio())
        return f"it has no model `{wanted}`. Set `model` to one of {listed(ids, 4)}"
