"""A study's settings, the id by which a change to them is noticed, and its participants' ids."""

import hashlib
import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from calibtui._core.condition import PHASES, Condition, Phase, Schedule, Variant
from calibtui._core.episode import HUMAN_PREFIX
from calibtui._core.errors import InputError
from calibtui._core.fingerprint import substance
from calibtui._core.games import Rules
from calibtui._core.messages import Record

Role = Literal["solver", "forecaster", "contractor"]
Feedback = Literal["each", "end", "never"]
ModelNumber = Literal["hidden", "after", "revise"]
EFFORT_PAYS_FROM = 0.5  # the accuracy share at which trying always beats failing on purpose


class Arm(Record, frozen=True, kw_only=True):
    """One of a study's conditions."""

    name: str = ""
    instructions: str = ""  # read before its first item
    phases: tuple[Phase, ...] = PHASES
    mid: Schedule | None = None
    mid_every: int = 0
    variant: Variant = "neutral"
    max_steps: int | None = None
    feedback: Feedback = "end"
    show_key: bool = False
    time_limit: float | None = None
    model_number: ModelNumber = "hidden"
    preview: float | None = None

    @property
    def condition(self) -> Condition:
        return Condition(
            self.phases,
            self.mid_every,
            variant=self.variant,
            max_steps=self.max_steps,
            feedback=self.feedback,
            time_limit=self.time_limit,
            mid=self.mid,
            preview=self.preview,
        )


class Background(Record, frozen=True):
    question: str
    choices: tuple[str, ...] = ()
    scale: int = 0  # the points of a Likert scale
    ends: tuple[str, ...] = ()  # the words at its two ends
    range: tuple[float, ...] = ()  # the least and the most, for a number
    when: Literal["before", "after"] = "before"


class Check(Record, frozen=True):
    question: str
    answer: str = ""  # with choices, the letter
    choices: tuple[str, ...] = ()
    confidence: int | None = None  # or else the percentage that the person is told to give


class Study(Record, frozen=True, kw_only=True):
    name: str
    role: Role = "solver"
    tasks: str = ""
    only: tuple[str, ...] = ()
    limit: int | None = None
    seed: int = 0
    consent: str = ""
    instructions: str = ""
    closing: str = ""
    background: tuple[Background, ...] = ()
    practice: int | tuple[str, ...] = 0
    practice_tasks: str = ""
    checks: tuple[Check, ...] = ()
    conditions: tuple[Arm, ...] = (Arm(),)
    design: Literal["within", "between"] = "within"
    assign: Literal["fewest", "number"] = "fewest"
    ask_exposure: bool = False
    results: bool = True  # the person ends on their own results
    locked: bool = True  # participant mode
    outside_editor: bool = False  # $EDITOR may be opened, though it can read any file
    model: str = ""
    live: bool = False
    base_url: str | None = None
    episodes: tuple[str, ...] = ()
    schedule: Literal["episode", "protocol"] = "episode"
    rules: Rules = Rules()
    repeatable: bool = False  # each sitting draws afresh, from tasks that the person has not seen
    comprehension: tuple[Check, ...] = ()
    bonus: float | None = None  # the most that a sitting can earn
    currency: str = ""
    accuracy_share: float = EFFORT_PAYS_FROM
    max_pauses: int | None = None
    completion_url: str = ""
    rival: str = ""  # a bundled recording of a model, to show beside the person's results
    family: str = ""  # shared by studies that nobody named, and that differ only in their options


def fingerprint(study: Study, task_hashes: Sequence[str]) -> tuple[str, str]:
    """Return an id for the study, and its settings as JSON.

    Paths and addresses differ between laptops, so the tasks' digests stand in for them. The editor
    is left out, so that a begun study may allow it.
    """
    portable = replace(
        study, tasks="", practice_tasks="", base_url=None, completion_url="", outside_editor=False
    )
    settings = substance(portable)
    settings["tasks"] = _digest(" ".join(task_hashes).encode())
    encoded = msgspec.json.encode(settings, order="sorted")
    return _digest(encoded), encoded.decode()


def scheduled(study: Study, kinds: Collection[str], begun: Collection[str]) -> Study:
    """Add the default MID schedule for tasks of these kinds, unless the study began without it.

    `begun` holds the settings, as JSON, under which people have taken part.
    """
    stored = [arm for one in begun for arm in msgspec.json.decode(one).get("conditions", ())]
    if study.role == "contractor" or (begun and not any(arm.get("mid") for arm in stored)):
        return study
    arms = (replace(arm, mid=arm.condition.scheduled(kinds).mid) for arm in study.conditions)
    return replace(study, conditions=tuple(arms))


def differences(settings: str, other: str) -> list[str]:
    """Return the keys in which two studies' settings, as JSON, differ."""
    ours, theirs = _flattened(settings), _flattened(other)
    return sorted(key for key in {*ours, *theirs} if ours.get(key) != theirs.get(key))


def _flattened(settings: str) -> dict[str, object]:
    values = msgspec.json.decode(settings)
    del values["name"]
    if len(values.get("conditions", ())) == 1:
        values |= values.pop("conditions")[0]
    return {**values.pop("rules", {}), **values}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


_LONGEST_ID = 40
_ID_HINT = "Use a pseudonym of letters and digits, such as p07. It may also hold - _ and ."
# Unicode counts these as letters or marks, but they draw nothing.
_INVISIBLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def person_name(typed: str) -> str:
    """Return `human/ID`, folded so that case, spacing and Unicode form make no second person."""
    plain = "".join(map(_plain, _INVISIBLE.sub("", unicodedata.normalize("NFKC", typed))))
    folded = unicodedata.normalize("NFKC", plain.casefold()).removeprefix(HUMAN_PREFIX)
    if not folded:
        raise InputError("The participant's id is empty", _ID_HINT)
    if len(folded) > _LONGEST_ID:
        raise InputError(f"That id has {len(folded)} characters", f"Use {_LONGEST_ID} at most.")
    for character in folded:
        if unicodedata.category(character)[0] not in "LMN" and character not in "-_.":
            raise InputError(f"An id cannot hold {character!r}", _ID_HINT)
    if not folded[0].isalnum():
        raise InputError(f"An id cannot begin with {folded[0]!r}", _ID_HINT)
    return HUMAN_PREFIX + folded


def _plain(character: str) -> str:
    category = unicodedata.category(character)
    if character.isspace() or category == "Cf":
        return ""
    return "-" if category == "Pd" or character == "\u2212" else character
