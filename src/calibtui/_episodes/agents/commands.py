"""Turns the agent that a user named into a command on this machine, and a version. All blocking."""

import hashlib
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from calibtui._core.condition import Condition
from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.events import Event, Requested
from calibtui._core.text import listed, one_line
from calibtui._episodes.agents.presets import AGENTS, AgentPreset, Connection, Options, preset_named
from calibtui._episodes.solvers.registry import SOLVERS
from calibtui._participants.registry import kind_of
from calibtui._providers.catalog import PRESETS
from calibtui._providers.relay.formats import FORMATS
from calibtui._sandbox.installations import (
    INTERPRETERS,
    files_in,
    find_program,
    named_path,
    split_command,
)

_SCRIPTS = (".py", ".js", ".mjs", ".ts", ".sh")
# An outside agent writes its own requests, so these cannot be honoured.
_NOT_FOR_AGENTS = (
    *("temperature", "top_p", "seed", "reasoning", "max_tokens", "tools", "inline", "with_answer"),
)


def pinned(condition: Condition) -> Condition:
    """Find the condition's outside agent here, and note its version. Any other is left as it is."""
    name, command = condition.agent, condition.agent_command
    if not command and (preset := preset_named(name)):
        version = version_of(AGENTS[preset], program_of(AGENTS[preset]))
        return replace(condition, agent=preset, agent_version=version)
    if not command and (not name or SOLVERS.find(name)):
        return condition
    if not command and not find_program(name):
        known = [*AGENTS, *SOLVERS.all()]
        raise InputError(
            f"There is no agent called {name!r}",
            f"{did_you_mean(name, known)}Choose from {', '.join(known)}, or give a command.",
        )
    settings, (program, *arguments) = _words(command or name)
    if (found := find_program(program)) is None:
        raise InputError(f"The agent's program, {program}, is not found", "Give its full path.")
    words = [*map(_absolute, settings), str(found), *map(_absolute, arguments)]
    return replace(condition, agent_command=shlex.join(words), agent_version=digest_of(words))


def words_of(condition: Condition) -> list[str]:
    """Return the command of a stored condition. Raises InputError if its agent is not the same."""
    now = pinned(condition)
    if now.agent_version != condition.agent_version:
        raise InputError(
            f"The agent {condition.agent} was at version {condition.agent_version}, and is now at "
            f"{now.agent_version}",
            "Install the earlier version, or run the task again.",
        )
    return shlex.split(now.agent_command) or [str(program_of(AGENTS[condition.agent]))]


def from_file(condition: Condition, folder: Path) -> Condition:
    """Resolve the paths in a command that a file gave, which lies in this folder.

    What a command names is shown to the agent, and so to the model. So that a stranger's file
    cannot send off private files, it may name only scripts, and what lies beside it.
    """
    if not condition.agent_command:
        return condition
    settings, (program, *arguments) = _words(condition.agent_command)
    words = [_absolute(word, folder) for word in (*settings, program, *arguments)]
    for path in filter(None, map(named_path, words)):
        real, home = path.resolve(), folder.resolve()
        beside = real.is_relative_to(home) and "/." not in f"/{real.relative_to(home)}"
        if not (beside or real.suffix in _SCRIPTS or (real.is_file() and os.access(real, os.X_OK))):
            raise InputError(
                f"The agent's command names {path}, which is neither a script nor beside this file",
                "Move it into this file's folder, or give the command yourself with --agent.",
            )
    return replace(condition, agent_command=shlex.join(words))


def api_for(preset: AgentPreset | None, participant: str, events: Sequence[Event] = ()) -> str:
    """Choose the API in which an agent reaches a model. Raises InputError if they share none.

    If these `events` are to be replayed to it, it must be the API that they are in.
    """
    provider = PRESETS.get(participant.partition("/")[0])
    served = provider.apis if provider and kind_of(participant).uses_provider else ()
    if not served:
        raise InputError(
            f"An outside agent needs a model behind an API, and {participant} is not one",
            "Name a hosted model, or one on a server such as llama.cpp or Ollama.",
        )
    spoke = [one.request.api for one in events if isinstance(one, Requested)]
    speaks = spoke[:1] or (preset.apis if preset else served)
    if shared := [api for api in served if api in speaks]:
        return shared[0]
    able = [name for name, one in PRESETS.items() if set(one.apis) & set(speaks)]
    raise InputError(
        f"{preset.title if preset else 'The agent'} speaks the "
        f"{listed([FORMATS[api].title for api in speaks])} API, and {participant} does not",
        f"Use a model from {', '.join(able)}. calibtui does not translate between APIs.",
    )


