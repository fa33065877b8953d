"""Reads a study from a protocol file or from options, with the same checks on both."""

import re
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from calibtui._core.condition import parse_phases
from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.games import Rules
from calibtui._core.text import lettered
from calibtui._experiments.people.study import (
    Arm,
    Background,
    Check,
    Study,
    fingerprint,
)
from calibtui._files.fields import Labels, types_of
from calibtui._files.text import stem_of
from calibtui._files.toml import Section, read_toml
from calibtui._tasks.catalog import bundled_names, exists, split_source
from calibtui._tasks.generators.sets import GENERATORS

__all__ = ["QUICK_TEST", "Study", "load_study", "study_from_options"]

# A question is solved while it is read, so PRE would only repeat POST.
QUICK_TEST = Study(
    name="quick-test",
    tasks="everyday",
    limit=10,
    instructions=(
        "Ten questions, with two choices each. Pick one, then say how likely it is that you are "
        "right, from 50% (a guess) to 100% (certain). At the end you meet a real model's answers."
        "\n\n"
        "The aim is not to be right every time. It is to know when you are."
    ),
    conditions=(Arm(phases=("post",), feedback="each", show_key=True),),
    locked=False,
    repeatable=True,
    rival="everyday",
)

_Count = Annotated[int, Meta(ge=1, le=100_000)]
_Percent = Annotated[int, Meta(ge=1, le=100)]
_Stake = Annotated[float, Meta(ge=0.01, le=1_000_000)]
# The keys of a protocol are the fields of the Structs that it is read into, with these bounds.
_ARM_KEYS = types_of(Arm, but=("name", "instructions")) | {
    "phases": Labels,
    "mid_every": _Count,
    "max_steps": _Count,
    "time_limit": Annotated[float, Meta(gt=0, le=100_000)],
    "preview": Annotated[float, Meta(gt=0, le=3600)],
}
_RULE_KEYS = {"contracts": _Count, "reward": _Stake, "penalty": _Stake, "varied": bool}
_TABLES = ("background", "check", "comprehension", "condition")
_NOT_KEYS = ("name", *_TABLES, "checks", "conditions", "rules", "repeatable", "rival", "family")
_STUDY_KEYS = types_of(Study, but=_NOT_KEYS) | {
    "limit": _Count,
    "seed": Annotated[int, Meta(ge=0)],
    "practice": Annotated[int, Meta(ge=0, le=100_000)] | tuple[str, ...],
    "bonus": _Stake,
    "accuracy_share": Annotated[float, Meta(ge=0, le=1)],
    "max_pauses": Annotated[int, Meta(ge=0, le=100_000)],
}
_KEYS = ("name", *_STUDY_KEYS, *_ARM_KEYS, *_RULE_KEYS, *_TABLES)
_BACKGROUND_KEYS = types_of(Background, but=("question", "choices", "ends")) | {
    "scale": Annotated[int, Meta(ge=2, le=11)],
    "range": tuple[Annotated[float, Meta(ge=-1e12, le=1e12)], ...],
}
_OF_ROLES = {
    ("forecaster",): ("model", "live", "base_url", "episodes", "schedule", "model_number"),
    ("contractor",): ("contracts", "reward", "penalty", "varied"),
    ("solver", "forecaster"): (
        *("only", "limit", "phases", "mid", "mid_every", "variant", "feedback"),
        "ask_exposure",
    ),
    ("solver",): ("time_limit", "accuracy_share"),
    ("solver", "contractor"): ("preview",),
}


class _Options(Section, frozen=True):
    """A protocol's keys, given on the command line."""

    def error(self, key: str, problem: str, hint: str) -> InputError:
        return InputError(f"--{key.replace('_', '-')} {problem}", hint)


def load_study(path: Path | str) -> Study:
    path = Path(path)
    study = _study(read_toml(path), stem_of(path))
    return replace(
        study, tasks=_beside(path, study.tasks), practice_tasks=_beside(path, study.practice_tasks)
    )


