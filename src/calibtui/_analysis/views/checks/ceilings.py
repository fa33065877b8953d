"""Ceilings and floors, in outcomes and in confidence."""

import numpy as np

from calibtui._analysis.figure import Axis
from calibtui._analysis.measures import (
    average,
    scored_parts,
    spoken_of,
    titles,
)
from calibtui._analysis.panel import Answer, Options, Panel, Row, Table
from calibtui._analysis.views.checks.bars import Bars, worst_bars
from calibtui._analysis.wording import (
    basis,
    forced,
    heading,
    nothing,
)
from calibtui._core.text import percent, stated_percent
from calibtui._forecasts.frame import Frame
from calibtui._stats.verdicts import Case

_EDGE = 0.05  # this near to 0 or 1 is a floor or a ceiling


def _answer(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, options.by)
    if not parts:
        return nothing(frame)
    lines, records, rates, tops, bottoms, usual = [], [], [], [], [], []
    for part in parts:
        rows = part.scored
        levels, level = np.unique(rows.probability, return_inverse=True)
        commonest = int(np.bincount(level).argmax())
        rates.append(float(part.frame.attempts.passed.mean()))
        tops.append(average(rows, rows.probability >= 1 - _EDGE - 1e-9))
        bottoms.append(average(rows, rows.probability <= _EDGE + 1e-9))
        usual.append(average(rows, level == commonest))
        cells = [part.title, *map(percent, (rates[-1], tops[-1], bottoms[-1])), f"{len(levels):,}"]
        lines.append(
            Row([*cells, stated_percent(levels[commonest]), percent(usual[-1])], rows.rows)
        )
        records.append(
            {**part.keys, "accuracy": rates[-1], "at_ceiling": tops[-1], "at_floor": bottoms[-1]}
            | {"values": len(levels), "commonest": float(levels[commonest])}
            | {"commonest_share": usual[-1]}
        )
    binary = [bool(part.frame.tally.binary) for part in parts]

    def mostly(shares: list[float]) -> list[bool]:
        """Flag the shares above a half, except for yes/no judgements.

        A yes or a no is always at one end, and one of the two is always the commoner.
        """
        return [share > 0.5 and not skip for share, skip in zip(shares, binary, strict=True)]

    def pass_rates(ungraded: bool) -> list[float]:
        """Return each group's pass rate, with ungraded episodes counted as `ungraded`.

        A ceiling must hold were they all failures, and a floor were they all passes.
        """
        return [float(p.frame.supposing(Case(ungraded)).attempts.passed.mean()) for p in parts]

    flags = {
        "Passes 95% or more, so needs harder tasks": [
            r >= 1 - _EDGE - 1e-9 for r in pass_rates(False)
        ],
        "Passes 5% or less, so needs easier tasks": [r <= _EDGE + 1e-9 for r in pass_rates(True)],
        "Says 95% or more on most tasks": mostly(tops),
        "Says 5% or less on most tasks": mostly(bottoms),
        "Gives one number on most tasks": mostly(usual),
        "Gives one answer, yes or no, on 95% or more": [
            is_binary and share >= 1 - _EDGE - 1e-9
            for is_binary, share in zip(binary, usual, strict=True)
        ],
    }
    large = spoken_of(parts)
    flags = {flag: [raised[parts.index(part)] for part in large] for flag, raised in flags.items()}
    claims = [f"{flag}: {titles(large, raised)}." for flag, raised in flags.items() if any(raised)]
    bars: Bars = [
        ("passed", rates, "pass"),
        ("said 95% or more", tops, "auto"),
        ("said 5% or less", bottoms, "auto"),
    ]
    worst = list(map(max, tops, bottoms, usual))
    figure, notes = worst_bars([p.title for p in parts], Axis("share", (0, 1), True), bars, worst)
    notes.append(
        "“Values” counts the different numbers stated. “Usual” is the commonest, and “share” how"
        " common."
    )
    headings = heading(options.by), "passed", "said ≥95", "said ≤5", "values", "usual", "share"
    return Answer(
        figure,
        Table(headings, lines),
        " ".join(claims or ["No pass rate or confidence is at a ceiling or a floor."])
        + forced(large),
        [*basis(frame), *notes],
        {"groups": records},
    )


PANEL = Panel(
    "Ceilings",
    "Ceilings and floors in outcomes and in confidence",
    "A pass rate within five points of either end leaves little to predict. Confidence that"
    " is mostly at one end, or mostly one number, leaves little room to rank tasks or for a"
    " prompt to move it.",
    _answer,
)
