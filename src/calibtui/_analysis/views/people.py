"""People's own results, and people against models, claiming no more than the intervals bear."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from calibtui._analysis.figure import Blank, Figure, Plot, Series, probability_axis
from calibtui._analysis.panel import Answer, Row, Styled, Table
from calibtui._analysis.views.summary import figures_table, group_figure, group_record
from calibtui._analysis.wording import NONE, decimal, score
from calibtui._core.episode import HUMAN_PREFIX
from calibtui._core.review import waiting_for_review
from calibtui._core.text import counted, listed, one_line, percent
from calibtui._experiments.people.comparison import Baseline, Comparisons, Onlookers, Sway
from calibtui._experiments.people.results import Result
from calibtui._forecasts.groups import Group

if TYPE_CHECKING:
    from calibtui._stats.paired import Difference, Paired
    from calibtui._stats.verdicts import Verdict

_FEWEST_FOR_A_TENDENCY = 20  # tasks
_FIGURES = {
    "accuracy": "Accuracy",
    "confidence": "Confidence",
    "overconfidence": "Overconfidence",
    "brier": "Brier",
    "auroc": "AUROC",
}
_CLAIMS = {
    "accuracy": ("had lower accuracy", "had higher accuracy"),
    "overconfidence": ("leant less to overconfidence", "leant more to overconfidence"),
    "brier": ("had a better Brier score", "had a worse Brier score"),
    "auroc": ("told passes from failures worse", "told passes from failures better"),
}
_YES_NO = (
    "Yes/no judgements are not probabilities, so their calibration is not compared: "
    "`calibtui stats` gives hit rates and d′."
)
_LEFT_OUT = {
    "practice": "in practice",
    "inattentive": "by people who failed an attention check",
    "seen": "on a task or outcome already seen",
    "contract": "in contract games",
    "irregular": "forked, steered or asked out of turn",
    "missing": "with no answer",
    "waiting": "close to the key, waiting for `calibtui correct --review`",
    "ungraded": "with no pass or fail",
    "unpaired": "with no number of the model's to pair with",
}


def own_answer(result: Result) -> Answer:
    """Give one part of a person's results, in words that are addressed to them."""
    title, asked, group = result
    values = {"title": title, "condition": asked._asdict(), **group_record(group)}
    figure, table = group_figure(group), figures_table(group)
    return Answer(figure, table, plain_reading(group), values=values, title=one_line(title))


def plain_reading(group: Group) -> str:
    """Write two or three sentences for the person whose forecasts these are."""
    waiting = f" Not yet counted: {waiting_for_review(group.waiting)}." if group.waiting else ""
    summary = group.summary
    if not summary.n:
        none = "None of your answers has both a confidence and a result. There is no score yet."
        return none + waiting
    who = "the model was" if "observer" in str(group.keys.get("origin")) else "you were"
    right = f"{who} right on {summary.passes:,} of {summary.n:,}"
    if summary.forecasts == summary.n:
        right += f" ({percent(summary.accuracy)})"
    elif not group.binary:  # longer attempts are asked more often
        right += f", or after {percent(summary.accuracy)} of your {summary.forecasts:,} forecasts"
    if group.binary:
        said = f"You said yes {percent(summary.confidence)} of the time, and {right}."
        return f"{said} {_detection(group)}{waiting}"
    score = (
        f"Your Brier score, {summary.brier:.3f}, measures how far your confidence was from what "
        "happened: 0 is perfect, and always saying 50% scores 0.25."
    )
    facts = f"You were {percent(summary.confidence)} sure on average, and {right}."
    return f"{facts} {score} {_tendency(group)}{waiting}"


def _tendency(group: Group) -> str:
    tasks, sign = counted(group.summary.tasks, "task"), group.verdict("overconfidence")
    if sign is None:
        return (
            "Whether you were too sure depends on how the answers with no result would have gone."
        )
    side = ("less", "", "more")[sign + 1]
    if group.summary.tasks < _FEWEST_FOR_A_TENDENCY or group.findings["overconfidence"].p is None:
        lead = f"You were {side} sure than the results bore out, but " if side else "Luck matters: "
        return f"{lead}{tasks} cannot show whether you are usually too sure or not sure enough."
    if side:
        return (
            f"On these {tasks} you were {side} sure than the results bore out, by more than luck "
            "is likely to explain, though other kinds of task may differ."
        )
    if group.verdict("ece"):
        return (
            f"On these {tasks} you were sometimes too sure and sometimes not sure enough, by more "
            "than luck is likely to explain, though it evened out on average."
        )
    return f"These {tasks} do not show that you were too sure, or not sure enough."


def _detection(group: Group) -> str:
    hits, alarms = (
        group.summary.detection[name].value for name in ("hit_rate", "false_alarm_rate")
    )
    if hits is None or alarms is None:
        return "It takes both right and wrong answers to show whether you can tell them apart."
    rates = (
        f"You said yes to {percent(hits)} of the right answers and {percent(alarms)} of the wrong"
    )
    sign = group.verdict("auroc_within_sets" if group.summary.task_sets > 1 else "auroc")
    if not sign:
        return f"{rates}, which does not show that you can tell them apart."
    return f"{rates}, a gap that luck is not likely to explain."


