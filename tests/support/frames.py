"""Frames from plain columns, odd ones that every panel must survive, and what an answer owes."""

import json
import math
from dataclasses import replace

import numpy as np

from calibtui._analysis.figure import Blank, Matrix, Multiples
from calibtui._analysis.panel import Options
from calibtui._forecasts.frame import Frame, Part
from calibtui._store.columns import columns, columns_from
from calibtui._store.observations import Observation

_DEFAULTS = {
    "participant": "model",
    "phase": "pre",
    "step": 0,
    "asked": True,
    "timing": "scheduled",
    "observer": False,
    "variant": "neutral",
    "constrained": False,
    "reasoned": False,
    "reason": "",
    "task_set": "set",
    "kind": "question",
    "tier": "",
    "domain": "",
    "condition": "default",
    "session": "session",
    "endpoint": "",
    "origin": "live",
    "purpose": "probe",
    "steered": False,
}


def observations_of(probability, passed, **columns):
    """Any field of `Observation` may be given, as one value or as one for each row.

    A probability of None or NaN is missing. `passed` holds truths, or outcomes such as "error".
    Unless told, each row is an episode on a task of its own, solved by its participant.
    """
    size = len(probability)
    given = _DEFAULTS | {"episode": [f"e{n}" for n in range(size)]} | columns
    given = {"solver": given["participant"], "task": given["episode"]} | given
    given |= {"probability": probability, "outcome": passed}
    spread = [_spread(values, size) for values in given.values()]
    rows = []
    for values in zip(*spread, strict=True):
        row = dict(zip(given, values, strict=True))
        if row["outcome"] is not None and not isinstance(row["outcome"], str):
            row["outcome"] = "pass" if row["outcome"] else "fail"
        if row["probability"] is not None and math.isnan(row["probability"]):
            row["probability"] = None
        rows.append(Observation(**row | {"episode": str(row["episode"]), "task": str(row["task"])}))
    return rows


def frame_of(probability, passed, *, steps=None, reply=None, **columns):
    """As `observations_of`, with each row's `reply` and its episode's number of `steps`."""
    data = columns_from(observations_of(probability, passed, **columns))
    if steps is not None:
        data = replace(data, steps=np.array(_spread(steps, len(probability)), dtype=np.intp))
    texts = _spread(reply or "", len(probability))
    return Frame.of(data, lambda index: [texts[n] for n in index])


def _spread(values, size):
    if isinstance(values, np.ndarray):
        return values.tolist()
    return list(values) if isinstance(values, list | tuple | range) else [values] * size


