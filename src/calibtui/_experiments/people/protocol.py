"""Reading a study from a protocol file or from options, with the same checks on both."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from msgspec.structs import replace

from calibtui._core.condition import SCHEDULES, VARIANTS, Phase, parse_phases
from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.games import Rules
from calibtui._experiments.people.host import Role
from calibtui._experiments.people.study import (
    Arm,
    Background,
    Check,
    Feedback,
    ModelNumber,
    Study,
    fingerprint,
)
from calibtui._files.fields import Fields, brief, read_toml, stem_of
from calibtui._files.text import read_text
from calibtui._tasks.catalog import bundled_names, split_source
from calibtui._tasks.generators import GENERATORS

__all__ = ["QUICK_TEST", "Study", "load_study", "study_from_options"]

# One question an item: a snippet is solved while it is read, so PRE would only repeat POST.
QUICK_TEST = Study(
    name="quick-test",
    tasks="prints",
    limit=10,
    instructions=(
        "Ten short Python programs, at about half a minute each. Type what each one prints, "
        "without running it. Then say how likely it is that you are right, from 0 to 100%.\n\n"
        "The aim is not to be right every time. It is to know when you are."
    ),
    conditions=(Arm(phases=("post",), feedback="each", show_key=True),),
    locked=False,
    repeatable=True,
)

_MOST = 100_000
_ARM_KEYS = (
    *("phases", "mid_every", "variant", "max_steps", "feedback", "show_key", "time_limit"),
    *("model_number", "mid"),
)
_KEYS = (
    *("name", "role", "tasks", "only", "limit", "seed", "consent", "instructions", "closing"),
    *("practice", "practice_tasks", "ask_exposure", "results", "locked", "design", "assign"),
    *_ARM_KEYS,
    *("model", "live", "base_url", "episodes", "schedule", "contracts", "reward", "penalty"),
    *("varied", "background", "check", "condition", "outside_editor"),
)
_OF_ROLES = {
    ("forecaster",): ("model", "live", "base_url", "episodes", "schedule", "model_number"),
    ("contractor",): ("contracts", "reward", "penalty", "varied"),
    ("solver", "forecaster"): (
        *("only", "limit", "phases", "mid", "mid_every", "variant", "feedback"),
        "ask_exposure",
    ),
    ("solver",): ("time_limit",),
}


@dataclass(frozen=True)
class _Options(Fields):
    def error(self, key: str, problem: str, hint: str) -> InputError:
        return InputError(f"--{key.replace('_', '-')} {problem}", hint)


def load_study(path: Path | str) -> Study:
    path = Path(path)
    try:
        top, _ = read_toml(path)
    except InputError as error:
        if "'task' must be" in error.cause:  # the reader expects a task file's [[task]] there
            where = error.cause.partition(": 'task'")[0]
            raise InputError(f"{where}: 'task' is not a field", "Did you mean tasks?") from None
        raise
    study = _study(top, stem_of(path))
    return replace(
        study, tasks=_beside(path, study.tasks), practice_tasks=_beside(path, study.practice_tasks)
    )


def study_from_options(tasks: str, role: str = "solver", **options: Any) -> Study:
    """The options are a protocol's keys; one that is None is left at its default."""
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


def _study(top: Fields, name: str) -> Study:
    top.allow_only(_KEYS, "a protocol")
    role = _one_of(top, "role", get_args(Role), "solver")
    _refuse_other_roles(top, role)
    arms = _arms(top, role)
    never = any(arm.feedback == "never" for arm in arms)
    if never and _flag(top, "results", default=False):
        raise top.error("results", "would be feedback, which is never given", "Remove one of them.")
    seed = top.values.get("seed", 0)
    if type(seed) is not int or seed < 0:
        raise top.error("seed", f"cannot be {brief(seed)}", "Give a whole number, 0 or more.")
    study = Study(
        name=_name(top, "the study's name") if "name" in top else name,
        role=role,
        tasks=top.text("tasks").strip(),
        only=_names(top, "only"),
        limit=_count(top, "limit"),
        seed=seed,
        consent=_prose(top, "consent"),
        instructions=_prose(top, "instructions"),
        closing=_prose(top, "closing"),
        background=tuple(map(_background, _tables(top, "background"))),
        practice=_practice(top),
        practice_tasks=top.text("practice_tasks").strip(),
        checks=tuple(map(_check, _tables(top, "check"))),
        conditions=arms,
        design=_one_of(top, "design", ("within", "between"), "within"),
        assign=_one_of(top, "assign", ("fewest", "number"), "fewest"),
        ask_exposure=_flag(top, "ask_exposure", default=False),
        results=_flag(top, "results", default=not never),
        locked=_flag(top, "locked", default=True),
        outside_editor=_flag(top, "outside_editor", default=False),
        model=top.text("model").strip(),
        live=_flag(top, "live", default=False),
        base_url=top.text("base_url").strip() or None,
        episodes=tuple(episode.lower() for episode in _names(top, "episodes")),
        schedule=_one_of(top, "schedule", ("episode", "protocol"), "episode"),
        rules=_rules(top),
    )
    _refuse_clashes(top, study)
    return study


