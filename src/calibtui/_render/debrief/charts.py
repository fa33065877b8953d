"""The debrief's charts."""

from collections.abc import Callable, Sequence

import numpy as np
from rich.text import Text

from calibtui._core.text import points
from calibtui._render.canvas import Point
from calibtui._render.chart import Trace, amount, fitted, flow, line_chart, message, tick_amount
from calibtui._render.debrief import sentences, wording
from calibtui._render.debrief.analysis import Debrief
from calibtui._render.debrief.wording import NOTHING, chart_notes
from calibtui._render.palette import Palette
from calibtui._stats.estimates import Estimate
from calibtui._stats.positions import Figures
from calibtui._stats.sample import Bools, Floats, Ints

_BLANK = "Nothing to draw."  # where the view's sentence says why


def profit(d: Debrief, width: int, height: int, palette: Palette) -> Text:
    if not d.overall.profit.n:
        return message(_BLANK, width, height, palette)
    own = [(one.position or 0, one.profit_at_break_even) for one in d.positions]
    best = [(one.position or 0, one.profit_at_best) for one in d.positions]
    hindsight = "hindsight" if width < 60 else "best threshold, in hindsight"
    traces = [
        _by_position(d, "made", "●", palette.primary, lambda one: one.profit),
        Trace(f"at {wording.break_even(d)}", "○", palette.measured, _known(own)),
        Trace(hindsight, "☆", palette.good, _known(best)),
    ]
    if d.games == 1:
        traces = [trace._replace(line="") for trace in traces]
    return line_chart(
        [*traces, _level("", 0, _positions(d), palette)],
        _positions(d),
        chart_notes(d, d.overall.profit.n),
        width,
        height,
        palette,
        axes="↑ profit per offer  → contract",
    )


def caution(d: Debrief, width: int, height: int, palette: Palette) -> Text:
    if not (d.overall.acceptance.n or d.overall.forecast.n):
        return message(sentences.result(d), width, height, palette)
    if d.games == 1 and d.following.n:
        traces = _decisions(d, d.ledger.position, d.ledger.probability, palette)
        evens = list(zip(d.ledger.position.tolist(), d.ledger.break_even.tolist(), strict=True))
        traces.append(Trace("break-even", "┄", palette.muted, evens, line="┄"))
        n, axes = d.following.n, "↑ forecast, %  → contract"
    else:
        traces = [
            _by_position(d, "accepted", "●", palette.primary, lambda one: one.acceptance),
            _by_position(d, "forecast", "◇", palette.confidence, lambda one: one.forecast),
        ]
        if not d.counts.unattempted:
            passed = _by_position(d, "passed", "+", palette.good, lambda one: one.pass_rate)
            traces.append(passed._replace(whiskers=()))
        n, axes = d.overall.acceptance.n, "↑ %  → contract"
    return _share_chart(traces, d, chart_notes(d, n), axes, width, height, palette)


def ranking(d: Debrief, width: int, height: int, palette: Palette) -> Text:
    notes = chart_notes(d, d.overall.auroc.n, needs_outcomes=True)
    found = _by_position(d, "AUROC", "●", palette.primary, lambda one: one.auroc)
    if found.points:
        return line_chart(
            [found, _level("chance", 0.5, _positions(d), palette)],
            _positions(d),
            notes,
            width,
            height,
            palette,
            y_range=(0.5, 1),
            y_label=lambda y: wording.decimal(y) if 0 <= y <= 1 else "",
            finest=(1, 0.05),
            axes="↑ AUROC  → contract",
        )
    if not d.overall.forecast.n:
        return message(sentences.forecasts(d) or NOTHING, width, height, palette)
    # No position has both a pass and a failure, so show the forecasts themselves.
    rows = d.ledger
    traces = [
        _scatter(name, marker, colour, rows.position, rows.probability, chosen)
        for name, marker, colour, chosen in (
            ("failed", "✘", palette.bad, rows.passed == 0),
            ("passed", "✔", palette.good, rows.passed == 1),
            ("not tried", "?", palette.muted, np.isnan(rows.passed)),
        )
    ]
    notes = chart_notes(d, d.overall.forecast.n)
    return _share_chart(traces, d, notes, "↑ forecast, %  → contract", width, height, palette)