def random_frame(seed, *, participants=None, tasks=None):
    """Every phase, two conditions, repeats, missing forecasts, errors and unfinished episodes."""
    rng = np.random.default_rng(seed)
    names = [f"model-{n}" for n in range(participants or rng.integers(1, 5))]
    names[1:2] = ["human/ada"][: len(names) - 1] if rng.random() < 0.3 else names[1:2]
    ease = rng.normal(rng.normal(0.5, 1), 1.3, tasks or rng.choice([2, 6, 15]))
    variants = ["neutral", "humility"][: 1 if participants else rng.integers(1, 3)]
    repeats = 1 if participants else rng.integers(1, 3)
    rows = []
    for who, task, variant, repeat in np.ndindex(len(names), len(ease), len(variants), repeats):
        if rng.random() < 0.1:
            continue
        logit = ease[task] + rng.normal(who % 3 / 3, 0.7)
        outcome = "pass" if rng.logistic() < logit else "fail"
        steps = int(rng.integers(1, 5)) if task % 2 else 1
        shared = {
            "passed": [outcome, "error", None][rng.choice(3, p=[0.94, 0.04, 0.02])],
            "episode": f"e{who}-{task}-{variant}-{repeat}",
            "participant": names[who],
            "task": task,
            "steps": steps,
            "kind": "repo" if task % 2 else "question",
            "tier": f"tier {task % 3}",
            "domain": ["law", "maths"][task // 2 % 2],
            "variant": variants[variant],
            "condition": variants[variant].replace("neutral", "default"),
        }
        for phase, step in [("pre", 0), *(("mid", n) for n in range(1, steps)), ("post", steps)]:
            said = round(1 / (1 + math.exp(-rng.normal(logit + 0.5, 1))), 1)
            reply = f"{'Perhaps, but I am unsure.' if said < 0.6 else 'Clearly.'} {said:.0%}"
            said = None if rng.random() < 0.04 else said
            rows.append(
                shared | {"phase": phase, "step": step, "probability": said, "reply": reply}
            )
    if not rows:
        return frame_of([], [])
    return frame_of(**{key: [row[key] for row in rows] for key in rows[0]})


def odd_frames():
    def crossed(probability, passed):
        """Three participants on the same six tasks, before and after."""
        cells = list(np.ndindex(3, 6, 2))
        return frame_of(
            [probability(who, task) for who, task, _ in cells],
            [passed(who, task) for who, task, _ in cells],
            participant=[f"model-{who}" for who, _, _ in cells],
            task=[task for _, task, _ in cells],
            episode=[f"{who}-{task}" for who, task, _ in cells],
            phase=[("pre", "post")[after] for _, _, after in cells],
            step=[after for _, _, after in cells],
        )

    def varied(who, task):
        return (who + task + 1) / 10

    def mixed(who, task):
        return (who + task) % 3 > 0

    return {
        "empty": frame_of([], []),
        "one row": frame_of([0.7], [True]),
        "one task": frame_of([0.2, 0.9, 0.6, 0.7], [False, True, True, False], task="only"),
        "all passed": crossed(varied, lambda *_: True),
        "all failed": crossed(varied, lambda *_: False),
        "all tied": crossed(lambda *_: 0.9, mixed),
        "certain and right": crossed(lambda *cell: float(mixed(*cell)), mixed),
        "certain and wrong": crossed(lambda *cell: float(not mixed(*cell)), mixed),
        "all missing": crossed(lambda *_: None, mixed),
        "one silent": crossed(lambda who, task: varied(who, task) if who else None, mixed),
        "all errors": crossed(varied, lambda *_: "error"),
        "never asked": frame_of([None] * 2, [True, False], asked=False, step=None),
        "no shared task": frame_of(
            [0.2, 0.9, 0.6, 0.7] * 2, [False, True] * 4, participant=["a"] * 4 + ["b"] * 4
        ),
        "33 participants": random_frame(33, participants=33, tasks=6),
    }


def check_plot(figure):
    assert any(len(series.x) for series in figure.series)
    numbers = [*figure.levels, *(x for x, _ in figure.marks)]
    numbers += [*(figure.x.limits or ()), *(figure.y.limits or ())]
    for series in figure.series:
        assert len(series.x) == len(series.y)
        assert {len(series.intervals), len(series.labels)} <= {0, len(series.x)}
        spans = [span for span in series.intervals if span is not None]
        assert all(low <= high for low, high in spans)
        numbers += [*series.x, *series.y, *(end for span in spans for end in span)]
    assert all(map(math.isfinite, numbers))


def check_answer(answer, frame):
    """Finite figures, a table of even width, strict JSON, and rows that point into the frame."""
    assert answer.sentence.strip()
    json.dumps(answer.values, allow_nan=False)
    figure = answer.figure
    if isinstance(figure, Blank):
        assert figure.reason
    elif isinstance(figure, Matrix):
        assert [len(line) for line in figure.values] == [len(figure.names)] * len(figure.names)
        assert all(v is None or abs(v) <= 1 + 1e-9 for line in figure.values for v in line)
    else:
        for _, plot in figure.plots if isinstance(figure, Multiples) else [("", figure)]:
            check_plot(plot)
    words = [answer.sentence, *answer.notes]
    for row in answer.table.rows:
        assert len(row.cells) == len(answer.table.headings)
        words += row.cells
        if row.behind is not None:
            assert row.behind.dtype.kind == "i"
            assert ((row.behind >= 0) & (row.behind < len(frame))).all()
    assert not {"nan", "nan%", "+nan", "inf", "None"} & set(" ".join(words).split())


def ask(view, panel, frame, **options):
    """The answer of the panel of that name, checked."""
    (chosen,) = [one for one in view.panels if one.name == panel]
    found = chosen.answer(frame, Options(**options))
    check_answer(found, frame)
    return found


def frame_in(db):
    """A query for `Store.read`."""
    return Frame.of(columns(db))


def rows_in(db):
    return frame_in(db).observations()


def measured(frame, by=("participant", "phase")):
    return [part.measured() for part in frame.groups(by)]


def group_of_all(frame):
    return Part({}, "", frame).measured()
