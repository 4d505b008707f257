import json
from pathlib import Path


def load():
    return json.loads((Path(__file__).parents[1] / "orders.json").read_text("utf-8"))
