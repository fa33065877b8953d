"""The `Sandbox` protocol, and the limits, environment and result of a run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, Protocol

from msgspec import Struct
from msgspec.structs import replace

Stopped = Literal["", "time", "memory", "processes", "disk", "output"]
Variables = tuple[tuple[str, str], ...]


class Limits(Struct, frozen=True):
    seconds: float = 30.0  # time spent waiting for a busy processor is not counted
    memory: int = 2 * 2**30
    processes: int = 256  # threads included
    file_size: int = 64 * 2**20
    disk: int = 512 * 2**20
    output: int = 2**30  # bytes printed before the command is stopped
    output_kept: int = 10_000  # half from the start and half from the end


class Environment(Struct, frozen=True, omit_defaults=True):
    """What a task's code runs in. The default is our own Python, with pytest and nothing else."""

    python: str = ""  # such as "3.9"
    packages: tuple[str, ...] = ()  # requirements, as pip takes them
    variables: Variables = ()
    image: str = ""  # a container's, which then stands in for `python` and `packages`
    workdir: str = ""  # where the image keeps the files to be worked on, if it has any
    activate: str = ""  # shell commands that come before every other in the image


class Result(Struct, frozen=True):
    status: int  # as a shell gives it: 128 + n after signal n
    output: str  # stdout and stderr together
    stopped: Stopped = ""  # the limit that ended it
    report: str = ""  # what the pytest runner wrote to its own channel


AGENT_HOME, AGENT_DOOR = "/home/agent", "/.agent"  # inside a sandbox


class Installation(Struct, frozen=True):
    """What an outside agent needs of this machine. It is shown read-only, at the same paths."""

    own: tuple[Path, ...]
    interpreters: tuple[Path, ...]  # in an image, those under /usr give way to the image's own
    hidden: tuple[Path, ...]  # never shown, even inside one of those


def is_system(path: Path) -> bool:
    return path.parts[1:2] in (("usr",), ("bin",))


class AgentMounts(Struct, frozen=True):
    """Makes a run an agent's: with a home, sockets in its private network, and these files."""

    door: Path  # shown at AGENT_DOOR
    installation: Installation


class Sandbox(Protocol):
    """Runs code in `folder`, the only lasting place that it can write.

    When a call returns or is cancelled, every process that it started is gone. CalibError means
    that the machine failed, not the code.
    """

    @property
    def name(self) -> str: ...

    async def run(
        self, argv: Sequence[str], folder: Path, limits: Limits, agent: AgentMounts | None = None
    ) -> Result: ...

    async def run_pytest(self, plan: Mapping[str, object], folder: Path, limits: Limits) -> Result:
        """Run `launcher.pytest_runner`, which describes the plan and the report."""


def project_limits(limits: Limits, base_bytes: int = 0) -> Limits:
    """Raise the limits for a real project, whose tests map far more memory than they use.

    `base_bytes` is added to the disk limit, so that the project's own files are not counted.
    """
    disk = 4 * 2**30 + base_bytes
    return replace(limits, memory=8 * 2**30, processes=1024, file_size=2**30, disk=disk)


def describe_stop(stopped: Stopped, limits: Limits) -> str:
    return {
        "time": f"ran for more than {limits.seconds:g} s",
        "memory": f"used more than {limits.memory >> 20} MB of memory",
        "processes": f"started more than {limits.processes} processes and threads",
        "disk": f"wrote more than {limits.disk >> 20} MB of files",
        "output": f"printed more than {limits.output >> 20} MB",
    }[stopped]
