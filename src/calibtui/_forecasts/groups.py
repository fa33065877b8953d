"""The keys and labels by which `Frame` groups forecasts, and the labels hidden by default."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from calibtui._core.condition import PHASES, agent_labels_in, estimator_in, estimator_of
from calibtui._core.episode import is_human, is_simulated, labels_of
from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.text import one_line
from calibtui._forecasts.levels import Reached
from calibtui._forecasts.tally import Tally, is_binary
from calibtui._store.observations import Observation

if TYPE_CHECKING:
    from calibtui._stats.influence import Finding
    from calibtui._stats.summary import Summary
    from calibtui._stats.verdicts import Verdict

KEYS = (
    *("participant", "solver", "phase", "origin", "task_set", "task", "kind", "tier", "domain"),
    *("condition", "variant", "step", "session", "endpoint", "numbers", "estimator", "family"),
)
DEFAULT_KEYS = ("participant", "phase")
# Labels that are hidden unless included. In the first row, a researcher chose the forecast after
# seeing something, or a game asked for it amid stakes and feedback. In the second, a person was
# warming up, had been shown the model's answer, or had met the task before.
ON_REQUEST = {
    "forked": "from forks",
    "continuation": "from rollouts",
    "steered": "from steered episodes",
    "requested": "asked for by hand",
    "afterwards": "asked for after the episode",
    "contract": "from games",
    "practice": "from practice",
    "revised": "revised after seeing the model's",
    "seen": "on tasks seen before",
}

Key = str | int | None
Names = str | Iterable[str]  # such as "pre,post" or ["pre", "post"]


@dataclass(frozen=True)
class Group(Tally):
    """A group's figures, with the count of what they leave out."""

    keys: dict[str, Key]
    summary: "Summary"
    findings: Mapping[str, "Finding"] = field(default_factory=dict, compare=False)  # its TESTS
    unforced: "Summary | None" = None  # without the forced numbers, if there are any
    level: Reached | None = field(default=None, compare=False)  # of one adaptive run

    def verdict(self, name: str) -> "Verdict":
        """Return 1 or -1 if a figure is clearly above or below no effect, and 0 if it is not.

        It is None if the verdict is withheld.
        """
        from calibtui._stats.summary import verdicts_on

        return verdicts_on(name, [self.findings])[0]


def parse_names(given: Names, known: Collection[str], option: str) -> tuple[str, ...]:
    """Split a list of names, and raise InputError for one that is not known."""
    text = given if isinstance(given, str) else ",".join(given)
    names = tuple(dict.fromkeys(text.lower().replace(",", " ").replace("-", "_").split()))
    for name in names:
        if name not in known:
            raise InputError(
                f"{option} does not know '{name}'",
                f"{did_you_mean(name, known)}Choose from {', '.join(known)}.",
            )
    return names


def labels(row: Observation) -> list[str]:
    """Return what sets a forecast apart from ordinary ones. Different labels are never pooled."""
    found = labels_of(row.solver, row.origin, row.purpose, steered=row.steered)
    if is_simulated(row.participant) and "simulated" not in found:
        found.insert(0, "simulated")
    found += agent_labels_in(row.condition)
    named, estimator = estimator_in(row.variant), estimator_of(row.variant, row.observer)
    if estimator not in ("stated", "observer"):
        found.append(f"estimator:{named or estimator}")
    if row.balanced:
        found.append("balanced")
    if row.adaptive:
        found.append("adaptive")  # its tasks were chosen for its solver
    if "counterfactual" in row.condition.split(", "):
        found.append("counterfactual")  # its attempt was made without the task's passage
    if is_binary(row):
        found.append("yes-no")
    if row.timing not in ("scheduled", "alongside", *found):
        found.append(row.timing)
    if row.saw_task or row.saw_outcome or row.knew_task:
        found.append("seen")
    if row.saw_numbers and row.timing != "revised":
        found.append("informed")  # of what the solver said at an earlier question
    return [*found, "observer"] if row.observer and not named else found


def origin_of(row: Observation) -> str:
    """Join a row's labels into one key, which also keeps people apart from models."""
    found = labels(row)
    if is_human(row.participant):
        found.insert(0, "human")
    elif is_human(row.solver):
        found.append("of a human")
    return ", ".join(found) or "live"


def withheld(row: Observation, include: Collection[str] = ()) -> list[str]:
    """Return the labels that hide a row, since they are hidden by default and not included."""
    return [label for label in labels(row) if label in ON_REQUEST and label not in include]


def family_of(participant: str) -> str:
    """Return the word with which a model's name begins: claude, gpt or qwen, whoever serves it."""
    if is_human(participant) or is_simulated(participant):
        return participant.partition("/")[0]
    name = participant.rpartition("/")[2].lower().removeprefix("meta-").removeprefix("anthropic.")
    word = re.match(r"[^\W\d_]+", name)
    return word[0] if word else name


def key_of(row: Observation, key: str) -> Key:
    if key == "origin":
        return origin_of(row)
    if key == "attempt":  # the labels of the episode, whoever forecast it
        marks = labels_of(row.solver, row.origin, row.purpose, steered=row.steered)
        return ", ".join([*marks, *agent_labels_in(row.condition)]) or "live"
    if key == "estimator":
        return estimator_of(row.variant, row.observer)
    if key == "family":
        return family_of(row.participant)
    if key == "numbers":
        return "forced" if row.constrained else "unforced"
    value: Key = getattr(row, key)
    return value


def sortable(key: str, value: Key) -> tuple[int, str]:
    """Return a sort key for one of a key's values. Phases sort in the order of asking."""
    if key == "phase":
        return list(map(str, PHASES)).index(str(value)), ""
    return (value, "") if isinstance(value, int) else (-1, value or "")


def title_of(keys: Mapping[str, Key]) -> str:
    words = []
    for key, value in keys.items():
        if value in (None, ""):
            words.append(f"no {key.replace('_', ' ')}")
        elif key == "step":
            words.append(f"step {value}")
        elif (key, value) not in (("origin", "live"), ("attempt", "live")) or len(keys) == 1:
            words.append(str(value).upper() if key == "phase" else str(value))
    return one_line(" · ".join(words)) or "all"
