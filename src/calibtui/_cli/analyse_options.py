"""The flags that the commands of analysis share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

# As in `_analysis.selection.FILTERS`, which would bring numpy into every command's start.
FILTERS = {
    "participant": "Only this forecaster. Filters can repeat, or be patterns: 'anthropic/*'.",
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
    "estimator": "Only this estimator's forecasts, such as stated.",
}
_EPISODE_FILTERS = [key for key in FILTERS if key not in ("variant", "numbers", "estimator")]
SELECTION = ("all", "study", *_EPISODE_FILTERS)

_FILTER_FLAG = {
    key: click.option(f"--{key.replace('_', '-')}", multiple=True, metavar="NAME", help=words)
    for key, words in FILTERS.items()
}
_FILTER_FLAGS = tuple(_FILTER_FLAG.values())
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
        help="Group by any of participant (the default), family, solver, task_set, task, kind, "
        "tier, "
        "domain, condition, variant, step, session, endpoint, numbers and estimator. Phases, "
        "origins and estimators are always kept apart.",
    ),
    click.option("--intervals/--no-intervals", default=True, help="Without them it is quicker."),
    click.option(
        "--resample",
        metavar="UNIT",
        help="What the reliability and isotonic intervals resample: tasks (the default), or seeds, "
        "repeats of the whole set. All others are over tasks.",
    ),
    click.option("--equal-mass", is_flag=True, help="Ten bins of equal count."),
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
    click.option(
        "--promise",
        metavar="P",
        help="The most that a stopping rule may stop of the runs that would pass: 5% by default.",
    ),
    click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="Seeds the resampling."),
)


def analysis_flags(command: Command) -> Command:
    return _with(_FLAGS, command)


def filter_flags(command: Command) -> Command:
    return _with(_FILTER_FLAGS, command)


def selection_flags(command: Command) -> Command:
    """Add the flags that choose many episodes, in place of one."""
    everything = click.option("--all", "all", is_flag=True, help="Every ordinary episode.")
    return _with(
        [everything, _SCOPE_FLAGS[0], *map(_FILTER_FLAG.__getitem__, _EPISODE_FILTERS)], command
    )


def figure_flags(command: Command) -> Command:
    flags = (
        click.option(
            "--figure", metavar="FILE", help="Also save the chart, as .pdf, .svg or .png."
        ),
        click.option("--bare", is_flag=True, help="Save it with no title or notes, for a paper."),
        click.option("--size", metavar="W[xH]", help="Its size in inches, or as in 85x60mm."),
    )
    return _with(flags, command)


def scope_flags(command: Command) -> Command:
    return _with(_SCOPE_FLAGS, command)


def _with(flags: Sequence[Callable[[Any], Any]], command: Command) -> Command:
    for flag in reversed(flags):
        command = flag(command)
    return command
