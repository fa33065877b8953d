"""Asking a server which models it has and what one of them can do."""

import math
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from calibtui._providers.base import ModelInfo
from calibtui._providers.endpoint import Endpoint
from calibtui._providers.failures import Failure
from calibtui._providers.jsonish import Json, clean, count, dig
from calibtui._providers.settings import Facts
from calibtui._providers.transport import Transport

# OpenAI and Gemini list every kind of model together, with nothing but the name to go by.
_NOT_FOR_TEXT = ("embed", "tts", "whisper", "dall-e", "image", "moderation", "realtime", "audio")


async def models(transport: Transport, endpoint: Endpoint) -> list[ModelInfo]:
    found = [_describe(entry, endpoint) for entry in await _listing(transport, endpoint)]
    if endpoint.preset.name in ("openai", "gemini"):
        return [model for model in found if not any(word in model.id for word in _NOT_FOR_TEXT)]
    return found


def service(endpoint: Endpoint, model: str) -> str:
    """Whose rules apply. Some services are reached as `compat`, or as a user's own provider."""
    kind = endpoint.preset.kind
    if kind != "compat":
        return kind
    if endpoint.host == "openrouter.ai":
        return "openrouter"
    if "gemini" in model and endpoint.url.endswith(("/v1beta/openai", "/endpoints/openapi")):
        return "gemini"
    return "deepseek" if model.startswith("deepseek-") and "/" not in model else kind


async def model_facts(transport: Transport, endpoint: Endpoint, model: str) -> Facts:
    if endpoint.preset.dialect == "messages":
        entry = await transport.get(f"{endpoint.url}/v1/models/{quote(model, safe='')}")
        capabilities = dig(entry, "capabilities")
        return Facts(
            reasons=dig(capabilities, "thinking", "supported"),
            schema=dig(capabilities, "structured_outputs", "supported"),
            max_tokens=count(entry, "max_tokens") or None,
            capabilities=capabilities,
        )
    if service(endpoint, model) == "openrouter":  # it drops what a model lacks, and does not say so
        for entry in await _listing(transport, endpoint):
            if entry["id"] == model and (accepted := entry.get("supported_parameters")):
                most = count(entry, "top_provider", "max_completion_tokens")
                return Facts(
                    # A limit as large as the context is never accepted beside a prompt.
                    max_tokens=most if 0 < most < count(entry, "context_length") else None,
                    tools="tools" in accepted,
                    reasons="reasoning" in accepted,
                    temperature="temperature" in accepted,
                    top_p="top_p" in accepted,
                    seed="seed" in accepted,
                    logprobs="logprobs" in accepted,
                    schema="structured_outputs" in accepted,
                    rates=_rates(entry.get("pricing")),
                )
    return Facts()


def _rates(pricing: Any) -> tuple[float, float] | None:
    try:
        read, written = float(pricing["prompt"]), float(pricing["completion"])
        cached = float(pricing.get("input_cache_write") or 0)
    except (LookupError, TypeError, ValueError):
        return None
    # A router that chooses the model itself lists -1.
    known = all(0 <= rate < math.inf for rate in (read, written, cached))
    return (max(read, cached), written) if known else None


async def drops_tools(transport: Transport, endpoint: Endpoint, model: str) -> bool:
    """Whether this is llama.cpp with a template that has no tools, which it would never report."""
    if endpoint.official or endpoint.preset.kind not in (
        "llamacpp",
        "compat",
        "anthropic",
        "openai",
    ):
        return False
    props = await transport.get(f"{endpoint.url.removesuffix('/v1')}/props", model=model)
    return dig(props, "chat_template_caps", "supports_tools") is False


async def ollama_context(transport: Transport, endpoint: Endpoint, model: str) -> int | None:
    """The context that Ollama has loaded this model with, which changes when it is restarted."""
    with suppress(Failure):
        page = await transport.get(f"{endpoint.url.removesuffix('/v1')}/api/ps")
        loaded = dig(page, "models")
        for entry in loaded if isinstance(loaded, list) else ():
            if str(dig(entry, "name")).lower() in (model.lower(), f"{model.lower()}:latest"):
                return count(entry, "context_length") or None
    return None


async def _listing(transport: Transport, endpoint: Endpoint) -> list[Json]:
    page: Any
    if endpoint.preset.dialect == "messages":
        page = await transport.get(f"{endpoint.url}/v1/models", limit="1000")
    else:
        page = await transport.get(f"{endpoint.url}/models")
    entries = page if isinstance(page, list) else dig(page, "data")
    if entries is None and dig(page, "object") == "list":  # Ollama, before any model is pulled
        return []
    if not isinstance(entries, list):
        raise Failure(404, "its answer is not a list of models")
    return [
        clean(entry)
        for entry in entries
        if isinstance(dig(entry, "id"), str) and entry.get("lifecycle") != "retired"
    ]


def _describe(entry: Json, endpoint: Endpoint) -> ModelInfo:
    name = entry["id"].removeprefix("models/") if endpoint.preset.name == "gemini" else entry["id"]
    notes = [str(entry.get("display_name") or entry.get("name") or "")]
    if entry.get("lifecycle") == "deprecated":
        notes.append("deprecated")
    if shutdown := entry.get("shutdown_date"):
        if isinstance(shutdown, int):
            shutdown = datetime.fromtimestamp(shutdown, UTC).date()
        notes.append(f"shuts down {shutdown}")
    return ModelInfo(name, ", ".join(note for note in notes if note and note != name))