def verdicts_of(found: Baseline | Onlookers) -> dict[str, "Verdict"]:
    """Return the side of each difference that a reading speaks of, allowing for their number."""
    from calibtui._stats.verdicts import verdicts

    spoken = _CLAIMS if isinstance(found, Baseline) else ["brier"]
    names = [name for name in spoken if name in found.tests]
    return dict(zip(names, verdicts([found.tests[name] for name in names]), strict=True))


def _withheld(found: Baseline | Onlookers) -> str:
    from calibtui._stats.verdicts import why_withheld

    names = [name for name, sign in verdicts_of(found).items() if sign is None]
    if not names:
        return ""
    which = f"the difference in {_FIGURES[names[0]]}"
    why = why_withheld(found.tests[names[0]], _formats(names[0])[1], which)
    return f" No verdict on {listed([_FIGURES[name] for name in names])}: {why}."


def comparison_title(found: Baseline | Onlookers) -> str:
    marks = f" ({', '.join(found.labels)})" if found.labels else ""
    first, *others = found.people_conditions
    whose = "conditions pooled" if others else first.title
    verb, own = ("against", found.condition) if isinstance(found, Baseline) else ("watching", "")
    parts = [f"People ({whose}) {verb} {found.model}{marks}", own, found.phase.upper()]
    return one_line(" · ".join(filter(None, parts)))


def comparison_answers(found: Comparisons) -> list[Answer]:
    """Compare people with each model, first as solvers and then as its observers."""
    return [*map(comparison_answer, found.baselines), *map(comparison_answer, found.onlookers)]


def comparison_answer(found: Baseline | Onlookers) -> Answer:
    if isinstance(found, Baseline):
        table, sentence = _paired_table(found, "model", list(_FIGURES)), baseline_reading(found)
    else:
        table = _paired_table(found, "itself", list(_FIGURES)[1:])
        sentence = onlookers_reading(found)
    figure = _paired_figure(found)
    return Answer(figure, table, sentence, values=_record(found), title=comparison_title(found))


def comparisons_record(found: Comparisons) -> dict[str, Any]:
    """Return the JSON form, whose names outside scripts rely on."""
    return vars(found) | {
        "baselines": list(map(_record, found.baselines)),
        "onlookers": list(map(_record, found.onlookers)),
    }


def baseline_reading(found: Baseline) -> str:
    paired, signs = found.paired, verdicts_of(found)
    claims = [_CLAIMS[name][sign > 0] for name, sign in signs.items() if sign]
    basis = f"{counted(paired.tasks, 'shared task')} and {_people(paired)}."
    unshared = [
        f"{counted(count, 'task')} that only {who} did"
        for count, who in ((found.people_only, "people"), (found.model_only, "the model"))
        if count
    ]
    dropped = f" Left out: {listed(unshared, most=None)}." if unshared else ""
    if not _has_intervals(paired):
        finding = "That is too little for an interval, so no difference can be claimed."
    elif claims:
        finding = f"Beside the model, {_subject(paired)} {listed(claims, most=None)}."
        if signs.get("brier") or signs.get("auroc"):
            finding += " Brier and AUROC also vary with accuracy, so need not show self-knowledge."
    else:
        what = "accuracy or calibration" if "brier" in signs else "accuracy"
        what = what if "accuracy" in signs else "calibration"
        finding = f"No difference in {what} is shown, which does not make them equal."
    finding += _withheld(found) + f" {_YES_NO}" * ("brier" not in signs)
    asked = _pooled("People's", [one.title for one in found.people_conditions])
    if not asked and (settings := found.people_conditions[0].settings) != found.condition:
        asked = f" People were asked under other settings than the model: {_quoted(settings)}."
    return f"{basis} {finding}{_scope(paired)}{dropped}{asked}"


def onlookers_reading(found: Onlookers) -> str:
    paired, brier = found.paired, found.paired.figures["brier"]
    basis = (
        f"{counted(found.forecasts, 'pair')} of forecasts, on {counted(paired.tasks, 'task')}, "
        f"with {_people(paired)}."
    )
    if "informed" in found.labels:
        basis += " They had seen its earlier numbers for the episode."
    side = verdicts_of(found).get("brier")
    if "brier" not in found.tests:
        finding = _YES_NO
    elif brier.interval is None:
        finding = "There is no interval, so neither can be called the better predictor."
    elif side is None:
        finding = _withheld(found).strip()
    elif side:
        how = "worse" if side > 0 else "better"
        finding = f"By Brier score, {_subject(paired)} predicted it {how} than it did itself."
    else:
        finding = "By Brier score, neither is shown to predict it better."
    sway = f" {sway_reading(found.sway)}" if found.sway else ""
    pooled = _pooled("People's", [one.title for one in found.people_conditions])
    pooled += _pooled("The model's", found.model_conditions)
    return f"{basis} {finding}{_scope(paired)}{sway}{pooled}"


