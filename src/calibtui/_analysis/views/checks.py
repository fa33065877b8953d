"""What a result rests on, and what it would take to firm it up."""

import math
from collections.abc import Sequence

import numpy as np

from calibtui._analysis.figure import Axis, Blank, Figure, Plot, Series, Tone
from calibtui._analysis.measures import (
    auroc_estimate,
    average,
    large_groups,
    overconfidence,
    scored_parts,
    titles,
    units_of,
)
from calibtui._analysis.panel import Answer, Options, Panel, Row, Table, View
from calibtui._analysis.views import corrected
from calibtui._analysis.wording import (
    MOST_PLOTTED,
    NONE,
    empty_answer,
    forced_warning,
    heading,
    plotted,
    sample_notes,
    score,
    span,
)
from calibtui._core.text import counted, one_line, percent, stated_percent
from calibtui._forecasts.frame import Frame, Part
from calibtui._stats.discrimination import without_each_task
from calibtui._stats.influence import InfluenceEstimate, distinct, growth_needed, half_width, mean
from calibtui._stats.sample import Floats, Ints, dense
from calibtui._stats.verdicts import Case, large_enough

Bars = list[tuple[str, Sequence[float], Tone]]  # each has a height for every group


def worst_bars(
    names: Sequence[str],
    y: Axis,
    bars: Bars,
    worst: Sequence[float],
) -> tuple[Plot, list[str]]:
    """Plot bars for the groups that are highest in `worst`, with a note if any is left off."""
    kept = sorted(sorted(range(len(names)), key=lambda n: -worst[n])[:MOST_PLOTTED])
    x = list(range(len(kept)))
    series = [
        Series(name, x, [all_[n] for n in kept], "bars", tone=tone) for name, all_, tone in bars
    ]
    note = f"The figure shows the {len(kept)} of {len(names):,} groups that fare worst."
    plot = Plot(Axis("", categories=[names[n] for n in kept]), y, series)
    return plot, [note] if len(kept) < len(names) else []


def _sample(frame: Frame, options: Options) -> Answer:
    parts = frame.groups(options.by)
    if not parts:
        return empty_answer(frame)
    lines, records, kept, lost = [], [], [], []
    for part in parts:
        rows, tally = part.scored, part.frame.tally
        absent = part.frame.episodes - rows.episodes
        silent = part.frame.take(part.frame.graded & ~np.isin(part.frame.episode, rows.episode))
        passes = rows.take(rows.passed).episodes + silent.take(silent.passed).episodes
        unknown = absent - silent.episodes
        bounds = [each / part.frame.episodes for each in (passes, passes + unknown)]
        accuracy = float(rows.attempts.passed.mean()) if len(rows) else None
        other = tally.interrupted + tally.waiting + tally.unattempted + tally.not_asked
        counts = rows.episodes, rows.tasks, tally.missing, tally.errors, other
        low, high = map(percent, bounds)
        of_all = high if low == high else f"{low.removesuffix('%')}–{high}"
        left_out = part.frame.rows[~part.frame.is_scored]
        cells = [part.title, *(f"{count:,}" for count in counts), percent(accuracy), of_all]
        lines.append(Row(cells, left_out if len(left_out) else rows.rows))
        records.append(
            {**part.keys, "n": rows.episodes, "tasks": rows.tasks, "forecasts": len(rows)}
            | {"left_out": absent, **vars(tally)}
            | {"accuracy": accuracy, "accuracy_of_all": bounds}
        )
        kept.append(rows.episodes)
        lost.append(absent)
    shares = [out / (out + n) for n, out in zip(kept, lost, strict=True)]
    worst_first: Sequence[float] = shares if any(lost) else kept
    bars: Bars = [("counted", kept, "auto")]
    bars += [("left out", lost, "reference")] if any(lost) else []
    figure, notes = worst_bars([part.title for part in parts], Axis("episodes"), bars, worst_first)
    sentence = "No episode was left out."
    if not any(lost):
        notes = plotted(parts)[1]
    else:
        large = large_enough(
            [part.frame.tasks * bool(out) for part, out in zip(parts, lost, strict=True)]
        )
        worst = int(np.argmax(np.multiply(shares, large)))
        sentence = (
            f"{parts[worst].title} has {lost[worst]:,} of"
            f" {counted(lost[worst] + kept[worst], 'episode')} left out ({percent(shares[worst])})"
            f"{', the largest share of any group' if sum(large) > 1 else ''}."
        )
        notes.append("A row opens what it left out, if anything.")
    notes.append(
        "“Other” is unfinished, never tried or never asked. “Of all” is the pass rate with nothing"
        " left out, were every ungraded episode a failure, or a pass."
    )
    headings = heading(options.by), "n", "tasks", "missing", "errors", "other", "passed", "of all"
    return Answer(
        figure,
        Table(headings, lines),
        sentence + forced_warning(parts),
        [*sample_notes(frame), *notes],
        {"groups": records},
    )