def study_from_options(tasks: str, role: str = "solver", **options: Any) -> Study:
    """Make a study from a protocol's keys. One that is None is left at its default."""
    values = {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in {"tasks": tasks or None, "role": role, **options}.items()
        if value is not None
    }
    study = _study(_Options(values, Path()), "unnamed")
    if "name" in values:
        return study
    family = f"{stem_of(Path(tasks)) or 'episodes'}-{study.role}"
    plain = _Options({"tasks": tasks, "role": role}, Path())
    if study.role != "forecaster" and study == _study(plain, study.name):
        return replace(study, name=family, family=family)
    return replace(study, name=f"{family}-{fingerprint(study, ())[0][:6]}", family=family)


def _study(top: Section, name: str) -> Study:
    top.allow_only(_KEYS, "a protocol")
    given = top.given(_STUDY_KEYS)
    role = given.get("role", "solver")
    _refuse_other_roles(top, role)
    arms = _arms(top, role)
    never = any(arm.feedback == "never" for arm in arms)
    if given.setdefault("results", not never) and never:
        raise top.error(
            "results",
            "would show people how they did, but feedback is set to never",
            "Remove one of them.",
        )
    given.update({key: _prose(top, key) for key in ("consent", "instructions", "closing")})
    for key in ("only", "episodes", "practice"):
        if isinstance(given.get(key), tuple):
            _names(top, key)
    study = Study(
        name=_name(top, "the study's name") if "name" in top else name,
        background=tuple(map(_background, _tables(top, "background"))),
        checks=tuple(map(_check, _tables(top, "check"))),
        comprehension=tuple(map(_comprehension, _tables(top, "comprehension"))),
        conditions=arms,
        rules=Rules(**top.given(_RULE_KEYS)),
        **given,
    )
    study = replace(
        study,
        practice=study.practice or 0,
        base_url=study.base_url or None,
        episodes=tuple(episode.lower() for episode in study.episodes),
    )
    _refuse_clashes(top, study)
    return study


def _refuse_other_roles(table: Section, role: str) -> None:
    for roles, keys in _OF_ROLES.items():
        for key in keys:
            if key in table and role not in roles:
                hint = f"Remove it, or make the role {' or '.join(roles)}."
                raise table.error(key, f"does not apply to a {role}", hint)


def _refuse_clashes(top: Section, study: Study) -> None:
    if study.episodes:
        for key in ("tasks", "model", "live", "only", "practice_tasks"):
            if getattr(study, key):
                raise top.error(key, "cannot go with a list of episodes", "Remove one of them.")
    else:
        top.required("tasks", "a bundled set's name, or a path")
        if study.role == "forecaster":
            top.required("model", "the model to forecast, or else a list of episodes")
    for key in ("currency", "accuracy_share"):
        if key in top and study.bonus is None:
            raise top.error(key, "would go unused", "Give the largest bonus, as in bonus = 2.")
    if study.completion_url and not re.fullmatch(r"https?://[!-~]+", study.completion_url):
        raise top.error("completion_url", "is not a web address", "Begin it with https://.")
    if len({one.question for one in study.comprehension}) < len(study.comprehension):
        raise top.error("comprehension", "asks one question twice", "Remove one of them.")
    if study.practice_tasks and not study.practice:
        raise top.error("practice_tasks", "would go unused", "Say how many, as in practice = 2.")
    if study.role == "contractor" and study.practice and not study.practice_tasks:
        hint = "Give another set as practice_tasks."
        raise top.error("practice", "cannot come from the set that the game is dealt from", hint)
    if study.role == "contractor" and len(study.conditions) > 1 and study.design == "within":
        hint = 'Add design = "between" at the top.'
        raise top.error("condition", "cannot change in the course of a game", hint)


def _arms(top: Section, role: str) -> tuple[Arm, ...]:
    shared = _arm(top, Arm(feedback="each") if role == "contractor" else Arm(), role)
    arms: dict[str, Arm] = {}
    for table in _tables(top, "condition"):
        table.allow_only(("name", "instructions", *_ARM_KEYS), "a condition")
        _refuse_other_roles(table, role)
        name = _name(table, "a name to tell the condition by")
        if name in arms:
            raise table.error("name", f"is {name} twice", "Give each condition its own name.")
        arm = _arm(table, shared, role)
        arms[name] = replace(arm, name=name, instructions=_prose(table, "instructions"))
    return tuple(arms.values()) or (shared,)