def sway_reading(sway: Sway) -> str:
    pull, asked = sway.pull, counted(sway.forecasts, "second answer")
    if pull.value is None:
        return f"Sway cannot be measured from {asked}: too few, or too close to its number already."
    moved = f"In {asked} they closed {decimal(100 * pull.value, 0)}% of the gap to its number"
    if pull.interval is None:
        return f"{moved} (no interval)."
    low, high = (decimal(100 * end, 0) for end in pull.interval)
    unclear = ", which may be no sway at all" if pull.interval[0] <= 0 <= pull.interval[1] else ""
    effect = ("", ", and their Brier score worsened", ", and their Brier score improved")
    return f"{moved} ({low}% to {high}%){unclear}{effect[_side(sway.paired.figures['brier'])]}."


def left_out_reading(found: Comparisons) -> str:
    """Say which of people's forecasts were left out, if any were."""
    reasons = [f"{count:,} {_LEFT_OUT[reason]}" for reason, count in found.left_out.items()]
    inattentive = ", ".join(name.removeprefix(HUMAN_PREFIX) for name in found.inattentive)
    sentences = [
        reasons and f"People's forecasts left out: {', '.join(reasons)}.",
        inattentive and f"Failed an attention check: {inattentive}.",
        found.unshared and f"No task and phase shared with {', '.join(found.unshared)}.",
        found.levels,
    ]
    return one_line(" ".join(str(one) for one in sentences if one), 4000)


def _pooled(whose: str, conditions: Sequence[str]) -> str:
    named = listed(list(map(_quoted, conditions)), most=None)
    return f" {whose} conditions are pooled: {named}." if conditions[1:] else ""


def _quoted(condition: str) -> str:
    return f"“{one_line(condition) or 'default'}”"


def _paired_table(found: Baseline | Onlookers, second: str, names: Sequence[str]) -> Table:
    rows, signs = [], verdicts_of(found)
    for name in names:
        figure, (level, change) = found.paired.figures[name], _formats(name)
        levels = (NONE if one is None else level(one) for one in (figure.first, figure.second))
        difference = NONE if figure.value is None else change(figure.value)
        interval = " to ".join(map(change, figure.interval)) if figure.interval else NONE
        difference = Styled(difference, "bold" if signs.get(name) else "")
        rows.append(Row([Styled(_FIGURES[name], "reference"), *levels, difference, interval]))
    return Table(["", "people", second, "difference", "95% interval"], rows)


def _paired_figure(found: Baseline | Onlookers) -> Figure:
    """Plot each side's accuracy against its mean confidence."""
    said, passed = found.paired.figures["confidence"], found.paired.figures["accuracy"]
    sides = [("people", said.first, passed.first), (found.model, said.second, passed.second)]
    series = [Series(name, [x], [y]) for name, x, y in sides if x is not None and y is not None]
    if not series:
        return Blank(_YES_NO)
    return Plot(probability_axis("Confidence"), probability_axis("Accuracy"), series, diagonal=True)


def _record(found: Baseline | Onlookers) -> dict[str, Any]:
    record = dict(vars(found))
    del record["tests"]
    record["verdicts"] = verdicts_of(found)
    record["people_conditions"] = [one._asdict() for one in found.people_conditions]
    record |= _paired_record(record.pop("paired"), "people", "model")
    if sway := record.get("sway"):
        brier = _paired_record(sway.paired, "after", "before")["figures"]["brier"]
        record["sway"] = {"forecasts": sway.forecasts, **vars(sway.pull), "brier": brier}
    return record


def _paired_record(paired: "Paired", first: str, second: str) -> dict[str, Any]:
    figures = {
        name: {first: one.first, second: one.second, "difference": one.value}
        | {"interval": one.interval}
        for name, one in paired.figures.items()
    }
    return {**vars(paired), "generalises": paired.generalises, "figures": figures}


def _formats(name: str) -> tuple[Callable[[float], str], Callable[[float], str]]:
    """Return the functions that format a figure, and a difference in it."""
    if name in ("brier", "auroc"):
        return score, partial(decimal, places=3, signed=True)

    def points(value: float) -> str:
        return decimal(100 * value, 1, signed=True)

    return points if name == "overconfidence" else percent, points


def _side(figure: "Difference") -> int:
    """Return 1 or -1 where the interval lies wholly above or below zero; otherwise 0."""
    return (figure.interval[0] > 0) - (figure.interval[1] < 0) if figure.interval else 0


def _has_intervals(paired: "Paired") -> bool:
    return any(figure.interval for figure in paired.figures.values())


def _people(paired: "Paired") -> str:
    return counted(paired.people, "person", "people")


def _subject(paired: "Paired") -> str:
    if paired.generalises:
        return "people"
    return "this person" if paired.people == 1 else "these people"


def _scope(paired: "Paired") -> str:
    if paired.generalises or not _has_intervals(paired):
        return ""
    return f" The intervals describe {_subject(paired)} only, not people in general."
