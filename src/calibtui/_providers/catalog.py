"""The providers we know by name. Cheap to import: no SDK, no HTTP client, no connection."""

import os
import re
from collections import UserDict
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import replace

from calibtui._core.registry import Registry
from calibtui._providers.variables import variable

if TYPE_CHECKING:
    from calibtui._providers.base import ModelClient
    from calibtui._providers.endpoint import Endpoint

LOCAL = "local"  # no server: the model runs in a process of ours

Dialect = Literal["messages", "responses", "chat"]

_SECRET_NAME = re.compile(
    r"(^|_)((API)?KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?|HEADERS|BASE_URL)(_|$)", re.IGNORECASE
)
_LOGIN = re.compile(r"://[^/]*@")
_OTHER_APIS = {"openai": ("chat",)} | dict.fromkeys(
    ("llamacpp", "ollama", "lmstudio", "vllm", "openrouter"), ("messages", "responses")
)


class Preset(Struct, frozen=True):
    """A provider: where its models are served, in which API, and with which key."""

    name: str  # the PROVIDER of PROVIDER/ID
    title: str
    dialect: str = "chat"  # "chat", "messages" or "responses": the name of a module in `apis`
    default_url: str = ""
    key_variables: tuple[str, ...] = ()  # the first that is set is used
    needs_key: bool = False
    local: bool = False  # its models cost nothing when they are served on this machine
    suggested: tuple[str, ...] = ()  # model ids to show before the API is asked
    like: str = ""  # for a provider that the user defined: the built-in one that it behaves like
    configured_url: str = ""  # from the user's configuration file
    # For an API that no dialect speaks: makes a client from a model's id and its endpoint.
    client: "Callable[[str, Endpoint], ModelClient] | None" = None

    @property
    def kind(self) -> str:
        return self.like or self.name

    @property
    def apis(self) -> tuple[str, ...]:
        """The APIs that its server speaks, ours first. None where an agent cannot reach it."""
        if self.client or self.name == LOCAL:
            return ()
        return tuple(dict.fromkeys([self.dialect, *_OTHER_APIS.get(self.kind, ())]))

    @property
    def url_variable(self) -> str:
        return f"{self._variable_prefix}_BASE_URL"

    @property
    def workspace_variable(self) -> str:
        return f"{self._variable_prefix}_WORKSPACE_ID"

    @property
    def _variable_prefix(self) -> str:
        return self.name.upper().replace("-", "_")

    def key_variable(self) -> str | None:
        """Return the variable that holds this provider's key, if one does."""
        return next((name for name in self.key_variables if variable(name)), None)

    def chosen_url(self, base_url: str | None = None) -> str:
        """Return the base URL as it was written, or our default. Empty when there is neither."""
        given = (base_url or "").strip() or variable(self.url_variable)
        return given or self.configured_url or self.default_url

    def readiness(self, base_url: str | None = None) -> tuple[bool, str]:
        """Return whether a request could be sent, and a short phrase that says why.

        It reads only the environment.
        """
        if self.name == LOCAL:
            installed = all(map(find_spec, ("torch", "transformers")))
            return installed, "runs on this machine" if installed else "install torch, transformers"
        if not self.chosen_url(base_url):
            return False, f"set {self.url_variable} or --base-url"
        if not self.needs_key:
            return True, "needs its server running" if self.local else "base URL set"
        if self.key_variable():
            return True, "key found"
        return False, f"set {self.key_variables[0]}"


def _local(name: str, title: str, port: int) -> Preset:
    url = f"http://127.0.0.1:{port}/v1"
    return Preset(name, title, "chat", url, (f"{name.upper()}_API_KEY",), local=True)


class Presets(UserDict[str, Preset]):
    """Providers by name: built-in and configured ones, then plug-ins, loaded on first use."""

    installed = Registry[Preset]("provider", group="calibtui.providers")

    def __missing__(self, name: str) -> Preset:
        return replace(self.installed.all()[name], name=name)

    def __contains__(self, name: object) -> bool:
        return name in self.data or name in self.installed.all()

    def __iter__(self) -> Iterator[str]:
        return iter(self.data | self.installed.all())

    def __len__(self) -> int:
        return sum(1 for _ in self)


PRESETS = Presets(
    (preset.name, preset)
    for preset in (
        Preset(
            "anthropic",
            "Anthropic",
            "messages",
            "https://api.anthropic.com",
            ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
            needs_key=True,
            suggested=("claude-haiku-5-5", "claude-sonnet-5-6", "claude-opus-5-6"),
        ),
        Preset(
            "openai",
            "OpenAI",
            "responses",
            "https://api.openai.com/v1",
            ("OPENAI_API_KEY",),
            needs_key=True,
            suggested=("gpt-6-luna", "gpt-6.1-terra", "gpt-6.2-sol", "gpt-6.3-astra"),
        ),
        Preset(
            LOCAL,
            "A Hugging Face model on this machine",
            "chat",
            "",
            (),
            local=True,
            suggested=("Qwen/Qwen3-1.7B", "HuggingFaceTB/SmolLM2-135M-Instruct"),
        ),
        Preset("compat", "OpenAI-compatible server", "chat", "", ("COMPAT_API_KEY",)),
        _local("ollama", "Ollama", 11434),
        _local("llamacpp", "llama.cpp", 8080),
        _local("vllm", "vLLM", 8000),
        _local("lmstudio", "LM Studio", 1234),
        Preset(
            "openrouter",
            "OpenRouter",
            "chat",
            "https://openrouter.ai/api/v1",
            ("OPENROUTER_API_KEY",),
            needs_key=True,
            suggested=("anthropic/claude-opus-5", "openai/gpt-6-sol"),
        ),
        Preset(
            "gemini",
            "Google Gemini",
            "chat",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
            needs_key=True,
            suggested=("gemini-3.8-flash", "gemini-3.1-pro-preview"),
        ),
    )
)


def key_variables() -> list[str]:
    return [name for preset in PRESETS.values() for name in preset.key_variables]


def environment_without_keys() -> dict[str, str]:
    """Return the environment for a program such as an editor: no key, nor anything like one."""
    keys = key_variables()
    return {
        name: value
        for name, value in os.environ.items()
        if not (name in keys or _SECRET_NAME.search(name) or _LOGIN.search(value))
    }
