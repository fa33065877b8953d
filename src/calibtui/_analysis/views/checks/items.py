"""The tasks that hold most failures."""

import numpy as np

from calibtui._analysis.figure import Axis, Plot, Series, Tone
from calibtui._analysis.measures import (
    average,
    scored_parts,
    spoken_of,
)
from calibtui._analysis.panel import Answer, Options, Panel, Row, Table
from calibtui._analysis.wording import (
    basis,
    nothing,
)
from calibtui._core.text import counted, one_line, percent
from calibtui._forecasts.frame import Frame, Part
from calibtui._stats.sample import Floats, Ints

_MOST_ITEMS = 30
_SHUFFLES = 9


def _answer(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, ())  # one for each origin: a task is judged by all who tried it
    if not parts:
        return nothing(frame)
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
        return nothing(frame, "Nothing failed, so there is no task to list. Add harder tasks.")
    notes.append(
        "“Said” is the mean confidence in a task's failures. If all fail it while sure, check its"
        " answer or its tests."
    )
    x = Axis("tasks, most failed first", (0, 1), percent=True)
    return Answer(
        Plot(x, Axis("failures held", (0, 1), percent=True), series),
        Table(("task", "failed", "of", "said", "running share"), lines),
        " ".join(sentences[part] for part in spoken_of(list(sentences))),
        [*basis(frame), *notes],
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


PANEL = Panel(
    "Items",
    "The tasks that hold most failures",
    "Failures are counted for each task over all participants of one origin, whatever the"
    " grouping. Some tasks collect more by luck, so the curve stands beside the mean of"
    f" {_SHUFFLES} shuffles of each solver's outcomes among its own attempts.",
    _answer,
)
