"""The flags that the commands of analysis share, and what they mean."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from calibtui._core.condition import PHASES
from calibtui._core.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from calibtui._analysis.panel import Options
    from calibtui._analysis.selection import Selection
    from calibtui._forecasts.frame import Frame

Command = TypeVar("Command", bound=Callable[..., Any])

# As in `_analysis.selection.FILTERS`, which would bring numpy into every command's start.
FILTERS = {
    "participant": "Only this forecaster. Any filter can be given more than once.",
    "solver": "Only attempts by this participant.",
    "task_set": "Only this task set.",
    "tier": "Only tasks of this tier.",
    "domain": "Only tasks of this domain.",
    "kind": "Only code, repo or question tasks.",
    "condition": "Only this condition.",
    "variant": "Only this prompt variant.",
    "session": "Only this session.",
    "origin": "Only this origin, such as live, imported or simulated.",
    "numbers": "Only unforced numbers, or only those forced out by a schema: unforced or forced.",
}

_FILTER_FLAGS = tuple(
    click.option(f"--{key.replace('_', '-')}", multiple=True, metavar="NAME", help=words)
    for key, words in FILTERS.items()
)
_SCOPE_FLAGS = (
    click.option("--study", default="", metavar="NAME", help="Only this study's records."),
    click.option(
        "--freeze", default="", metavar="NAME", help="The records of this freeze, by name or hash."
    ),
)
_FLAGS = (
    *_SCOPE_FLAGS,
    *_FILTER_FLAGS,
    click.option("--phase", default="", metavar="P", help="pre, mid or post."),
    click.option(
        "--include",
        default="",
        metavar="LABEL,LABEL",
        help="Also count forked, continuation, steered, requested, afterwards, contract, practice, "
        "revised or seen forecasts.",
    ),
    click.option(
        "--by",
        metavar="KEY,KEY",
        help="Group by any of participant (the default), solver, task_set, task, kind, tier, "
        "domain, condition, variant, step, session, endpoint and numbers. Phases and origins are "
        "always kept apart.",
    ),
    click.option("--intervals/--no-intervals", default=True, help="Without them it is quicker."),
    click.option(
        "--resample",
        metavar="UNIT",
        help="What the reliability and isotonic intervals resample: tasks (the default), or seeds, "
        "repeats of the whole set. All others are over tasks.",
    ),
    click.option("--equal-mass", is_flag=True, help="Bins of equal count, not of equal width."),
    click.option(
        "--threshold",
        metavar="P",
        help="Where to split graded confidences, as 0.7 or 70%. Otherwise at each one's median.",
    ),
    click.option(
        "--failure-cost",
        metavar="COST",
        help="What trusting a failure loses, where a success gains 1. The default is 1.",
    ),
    click.option(
        "--handover-cost", metavar="COST", help="What escalating a task costs. The default is 0.1."
    ),
    click.option(
        "--escalate-to",
        metavar="NAME",
        help="The participant that takes over doubtful tasks. Otherwise the most accurate.",
    ),
    click.option(
        "--precision",
        metavar="P",
        help="The wanted half-width of an interval, as 0.05 (the default) or 5%.",
    ),
    click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="Seeds the resampling."),
)


def analysis_flags(command: Command) -> Command:
    return _with(_FLAGS, command)


def filter_flags(command: Command) -> Command:
    return _with(_FILTER_FLAGS, command)


def scope_flags(command: Command) -> Command:
    return _with(_SCOPE_FLAGS, command)


def _with(flags: Sequence[Callable[[Any], Any]], command: Command) -> Command:
    for flag in reversed(flags):
        command = flag(command)
    return command


def options_from(flags: Mapping[str, Any]) -> Options:
    from calibtui._analysis.panel import Options
    from calibtui._forecasts.groups import KEYS, parse_names

    given = {name: flags[name] for name in ("intervals", "equal_mass", "escalate_to", "seed")}
    given["by"] = parse_names(flags["by"] or "", KEYS, "--by") or None
    given["resample"] = _one_of(flags["resample"] or "", ("tasks", "seeds"), "--resample")
    for name, least, most, wanted in (
        ("threshold", 0, 1, "a probability, such as 0.7 or 70%"),
        ("precision", 0.0001, 0.5, "a half-width from 0.0001 to 0.5, such as 0.05 or 5%"),
        ("failure_cost", 0, 1e6, "a number from 0 to 1000000"),
        ("handover_cost", 0, 1e6, "a number from 0 to 1000000"),
    ):
        if (text := flags[name]) is not None:
            given[name] = _number(text)
            if not least <= given[name] <= most:
                flag = name.replace("_", "-")
                raise InputError(f"--{flag} cannot be '{text}'", f"Give {wanted}.")
    return Options(**{name: value for name, value in given.items() if value is not None})


def selection_from(flags: Mapping[str, Any], frame: Frame) -> Selection:
    """Every name is checked against the forecasts, unless there are none."""
    from calibtui._analysis.selection import Selection, check, values_of
    from calibtui._forecasts.groups import ON_REQUEST, parse_names

    filters: dict[str, set[str]] = {}
    for key in FILTERS:
        known = set(values_of(frame, key)) if flags[key] else set()
        for value in flags[key]:
            listed = {name.strip() for name in value.split(",")}  # a name may itself hold a comma
            several = value not in known and not listed.isdisjoint(known)
            filters.setdefault(key, set()).update(listed if several else [value])
    selection = Selection(
        filters if len(frame) else {},
        _one_of(flags.get("phase", ""), PHASES, "--phase"),
        parse_names(flags.get("include", ""), ON_REQUEST, "--include"),
    )
    check(frame, selection)
    if flags.get("escalate_to") is not None and len(frame):
        check(frame, Selection({"participant": [flags["escalate_to"]]}))
    return selection


def _one_of(text: str, known: tuple[str, ...], flag: str) -> str | None:
    word = text.strip().lower()
    if word and word not in known:
        raise InputError(
            f"{flag} does not know '{text}'",
            f"{did_you_mean(word, known)}Choose one of {', '.join(known)}.",
        )
    return word or None


def _number(text: str) -> float:
    try:
        return float(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
    except ValueError:
        return math.nan  # which is in no range