def options_for(
    preset: AgentPreset, url: str, participant: str, events: Sequence[Event] = ()
) -> Options:
    """Return what points a preset's agent at the proxy at `url`, and so at this model."""
    provider, _, model = participant.partition("/")
    return preset.connect(Connection(url, api_for(preset, participant, events), provider, model))


def check_agent(participant: str, condition: Condition) -> None:
    """Check that an outside agent can drive this model under this condition."""
    api_for(preset_of(condition), participant)
    own = Condition(**{name: getattr(condition, name) for name in _NOT_FOR_AGENTS})
    if own != Condition():
        raise InputError(
            f"The agent {condition.agent} writes its own requests, so these settings cannot "
            f"apply: {own.label}",
            "Leave them out.",
        )


def preset_of(condition: Condition) -> AgentPreset | None:
    return None if condition.agent_command else AGENTS.get(condition.agent)


def program_of(preset: AgentPreset) -> Path:
    found = find_program(preset.program)
    if found is None:
        raise InputError(
            f"{preset.title} is not installed: there is no {preset.program} on PATH",
            f"Install it with `{preset.install}`.",
        )
    parts = found.resolve().parts
    if not (preset.binary and "node_modules" in parts and _is_script(found)):
        return found
    # npm's launcher needs Node, which an image may lack, and fails if no install script has run.
    modules = Path(*parts[: parts.index("node_modules") + 1])
    return min(modules.glob(preset.binary), key=lambda path: len(str(path)), default=found)


def version_of(preset: AgentPreset, program: Path) -> str:
    return _version(preset.title, program, preset.version_flag, program.stat().st_mtime_ns)


def digest_of(words: Sequence[str]) -> str:
    """Make a command's version from its words and the files that they name, wherever those lie."""
    digest = hashlib.sha256()
    for part in _versioned_parts(words):
        digest.update(hashlib.sha256(part).digest())
    return digest.hexdigest()[:8]


def _versioned_parts(words: Sequence[str]) -> Iterator[bytes]:
    for word in words:
        path = named_path(word)
        yield os.fsencode(path.name if path else word)
        for file in files_in(path) if path else ():
            if not INTERPRETERS.fullmatch(file.name):  # any will do
                status = file.stat()
                yield _file_digest(file, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=10_000)
def _file_digest(path: Path, *changes_with: int) -> bytes:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}",
            "The agent's command names it, so make it readable.",
        ) from None


@lru_cache
def _version(title: str, program: Path, flag: str, changed: int) -> str:
    with tempfile.TemporaryDirectory() as home:
        try:
            said = subprocess.run(
                [program, flag],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                cwd=home,
                env={"HOME": home, "PATH": os.environ.get("PATH", "")},
                timeout=120,
                check=False,
            )
            output = said.stdout or said.stderr
        except (OSError, subprocess.TimeoutExpired) as error:
            output = str(error)
    if not (found := re.search(r"\b\d+\.\d+\.\d+(-[\w.]{1,20})?", output)):
        raise InputError(
            f"{title} did not give its version ({one_line(output, 200)})", "Install it again."
        )
    return found[0]


def _is_script(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) != b"\x7fELF"


def _words(command: str) -> tuple[list[str], list[str]]:
    settings, rest = split_command(shlex.split(command))
    if not rest:
        raise InputError(
            "The agent's command names no program",
            "Write the program after the NAME=VALUE settings.",
        )
    return settings, rest


def _absolute(word: str, folder: Path = Path()) -> str:
    """Make a path absolute, since the agent starts in the task's workspace."""
    start, sign, _ = word.rpartition("=")
    return f"{start}{sign}{path}" if (path := named_path(word, folder)) else word
