"""The cap's options, and what every paid command says about money on stderr."""

from __future__ import annotations

import math
import sys
import time
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from calibtui._cli import common
from calibtui._core.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from calibtui._runs.caps import Cap, Limit

_SECONDS_BETWEEN_TOTALS = 30.0


def cap_options(command: common.F) -> common.F:
    cap = click.option(
        "--max-cost",
        "cap",
        metavar="USD|none",
        help="The cap on spending: 20, '5M tokens' or none.  [default: three times the high "
        "estimate, and at least $5]",
    )
    tokens = click.option(
        "--token-cap", type=common.POSITIVE, metavar="N", help="Short for --max-cost 'N tokens'."
    )
    return cap(tokens(command))


def typed_limit(cap: str | None, token_cap: int | None) -> Limit | None:
    from calibtui._runs.caps import Limit, parse_limit

    if cap is not None and token_cap:
        raise InputError("That is two caps", "Give --max-cost or --token-cap, not both.")
    return Limit(token_cap, "tokens") if token_cap else parse_limit(cap or "")


@contextmanager
def showing_total(cap: Cap) -> Iterator[None]:
    """Print the running total as it grows, and the final cost however the work ends."""
    shown, when = 0.0, time.monotonic()
    likely = cap.guess_from(cap.estimate)

    def show() -> None:
        nonlocal shown, when
        grown = cap.spent + cap.estimated - shown
        overdue = grown and time.monotonic() - when >= _SECONDS_BETWEEN_TOTALS
        if overdue or grown > max(likely / 10, shown / 4):
            shown, when = shown + grown, time.monotonic()
            common.note(f"  so far: {cap.total}")

    if paid := cap.applies or not cap.estimate.free:
        cap.on_spend = show
    try:
        yield
    finally:
        if paid and (cap.spend.tokens or cap.spend.estimated_tokens):
            common.note(f"Spent {cap.total}.")


def plan_fields(cap: Cap) -> dict[str, object]:
    """The estimate and the cap, for the JSON of a dry run."""
    estimate = cap.estimate
    return {
        "tokens": round(estimate.tokens),
        "cost": None if estimate.unpriced else estimate.cost,
        "high_cost": None if estimate.unpriced else estimate.high_cost,
        "unpriced": estimate.unpriced,
        "cap": cap.limit if cap.limit < math.inf else None,
        "unit": cap.unit,
    }


def how_to_raise(cap: Cap) -> str:
    amount = "USD" if cap.unit == "dollars" else "'N tokens'"
    return f"--max-cost {amount} raises the cap, and --max-cost none removes it."


def exit_if_default_cap_stopped(cap: Cap) -> None:
    """A script that asked for no cap must not take part of the work for all of it."""
    if cap.stopped and cap.default:
        sys.exit(common.EXIT_ERROR)
