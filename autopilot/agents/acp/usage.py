"""Reads the token counts of ACP agents, which do not all follow the protocol."""

from collections.abc import Iterator
from dataclasses import replace

from autopilot.agents.json_extract import Json, dig, text_at, total
from autopilot.agents.pricing import Tokens


def tokens_of(usage: object) -> Tokens | None:
    """None if it gives only a total, which has no price."""
    input, everything = total(usage, "inputTokens"), total(usage, "totalTokens")
    cached, written = total(usage, "cachedReadTokens"), total(usage, "cachedWriteTokens")
    if dig(usage, "inputTokens") is None:
        return None
    if everything - input - total(usage, "outputTokens") in (
        cached + written,
        cached + written + total(usage, "thoughtTokens"),
    ):
        input += cached + written  # as Anthropic counts, they are not part of the input
    return Tokens(input, max(0, everything - input), cached, written)


def by_model(event: Json, chosen: str) -> Iterator[tuple[str, Tokens | None]]:
    """Of a `tokens` event. `chosen` is the session's model."""
    tokens, models = tokens_of(event.get("usage")), event.get("models")
    if not (tokens and isinstance(models, list) and models):
        yield text_at(event, "model") or chosen, tokens
        return
    # Gemini CLI leaves thoughts out of its total, and splits neither them nor the cache by model.
    tokens = replace(tokens, output=tokens.output + total(event.get("usage"), "thoughtTokens"))
    sizes = [total(dig(each, "token_count"), "input_tokens", "output_tokens") for each in models]
    for each, size in zip(models, sizes, strict=True):
        yield text_at(each, "model") or chosen, tokens.times(size / (sum(sizes) or 1))