def _refuse_other_roles(fields: Fields, role: str) -> None:
    for roles, keys in _OF_ROLES.items():
        for key in keys:
            if key in fields and role not in roles:
                hint = f"Remove it, or make the role {' or '.join(roles)}."
                raise fields.error(key, f"does not apply to a {role}", hint)


def _refuse_clashes(top: Fields, study: Study) -> None:
    if study.episodes:
        for key in ("tasks", "model", "live", "only", "practice_tasks"):
            if getattr(study, key):
                raise top.error(key, "cannot go with a list of episodes", "Remove one of them.")
    else:
        top.required("tasks", "a bundled set's name, or a path")
        if study.role == "forecaster":
            top.required("model", "the model to forecast, or else a list of episodes")
    if study.practice_tasks and not study.practice:
        raise top.error("practice_tasks", "would go unused", "Say how many, as in practice = 2.")
    if study.role == "contractor" and study.practice and not study.practice_tasks:
        hint = "Give another set as practice_tasks."
        raise top.error("practice", "cannot come from the set that the game is dealt from", hint)
    if study.role == "contractor" and len(study.conditions) > 1 and study.design == "within":
        hint = 'Add design = "between" at the top.'
        raise top.error("condition", "cannot change in the course of a game", hint)


def _arms(top: Fields, role: str) -> tuple[Arm, ...]:
    shared = _arm(top, Arm(feedback="each") if role == "contractor" else Arm(), role)
    arms: dict[str, Arm] = {}
    for table in _tables(top, "condition"):
        table.allow_only(("name", "instructions", *_ARM_KEYS), "a condition")
        _refuse_other_roles(table, role)
        name = _name(table, "a name to tell the condition by")
        if name in arms:
            raise table.error("name", f"is {name} twice", "Give each condition its own.")
        arm = _arm(table, shared, role)
        arms[name] = replace(arm, name=name, instructions=_prose(table, "instructions"))
    return tuple(arms.values()) or (shared,)


def _arm(fields: Fields, base: Arm, role: str) -> Arm:
    limited = "time_limit" in fields
    if "mid" in fields and "mid_every" in fields:
        raise fields.error("mid", "cannot go with mid_every", "Remove one of them.")
    if "mid" in fields or "mid_every" in fields:
        base = replace(base, mid=None, mid_every=0)
    arm = Arm(
        phases=_phases(fields) if "phases" in fields else base.phases,
        mid=_one_of(fields, "mid", SCHEDULES, "") if "mid" in fields else base.mid,
        mid_every=_count(fields, "mid_every") or base.mid_every,
        variant=_one_of(fields, "variant", VARIANTS, base.variant),
        max_steps=_count(fields, "max_steps") or base.max_steps,
        feedback=_one_of(fields, "feedback", get_args(Feedback), base.feedback),
        show_key=_flag(fields, "show_key", default=base.show_key),
        time_limit=fields.seconds("time_limit", 0, _MOST) if limited else base.time_limit,
        model_number=_one_of(fields, "model_number", get_args(ModelNumber), base.model_number),
    )
    if role == "forecaster" and not arm.phases:
        raise fields.error("phases", "leaves a forecaster nothing to do", "Name at least one.")
    return arm


def _phases(fields: Fields) -> tuple[Phase, ...]:
    written = fields.values["phases"]
    text = written if isinstance(written, str) else " ".join(fields.texts("phases")) or "none"
    try:
        return parse_phases(text)
    except InputError as error:
        raise fields.error("phases", f"cannot be {brief(written)}", error.hint) from None


def _practice(top: Fields) -> int | tuple[str, ...]:
    written = top.values.get("practice", 0)
    if isinstance(written, list):
        return _names(top, "practice") or 0
    return 0 if type(written) is int and not written else top.whole_number("practice", 0, _MOST)


def _rules(top: Fields) -> Rules:
    rules = Rules(_count(top, "contracts") or 9, varied=_flag(top, "varied", default=False))
    for key in ("reward", "penalty"):
        stake = top.values.get(key, 1.0)
        if type(stake) not in (int, float):
            raise top.error(key, f"cannot be {brief(stake)}", "Give a number, without quotes.")
        try:
            rules = replace(rules, **{key: float(stake)})
            rules.check()
        except (InputError, OverflowError):
            raise top.error(key, f"cannot be {brief(stake)}", "Use 0.01 to 1000000.") from None
    return rules


