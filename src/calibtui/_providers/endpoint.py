"""Resolves where requests go and with which key, and keeps that key out of messages."""

import base64
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

from calibtui._core.errors import InputError
from calibtui._core.machine import is_loopback
from calibtui._providers import trust
from calibtui._providers.catalog import PRESETS, Preset
from calibtui._providers.variables import dotenv, variable

_OPERATION = re.compile(r"/(chat/completions|responses|messages|models)$")
# Servers echo keys with the middle starred out, which no exact match would find.
_KEY_SHAPE = re.compile(r"\b(sk-|AIza|gsk_)[\w*.-]{8,}|[\w-]+\*{4,}[\w-]+")
# The SDKs add these to every request by themselves, and they often hold a gateway's key.
_SDK_HEADERS = {"messages": "ANTHROPIC_CUSTOM_HEADERS", "responses": "OPENAI_CUSTOM_HEADERS"}


@dataclass(frozen=True)
class Endpoint:
    preset: Preset
    url: str  # without credentials
    key_variable: str | None
    key: str = field(repr=False)
    login: tuple[str, str] | None = field(repr=False)
    query: dict[str, str] = field(repr=False)

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def loopback(self) -> bool:
        return is_loopback(self.host)

    @property
    def official(self) -> bool:
        """Whether this is the hosted provider's own address."""
        return self.preset.needs_key and self.url == self.preset.default_url

    def scrub(self, text: str) -> str:
        """Replace this endpoint's credentials, and anything shaped like a key, with "[key]"."""
        secrets = [self.key, *(self.login or ()), *self.query.values()]
        # A server quotes them as they were sent.
        secrets += [form(one) for one in secrets for form in (quote, quote_plus)]
        if self.login:
            secrets.append(base64.b64encode(":".join(self.login).encode()).decode())
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            # A placeholder key such as "x" must not eat the letters of other words.
            pattern = re.escape(secret) if len(secret) >= 8 else rf"\b{re.escape(secret)}\b"
            text = re.sub(pattern, "[key]", text)
        return _KEY_SHAPE.sub("[key]", text)


class Address(NamedTuple):
    url: str  # without credentials
    login: tuple[str, str] | None
    query: dict[str, str]


def resolve(preset: Preset, base_url: str | None, *, trusted: bool = False) -> Endpoint:
    """Attach a key to an address. Raises `trust.Untrusted` if the user did not choose it.

    This is the only place where a key is attached, and `base_url` may have come from anywhere.
    `trusted` is for a cluster's worker, whose coordinator has made the same check.
    """
    url, login, query = address_of(preset, base_url)
    own = is_own(preset, url, typed=bool(base_url))
    in_dotenv = _is_among(preset, url, [dotenv.get(preset.url_variable, "")])
    paired = next((name for name in preset.key_variables if name in dotenv), None)
    if in_dotenv and paired and not own:
        name: str | None = paired
        key = dotenv[paired]
        headers = _SDK_HEADERS.get(preset.dialect, "")
        at_stake = headers if os.environ.get(headers) else None
    else:
        name = at_stake = preset.key_variable()
        key = variable(name) if name else ""
    _check_key(preset, name, key, url)
    if at_stake and not (own or trusted or trust.is_trusted(preset.name, url, key)):
        raise trust.Question(preset.name, url, at_stake, in_dotenv).refusal()
    if key and own and not _is_among(preset, url, [preset.default_url, preset.configured_url]):
        trust.note_sent(preset.name, url, key)
    return Endpoint(preset, url, name, key, login, query)


def is_own(preset: Preset, url: str, *, typed: bool) -> bool:
    """Whether this is the provider's usual address, or one that the user gave for it.

    `typed` counts those from a flag or the app too.
    """
    given = [written for name, written in trust.typed if typed and name in ("", preset.name)]
    settled = preset.default_url, preset.configured_url, os.environ.get(preset.url_variable, "")
    return _is_among(preset, url, [*settled, *given])


def _is_among(preset: Preset, url: str, base_urls: Iterable[str]) -> bool:
    for written in filter(str.strip, base_urls):
        with suppress(InputError):
            if address_of(preset, written).url == url:
                return True
    return False


def address_of(preset: Preset, base_url: str | None) -> Address:
    """Validate and normalize a base URL, and split off its login and query."""
    written = preset.chosen_url(base_url)
    example = preset.default_url or "http://127.0.0.1:8080/v1"
    hint = f"Pass --base-url or set {preset.url_variable}, for example to {example}"
    if not written:
        raise InputError(f"{preset.name} models need a base URL", hint)
    try:
        if "://" not in written and is_loopback(urlsplit(f"//{written}").hostname or ""):
            written = f"http://{written}"
        parts = urlsplit(written)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        (parts.hostname or "").encode("idna")
    except ValueError:
        valid = False
    if not valid or not written.isprintable() or " " in written:
        # Not quoted: a key pasted in the wrong place looks just like this.
        raise InputError(f"The base URL for {preset.name} is not an http(s):// address", hint)
    if not (parts.hostname or "").isascii():  # it could pass for a host that the user knows
        raise InputError(
            f"The base URL for {preset.name} has a host with letters that are not ASCII",
            "If that is meant, write the host in its xn-- form.",
        )

    path = _OPERATION.sub("", parts.path.rstrip("/"))
    if preset.dialect == "messages":
        path = path.removesuffix("/v1")  # the SDK adds it
    elif not (path or preset.client) or (preset.name, path) == ("openrouter", "/api"):
        path += "/v1"
    login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
    return Address(url, login, dict(parse_qsl(parts.query)))


def without_credentials(base_url: str) -> str:
    """Strip a base URL's login and query, so that it can be shown or stored.

    It is empty if the text is no address, as when a key is pasted in its place.
    """
    try:
        address_of(PRESETS["compat"], base_url)
    except InputError:
        return ""
    return re.sub(r"^(\w+://)?[^/]*@", r"\1", re.split("[?#]", base_url.strip())[0])


def _check_key(preset: Preset, name: str | None, key: str, url: str) -> None:
    if name is None and preset.needs_key:
        aside = "" if url == preset.default_url else " (to anything, if this server checks no key)"
        raise InputError(
            f"There is no key for {preset.title}",
            f"Set {preset.key_variables[0]} in the environment or in .env{aside}.",
        )
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{name} holds a character that no key has", "Copy the key again.")