SAMPLE = Panel(
    "Sample",
    "What was counted, and what was left out",
    "An episode counts if it was graded and has a readable forecast. A missing forecast is"
    " never taken as 50%, nor an error as a failure. What is left out may not be like the"
    " rest, so the pass rate is also given for all episodes, at its least and its most.",
    _sample,
)


_FEW = 10  # tasks with the rarer outcome


def _failures(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, options.by)
    if not parts:
        return empty_answer(frame)
    lines, records, sides = [], [], []
    for part in parts:
        rows = part.scored
        passed, failed = rows.take(rows.passed), rows.take(~rows.passed)
        found, extremes = auroc_estimate(rows), None
        if found:
            each = without_each_task(rows.probability, rows.passed, dense(rows.task))
            extremes = None if np.isnan(each).any() else (float(each.min()), float(each.max()))
        auroc = found.value if found else None
        counts = (f"{count:,}" for count in (failed.episodes, failed.tasks, passed.episodes))
        cells = [part.title, *counts, score(auroc), span(extremes, score)]
        lines.append(Row(cells, (failed if len(failed) else rows).rows))
        records.append(
            {**part.keys, "failures": failed.episodes, "tasks_failed": failed.tasks}
            | {"passes": passed.episodes, "tasks_passed": passed.tasks}
            | {"auroc": auroc, "auroc_without_one_task": extremes}
        )
        sides.append((passed, failed))
    rarer = [min(passed.tasks, failed.tasks) for passed, failed in sides]
    bars: Bars = [
        ("passed", [passed.episodes for passed, _ in sides], "pass"),
        ("failed", [failed.episodes for _, failed in sides], "fail"),
    ]
    figure, notes = worst_bars(
        [p.title for p in parts], Axis("episodes"), bars, [-n for n in rarer]
    )
    large = large_groups(parts)
    worst = min(map(parts.index, large), key=rarer.__getitem__)
    passed, failed = sides[worst]
    few, noun = (
        (failed, ("failure",)) if failed.tasks <= passed.tasks else (passed, ("pass", "passes"))
    )
    sentence = f"{parts[worst].title} has {counted(few.episodes, *noun)}"
    sentence += f" on {counted(few.tasks, 'task')}" if few.tasks else ""
    sentence += ", and no group rests on fewer tasks." if len(large) > 1 else "."
    if rarer[worst] < _FEW:
        thin = (
            f" for {titles(large, [rarer[parts.index(p)] < _FEW for p in large])}"
            if large[1:]
            else ""
        )
        sentence += f" With under {_FEW} tasks of one outcome, AUROC and gamma say little{thin}."
    notes.append("“Less one task” is the lowest and highest AUROC when any one task is dropped.")
    return Answer(
        figure,
        Table(
            (heading(options.by), "failed", "on tasks", "passed", "AUROC", "less one task"), lines
        ),
        sentence,
        [*sample_notes(frame), *notes],
        {"groups": records},
    )


FAILURES = Panel(
    "Failures",
    "How many failures and passes a result rests on",
    "AUROC and gamma compare passes with failures, so they are only as firm as the rarer of"
    " the two, counted in tasks. Each task is dropped in turn to show how far one can move"
    " AUROC.",
    _failures,
)


_EDGE = 0.05  # this near to 0 or 1 is a floor or a ceiling


def _ceilings(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, options.by)
    if not parts:
        return empty_answer(frame)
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
    large = large_groups(parts)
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
        + forced_warning(large),
        [*sample_notes(frame), *notes],
        {"groups": records},
    )


CEILINGS = Panel(
    "Ceilings",
    "Ceilings and floors in outcomes and in confidence",
    "A pass rate within five points of either end leaves little to predict. Confidence that"
    " is mostly at one end, or mostly one number, leaves little room to rank tasks or for a"
    " prompt to move it.",
    _ceilings,
)


_MOST_ITEMS = 30
_SHUFFLES = 9


