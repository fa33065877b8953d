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
    "numbers": "Only forced numbers, which came only under a JSON schema, or only unforced ones.",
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
        "--freeze", default="", metavar="NAME", help="Only this freeze's records, by name or hash."
    ),
)
BY_HELP = (
    "Group by any of participant (the default), family, solver, task_set, task, kind, tier, "
    "domain, condition, variant, step, session, endpoint, numbers and estimator. Phases, origins "
    "and estimators are always kept apart."
)
phase_flag = click.option("--phase", default="", metavar="P", help="Only pre, mid or post.")
include_flag = click.option(
    "--include",
    default="",
    metavar="LABEL,LABEL",
    help="Also count the forecasts with these labels, which are usually left out: forked, "
    "continuation, steered, requested, afterwards, contract, practice, revised or seen.",
)
_FLAGS = (
    *_SCOPE_FLAGS,
    *_FILTER_FLAGS,
    phase_flag,
    include_flag,
    click.option("--by", metavar="KEY,KEY", help=BY_HELP),
    click.option(
        "--intervals/--no-intervals",
        default=True,
        help="Work out 95% intervals, which is slower. On by default.",
    ),
    click.option(
        "--resample",
        metavar="UNIT",
        help="What the intervals of the reliability and isotonic panels resample: tasks (the "
        "default), or seeds, which are repeats of the whole set. Other panels always use tasks.",
    ),
    click.option(
        "--equal-mass", is_flag=True, help="Use ten bins that hold equally many forecasts."
    ),
    click.option(
        "--threshold",
        metavar="P",
        help="The confidence that divides yes from no, where a panel needs that, as in 0.7 or "
        "70%. By default, each group's median.",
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
        help="The participant that takes over doubtful tasks. By default, the most accurate.",
    ),
    click.option(
        "--precision",
        metavar="P",
        help="The margin of error that you want, as in 0.05 (the default) or 5%.",
    ),
    click.option(
        "--promise",
        metavar="P",
        help="The share of passing runs that a stopping rule may wrongly stop. The default is 5%.",
    ),
    click.option(
        "--seed", type=click.IntRange(0, 2**32 - 1), metavar="N", help="Seed the resampling."
    ),
)


def analysis_flags(command: Command) -> Command:
    return _with(_FLAGS, command)


def filter_flags(command: Command) -> Command:
    return _with(_FILTER_FLAGS, command)


def selection_flags(command: Command) -> Command:
    """Add the flags that choose many episodes, in place of one."""
    everything = click.option(
        "--all", "all", is_flag=True, help="Choose every ended episode that the statistics count."
    )
    return _with(
        [everything, _SCOPE_FLAGS[0], *map(_FILTER_FLAG.__getitem__, _EPISODE_FILTERS)], command
    )


def figure_flags(command: Command) -> Command:
    flags = (
        click.option(
            "--figure", metavar="FILE", help="Also save the chart, as .pdf, .svg or .png."
        ),
        click.option(
            "--bare", is_flag=True, help="Leave out the figure's title and notes, for a paper."
        ),
        click.option(
            "--size",
            metavar="W[xH]",
            help="The figure's size: 3.3 or 3.3x2.5 in inches, or 85x60mm.",
        ),
    )
    return _with(flags, command)


def scope_flags(command: Command) -> Command:
    return _with(_SCOPE_FLAGS, command)


def _with(flags: Sequence[Callable[[Any], Any]], command: Command) -> Command:
    for flag in reversed(flags):
        command = flag(command)
    return command
