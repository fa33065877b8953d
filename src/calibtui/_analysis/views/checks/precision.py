"""How many more episodes a wanted precision needs."""

import math

import numpy as np

from calibtui._analysis.figure import Axis, Blank, Figure, Plot, Series
from calibtui._analysis.measures import (
    area,
    overconfidence,
    scored_parts,
    units_of,
)
from calibtui._analysis.panel import Answer, Options, Panel, Row, Table
from calibtui._analysis.wording import (
    NONE,
    basis,
    heading,
    nothing,
    score,
)
from calibtui._core.text import counted
from calibtui._forecasts.frame import Frame, Part
from calibtui._stats.influence import InfluenceEstimate, distinct, mean
from calibtui._stats.precision import growth_needed, half_width

_NAMES = {"accuracy": "pass rate", "overconfidence": "overconfidence", "auroc": "AUROC"}


def _answer(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, options.by)
    if not parts:
        return nothing(frame)
    wanted = options.precision
    lines, records, needs = [], [], []
    for part in parts:
        rows, once = part.scored, part.scored.attempts
        figures = {
            "accuracy": mean(once.passed.astype(np.float64), units_of(once), swing=1.0),
            "overconfidence": None if rows.tally.binary else overconfidence(rows),
            "auroc": area(rows),
        }
        cells, record = [part.title, f"{rows.episodes:,}"], {**part.keys, "n": rows.episodes}
        found = {}
        for name, figure in figures.items():
            now = half_width(figure) if figure else None
            growth = growth_needed(figure, wanted) if figure else None
            more = None if growth is None else math.ceil(rows.episodes * (growth - 1))
            cells.append(NONE if more is None else f"{more:,} (±{score(now)})")
            found[name] = {"half_width": now, "more_episodes": more}
            if figure and more is not None:
                needs.append((more, name, part, figures))
        lines.append(Row(cells, rows.rows))
        records.append({**record, **found})
    sentence = "There are too few tasks to tell how many more are needed. Run at least ten."
    drawn: Figure = Blank(sentence)
    notes = [
        "Each cell: more episodes needed, on new tasks like these (and about the half-width now)."
    ]
    if needs:
        more, name, part, figures = max(needs, key=lambda need: need[0])
        sentence = f"Every figure that has an interval is already within ±{wanted:g}."
        if more:
            sentence = (
                f"To know its {_NAMES[name]} within ±{wanted:g}, {part.title} needs about"
                f" {counted(more, 'more episode')}; no other figure here needs more."
            )
        drawn = _narrowing(part, figures, more, wanted)
        notes += [f"The figure is of {part.title}."] if len(parts) > 1 else []
    if len(needs) < len(parts) * len(_NAMES):
        notes.append(f"{NONE}: too few tasks, passes, failures or different forecasts to tell.")
    if any(distinct(p) > 1 for part in parts if (p := part.scored.people) is not None):
        notes.append("This is for these same people. To speak of others takes more people too.")
    return Answer(
        drawn,
        Table((heading(options.by), "n", *_NAMES.values()), lines),
        sentence,
        [*basis(frame), *notes],
        {"wanted": wanted, "groups": records},
    )


def _narrowing(
    part: Part, figures: dict[str, InfluenceEstimate | None], more: int, wanted: float
) -> Plot:
    n = part.scored.episodes
    growths = np.linspace(1, max(2, 1.25 * (1 + more / n)), 25).tolist()
    x = [n * growth for growth in growths]
    series = [
        Series(_NAMES[name], x, [half_width(figure, g) or 0.0 for g in growths], "line")
        for name, figure in figures.items()
        if figure and half_width(figure) is not None
    ]
    return Plot(Axis("episodes"), Axis("half-width of the 95% interval"), series, levels=[wanted])


PANEL = Panel(
    "Precision",
    "How many more episodes a wanted precision needs",
    "The variance between tasks is taken to fall in proportion to their number. The count"
    " is for new tasks like these, each repeated as often; more repeats of the same tasks"
    " help less. It is itself an estimate, and rough when the sample is small. Half-widths"
    " are Student's, which can be projected; the intervals in other panels may be lopsided.",
    _answer,
)