def _arm(table: Section, base: Arm, role: str) -> Arm:
    given = table.given(_ARM_KEYS)
    if "mid" in given and "mid_every" in given:
        raise table.error("mid", "cannot go with mid_every", "Remove one of them.")
    if "mid" in given or "mid_every" in given:
        base = replace(base, mid=None, mid_every=0)
    if "phases" in given:
        with table.using("phases"):
            given["phases"] = parse_phases(" ".join(given["phases"]) or "none")
    arm = replace(base, **given)
    if role == "forecaster" and not arm.phases:
        raise table.error("phases", "leaves a forecaster nothing to do", "Name at least one.")
    if "preview" in given and "pre" not in arm.phases:
        raise table.error("preview", "comes before PRE, which is not asked", "Add pre to phases.")
    return arm


def _background(table: Section) -> Background:
    table.allow_only(("question", "choices", "ends", *_BACKGROUND_KEYS), "a background question")
    question = table.required("question", "the words to show").strip()
    asked = Background(
        question, _choices(table), ends=_names(table, "ends"), **table.given(_BACKGROUND_KEYS)
    )
    if len(forms := [key for key in ("choices", "scale", "range") if key in table]) > 1:
        raise table.error(forms[1], f"cannot go with {forms[0]}", "Remove one of them.")
    if "ends" in table and not (asked.scale and len(asked.ends) == 2):
        hint = 'Write scale = 7 and ends = ["Not at all", "Very"].'
        raise table.error("ends", "must name the two ends of a scale", hint)
    if "range" in table and not (len(asked.range) == 2 and asked.range[0] < asked.range[1]):
        raise table.error(
            "range", "must be the lowest and the highest number allowed", "Write range = [18, 99]."
        )
    return asked


def _comprehension(table: Section) -> Check:
    table.allow_only(("question", "choices", "answer"), "a comprehension check")
    if "choices" not in table:
        raise table.error("choices", "is missing", "Give the answers to choose from.")
    return _check(table)


def _check(table: Section) -> Check:
    table.allow_only(("question", "choices", "answer", "confidence"), "an attention check")
    question, choices = table.required("question", "the words to show").strip(), _choices(table)
    if "confidence" in table:
        if "answer" in table or choices:
            raise table.error("confidence", "cannot go with an answer", "Remove one of them.")
        return Check(question, confidence=table.get("confidence", _Percent, None))
    answer = table.label("answer", "the right answer, or a confidence to be typed")
    if not choices:
        return Check(question, answer)
    letters = list(lettered(choices))
    if answer in choices:
        return Check(question, letters[choices.index(answer)], choices)
    if answer.upper() not in letters:
        hint = f"{did_you_mean(answer, choices)}Give a choice's text or its letter."
        raise table.error("answer", "is not among the choices", hint)
    return Check(question, answer.upper(), choices)


def _choices(table: Section) -> tuple[str, ...]:
    choices = _names(table, "choices")
    if "choices" in table and not 2 <= len(choices) <= 26:
        raise table.error("choices", f"holds {len(choices)}", "Give 2 to 26, or leave it out.")
    return choices


def _name(table: Section, purpose: str) -> str:
    return table.name("name", " ".join(table.label("name", purpose).split()))


def _names(table: Section, key: str) -> tuple[str, ...]:
    names = table.texts(key)
    if "" in names or len(set(names)) < len(names):
        raise table.error(key, "holds an empty or repeated entry", "Remove it.")
    return names


def _prose(table: Section, key: str) -> str:
    # Spaces that an editor trims or adds must not make it another protocol.
    return re.sub(r"(?m)[ \t]+$", "", table.text(key)).strip()


def _tables(top: Section, key: str) -> list[Section]:
    tables = top.tables(key)
    for table in tables:
        for stray in table.values.keys() & set(_KEYS) - {"name", "instructions", *_ARM_KEYS}:
            hint = "Move it above the first [[...]] line."
            raise table.error(stray, f"has become part of a [[{key}]]", hint)
    return tables


def _beside(protocol: Path, source: str) -> str:
    """Resolve a path from the protocol's own folder, so that the two can travel together."""
    name = split_source(source)[0]
    if not source or name in (*bundled_names(), *GENERATORS) or source.startswith("~"):
        return source
    nearby = protocol.absolute().parent / source.replace("\\", "/")
    is_path = any(mark in name for mark in "/\\.") or exists(str(protocol.absolute().parent / name))
    return str(nearby) if is_path else source
