"""What is known of an episode before its first event."""

import secrets
from datetime import UTC, datetime
from typing import Literal

from calibtui._core.condition import Condition
from calibtui._core.messages import Record

Origin = Literal["live", "simulated", "imported", "attached"]
Purpose = Literal["probe", "fork", "continuation", "contract", "practice"]

SIMULATED_PREFIX = "sim/"
HUMAN_PREFIX = "human/"


class Episode(Record, frozen=True, kw_only=True):
    id: str
    session: str
    started: str
    solver: str
    endpoint: str = ""
    task_set: str
    task: str
    task_kind: str
    title: str = ""
    tier: str = ""
    domain: str = ""
    task_hash: str = ""
    task_source: str = ""
    condition: Condition = Condition()
    origin: Origin = "live"
    purpose: Purpose = "probe"
    parent: str = ""
    fork_step: int = 0
    inherited: int = 0  # how many of the parent's events come before this episode's own
    imported_from: str = ""  # the format of the file that brought it here
    sampled: bool = False  # a continuation whose parent and step were chosen by a rule, not by eye

    @property
    def task_name(self) -> str:
        return task_name(self.task_set, self.task)

    def labels(self, *, steered: bool) -> list[str]:
        own = labels_of(self.solver, self.origin, self.purpose, steered=steered)
        return [*own, *self.condition.agent_labels]


def task_name(task_set: str, task: str) -> str:
    return task if task.lower().startswith(f"{task_set.lower()}/") else f"{task_set}/{task}"


def is_simulated(participant: str) -> bool:
    """Classify a stored name, for a label. To decide what to do, use `kind_of`."""
    return participant.startswith(SIMULATED_PREFIX)


def is_human(participant: str) -> bool:
    return participant.startswith(HUMAN_PREFIX)


def new_id() -> str:
    """Make an id that is random from its first character, so a short prefix identifies it."""
    return secrets.token_hex(12)


def short_id(episode_id: str) -> str:
    return episode_id[:8]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def labels_of(solver: str, origin: str, purpose: str, *, steered: bool) -> list[str]:
    """List what must be said wherever an episode appears. An ordinary live one has nothing."""
    applies = {
        "simulated": is_simulated(solver),
        "imported": origin == "imported",
        "attached": origin == "attached",
        "forked": purpose == "fork",
        "continuation": purpose == "continuation",
        "contract": purpose == "contract",
        "practice": purpose == "practice",
        "steered": steered,
    }
    return [label for label in applies if applies[label]]
