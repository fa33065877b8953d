"""How far participants are confident of the same tasks, and pass the same tasks."""

from functools import partial

import numpy as np

from calibtui._analysis.figure import Axis, Interval, Matrix, Plot, Series
from calibtui._analysis.panel import Answer, Panel, Row, Table
from calibtui._analysis.views.shared.grid import (
    MOST_PAIRED,
    Claim,
    Grid,
    cell,
    on_grid,
    with_interval,
)
from calibtui._analysis.wording import NONE, span
from calibtui._core.text import counted, percent, stated_percent
from calibtui._stats.crossed import correlation, correlation_interval, known_mean
from calibtui._stats.sample import Floats, defined
from calibtui._stats.tetrachoric import (
    FEWEST_OF_A_KIND,
    FEWEST_SHARED,
    SHUFFLES,
    Factors,
    factors,
    median_interval,
    shuffled_eigenvalues,
    tetrachoric,
)

CONTENTIOUS = 0.2, 0.8  # the share of participants who were confident
_MOST_EIGENVALUES = 8
_MOST_DOTS = 2000
_NEEDS = f"{FEWEST_SHARED} shared tasks, with {FEWEST_OF_A_KIND} yeses and as many noes from each"
_TOO_LITTLE = f"Too little to factor. Each pair of three or more participants needs {_NEEDS}."


def _answers(grid: Grid) -> dict[str, Floats]:
    return {"confidence": grid.confident, "performance": grid.passed}


def _factored(grid: Grid) -> tuple[dict[str, Factors], list[str]]:
    found = {kind: f for kind, answers in _answers(grid).items() if (f := factors(answers))}
    notes = [grid.split_note]
    for kind in _answers(grid):
        if lost := len(grid.names) - (len(found[kind].kept) if kind in found else 0):
            notes.append(
                f"Left out of {kind}: {counted(lost, 'participant')}. A pair needs {_NEEDS}."
            )
    return found, notes


def _matrix(kind: str, grid: Grid) -> Answer | str:
    answers = _answers(grid)[kind]
    matrix = tetrachoric(answers)
    between = matrix[np.triu_indices(len(matrix), 1)]
    known = between[~np.isnan(between)]
    if not len(known):
        return f"No pair has a correlation in {kind}. A pair needs {_NEEDS}."
    others = known_mean(np.where(np.eye(len(matrix)), np.nan, matrix), 1)
    rate, tasks = known_mean(answers, 1), np.sum(~np.isnan(answers), 1)
    order = np.argsort(-others, kind="stable").tolist()
    names = [grid.names[who] for who in order]
    values = [[defined(matrix[a, b]) for b in order] for a in order]
    is_split = kind == "confidence"
    rows = []
    for who, name in zip(order, names, strict=True):
        cut = [stated_percent(grid.cuts[who])] if is_split else []
        cells = name, cell(others[who]), percent(rate[who]), *cut, f"{tasks[who]:,}"
        rows.append(Row(cells, grid.behind(who)))
    headings = (
        "participant",
        "mean r",
        *(("confident", "from") if is_split else ("passed",)),
        "tasks",
    )
    median = float(np.median(known))
    rng = grid.rng()
    interval = median_interval(answers, rng) if rng else None
    figure = with_interval(median, interval)
    what = "they are confident of" if is_split else "they pass"
    sentence = f"The two correlate {figure} in which tasks {what}."
    if len(known) > 1:
        sentence = (
            f"The median pair of participants correlates {figure} in which tasks {what}. "
            f"The {len(known):,} pairs {_extent(known.tolist())}."
        )
    notes = [grid.split_note] if is_split else []
    if lost := len(between) - len(known):
        notes.append(f"Blank: {counted(lost, 'pair')} without {_NEEDS}.")
    plain_values = {"median": median, "interval": interval, "participants": names, "matrix": values}
    return Answer(Matrix(names, values), Table(headings, rows), sentence, notes, plain_values)


def _extent(values: list[float]) -> str:
    low, high = cell(min(values)), cell(max(values))
    return f"are all {low}" if low == high else f"run from {low} to {high}"


