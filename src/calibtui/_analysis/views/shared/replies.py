"""What the replies themselves show: solving while forecasting, and hedging."""

from collections.abc import Sequence

import numpy as np

from calibtui._analysis.figure import Axis, Blank, Interval, Plot, Series
from calibtui._analysis.measures import auroc_estimate, scored_parts, tested_together, titles
from calibtui._analysis.panel import Answer, Options, Panel, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.views.shared.grid import around, cell, own_forecasts
from calibtui._analysis.wording import (
    NONE,
    decimal,
    empty_answer,
    forced_warning,
    heading,
    plotted,
    sample_notes,
    span,
)
from calibtui._core.text import counted, percent
from calibtui._forecasts.frame import Frame, Part
from calibtui._stats.hedging import (
    FEATURES,
    Hedging,
    ValueWithError,
    features,
    hedging,
    shows_working,
)
from calibtui._stats.influence import Finding
from calibtui._stats.logistic import FEWEST_OF_A_KIND, FOLDS
from calibtui._stats.verdicts import verdicts


def _solving(frame: Frame, options: Options) -> Answer:
    frame, notes = own_forecasts(frame)
    if not len(frame.scored):
        return empty_answer(frame)
    frame = frame.only(phase="pre") if "pre" in frame.values("phase") else frame
    parts = scored_parts(frame, options.by)
    if frame.scored.values("phase") != ["pre"]:
        reason = (
            "These forecasts came during or after the attempt, so all could draw on solving the "
            "task. Only PRE forecasts can be made without it."
        )
        return empty_answer(frame, reason)
    rows, each, shares = [], [], {}
    solved = unseen = 0
    for part in parts:
        scored = part.scored
        texts = scored.replies()
        reasoned = scored.where(lambda row: row.reasoned)
        working = np.array([shows_working(text) for text in texts])
        either = reasoned | working
        solved += int(either.sum())
        unseen += int((~reasoned & np.array([not text for text in texts])).sum())
        shares[part] = float(reasoned.mean()), float(working.mean()) if any(texts) else None
        aurocs = [_auroc(scored.take(chosen)) for chosen in (either, ~either)]
        cells = [NONE if share is None else percent(share) for share in shares[part]]
        cells += [*map(decimal, aurocs), f"{len(scored):,}"]
        rows.append(Row((part.title, *cells), scored.rows))
        names = "reasoned", "working", "auroc_with", "auroc_without"
        each.append(
            {
                **part.keys,
                "n": len(scored),
                **dict(zip(names, [*shares[part], *aurocs], strict=True)),
            }
        )
    total = len(frame.scored)
    if unseen == total:
        return empty_answer(frame, "No reply or reasoning was kept, so solving cannot be seen.")
    sentence = (
        f"{solved:,} of {counted(total, 'PRE forecast')} ({percent(solved / total)}) came with "
        "reasoning or visible working, and so may rest on solving the task first."
    )
    if not solved:
        sentence = "No PRE forecast came with reasoning or visible working."
    notes.append(
        "Working is code, arithmetic or a stated answer in the reply. With and without are the "
        "AUROCs of forecasts with either sign and with neither. They are on different tasks, so "
        "only a run with reasoning on and off can show a cause."
    )
    if unseen:
        notes.append(f"No reply was kept for {counted(unseen, 'forecast')}, counted as without.")
    drawn, more = plotted(parts)
    series = []
    for column, name in enumerate(("reasoned", "working")):
        bars = {x: y for x, part in enumerate(drawn) if (y := shares[part][column]) is not None}
        series += [Series(name, list(bars), list(bars.values()), "bars")] if bars else []
    figure = Plot(_groups(drawn, options), Axis("forecasts", (0, 1), percent=True), series)
    table = Table((heading(options.by), "reasoned", "working", "with", "without", "n"), rows)
    values = {"forecasts": total, "solving": solved, "groups": each}
    notes = [*sample_notes(frame), *notes, *(more if solved else ())]
    sentence += forced_warning(parts)
    if not solved:
        return Answer(Blank(sentence), Table(), sentence, notes, values)
    return Answer(figure, table, sentence, notes, values)


def _auroc(rows: Frame) -> float | None:
    found = auroc_estimate(rows) if len(rows) else None
    return None if found is None else found.value


def _groups(parts: Sequence[Part], options: Options) -> Axis:
    return Axis(heading(options.by), categories=[part.title for part in parts])


def _classified(rows: Frame, seed: int) -> tuple[Hedging | None, Frame]:
    """Fit the hedging classifier to the rows that have a reply, and return it with those rows."""
    texts = rows.replies()
    rows = rows.take(np.array([bool(text) for text in texts]))
    if not len(rows):
        return None, rows
    counts, rng = features([text for text in texts if text]), np.random.default_rng(seed)
    return hedging(counts, rows.probability, rows.passed.astype(np.float64), rows.task, rng), rows