def _items(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, ())  # one for each origin: a task is judged by all who tried it
    if not parts:
        return empty_answer(frame)
    series, lines, records, notes = [], [], [], []
    sentences: dict[Part, str] = {}
    for part in parts:
        rows, whose = part.scored, f"{part.title}: " if len(parts) > 1 else ""
        once = rows.take(np.unique(rows.episode, return_index=True)[1])
        if once.passed.all():
            continue
        codes, task = np.unique(once.task, return_inverse=True)
        failures, attempts = np.bincount(task, ~once.passed), np.bincount(task)
        order = np.lexsort((attempts, -failures))
        held = failures[order].cumsum() / failures.sum()
        by_chance = _shuffled(once, task, np.random.default_rng(options.seed))
        half, chance_half = (int((c < 0.5 - 1e-9).sum()) + 1 for c in (held, by_chance))
        series.append(_running(f"{whose}observed", held, "auto"))
        sentence = (
            f"{whose}{half:,} of {counted(len(codes), 'task')} {'holds' if half == 1 else 'hold'}"
            f" half of the {counted(int(failures.sum()), 'failure')}."
        )
        if attempts.max() > 1:
            series.append(_running(f"{whose}tasks equally hard", by_chance, "reference"))
            sentence += f" Were all tasks equally hard, about {chance_half:,} would."
        else:
            notes.append(f"{whose}No task was tried twice, so none can stand out.")
        sentences[part] = sentence
        worst = order[: min(_MOST_ITEMS, np.count_nonzero(failures))].tolist()
        items = []
        for place, item in enumerate(worst):
            failed = rows.take((rows.task == codes[item]) & ~rows.passed)
            name, said = rows.task_name(codes[item]), average(failed, failed.probability)
            counts = f"{failed.episodes:,}", f"{attempts[item]:,}"
            cells = [one_line(whose + name), *counts, percent(said), percent(held[place])]
            lines.append(Row(cells, failed.rows))
            items.append(
                {"task": name, "failures": failed.episodes, "attempts": int(attempts[item])}
                | {"confidence": said}
            )
        if (failing := int(np.count_nonzero(failures))) > len(worst):
            notes.append(
                f"{whose}The table lists {len(worst)} of {failing:,} tasks with a failure."
            )
        records.append(
            {**part.keys, "tasks": len(codes), "failures": int(failures.sum()), "items": items}
            | {"tasks_holding_half": half, "by_chance": chance_half}
        )
    if not records:
        return empty_answer(frame, "Nothing failed, so there is no task to list. Add harder tasks.")
    notes.append(
        "“Said” is the mean confidence in a task's failures. If all fail it while sure, check its"
        " answer or its tests."
    )
    x = Axis("tasks, most failed first", (0, 1), percent=True)
    return Answer(
        Plot(x, Axis("failures held", (0, 1), percent=True), series),
        Table(("task", "failed", "of", "said", "running share"), lines),
        " ".join(sentences[part] for part in large_groups(list(sentences))),
        [*sample_notes(frame), *notes],
        {"groups": records},
    )


def _shuffled(once: Frame, task: Ints, rng: np.random.Generator) -> Floats:
    """Return the cumulative share of failures by task when each solver's outcomes are shuffled."""
    solver = once.column("solver").codes
    order = np.lexsort((once.passed, task, solver))
    failed, task = ~once.passed[order], task[order]
    ends = np.flatnonzero(np.diff(solver[order])) + 1
    total = np.zeros(int(task.max()) + 1)
    for _ in range(_SHUFFLES):
        dealt = np.concatenate([rng.permutation(own) for own in np.split(failed, ends)])
        total += np.sort(np.bincount(task, dealt))[::-1].cumsum()
    return total / float(total[-1])


def _running(name: str, held: Floats, tone: Tone) -> Series:
    taken = np.unique(np.linspace(0, len(held), 101).round().astype(np.intp))
    y = np.append(0, held)[taken]
    return Series(name, (taken / len(held)).tolist(), y.tolist(), "line", tone=tone)


ITEMS = Panel(
    "Items",
    "The tasks that hold most failures",
    "Failures are counted for each task over all participants of one origin, whatever the"
    " grouping. Some tasks collect more by luck, so the curve stands beside the mean of"
    f" {_SHUFFLES} shuffles of each solver's outcomes among its own attempts.",
    _items,
)


_NAMES = {"accuracy": "pass rate", "overconfidence": "overconfidence", "auroc": "AUROC"}


def _precision(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, options.by)
    if not parts:
        return empty_answer(frame)
    wanted = options.precision
    lines, records, needs = [], [], []
    for part in parts:
        rows, once = part.scored, part.scored.attempts
        figures = {
            "accuracy": mean(once.passed.astype(np.float64), units_of(once), swing=1.0),
            "overconfidence": None if rows.tally.binary else overconfidence(rows),
            "auroc": auroc_estimate(rows),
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
        [*sample_notes(frame), *notes],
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


PRECISION = Panel(
    "Precision",
    "How many more episodes a wanted precision needs",
    "The variance between tasks is taken to fall in proportion to their number. The count"
    " is for new tasks like these, each repeated as often; more repeats of the same tasks"
    " help less. It is itself an estimate, and rough when the sample is small. Half-widths"
    " are Student's, which can be projected; the intervals in other panels may be lopsided.",
    _precision,
)


VIEW = View(
    "checks",
    "Can I believe this result?",
    (SAMPLE, FAILURES, CEILINGS, ITEMS, PRECISION, corrected.PANEL),
)