def _above_shuffling(grid: Grid, kind: str, found: Factors) -> tuple[Floats | None, int | None]:
    """Return the shuffled eigenvalues, and how many factors beat them."""
    if not (rng := grid.rng()):
        return None, None
    null = shuffled_eigenvalues(_answers(grid)[kind][found.kept], rng)
    return null, int(np.cumprod(found.eigenvalues > null).sum())


def _why_uncounted(grid: Grid, kind: str, found: Factors, above: int | None) -> str:
    """Say why the count of factors is withheld, or return "" if it is the same in every case."""

    def again(case: Grid) -> Claim | None:
        if (other := factors(_answers(case)[kind])) is None:
            return None
        return Claim(_above_shuffling(case, kind, other)[1], other.eigenvalues[0])

    return grid.why_withheld(Claim(above, found.eigenvalues[0]), again, "the first eigenvalue")


def _scree(grid: Grid) -> Answer | str:
    found, notes = _factored(grid)
    if not found:
        return _TOO_LITTLE
    shown = min(_MOST_EIGENVALUES, max(len(each.kept) for each in found.values()))
    series, clauses, headings = [], [], ["factor"]
    columns: list[list[str]] = []
    values: dict[str, object] = {}
    for kind, each in found.items():
        eigenvalues, (null, above) = each.eigenvalues, _above_shuffling(grid, kind, each)
        share = float(eigenvalues[0] / len(eigenvalues))
        beats = (
            ""
            if above is None
            else f", and {counted(above, 'factor')} {'beats' if above == 1 else 'beat'} shuffling"
        )
        if why := _why_uncounted(grid, kind, each, above):
            beats, above = f", with no verdict on how many beat shuffling: {why}", None
        clauses.append(f"The first factor holds {percent(share)} of the variance in {kind}{beats}.")
        for name, line in ((kind, eigenvalues), (f"{kind} shuffled", null)):
            top = [] if line is None else line[:shown].tolist()
            headings.append("shuffled" if line is null else kind)
            columns.append([*map(cell, top), *[NONE] * (shown - len(top))])
            x = list(range(len(top)))
            if line is eigenvalues:
                series.append(Series(name, x, top, "line and points"))
            elif top:
                series.append(Series(name, x, top, "line and points", tone="reference"))
        values[kind] = {
            "eigenvalues": eigenvalues.tolist(),
            "null": None if null is None else null.tolist(),
            "first_share": share,
            "above_null": above,
        }
    numbers = [str(number + 1) for number in range(shown)]
    rows = [Row(cells) for cells in zip(numbers, *columns, strict=True)]
    notes.append(
        "A strong first factor shows shared difficulty. It does not rule out self-knowledge."
    )
    figure = Plot(Axis("factor", categories=numbers), Axis("eigenvalue"), series)
    return Answer(figure, Table(headings, rows), " ".join(clauses), notes, values)


def _loadings(grid: Grid) -> Answer | str:
    found, notes = _factored(grid)
    if not found:
        return _TOO_LITTLE
    series, clauses = [], []
    cells = np.full((len(grid.names), 2, 2), np.nan)
    values: dict[str, object] = {}
    for kind, each in found.items():
        names = [grid.names[who] for who in each.kept]
        loadings, thresholds = each.loadings.tolist(), each.thresholds.tolist()
        series.append(Series(kind, thresholds, loadings, labels=names))
        cells[each.kept, int(kind == "performance")] = np.column_stack([loadings, thresholds])
        values[kind] = {"participants": names, "loadings": loadings, "thresholds": thresholds}
        clause = f"loadings {_extent(loadings)} and thresholds {_extent(thresholds)}"
        if _above_shuffling(grid, kind, each)[1] == 0:
            clause = "no factor beats shuffling, so the loadings may be noise"
        clauses.append(f"In {kind}, {clause}.")
    rows = [
        Row((grid.names[who], *map(cell, cells[who].ravel())), grid.behind(who))
        for who in np.argsort(-cells[:, 0, 0], kind="stable").tolist()
    ]
    notes.append(
        "Each kind's loading is followed by its threshold; a higher one is met less often."
    )
    if grid.threshold is None:
        notes.append(
            "Median splits pull confidence thresholds to 0. Set a threshold to compare them."
        )
    table = Table(("participant", "confidence", "threshold", "performance", "threshold"), rows)
    figure = Plot(Axis("threshold (z)"), Axis("loading on the first factor"), series, levels=[0])
    return Answer(figure, table, " ".join(clauses), notes, values)


