"""Prices a reply from the table that genai-prices bundles. It is never updated online."""

import re
from functools import cache
from typing import Any

from calibtui._core.messages import Usage
from calibtui._providers.endpoint import Endpoint

_TABLES = {
    "anthropic": "anthropic",
    "openai": "openai",
    "gemini": "google",
    "openrouter": "openrouter",
}
_SNAPSHOT = re.compile(r"-(\d{8}|\d{4}-\d\d-\d\d|latest)$")


def price(participant: str, usage: Usage) -> float | None:
    """Return the cost in US dollars at the provider's list price, or None if that is unknown."""
    found = table_entry(participant)
    if found is None:
        return None
    import genai_prices

    provider, model = found
    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    try:
        result = model.calc_price(counts, provider)
    except ValueError:  # the counts contradict each other
        return None
    rates = result.model_price
    if rates.input_mtok is None or rates.output_mtok is None:
        return 0.0 if participant.endswith(":free") else None
    return float(result.total_price)


def is_free(endpoint: Endpoint, model: str) -> bool:
    """Whether the model runs on this machine. Ollama relays its cloud models through its port."""
    return endpoint.preset.local and endpoint.loopback and not model.endswith("cloud")


@cache
def table_entry(participant: str) -> tuple[Any, Any] | None:
    """Find the table's provider and model. The first call loads the table, which is slow."""
    preset, _, name = participant.lower().partition("/")
    if preset not in _TABLES:
        return None
    from genai_prices.data import providers

    provider = next(provider for provider in providers if provider.id == _TABLES[preset])
    model = provider.find_model(name)
    # The table also matches by prefix and substring, which would give a new model an old price.
    if model is None or not {name, _SNAPSHOT.sub("", name)} & {model.id, *_names(model.match)}:
        return None
    return provider, model


def _names(clause: Any) -> set[str]:
    """Return the names that a match rule spells out in full."""
    names = {getattr(clause, kind, "").lower() for kind in ("equals", "starts_with", "contains")}
    for part in (*getattr(clause, "or_", ()), *getattr(clause, "and_", ())):
        names |= _names(part)
    return names - {""}
