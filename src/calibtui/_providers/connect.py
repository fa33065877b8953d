"""Turns a participant's name into a provider."""

import asyncio
from contextlib import suppress

from calibtui._core.background import Waiter, wait_unwatched
from calibtui._core.condition import ToolMode
from calibtui._core.errors import InputError, did_you_mean, refuse_pasted_key, to_install
from calibtui._core.messages import Usage
from calibtui._providers import discovery, transport, trust
from calibtui._providers.base import ModelInfo, Provider
from calibtui._providers.catalog import LOCAL, PRESETS, Preset
from calibtui._providers.dialect import DIALECTS
from calibtui._providers.endpoint import Endpoint, address_of, is_own, resolve
from calibtui._providers.failures import Failure, explain
from calibtui._providers.plugin import PluginProvider
from calibtui._providers.prices import price
from calibtui._providers.remote import RemoteProvider, wait_scale
from calibtui._providers.text_tools import TextTools


async def connect(
    participant: str,
    *,
    base_url: str | None = None,
    tools: ToolMode = "auto",
    wait_on: Waiter = wait_unwatched,
    trusted: bool = False,
) -> Provider:
    """Create the provider for a model such as "anthropic/claude-haiku-5-5". Sends no request."""
    refuse_pasted_key(participant)
    name, slash, model = participant.partition("/")
    if not slash and name not in PRESETS:
        raise InputError(
            f"The model {participant!r} names no provider",
            f"Write it as PROVIDER/ID, with one of {', '.join(PRESETS)}.",
        )
    preset = _preset(name)
    if not model.strip() or not model.isprintable():
        example = next(iter(preset.suggested), "ID")
        raise InputError(f"{participant!r} names no model", f"Write it as {name}/{example}.")
    if name == LOCAL:
        return await _load_locally(model, tools, wait_on)
    endpoint, scale = resolve(preset, base_url, trusted=trusted), wait_scale()
    if preset.client:
        provider = PluginProvider(preset.client(model, endpoint), endpoint, model)
        return provider if tools == "native" else TextTools(provider)
    await asyncio.to_thread(price, participant, Usage())  # loads the table
    return RemoteProvider(model, endpoint, await _open(endpoint), tools, scale)


async def list_models(
    provider: str, *, base_url: str | None = None, trusted: bool = False
) -> list[ModelInfo]:
    """Ask a provider's server for its models. One try, with a short timeout."""
    if provider == LOCAL:
        _require_transformers()
        return [ModelInfo(model) for model in PRESETS[LOCAL].suggested]
    endpoint = resolve(_preset(provider), base_url, trusted=trusted)
    if endpoint.preset.client:
        return [ModelInfo(model) for model in endpoint.preset.suggested]
    client = await _open(endpoint)
    try:
        return await discovery.models(client, endpoint)
    except Failure as failure:
        raise explain(failure, endpoint) from None
    finally:
        await client.close()


def endpoint_of(participant: str, base_url: str | None) -> str:
    """Return the endpoint that `connect` would use. Empty if this machine names no server."""
    preset = _preset(participant.partition("/")[0])
    named = preset.name != LOCAL and preset.chosen_url(base_url)
    return address_of(preset, base_url).url if named else ""


def url_of(provider: str, base_url: str) -> str:
    """Return a base URL in the form in which it is stored, compared and trusted."""
    if provider == LOCAL or not base_url.strip():
        raise InputError("That names no server", "Give a provider and its base URL.")
    return address_of(_preset(provider), base_url).url


def trust_question(participant: str, base_url: str | None) -> trust.Question | None:
    """Return what the user must agree to before workers send a key of theirs to this base URL.

    None if the user chose the address, or has trusted it.
    """
    preset = _preset(participant.partition("/")[0])
    url = address_of(preset, base_url).url
    if is_own(preset, url, typed=True) or trust.is_trusted(preset.name, url):
        return None
    return trust.Question(preset.name, url, f"The workers' key for {preset.name}")


def refuse_login(participant: str, base_url: str | None) -> None:
    """Refuse a base URL that holds a login or a query, before it is sent to a worker."""
    if not base_url:
        return
    preset = _preset(participant.partition("/")[0])
    address_of(preset, base_url)  # a key pasted in its place is no address
    if any(sign in base_url for sign in "@?#"):
        raise InputError(
            f"The base URL for {preset.name} holds a login or a query, and is not sent to workers",
            f"Set {preset.url_variable} on each worker instead.",
        )


def with_own_login(participant: str, base_url: str | None) -> str | None:
    """Return None, meaning this machine's own base URL, if that names the same server.

    This machine's may hold a login, which is never sent to workers. Any other URL is returned as
    is.
    """
    if base_url:
        with suppress(InputError):
            preset = _preset(participant.partition("/")[0])
            if address_of(preset, None).url == address_of(preset, base_url).url:
                return None
    return base_url


async def _load_locally(model: str, tools: ToolMode, wait_on: Waiter) -> Provider:
    from calibtui._providers.local.provider import LocalProvider

    if tools == "native":
        raise InputError("A local model has no native tools", "Leave --tools at auto.")
    _require_transformers()
    return TextTools(await LocalProvider.open(model, wait_on))


def _require_transformers() -> None:
    if not PRESETS[LOCAL].readiness()[0]:
        raise InputError("A local model needs PyTorch and transformers", to_install("local"))


def _preset(name: str) -> Preset:
    if name not in PRESETS:
        PRESETS.installed.find(name)  # raises if it is installed but broken
        raise InputError(
            f"There is no provider {name!r}",
            f"{did_you_mean(name.lower(), PRESETS)}The providers are {', '.join(PRESETS)}.",
        )
    return PRESETS[name]


async def _open(endpoint: Endpoint) -> transport.Transport:
    try:
        return await asyncio.to_thread(DIALECTS.get(endpoint.preset.dialect).open, endpoint)
    except (OSError, ValueError, ImportError) as error:
        raise InputError(
            f"Cannot set up a client for {endpoint.url} ({endpoint.scrub(str(error))})",
            "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE.",
        ) from None