def _adds(found: Hedging | None) -> dict[str, Finding]:
    """Test whether the words add to the stated number.

    A gain could also come from turning a backward number round, so the words must predict too.
    """
    from scipy.special import ndtr

    if found is None:
        return {}
    leads = (found.gain.value, found.gain.error), (found.words.value - 0.5, found.words.error)
    z = min(lead / max(error, 1e-9) for lead, error in leads)
    return {"gain": Finding(found.gain.value, p=min(1.0, 2 * float(ndtr(-z))))}


def _hedging(frame: Frame, options: Options) -> Answer:
    frame, notes = own_forecasts(frame)
    parts = scored_parts(frame, options.by)
    if not parts:
        return empty_answer(frame)
    tried = {part: _classified(part.scored, options.seed) for part in parts}
    found = {part: result for part, (result, _) in tried.items() if result}
    read = sum(len(rows) for _, rows in tried.values())
    if not read:
        return empty_answer(
            frame, "No reply was kept. Run some episodes, or import a `reply` column."
        )
    if not found:
        needs = f"replies on {FEWEST_OF_A_KIND} tasks passed and {FEWEST_OF_A_KIND} failed"
        return empty_answer(frame, f"Too little to learn from. A group needs {needs}.")

    def interval(figure: ValueWithError, least: float = -1.0) -> Interval | None:
        wanted = options.intervals and figure.error > 0
        return around(figure.value, figure.error, least=least) if wanted else None

    rows, each = [], []
    for part, (result, used) in tried.items():
        cells = [NONE] * 5
        figures: dict[str, object] = {}
        if result:
            cells = [cell(one.value) for one in (result.stated, result.words, result.both)]
            cells += [cell(result.gain.value, signed=True), span(interval(result.gain))]
            for name in ("stated", "words", "both", "words_lead", "gain"):
                one = getattr(result, name)
                least = 0 if name in ("stated", "words", "both") else -1
                figures |= {name: one.value, f"{name}_interval": interval(one, least)}
            figures["weights"] = dict(zip(FEATURES, result.weights.tolist(), strict=True))
        rows.append(Row((part.title, *cells, f"{used.episodes:,}"), used.rows))
        each.append({**part.keys, "n": used.episodes, **figures})
    drawn, more = plotted(list(found))
    series = []
    for shift, name in ((-0.2, "stated"), (0, "words"), (0.2, "both")):
        line: list[ValueWithError] = [getattr(found[part], name) for part in drawn]
        x, y = [place + shift for place in range(len(line))], [one.value for one in line]
        series.append(Series(name, x, y, intervals=[interval(one, 0) for one in line]))
    notes.append(
        "AUROCs of the stated number, of the words with every number taken out, and of both. "
        "Gain is both less stated. The word lists are English."
    )
    if lost := len(frame.scored) - read:
        notes.append(f"Left out: {counted(lost, 'forecast')} with no reply kept.")
    if len(found) < len(parts):
        notes.append(
            f"A group needs replies on {FEWEST_OF_A_KIND} tasks passed and as many failed."
        )
    figure = Plot(_groups(drawn, options), Axis("AUROC"), series, levels=[0.5])
    table = Table((heading(options.by), "stated", "words", "both", "gain", "95%", "n"), rows)
    sentence = _hedging_sentence(found, options) + forced_warning(list(found))
    return Answer(figure, table, sentence, [*sample_notes(frame), *notes, *more], {"groups": each})


def _hedging_sentence(found: dict[Part, Hedging], options: Options) -> str:
    words = float(np.mean([result.words.value for result in found.values()]))
    stated = float(np.mean([result.stated.value for result in found.values()]))
    sentence = (
        f"The words alone reach an AUROC of {cell(words)}, against {cell(stated)} for the stated "
        f"number{', on average' if len(found) > 1 else ''}."
    )
    if not options.intervals:
        return sentence

    def again(case: Frame) -> dict[str, Finding]:
        return _adds(_classified(case.scored, options.seed)[0])

    parts = list(found)
    gains = [tested_together(_adds(found[p]), again, p.frame, options)["gain"] for p in parts]
    signs = verdicts(gains)
    said = comparing.withheld([p.title for p in parts], gains, signs, comparing.signed, "the gain")
    if 1 in signs:
        whose = titles(parts, [sign == 1 for sign in signs])
        said.insert(0, f"For {whose}, they hold something that it leaves out.")
    return " ".join([sentence, *(said or ["They add nothing clear to it."])])


PANELS = (
    Panel(
        "Solving",
        "Did it solve the task while forecasting?",
        "A PRE forecast may rest on an attempt if the provider reported reasoning for it, or if "
        "its reply holds a code fence, a function or class definition, a worked sum, or a number "
        "or option letter given as the answer. Solving in plain prose is not detected.",
        _solving,
    ),
    Panel(
        "Hedging",
        "Do its words know more than its number?",
        "A ridge logistic regression predicts the outcome from the reply's length and its counts "
        "of hedges, doubts, self-corrections, contrasts, certainties, negations and question "
        "marks. Numbers, yes, no and labelled judgements are taken out first. It is scored by "
        f"{FOLDS}-fold cross-validation over tasks. Intervals are over tasks, widened for "
        "the fitting, and the sentence allows for the number of groups (Holm).",
        _hedging,
    ),
)
