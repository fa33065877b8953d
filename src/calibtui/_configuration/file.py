"""The user's configuration file: defaults, further providers, and the names of keys' variables."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from calibtui._files.fields import Labels
from calibtui._files.toml import Section, read_toml
from calibtui._providers.catalog import LOCAL, PRESETS, Dialect, Preset
from calibtui._providers.endpoint import address_of

_VARIABLES = {"db": "CALIBTUI_DB", "cache": "CALIBTUI_CACHE", "mirror": "CALIBTUI_MIRROR"}
_RESERVED = ("sim", "human", LOCAL)
_LIKE: dict[Dialect, str] = {"chat": "compat", "messages": "anthropic", "responses": "openai"}


def apply_configuration(path: Path) -> Section:
    """Set up its providers and folders. Its tables of options are the command line's to read."""
    top = read_toml(path)
    top.allow_only([*_VARIABLES, "providers", "defaults", "run", "game"], "the configuration")
    for key, variable in _VARIABLES.items():
        if value := top.get(key, str, ""):
            beside = value if key == "mirror" else str(path.parent / os.path.expanduser(value))  # noqa: PTH111
            os.environ.setdefault(variable, beside)
    providers = top.table("providers")
    for name in providers.values:
        if name in _RESERVED or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            hint = f"Use lower-case letters and digits, and none of {', '.join(_RESERVED)}."
            raise providers.error(name, "cannot be a provider's name", hint)
        PRESETS[name] = _provider(name, providers.table(name), PRESETS)
    return top


def _provider(name: str, table: Section, known: Mapping[str, Preset]) -> Preset:
    for secret in ("key", "api_key"):
        if secret in table:
            hint = "Put the key in the environment or in .env, and name it with key_variable."
            raise table.error(secret, "cannot be kept in this file", hint)
    built_in = known[name] if name in known and not known[name].like else None
    table.allow_only(
        ["base_url", "key_variable", "models", *["api"] * (not built_in)], "a provider"
    )
    variable, base_url = table.get("key_variable", str, ""), table.get("base_url", str, "")
    if variable and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable):
        # Not quoted: it may be the key itself.
        raise table.error("key_variable", "is not a variable's name", "Write one such as LAB_KEY.")
    changes: dict[str, Any] = (
        {"suggested": table.get("models", Labels, ())} if "models" in table else {}
    )
    if variable:
        changes |= {"key_variables": (variable,), "needs_key": True}
    if built_in is None and not base_url:
        raise table.error("base_url", "is missing", 'Write base_url = "http://HOST:PORT/v1".')
    api: Dialect = table.get("api", Dialect, "chat")
    usual = (f"{name.upper()}_API_KEY",)
    preset = built_in or Preset(name, name, api, "", usual, api != "chat", like=_LIKE[api])
    if base_url:
        with table.blaming("base_url"):
            address_of(preset, base_url)
        changes["configured_url"] = base_url
    return replace(preset, **changes)
