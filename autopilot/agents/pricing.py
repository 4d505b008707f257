"""Estimates the cost of tokens, from the `prices` setting or else from genai-prices."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass, field

from autopilot.core.settings import Price

_MILLION = 1_000_000
_SHORT_REQUEST = 30_000  # tokens of input: below every long-context rate
_UNNAMED = "a model that its CLI did not name"


@dataclass(frozen=True)
class Tokens:
    input: int = 0  # with those that were read from a cache or written to one
    output: int = 0  # with reasoning
    cached: int = 0
    cache_written: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __sub__(self, other: "Tokens") -> "Tokens":
        return Tokens(*(max(0, a - b) for a, b in zip(astuple(self), astuple(other), strict=True)))

    def times(self, share: float) -> "Tokens":
        return Tokens(*(round(count * share) for count in astuple(self)))

    @property
    def total(self) -> int:
        return self.input + self.output


@dataclass
class Meter:
    """Adds up one job's requests."""

    prices: Mapping[str, Price]
    alias: str | None = None  # the agent's `model`, under which the user may have priced it
    usd: float | None = None
    by_model: dict[str, Tokens] = field(default_factory=dict)
    unpriced_models: list[str] = field(default_factory=list)

    def add(self, model: str, tokens: Tokens, *, summed: bool = False) -> None:
        """`summed`: of several requests, so their size says nothing about the rate."""
        if not tokens.total:
            return
        self.by_model[model] = self.by_model.get(model, Tokens()) + tokens
        if (usd := self.price(model, tokens, summed=summed)) is None:
            self.miss(model)
        else:
            self.usd = round((self.usd or 0) + usd, 8)

    def miss(self, model: str) -> None:
        """Notes tokens that cannot be priced."""
        if (name := _plain(model) or _UNNAMED) not in self.unpriced_models:
            self.unpriced_models.append(name)

    @property
    def tokens(self) -> int:
        return sum(each.total for each in self.by_model.values())

    def knows(self, model: str) -> bool:
        return self.price(model, Tokens(input=1000, output=1000)) is not None

    def price(self, model: str, tokens: Tokens, *, summed: bool = False) -> float | None:
        name = _plain(model)
        names = (model, name, name.partition("/")[2], name.rpartition("/")[2], self.alias or "")
        prices = {key.lower(): price for key, price in self.prices.items()}
        if own := next(filter(None, (prices.get(each.lower()) for each in names)), None):
            cached = min(tokens.cached, tokens.input)
            cached_rate = own.input if own.cached_input is None else own.cached_input
            paid = (tokens.input - cached) * own.input + cached * cached_rate
            return (paid + tokens.output * own.output) / _MILLION
        parts = max(1, tokens.input / _SHORT_REQUEST) if summed else 1
        usd = _list_price(name, tokens.times(1 / parts)) if name else None
        return usd * parts if usd else None  # it lists some models with no price


def _plain(model: str) -> str:
    """Qwen Code adds the kind of login, as in `$runtime|openai|NAME(openai)`."""
    return re.sub(r"^.*\||\(.*\)$", "", model)


def _list_price(model: str, tokens: Tokens) -> float | None:
    """From the data in the package. It would fetch newer data only if `UpdatePrices` were used."""
    from genai_prices import Usage, calc_price  # slow to import

    cached = min(tokens.cached, tokens.input)
    usage = Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=cached,
        cache_write_tokens=min(tokens.cache_written, tokens.input - cached),
    )
    provider, _, name = model.partition("/")
    spellings = [(name, provider)] if name else []
    for name, provider_id in (*spellings, (model.rpartition("/")[2], None)):
        with suppress(LookupError, ValueError):
            return float(calc_price(usage, name, provider_id=provider_id).total_price)
    return None
