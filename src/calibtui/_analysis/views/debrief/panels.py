"""The debrief's panels: each a question, with the chart, table and sentence that answer it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from calibtui._analysis.figure import (
    Axis,
    Blank,
    Figure,
    Plot,
    Series,
    Step,
    Tone,
    Waterfall,
    probability_axis,
)
from calibtui._analysis.panel import Answer, Row, Styled, Table
from calibtui._analysis.views.debrief import sentences, wording
from calibtui._analysis.views.debrief.measures import Debrief
from calibtui._analysis.views.debrief.wording import NOTHING, amount, between, chart_notes, cut
from calibtui._analysis.wording import decimal, rate_span
from calibtui._core.text import percent
from calibtui._stats.game_ledger import Estimate
from calibtui._stats.game_profit import PositionStatistics
from calibtui._stats.game_thresholds import Threshold, risk_aversion
from calibtui._stats.sample import Bools, Floats, Ints

_Noted = tuple[Table, str]  # with a note that gives n and what was left out


@dataclass(frozen=True)
class DebriefPanel:
    name: str
    title: str
    figure: Callable[[Debrief], Figure | None]  # None where the sentence says why there is none
    table: Callable[[Debrief], _Noted]
    sentences: Sequence[Callable[[Debrief], str]]

    def sentence(self, d: Debrief) -> str:
        if not len(d.ledger):
            return NOTHING
        return " ".join(filter(None, (say(d) for say in self.sentences)))

    def answer(self, d: Debrief) -> Answer:
        said = self.sentence(d)
        table, note = self.table(d)
        return Answer(self.figure(d) or Blank(said), table, said, [note], title=self.title)


def _losses_figure(d: Debrief) -> Figure | None:
    """Chart the way from the oracle's profit down to the player's."""
    if (lost := d.regret) is None:
        return None

    def change(name: str, start: float, end: float) -> Step:
        if end > start:
            return Step(name, start, end, amount(end - start), "won back", "pass")
        return Step(name, start, end, amount(end - start), "lost", "fail")

    steps = [
        Step("best possible", 0, lost.oracle, amount(lost.oracle), "profit", "auto"),
        change("poor ranking", lost.oracle, lost.at_best),
        change(wording.bias_name(d, short=True), lost.at_best, lost.at_break_even),
        change("ignoring forecasts", lost.at_break_even, lost.actual),
        Step("actual profit", 0, lost.actual, amount(lost.actual), "profit", "auto"),
    ]
    if lost.actual < 0:
        steps[-1] = change("actual profit", 0, lost.actual)
    return Waterfall("profit", steps, chart_notes(d, lost.n, needs_outcomes=True))


def _profit_figure(d: Debrief) -> Figure | None:
    if not d.overall.profit.n:
        return None
    own = _by_position(d, f"at {wording.break_even(d)}", lambda one: one.profit_at_break_even)
    best = _by_position(d, "best threshold, in hindsight", lambda one: one.profit_at_best)
    series = [
        _by_position(d, "made", lambda one: one.profit),
        replace(own, tone="measured", marker="○"),
        replace(best, tone="pass", marker="☆", short_name="hindsight"),
    ]
    if d.games == 1:
        series = [replace(one, kind="points") for one in series]
    y = Axis("profit per offer", signed=True)
    return _by_contract(d, y, series, chart_notes(d, d.overall.profit.n), levels=[0])


def _caution_figure(d: Debrief) -> Figure | None:
    if not (d.overall.acceptance.n or d.overall.forecast.n):
        return Blank(sentences.result(d))
    if d.games == 1 and d.following.n:
        rows = d.ledger
        even = _guide("break-even", rows.position.tolist(), rows.break_even.tolist())
        series = [*_decisions(d, rows.position, rows.probability), even]
        return _by_contract(d, probability_axis("forecast"), series, chart_notes(d, d.following.n))
    series = [
        _by_position(d, "accepted", lambda one: one.acceptance),
        replace(_by_position(d, "forecast", lambda one: one.forecast), tone="stated", marker="◇"),
    ]
    if not d.counts.unattempted:
        passed = _by_position(d, "passed", lambda one: one.pass_rate.value)
        series.append(replace(passed, tone="pass", marker="+"))
    return _by_contract(
        d, probability_axis("share"), series, chart_notes(d, d.overall.acceptance.n)
    )


def _ranking_figure(d: Debrief) -> Figure | None:
    found = _by_position(d, "AUROC", lambda one: one.auroc)
    if found.x:
        chance = _guide("chance", _contracts(d), (0.5, 0.5))
        notes = chart_notes(d, d.overall.auroc.n, needs_outcomes=True)
        return _by_contract(d, Axis("AUROC", (0.5, 1)), [found, chance], notes)
    if not d.overall.forecast.n:
        return Blank(sentences.forecasts(d) or NOTHING)
    # No position has both a pass and a failure, so show the forecasts themselves.
    rows = d.ledger
    series = [
        _scatter("failed", "fail", "✘", rows.position, rows.probability, rows.passed == 0),
        _scatter("passed", "pass", "✔", rows.position, rows.probability, rows.passed == 1),
        _scatter(
            "not tried", "reference", "?", rows.position, rows.probability, np.isnan(rows.passed)
        ),
    ]
    return _by_contract(
        d, probability_axis("forecast"), series, chart_notes(d, d.overall.forecast.n)
    )


def _thresholds_figure(d: Debrief) -> Figure | None:
    if not d.following.n:
        return None
    even, varied = d.break_even or 0.0, d.break_even is None
    fits = [one for one in d.thresholds if one.margin is not None and one.interval]
    if fits:
        wealths = [one.wealth or 0.0 for one in fits]
        cuts = [even + (one.margin or 0.0) for one in fits]
        ranges = [
            (even + low, even + high) for low, high in (one.interval or (0, 0) for one in fits)
        ]
        series = [Series("threshold", wealths, cuts, "line and points", ranges)]
        notes = ["│ range", *chart_notes(d, sum(one.n for one in d.thresholds if one.interval))]
    else:
        series = _decisions(d, d.ledger.wealth, d.ledger.margin + even)
        notes = chart_notes(d, d.following.n)
    xs = [x for one in series for x in one.x]
    step = (
        d.wealth_band or d.stake or float(min(d.ledger.reward.min(), d.ledger.penalty.min())) or 1.0
    )
    ends = min(xs) - step / 2, max(xs) + step / 2
    what = ("threshold" if fits else "forecast") + " − break-even" * varied
    return Plot(
        Axis("wealth", ends, unit=step, signed=True),
        Axis(what, (max(even - 0.1, -1 if varied else 0), min(even + 0.1, 1)), True, signed=varied),
        [*series, _guide("break-even", ends, (even, even))],
        notes=notes,
    )


def _utility_figure(d: Debrief) -> Figure | None:
    if not d.utility or d.stake is None:
        return Blank(sentences.why_no_utility(d))
    # Utility changes geometrically, so the far ends would flatten the rest. The table has them.
    wealths, values = zip(*(one for one in d.utility if abs(one[0]) < 4.5 * d.stake), strict=True)
    ends = wealths[0], wealths[-1]
    used = [one for one in d.thresholds if ends[0] < (one.wealth or 0) < ends[1]]
    neutral = replace(_guide("risk-neutral", ends, ends), marker="·")
    return Plot(
        Axis("wealth", unit=d.stake, signed=True),
        Axis("utility", signed=True),
        [Series("utility", wealths, values, "line and points"), neutral],
        notes=chart_notes(d, sum(one.n for one in used)),
    )


def _by_contract(
    d: Debrief, y: Axis, series: Sequence[Series], notes: list[str], levels: Sequence[float] = ()
) -> Plot:
    key = ["│ 95% CI"] * any(any(one.intervals) for one in series)
    return Plot(
        Axis("contract", _contracts(d), unit=1), y, series, levels=levels, notes=key + notes
    )


def _contracts(d: Debrief) -> tuple[float, float]:
    return 0.6, (d.positions[-1].position or 1) + 0.4


def _by_position(
    d: Debrief, name: str, pick: Callable[[PositionStatistics], Estimate | float | None]
) -> Series:
    xs, ys, intervals = [], [], []
    for one in d.positions:
        found = pick(one)
        value, interval = (
            (found.value, found.interval) if isinstance(found, Estimate) else (found, None)
        )
        if value is not None:
            xs.append(one.position or 0)
            ys.append(value)
            intervals.append(interval)
    return Series(name, xs, ys, "line and points", intervals)


def _guide(name: str, xs: Sequence[float], ys: Sequence[float]) -> Series:
    return Series(name, xs, ys, "guide", tone="reference")


def _decisions(d: Debrief, xs: Floats | Ints, ys: Floats) -> list[Series]:
    return [
        _scatter("accepted", "auto", "●", xs, ys, d.ledger.accepted == 1),
        _scatter("declined", "notable", "○", xs, ys, d.ledger.accepted == 0),
    ]


def _scatter(
    name: str, tone: Tone, marker: str, xs: Floats | Ints, ys: Floats, chosen: Bools
) -> Series:
    chosen = chosen & ~np.isnan(ys)
    return Series(name, xs[chosen].tolist(), ys[chosen].tolist(), tone=tone, marker=marker)


def _profit_table(d: Debrief) -> _Noted:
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
    return _table(d, headings, rows, d.overall.profit.n, how)


def _caution_table(d: Debrief) -> _Noted:
    rows = [
        (label, *_share(one.acceptance), *_share(one.forecast), *_share(one.pass_rate_accepted)[:2])
        for label, one in _positions(d)
    ]
    headings = "#", "n", "accepted", "95% CI", "n", "forecast", "95% CI", "n", "passed if taken"
    note = "Passed is of accepted contracts alone."
    return _table(d, headings, rows, d.overall.acceptance.n, note)


def _ranking_table(d: Debrief) -> _Noted:
    rows = [
        (label, f"{one.auroc.n:,}", decimal(one.auroc.value), between(one.auroc.interval, decimal))
        for label, one in _positions(d)
        if d.games > 1 or one.position is None
    ]
    headings = "#", "n", "AUROC", "95% CI"
    return _table(d, headings, rows, d.overall.auroc.n, _selection(d))


def _losses_table(d: Debrief) -> _Noted:
    rows: list[Sequence[str]] = []
    if lost := d.regret:
        rows = [
            ("best possible", amount(lost.oracle), "", ""),
            ("best threshold", amount(lost.at_best), *_cost(lost.discrimination, "poor ranking")),
            (
                f"above {wording.break_even(d)}",
                amount(lost.at_break_even),
                *_cost(lost.bias, wording.bias_name(d, short=True)),
            ),
            ("as played", amount(lost.actual), *_cost(lost.decisions, "ignoring forecasts")),
        ]
        # Over the contracts that were tried, it would pass for what accepting them all had made.
        always = "unknown" if d.counts.unattempted else amount(lost.always)
        rows.append(("always accept", always, "", ""))
        if lost.held_out is not None:
            rows.append(("best, held out", amount(lost.held_out), "", ""))
    note = f"{_selection(d)} The best threshold is chosen in hindsight."
    profit = f"profit on these {lost.n:,}" if lost and d.counts.unattempted else "profit"
    return _table(d, ("policy", profit, "lost", "cause"), rows, lost.n if lost else 0, note)


def _thresholds_table(d: Debrief) -> _Noted:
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
    return _table(d, headings, rows, d.threshold.n, note)


def _utility_table(d: Debrief) -> _Noted:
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
    return _table(d, headings, rows, n, note)


def _large(value: float | None) -> str:
    """Show a utility, which grows geometrically with debt."""
    return f"{value:.2e}".replace("-", "−") if value and abs(value) >= 1e6 else decimal(value)


def _cost(size: float, cause: str) -> tuple[str, str]:
    return amount(size, signed=False), cause


def _share(estimate: Estimate) -> tuple[str, str, str]:
    interval = rate_span(estimate.interval) if estimate.interval else ""
    return f"{estimate.n:,}", percent(estimate.value), interval


def _selection(d: Debrief) -> str:
    return f"From {wording.selection(d)}." if wording.selection(d) else ""


def _positions(d: Debrief) -> list[tuple[str, PositionStatistics]]:
    rows = [(str(one.position), one) for one in d.positions]
    return [*rows, ("all", d.overall)] if rows else []


def _wealths(d: Debrief) -> list[tuple[str, Threshold]]:
    rows = [(amount(one.wealth), one) for one in d.thresholds]
    return [*rows, ("all", d.threshold)] if rows else []


def _table(
    d: Debrief, headings: Sequence[str], rows: Iterable[Sequence[str]], n: int, note: str
) -> _Noted:
    def styled(row: Sequence[str]) -> Row:
        total = row[0] in ("all", "as played")
        return Row(
            [
                Styled(
                    cell,
                    "reference" if heading in ("n", "95% CI", "range") else "bold" if total else "",
                )
                for heading, cell in zip_longest(headings, row, fillvalue="")
            ]
        )

    prose = [at for at, heading in enumerate(headings) if heading in ("policy", "cause")]
    table = Table(headings, list(map(styled, rows)), names=0, prose=prose)
    return table, " ".join(f"{wording.basis(d, n)} {note} {wording.left_out(d)}".split())


PANELS = (
    DebriefPanel(
        "Losses",
        "Where was profit lost?",
        _losses_figure,
        _losses_table,
        (sentences.losses, sentences.deal, sentences.best_threshold),
    ),
    DebriefPanel(
        "Profit",
        "Does profit grow as a game goes on?",
        _profit_figure,
        _profit_table,
        (sentences.result, sentences.learning),
    ),
    DebriefPanel(
        "Caution",
        "Do forecasts and acceptance fall with experience?",
        _caution_figure,
        _caution_table,
        (sentences.forecasts, sentences.caution),
    ),
    DebriefPanel(
        "AUROC",
        "Do forecasts tell passes from failures?",
        _ranking_figure,
        _ranking_table,
        (sentences.ranking,),
    ),
    DebriefPanel(
        "Threshold",
        "How sure must the player be to accept?",
        _thresholds_figure,
        _thresholds_table,
        (sentences.threshold, sentences.decisions),
    ),
    DebriefPanel(
        "Utility",
        "What attitude to risk do the decisions imply?",
        _utility_figure,
        _utility_table,
        (sentences.utility,),
    ),
)
