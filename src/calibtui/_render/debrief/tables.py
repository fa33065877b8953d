"""The debrief's tables. Each caption gives n and what was left out."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from calibtui._core.text import percent
from calibtui._render.chart import amount
from calibtui._render.debrief import wording
from calibtui._render.debrief.analysis import Debrief
from calibtui._render.debrief.wording import between, cut, decimal
from calibtui._render.palette import Palette
from calibtui._render.reliability import rate_interval
from calibtui._stats.estimates import Estimate
from calibtui._stats.positions import Figures
from calibtui._stats.thresholds import Threshold, risk_aversion

_LEAST_WIDTH = 44  # so that a narrow table's caption is not a column of words


def profit(d: Debrief, palette: Palette) -> Table:
    signed = wording.money(d)
    rows = [
        (
            label,
            f"{one.profit.n:,}",
            signed(one.profit.value),
            between(one.profit.interval, signed),
            signed(one.profit_at_break_even),
            signed(one.profit_at_best),
        )
        for label, one in _positions(d)
    ]
    how = "Profit an offer" + (", at a 50% base rate." if d.balanced else ".")
    if d.counts.unattempted:
        how += " Other thresholds need the declined contracts' outcomes."
    else:
        how += " The best threshold is chosen in hindsight."
    headings = "#", "n", "profit", "95% CI", f"at {wording.break_even(d)}", "at best"
    return _table(d, headings, rows, d.overall.profit.n, how, palette)


def caution(d: Debrief, palette: Palette) -> Table:
    rows = [
        (label, *_share(one.acceptance), *_share(one.forecast), *_share(one.pass_rate_accepted)[:2])
        for label, one in _positions(d)
    ]
    headings = "#", "n", "accepted", "95% CI", "n", "forecast", "95% CI", "n", "passed if taken"
    note = "Passed is of accepted contracts alone."
    return _table(d, headings, rows, d.overall.acceptance.n, note, palette)


def ranking(d: Debrief, palette: Palette) -> Table:
    rows = [
        (label, f"{one.auroc.n:,}", decimal(one.auroc.value), between(one.auroc.interval, decimal))
        for label, one in _positions(d)
        if d.games > 1 or one.position is None
    ]
    headings = "#", "n", "AUROC", "95% CI"
    return _table(d, headings, rows, d.overall.auroc.n, _selection(d), palette)


def losses(d: Debrief, palette: Palette) -> Table:
    rows: list[Sequence[str]] = []
    if lost := d.regret:
        rows = [
            ("oracle", amount(lost.oracle), "", ""),
            ("best threshold", amount(lost.at_best), *_cost(lost.discrimination, "discrimination")),
            (
                f"above {wording.break_even(d)}",
                amount(lost.at_break_even),
                *_cost(lost.bias, wording.bias_name(d, short=True)),
            ),
            ("as played", amount(lost.actual), *_cost(lost.decisions, "decisions")),
        ]
        # Over the contracts that were tried, it would pass for what accepting them all had made.
        always = "unknown" if d.counts.unattempted else amount(lost.always)
        rows.append(("always accept", always, "", ""))
        if lost.held_out is not None:
            rows.append(("best, held out", amount(lost.held_out), "", ""))
    note = f"{_selection(d)} The best threshold is chosen in hindsight."
    profit = f"profit on these {lost.n:,}" if lost and d.counts.unattempted else "profit"
    return _table(d, ("policy", profit, "lost", "to"), rows, lost.n if lost else 0, note, palette)


def thresholds(d: Debrief, palette: Palette) -> Table:
    rows = [
        (
            label,
            f"{one.n:,}",
            f"{one.accepted:,}",
            "–" if one.margin is None else cut(d, one.margin),
            between(one.interval or one.span, lambda margin: cut(d, margin)),
            percent(one.separation),
        )
        for label, one in _wealths(d)
    ]
    note = "Thresholds are points from break-even. " if rows and d.break_even is None else ""
    if d.wealth_band:
        note += f"Wealth is rounded to the nearest {amount(d.wealth_band, signed=False)}."
    headings = "wealth", "n", "accepted", "threshold", "range", "fits"
    return _table(d, headings, rows, d.threshold.n, note, palette)


def utility(d: Debrief, palette: Palette) -> Table:
    curve = {round(wealth, 6): value for wealth, value in d.utility}
    firm = {one.wealth: one for one in (*d.thresholds, d.threshold) if d.stake and one.firm}
    wealths: list[float | None] = [*sorted(w for w in {*curve, *firm} if w is not None)]
    rows, stake, show = [], d.stake or 1.0, wording.aversion(d)
    for wealth in wealths + [None] * (None in firm):
        label = "all" if wealth is None else amount(wealth)
        row = [label, "" if wealth is None else _large(curve.get(wealth))]
        if one := firm.get(wealth):
            span = between(one.interval, lambda m: show(risk_aversion(0.5 + m, stake)))
            row += [f"{one.n:,}", cut(d, one.margin or 0), show(d.aversion_at(one)), span]
        rows.append(row)
    n = d.threshold.n if None in firm else sum(one.n for one in firm.values())
    note = "Aversion is −u″/u′." if rows else ""
    headings = "wealth", "utility", "n", "threshold", "aversion", "range"
    return _table(d, headings, rows, n, note, palette)


def _large(value: float | None) -> str:
    """Utility grows geometrically with debt."""
    return f"{value:.2e}".replace("-", "−") if value and abs(value) >= 1e6 else decimal(value)


def _cost(size: float, cause: str) -> tuple[str, str]:
    return amount(size, signed=False), cause


def _share(estimate: Estimate) -> tuple[str, str, str]:
    interval = rate_interval(estimate.interval) if estimate.interval else ""
    return f"{estimate.n:,}", percent(estimate.value), interval


def _selection(d: Debrief) -> str:
    return f"From {wording.selection(d)}." if wording.selection(d) else ""


def _positions(d: Debrief) -> list[tuple[str, Figures]]:
    rows = [(str(one.position), one) for one in d.positions]
    return [*rows, ("all", d.overall)] if rows else []


def _wealths(d: Debrief) -> list[tuple[str, Threshold]]:
    rows = [(amount(one.wealth), one) for one in d.thresholds]
    return [*rows, ("all", d.threshold)] if rows else []


def _table(
    d: Debrief,
    headings: Sequence[str],
    rows: Sequence[Sequence[str]],
    n: int,
    note: str,
    palette: Palette,
) -> Table:
    caption = " ".join(f"{wording.basis(d, n)} {note} {wording.left_out(d)}".split())
    table = Table(
        box=None,
        pad_edge=False,
        show_header=bool(rows),
        header_style=palette.muted,
        caption=Text(caption, palette.muted),
        caption_justify="left",
        min_width=_LEAST_WIDTH,
        width=None if rows else _LEAST_WIDTH,
    )
    for heading in headings:
        words = heading in ("policy", "to")
        faint = heading in ("n", "95% CI", "range")
        table.add_column(
            heading,
            justify="left" if words else "right",
            style=palette.muted if faint else None,
            no_wrap=True,
        )
    for row in rows:
        table.add_row(*row, style="bold" if row[0] in ("all", "as played") else None)
    return table
