"""Approximates, by shared words, which skill a host would choose for a request.

It can tell that an edit made a description less distinct. It cannot tell how a model will choose.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping

ROUTER = "tfidf-1"  # baselines name it, so any change to the scoring needs a new name

_FUNCTION_WORDS = """a about an and any are as at be but by can could do does for from has have i if
in into is it its me my of on one or our please s should so t that the their them then there these
they this those to us use was we were when will with would you your"""
_IGNORED = frozenset(_FUNCTION_WORDS.split())


def stems(text: str) -> list[str]:
    """`merge`, `merges`, `merged` and `merging` come out alike, and so do `run` and `running`."""
    words = (word for word in re.findall(r"[^\W_]+", text.lower()) if word not in _IGNORED)
    bare = (re.sub(r"(?<=\w{3})(ing|ed|es|e)$|(?<=\w\w)s$", "", word) for word in words)
    return [re.sub(r"(\w)\1$", r"\1", word) for word in bare]


class Router:
    """Picks the description with the highest TF-IDF cosine to the request."""

    def __init__(self, descriptions: Mapping[str, str]) -> None:
        counts = {name: Counter(stems(text)) for name, text in descriptions.items()}
        holders = Counter(stem for count in counts.values() for stem in count)
        self._rarity = {stem: math.log((len(counts) + 1) / n) for stem, n in holders.items()}
        self._vectors = {name: self._vector(count) for name, count in counts.items()}

    def route(self, request: str) -> str | None:
        """None if no description shares a word with it, or if the best two tie."""
        wanted = self._vector(Counter(stems(request)))
        scores = {
            name: round(sum(weight * vector.get(stem, 0) for stem, weight in wanted.items()), 9)
            for name, vector in self._vectors.items()
        }
        best = max(scores.values(), default=0)
        winners = [name for name, score in scores.items() if score == best]
        return winners[0] if best and len(winners) == 1 else None

    def _vector(self, count: Counter[str]) -> dict[str, float]:
        weights = {
            stem: (1 + math.log(n)) * self._rarity[stem]
            for stem, n in count.items()
            if stem in self._rarity
        }
        length = math.hypot(*weights.values())
        return {stem: weight / length for stem, weight in weights.items()}
