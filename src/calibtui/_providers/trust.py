"""The addresses that the user has typed or trusted, and the file that keeps the trusted ones.

`endpoint.resolve` consults them before it attaches a key.
"""

import hashlib
import shlex
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
from platformdirs import user_config_path

from calibtui._core.errors import CalibError, InputError
from calibtui._files.writing import locked, write_whole

# Base URLs as typed in this process, each with its provider's name, or "" if it is for any.
typed: set[tuple[str, str]] = set()


class Trusted(Struct, frozen=True, omit_defaults=True):
    """An address that may be sent a provider's key."""

    provider: str
    url: str
    # Set where the user was never asked, but sent a key there themselves. A variable such as
    # COMPAT_API_KEY may hold another service's key tomorrow, so only that very key may go again.
    key_digest: str = ""


class Question(Struct, frozen=True):
    """Whether a provider's key may go to an address that the user did not choose."""

    provider: str
    url: str
    key_name: str
    from_dotenv: bool = False

    @property
    def source(self) -> str:
        if self.from_dotenv:
            return "this folder's .env"
        return "a study, a protocol or a stored episode"

    @property
    def text(self) -> str:
        address = urlsplit(self.url)
        return (
            f"{self.key_name} would be sent to {address.hostname}, at this address:\n\n"
            f"    {self.url}\n\n"
            f"It comes from {self.source}.\nWhoever runs that server could use your key."
            + "\nThe connection is not encrypted."
            * (address.scheme == "http")
        )

    def refusal(self) -> "Untrusted":
        command = shlex.join(["calibtui", "trust", "add", self.provider, self.url])
        refusal = Untrusted(
            f"{self.key_name} was not sent to {self.url}, an address from {self.source}",
            f"If you trust that server with the key, run `{command}` once.",
        )
        refusal.question = self
        return refusal


class Untrusted(InputError):
    """A key was not sent, because the user has not trusted the address."""

    question: Question | None = None


AskTrust = Callable[[Question], Awaitable[bool]]


async def refuse_unasked(question: Question) -> bool:
    """Answer no, for when nobody is there to ask."""
    return False


def note_typed(base_url: str, provider: str = "") -> None:
    """Record that the user gave this base URL, as a flag or in the app.

    Never call it for one that was read from a file or a database.
    """
    typed.add((provider, base_url))


def trust_file() -> Path:
    return user_config_path("calibtui") / "trusted.json"


def trusted() -> list[Trusted]:
    path = trust_file()
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[Trusted])
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(
            f"Cannot read the trusted addresses in {path} ({error})",
            "Fix the file, or delete it to be asked about each address again.",
        ) from None


def is_trusted(provider: str, url: str, key: str = "") -> bool:
    either = {Trusted(provider, url), Trusted(provider, url, _digest(url, key))}
    return not either.isdisjoint(trusted())


def add(provider: str, url: str) -> None:
    """Trust an address with whatever key the provider has, now or later."""
    _rewrite(lambda one: (one.provider, one.url) == (provider, url), Trusted(provider, url))


def note_sent(provider: str, url: str, key: str) -> None:
    """Remember where the user sent a key, so that resuming or forking there asks nothing."""
    with suppress(CalibError):  # at worst, they are asked then
        if not is_trusted(provider, url, key):
            sent = Trusted(provider, url, _digest(url, key))
            _rewrite(lambda one: (one.provider, one.url) == (provider, url), sent)


def remove(provider: str, url: str | None) -> list[Trusted]:
    """Withdraw trust from one of a provider's addresses, or from all. Returns what was removed."""
    return _rewrite(lambda one: one.provider == provider and url in (None, one.url))


def _rewrite(goes: Callable[[Trusted], bool], *added: Trusted) -> list[Trusted]:
    """Remove the entries that `goes` matches, and add others. Return those removed."""
    path = trust_file()
    try:
        with locked(path.with_suffix(".lock"), lambda: None):
            before = trusted()
            after = [*(one for one in before if not goes(one)), *added]
            write_whole(path, msgspec.json.format(msgspec.json.encode(after)) + b"\n")
    except OSError as error:
        raise CalibError(
            f"Cannot write {path}: {error.strerror}",
            "Make it writable, or give the address with --base-url each time.",
        ) from None
    return list(filter(goes, before))


def _digest(url: str, key: str) -> str:
    return hashlib.sha256(f"{url} {key}".encode()).hexdigest()[:16]