def losses(d: Debrief, width: int, height: int, palette: Palette) -> Text:
    """A waterfall from the oracle's profit down to the player's."""
    lost = d.regret
    if lost is None:
        return message(_BLANK, width, height, palette)
    bias = wording.bias_name(d, short=True)
    steps = [
        ("oracle", 0.0, lost.oracle, True),
        ("discrimination", lost.oracle, lost.at_best, False),
        (bias, lost.at_best, lost.at_break_even, False),
        ("decisions", lost.at_break_even, lost.actual, False),
        ("made", 0.0, lost.actual, True),
    ]
    looks = {"profit": ("█", palette.primary), "lost": ("░", palette.bad)}
    if lost.decisions < 0:
        looks["won back"] = "▒", palette.good
    keys = [Text.assemble(look, (f" {name}", palette.muted)) for name, look in looks.items()]
    notes = chart_notes(d, lost.n, needs_outcomes=True)
    footer = flow([*keys, *(Text(note, palette.muted) for note in notes)], width)

    names = max(len(name) for name, *_ in steps)
    digits = max(len(amount(end - start)) for _, start, end, _ in steps)
    cells = max(1, width - names - digits - 2)
    low = min(0.0, lost.actual, lost.at_break_even)
    scale = cells / (lost.oracle - low or 1)
    room = height - len(footer)
    lines = [Text()] * (room > len(steps))  # keeps the first bar off whatever is above
    each = max(1, (room - len(lines)) // len(steps))
    for name, start, end, total in steps:
        left, right = sorted(round((value - low) * scale) for value in (start, end))
        length = max(right - left, end != start)
        marker, colour = looks["profit" if total else "won back" if end > start else "lost"]
        bar = Text.assemble(" " * min(left, cells - length), (marker * length, colour))
        label = f"{name:<{names}} {amount(end - start):>{digits}} "
        lines.append(Text.assemble((label, palette.text if total else palette.muted), bar))
        lines += [Text.assemble(" " * len(label), bar)] * (min(each, 3) - 2)
        lines += [Text()] * (each > 1)
    return fitted([*lines, *footer], width, height)


def thresholds(d: Debrief, width: int, height: int, palette: Palette) -> Text:
    if not d.following.n:
        return message(_BLANK, width, height, palette)
    even = d.break_even or 0.0
    fits = [
        (one.wealth or 0.0, even + one.margin, (even + one.interval[0], even + one.interval[1]))
        for one in d.thresholds
        if one.margin is not None and one.interval
    ]
    if fits:
        marks, whiskers = [(x, y) for x, y, _ in fits], [(x, span) for x, _, span in fits]
        traces = [Trace("threshold", "●", palette.primary, marks, whiskers)]
        n = sum(one.n for one in d.thresholds if one.interval)
    else:
        traces, n = _decisions(d, d.ledger.wealth, d.ledger.margin + even, palette), d.following.n
    xs = [x for trace in traces for x, _ in trace.points]
    step = d.wealth_band or d.stake or float(min(d.ledger.reward.min(), d.ledger.penalty.min()))
    step = step or 1.0
    x_range = min(xs) - step / 2, max(xs) + step / 2
    varied = d.break_even is None
    what = "threshold" if fits else "forecast"
    return line_chart(
        [*traces, _level("break-even", even, x_range, palette)],
        x_range,
        chart_notes(d, n),
        width,
        height,
        palette,
        y_range=(max(even - 0.1, -1 if varied else 0), min(even + 0.1, 1)),
        y_label=points if varied else _share_label,
        x_label=tick_amount,
        finest=(step, 0.01),
        whiskers="range",
        axes=f"↑ {what}{' − break-even' if varied else ', %'}  → wealth",
    )


def utility(d: Debrief, width: int, height: int, palette: Palette) -> Text:
    if not d.utility or d.stake is None:
        why = sentences.why_no_utility(d)
        return message(_BLANK if why == sentences.utility(d) else why, width, height, palette)
    # Utility changes geometrically, so the far ends would flatten the rest. The table has them.
    near = [point for point in d.utility if abs(point[0]) < 4.5 * d.stake]
    ends = near[0][0], near[-1][0]
    traces = [
        Trace("utility", "●", palette.primary, near),
        Trace("risk-neutral", "·", palette.muted, [(w, w) for w in ends], line="·", marked=False),
    ]
    used = [one for one in d.thresholds if ends[0] < (one.wealth or 0) < ends[1]]
    return line_chart(
        traces,
        ends,
        chart_notes(d, sum(one.n for one in used)),
        width,
        height,
        palette,
        x_label=tick_amount,
        finest=(d.stake, 0),
        axes="↑ utility  → wealth",
    )


def _share_chart(
    traces: Sequence[Trace],
    d: Debrief,
    notes: Sequence[str],
    axes: str,
    width: int,
    height: int,
    palette: Palette,
) -> Text:
    return line_chart(
        traces,
        _positions(d),
        notes,
        width,
        height,
        palette,
        y_range=(0, 1),
        y_label=_share_label,
        axes=axes,
    )


def _share_label(share: float) -> str:
    return f"{share * 100:.0f}" if 0 <= share <= 1 else ""


def _positions(d: Debrief) -> tuple[float, float]:
    return 0.6, (d.positions[-1].position or 1) + 0.4


def _by_position(
    d: Debrief, name: str, marker: str, colour: str, pick: Callable[[Figures], Estimate]
) -> Trace:
    found = [(one.position or 0, pick(one)) for one in d.positions]
    whiskers = [(x, estimate.interval) for x, estimate in found if estimate.interval]
    return Trace(name, marker, colour, _known([(x, one.value) for x, one in found]), whiskers)


def _known(pairs: Sequence[tuple[float, float | None]]) -> list[Point]:
    return [(x, y) for x, y in pairs if y is not None]


def _level(name: str, y: float, x_range: tuple[float, float], palette: Palette) -> Trace:
    return Trace(name, "┄", palette.muted, [(x, y) for x in x_range], line="┄", marked=False)


def _decisions(d: Debrief, xs: Floats | Ints, ys: Floats, palette: Palette) -> list[Trace]:
    return [
        _scatter("accepted", "●", palette.primary, xs, ys, d.ledger.accepted == 1),
        _scatter("declined", "○", palette.warning, xs, ys, d.ledger.accepted == 0),
    ]


def _scatter(
    name: str, marker: str, colour: str, xs: Floats | Ints, ys: Floats, chosen: Bools
) -> Trace:
    chosen = chosen & ~np.isnan(ys)
    marks = sorted(set(zip(xs[chosen].tolist(), ys[chosen].tolist(), strict=True)))
    return Trace(name, marker, colour, marks, line="")