def _contentious(grid: Grid) -> Answer | str:
    found, notes = _factored(grid)
    if len(found) < 2:
        return _TOO_LITTLE
    said, did = found["confidence"].scores, found["performance"].scores
    scored = ~np.isnan(said + did)
    if np.isnan(correlation(said[scored], did[scored])):
        return _TOO_LITTLE
    share = known_mean(grid.confident[found["confidence"].kept], 0).round(9)
    contentious = scored & (share >= CONTENTIOUS[0]) & (share <= CONTENTIOUS[1])
    sets = {"all": scored, "contentious": contentious, "agreed": scored & ~contentious}
    rows, words, series = [], {}, []
    values: dict[str, object] = {}
    every = -(-int(scored.sum()) // _MOST_DOTS)
    for name, chosen in sets.items():
        x, y, rng = said[chosen], did[chosen], grid.rng()
        r = correlation(x, y)
        interval: Interval | None = correlation_interval(x, y, rng) if rng else None
        rows.append(Row((name, cell(r), span(interval), f"{len(x):,}"), grid.behind_items(chosen)))
        words[name] = "an undefined amount" if np.isnan(r) else with_interval(r, interval)
        values[name] = {"tasks": len(x), "correlation": defined(r), "interval": interval}
        if name != "all" and len(x):
            series.append(Series(name, x[::every].tolist(), y[::every].tolist()))
    sentence = (
        f"The first factors of confidence and of performance correlate {words['all']} on all "
        f"tasks, and {words['contentious']} on the {contentious.sum():,} contentious ones."
    )
    notes.append(
        f"A task is contentious if {span(CONTENTIOUS, percent)} of those who met it were "
        "confident. Dropping the extremes lowers a correlation by itself, so a fall is expected "
        "with or without self-knowledge."
    )
    if every > 1:
        notes.append(f"The figure shows one task in {every}.")
    figure = Plot(Axis("first factor of confidence"), Axis("first factor of performance"), series)
    return Answer(figure, Table(("tasks", "r", "95%", "n"), rows), sentence, notes, values)


_TETRACHORIC = (
    "The tetrachoric correlation is that of two normal variables which, cut at thresholds, would "
    "give the pair's two-by-two table on the tasks that it shares. An empty cell gets up to half "
    "a count. Participants are in order of their mean correlation with the others. The median's "
    "interval is from resampling tasks, or from shuffling if that is wider."
)

PANELS = (
    Panel(
        "Confidence",
        "Are they confident of the same tasks?",
        f"Confidence is split into yes and no. {_TETRACHORIC}",
        on_grid(partial(_matrix, "confidence"), most=MOST_PAIRED),
    ),
    Panel(
        "Performance",
        "Do they pass the same tasks?",
        _TETRACHORIC,
        on_grid(partial(_matrix, "performance"), most=MOST_PAIRED),
    ),
    Panel(
        "Scree",
        "How many factors do they share?",
        "The eigenvalues of each tetrachoric matrix, beside their 97.5th percentiles over "
        f"{SHUFFLES} shuffles of each participant's answers among its own tasks. Factors are "
        "counted up to the first that does not beat its shuffled value.",
        on_grid(_scree, fewest=3, most=MOST_PAIRED),
    ),
    Panel(
        "Loadings",
        "Loadings against thresholds",
        "A loading is a participant's correlation with the first principal component of the "
        "tetrachoric matrix. A threshold is the normal quantile of its share of noes. High, even "
        "loadings with spread thresholds mean one shared scale, cut in different places.",
        on_grid(_loadings, fewest=3, most=MOST_PAIRED),
    ),
    Panel(
        "Contentious",
        "Is shared confidence about real difficulty?",
        "Each task's score on a first factor is the mean of the centred answers to it, weighted "
        "by loadings. The two scores are correlated over tasks, with a bootstrap over tasks that "
        "keeps the loadings fixed.",
        on_grid(_contentious, fewest=3, most=MOST_PAIRED),
    ),
)
