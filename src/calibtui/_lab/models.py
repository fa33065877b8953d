"""Providers and their models, and which addresses may be sent a provider's key.

Only `Models` needs a Lab. The rest reads the environment and the user's configuration.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from calibtui._core.episode import SIMULATED_PREFIX
from calibtui._core.errors import InputError
from calibtui._participants.simulated.traits import PRESETS as SIMULATIONS
from calibtui._providers import trust
from calibtui._providers.base import ModelInfo
from calibtui._providers.catalog import LOCAL, PRESETS, Preset, environment_without_keys
from calibtui._providers.endpoint import without_credentials
from calibtui._providers.trust import AskTrust, Question, Trusted

if TYPE_CHECKING:
    from calibtui._lab.lab import Lab

__all__ = [
    "LOCAL",
    "SIMULATIONS",
    "AskTrust",
    "ModelInfo",
    "Models",
    "Preset",
    "Question",
    "add_trust",
    "environment_without_keys",
    "installed_participants",
    "provider_of",
    "providers",
    "remove_trust",
    "suggested_models",
    "trusted_addresses",
    "without_credentials",
]


class Models:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab

    async def list(self, provider: str, base_url: str | None = None) -> list[ModelInfo]:
        """Ask a provider's server which models it has."""
        from calibtui._runs.runner import Setup

        return await self._lab.new_runner("models").list_models(Setup(provider, base_url))


def provider_of(participant: str) -> str:
    return participant.partition("/")[0]


def providers(*, installed: bool = True) -> dict[str, Preset]:
    """Return the providers by name. Those of installed packages are slow to find."""
    return dict(PRESETS if installed else PRESETS.data)


def installed_participants() -> list[str]:
    """Return the prefixes, other than sim, that select an installed kind of participant."""
    from calibtui._participants.registry import PARTICIPANTS

    kinds = PARTICIPANTS.all().items()
    return [name for name, kind in kinds if not kind.simulated and name not in ("model", "human")]


def suggested_models() -> list[str]:
    """Return the names that can be offered without asking any server."""
    names = [SIMULATED_PREFIX + name for name in SIMULATIONS]
    return names + [f"{name}/{one}" for name in PRESETS for one in PRESETS[name].suggested]


def trusted_addresses() -> list[Trusted]:
    return sorted(trust.trusted(), key=lambda one: (one.provider, one.url))


def add_trust(provider: str, base_url: str) -> str:
    """Let a provider's key be sent to an address from now on. Return the address as it is kept."""
    from calibtui._providers.connect import url_of

    url = url_of(provider, base_url)
    trust.add(provider, url)
    return url


def remove_trust(provider: str, base_url: str | None = None) -> list[Trusted]:
    """Withdraw trust from one of a provider's addresses, or from all. Return what was removed."""
    from calibtui._providers.connect import url_of

    # As listed first, since the provider may have left the configuration.
    removed = trust.remove(provider, base_url)
    if base_url and not removed:
        removed = trust.remove(provider, url_of(provider, base_url))
    if not removed:
        raise InputError(f"No such address is trusted for {provider}", "See `calibtui trust list`.")
    return removed
