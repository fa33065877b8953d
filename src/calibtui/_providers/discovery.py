"""Asks a server which models it has, and tells which software it runs."""

from contextlib import suppress
from datetime import UTC, datetime

from calibtui._providers.base import ModelInfo
from calibtui._providers.dialect import DIALECTS
from calibtui._providers.endpoint import Endpoint
from calibtui._providers.failures import Failure
from calibtui._providers.json_values import Json, clean, count, dig
from calibtui._providers.transport import Transport

# OpenAI and Gemini list every kind of model together, with nothing but the name to go by.
_NOT_FOR_TEXT = ("embed", "tts", "whisper", "dall-e", "image", "moderation", "realtime", "audio")


async def models(transport: Transport, endpoint: Endpoint) -> list[ModelInfo]:
    found = [_describe(entry, endpoint) for entry in await listing(transport, endpoint)]
    if endpoint.preset.name in ("openai", "gemini"):
        return [model for model in found if not any(word in model.id for word in _NOT_FOR_TEXT)]
    return found


def service(endpoint: Endpoint, model: str) -> str:
    """Name the service whose quirks apply. Some are reached as `compat` or a user's provider."""
    kind = endpoint.preset.kind
    if kind != "compat":
        return kind
    if endpoint.host == "openrouter.ai":
        return "openrouter"
    if "gemini" in model and endpoint.url.endswith(("/v1beta/openai", "/endpoints/openapi")):
        return "gemini"
    return "deepseek" if model.startswith("deepseek-") and "/" not in model else kind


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
    """Return the context length that Ollama loaded this model with. A restart can change it."""
    with suppress(Failure):
        page = await transport.get(f"{endpoint.url.removesuffix('/v1')}/api/ps")
        loaded = dig(page, "models")
        for entry in loaded if isinstance(loaded, list) else ():
            if str(dig(entry, "name")).lower() in (model.lower(), f"{model.lower()}:latest"):
                return count(entry, "context_length") or None
    return None


async def listing(transport: Transport, endpoint: Endpoint) -> list[Json]:
    page = await DIALECTS.get(endpoint.preset.dialect).models_page(transport, endpoint)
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
