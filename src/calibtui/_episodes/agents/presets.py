"""The agents that we know by name: how each is installed, started and pointed at the proxy."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

PLACEHOLDER_KEY = "calibtui-placeholder"
_HOLD_MS = 24 * 3600 * 1000  # an agent must outwait a pause


class Connection(NamedTuple):
    url: str  # the proxy's, without /v1
    api: str
    provider: str
    model: str


class Options(NamedTuple):
    variables: Mapping[str, str]
    arguments: Sequence[str] = ()  # straight after the program


@dataclass(frozen=True)
class AgentPreset:
    title: str
    program: str
    apis: tuple[str, ...]  # those that it can speak
    install: str
    connect: Callable[[Connection], Options]  # all that `attach` changes
    # To run it alone in a sandbox, with no telemetry, update or web. Without {prompt} among the
    # arguments, the task goes to its standard input.
    arguments: tuple[str, ...]
    variables: Mapping[str, str] = field(default_factory=dict)
    version_flag: str = "--version"
    ends_by_call: bool = False  # it stops in a tool call, whose result it never reports
    binary: str = ""  # a pattern for the program itself, in the node_modules of its npm launcher


def proxy_variables(url: str) -> dict[str, dict[str, str]]:
    """Return the variables that point the usual SDKs at the proxy, by the API that each speaks."""
    # The names that end in API_BASE are LiteLLM's.
    openai = dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{url}/v1")
    anthropic = dict.fromkeys(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"), url)
    openai["OPENAI_API_KEY"] = anthropic["ANTHROPIC_API_KEY"] = PLACEHOLDER_KEY
    return {"chat": openai, "responses": openai, "messages": anthropic}


def _claude_code(to: Connection) -> Options:
    sizes = [f"ANTHROPIC_DEFAULT_{size}_MODEL" for size in ("HAIKU", "SONNET", "OPUS")]
    models = dict.fromkeys(["ANTHROPIC_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL", *sizes], to.model)
    waits = ("API_TIMEOUT_MS", "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS")
    return Options(models | dict.fromkeys(waits, str(_HOLD_MS)))


def _codex_settings(settings: Mapping[str, object]) -> tuple[str, ...]:
    return tuple(
        word for name in settings for word in ("-c", f"{name}={json.dumps(settings[name])}")
    )


def _codex(to: Connection) -> Options:
    provider = {"name": "calibtui", "base_url": f"{to.url}/v1", "env_key": "OPENAI_API_KEY"}
    settings = {f"model_providers.calibtui.{name}": value for name, value in provider.items()}
    return Options(
        {}, _codex_settings(settings | {"model_provider": "calibtui", "model": to.model})
    )


def _opencode(to: Connection) -> Options:
    # Under its own provider's name, a hosted model keeps the settings that opencode has for it.
    known = to.provider in ("anthropic", "openai")
    name = to.provider if known else "calibtui"
    package = {"messages": "anthropic", "responses": "openai"}.get(to.api, "openai-compatible")
    provider = {
        "npm": f"@ai-sdk/{package}",
        "options": {"baseURL": f"{to.url}/v1", "apiKey": PLACEHOLDER_KEY, "timeout": False},
        "models": {to.model: {} if known else {"limit": {"context": 200_000, "output": 32_000}}},
    }
    models = dict.fromkeys(("model", "small_model"), f"{name}/{to.model}")
    settings = {**models, "enabled_providers": [name], "provider": {name: provider}}
    return Options({"OPENCODE_CONFIG_CONTENT": json.dumps(settings)})


def _mini_swe_agent(to: Connection) -> Options:
    model = f"{'anthropic' if to.api == 'messages' else 'openai'}/{to.model}"
    return Options({"MSWEA_MODEL_NAME": model, "MSWEA_COST_TRACKING": "ignore_errors"})


AGENTS = {
    "claude-code": AgentPreset(
        "Claude Code",
        "claude",
        ("messages",),
        "npm install -g @anthropic-ai/claude-code",
        _claude_code,
        ("--print", "--dangerously-skip-permissions", "--disallowedTools=WebSearch,WebFetch"),
        dict.fromkeys(
            (
                *("IS_SANDBOX", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER"),
                *("DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING"),
            ),
            "1",
        ),
        binary="**/@anthropic-ai/claude-code-linux-*/claude",
    ),
    "codex": AgentPreset(
        "Codex",
        "codex",
        ("responses",),
        "npm install -g @openai/codex",
        _codex,
        (
            *_codex_settings(
                {"web_search": "disabled", "check_for_update_on_startup": False}
                | {"analytics.enabled": False, "feedback.enabled": False, "features.plugins": False}
            ),
            *("exec", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox", "-"),
        ),
        binary="**/@openai/codex-linux-*/vendor/*/bin/codex",
    ),
    "opencode": AgentPreset(
        "opencode",
        "opencode",
        ("chat", "messages", "responses"),
        "npm install -g opencode-ai",
        _opencode,
        ("run", "--pure", "--auto", "--title", "calibtui"),
        {
            **{
                f"OPENCODE_DISABLE_{what}": "1"
                for what in (
                    "AUTOUPDATE",
                    "MODELS_FETCH",
                    "LSP_DOWNLOAD",
                    "DEFAULT_PLUGINS",
                    "SHARE",
                )
            },
            "OPENCODE_PERMISSION": json.dumps({"webfetch": "deny", "websearch": "deny"}),
            "npm_config_offline": "true",
        },
        binary="**/opencode-linux-*/bin/opencode",
    ),
    "mini-swe-agent": AgentPreset(
        "mini-swe-agent",
        "mini",
        ("chat", "messages"),
        "uv tool install mini-swe-agent",
        _mini_swe_agent,
        ("--yolo", "--exit-immediately", "--cost-limit", "0", "--task", "{prompt}"),
        {"MSWEA_CONFIGURED": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "True"},
        version_flag="--help",
        ends_by_call=True,
    ),
}


def preset_named(program: str) -> str:
    """Return the name of the preset that this name or program is, or nothing."""
    return next((name for name, one in AGENTS.items() if program in (name, one.program)), "")