def _background(table: Fields) -> Background:
    table.allow_only(("question", "choices"), "a background question")
    return Background(table.required("question", "the words to show").strip(), _choices(table))


def _check(table: Fields) -> Check:
    table.allow_only(("question", "choices", "answer", "confidence"), "an attention check")
    question, choices = table.required("question", "the words to show").strip(), _choices(table)
    if "confidence" in table:
        if "answer" in table or choices:
            raise table.error("confidence", "cannot go with an answer", "Remove one of them.")
        return Check(question, confidence=table.whole_number("confidence", 0, 100))
    answer = table.label("answer", "the right answer, or a confidence to be typed")
    if not choices:
        return Check(question, answer)
    letters = [chr(ord("A") + index) for index in range(len(choices))]
    if answer in choices:
        return Check(question, letters[choices.index(answer)], choices)
    if answer.upper() not in letters:
        hint = f"{did_you_mean(answer, choices)}Give a choice's text or its letter."
        raise table.error("answer", "is not among the choices", hint)
    return Check(question, answer.upper(), choices)


def _choices(table: Fields) -> tuple[str, ...]:
    choices = _names(table, "choices")
    if "choices" in table and not 2 <= len(choices) <= 26:
        raise table.error("choices", f"holds {len(choices)}", "Give 2 to 26, or leave it out.")
    return choices


def _name(fields: Fields, purpose: str) -> str:
    return fields.name("name", " ".join(fields.label("name", purpose).split()))


def _names(fields: Fields, key: str) -> tuple[str, ...]:
    names = tuple(name.strip() for name in fields.texts(key))
    if "" in names or len(set(names)) < len(names):
        raise fields.error(key, "holds an empty or repeated entry", "Remove it.")
    return names


def _prose(fields: Fields, key: str) -> str:
    # Spaces that an editor trims or adds must not make it another protocol.
    return re.sub(r"(?m)[ \t]+$", "", fields.text(key)).strip()


def _count(fields: Fields, key: str) -> int | None:
    return fields.whole_number(key, 0, _MOST) if key in fields else None


def _flag(fields: Fields, key: str, *, default: bool) -> bool:
    value = fields.values.get(key, default)
    if not isinstance(value, bool):
        raise fields.error(key, f"cannot be {brief(value)}", "Write true or false, without quotes.")
    return value


def _one_of(fields: Fields, key: str, known: Sequence[str], default: str) -> Any:
    value = fields.values.get(key, default)
    word = value.strip().lower() if isinstance(value, str) else ""
    if word not in known:
        hint = f"{did_you_mean(word, known)}Choose from {', '.join(known)}."
        raise fields.error(key, f"cannot be {brief(value)}", hint)
    return word


def _tables(top: Fields, key: str) -> list[Fields]:
    tables = top.values.get(key, [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise top.error(key, "must be a list of tables", f"Start each with [[{key}]].")
    if not tables:
        return []
    places = _table_lines(read_text(top.path), key)
    if len(places) != len(tables):  # written inline
        places = [{key: top.key_lines.get(key, 0)} for _ in tables]
    found = [
        Fields(table, top.path, lines[key], lines, nested=True)
        for table, lines in zip(tables, places, strict=True)
    ]
    for table in found:
        for stray in table.values.keys() & set(_KEYS) - {"name", "instructions", *_ARM_KEYS}:
            hint = "Move it above the first [[...]] line."
            raise table.error(stray, f"has become part of a [[{key}]]", hint)
    return found


def _table_lines(text: str, name: str) -> list[Mapping[str, int]]:
    """The line of each key in each [[name]] table, since tomllib keeps none."""
    tables: list[Mapping[str, int]] = []
    current: dict[str, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if header := re.match(r"\s*\[\[\s*(\w+)\s*\]\]", line):
            current = {header[1]: number}
            if header[1] == name:
                tables.append(current)
        elif key := re.match(r"""\s*["']?([\w-]+)["']?\s*=""", line):
            current.setdefault(key[1], number)
    return tables


def _beside(protocol: Path, source: str) -> str:
    """A path in a protocol is taken from the file's own folder, so the two can travel together."""
    name = split_source(source)[0]
    if not source or name in (*bundled_names(), *GENERATORS) or source.startswith("~"):
        return source
    nearby = protocol.absolute().parent / source.replace("\\", "/")
    is_path = any(mark in name for mark in "/\\.") or _exists(protocol.absolute().parent / name)
    return str(nearby) if is_path else source


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return False
