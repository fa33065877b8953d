"""Numbers and caveats, worded the same way in every sentence, table and chart."""

import math
from collections.abc import Callable

from calibtui._analysis.views.debrief.measures import Debrief
from calibtui._analysis.wording import NONE, decimal
from calibtui._core.text import counted, stated_percent
from calibtui._stats.game_ledger import FEWEST_GAMES
from calibtui._stats.intervals import Interval

NOTHING = "No contract has been settled yet."


Show = Callable[[float | None], str]


def amount(value: float | None, places: int = 2, *, signed: bool = True) -> str:
    """Show money without needless zeros, and with enough places that a small sum is not 0."""
    if value is None:
        return NONE
    if abs(value) < 1e-9:
        return "0"
    places = max(places, 1 - math.floor(math.log10(abs(value))))
    digits = f"{abs(value):,.{places}f}"
    digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
    return ("−" if value < 0 else "+" if signed else "") + digits


def money(d: Debrief) -> Show:
    """Return a way to show a mean profit to a hundredth of the stakes."""
    places = max(0, 2 - _magnitude(d))
    return lambda value: decimal(value, places, signed=True)


def aversion(d: Debrief) -> Show:
    """Return a way to show risk aversion, which shrinks as the stakes grow."""
    return lambda value: decimal(value, max(0, 2 + _magnitude(d)))


def _magnitude(d: Debrief) -> int:
    largest = max(d.ledger.reward.max(initial=0), d.ledger.penalty.max(initial=0))
    return round(math.log10(largest or 1) - 0.25)


def between(interval: Interval | None, show: Callable[[float], str]) -> str:
    return f"{show(interval[0])} to {show(interval[1])}" if interval else ""


def cut(d: Debrief, margin: float) -> str:
    """Show a threshold: a forecast, or with varied stakes its distance from break-even."""
    if d.break_even is None:
        return amount(round(margin * 100, 1))
    return stated_percent(min(1.0, max(0.0, round(d.break_even + margin, 8))))


def rule(d: Debrief, margin: float) -> str:
    if abs(margin) == 1:
        return "declining everything" if margin > 0 else "accepting everything"
    if d.break_even is None:
        return f"accepting above break-even {cut(d, margin)} points"
    return f"accepting above {cut(d, margin)}"


def break_even(d: Debrief) -> str:
    return "break-even" if d.break_even is None else stated_percent(d.break_even)


def bias_name(d: Debrief, *, short: bool = False) -> str:
    """Name the cause of the profit lost between the best threshold and break-even."""
    margin = d.regret.best_margin if d.regret else None
    if d.imposed:
        return "mismatch with deal" if short else "a mismatch with the imposed 50% pass rate"
    if d.bias:
        return "inflated forecasts" if d.bias > 0 else "deflated forecasts"
    if margin is None or d.games >= FEWEST_GAMES:
        return "hindsight" if short else "a threshold known only in hindsight"
    return f"forecasts {'' if short else 'that were '}too {'high' if margin >= 0 else 'low'}"


def selection(d: Debrief) -> str:
    """Say what a figure that needs outcomes rests on, if that is not every contract."""
    counts = d.counts
    if not counts.unattempted:
        return ""
    if counts.unattempted == counts.declined:
        return "accepted contracts alone"
    tried = counts.declined - counts.unattempted
    return f"accepted contracts and only {tried:,} of {counts.declined:,} declined"


def left_out(d: Debrief) -> str:
    counts = d.counts
    parts = (
        (counts.void, "void"),
        (counts.unfinished, "unfinished"),
        (counts.no_decision, "with no decision"),
        (counts.no_forecast, "with no forecast"),
        (counts.unattempted, "declined and never attempted"),
    )
    listed = ", ".join(f"{number:,} {what}" for number, what in parts if number)
    return f"Left out of the figures that need them: {listed}." if listed else ""


def basis(d: Debrief, n: int) -> str:
    return f"n = {n:,} of {counted(d.counts.offered, 'contract')} in {extent(d)}."


def extent(d: Debrief) -> str:
    games = counted(d.games, "game")
    return f"{games} on {counted(d.tasks, 'task')}" if d.games > 1 else games


def chart_notes(d: Debrief, n: int, *, needs_outcomes: bool = False) -> list[str]:
    notes = [f"n={n:,}" if n == d.counts.offered else f"n={n:,} of {d.counts.offered:,}"]
    if needs_outcomes and d.counts.unattempted:
        alone = d.counts.unattempted == d.counts.declined
        notes.append("accepted only" if alone else "some declined untried")
    return notes
