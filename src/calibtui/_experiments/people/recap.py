"""What a person sees at the end: their answers in order of confidence, in plain words."""

import asyncio
from collections.abc import Sequence
from statistics import fmean

from calibtui._core.episode import Episode
from calibtui._core.events import Event, Forecast
from calibtui._core.games import Scoreboard, money
from calibtui._core.machine import bundled_folder
from calibtui._core.text import counted, lettered, one_line, percent
from calibtui._core.timeline import is_graded, last_probability, last_step, own_forecasts, verdict
from calibtui._experiments.people.host import Page, Recap, Said, Verdict
from calibtui._experiments.people.study import Study
from calibtui._tasks.grading.answers import extract_answer
from calibtui._tasks.task import Task

Attempt = tuple[Episode, Sequence[Event], Task | None]
_TITLE = "How you did"
_LUCK = 0.025  # each way


async def of_items(study: Study, sitting: str, attempts: Sequence[Attempt]) -> Page | None:
    """Each item counts with the last number that the person gave before seeing anyone else's."""
    rival, theirs = await asyncio.to_thread(_recorded, study.rival) if study.rival else ("", {})
    rows = []
    for episode, events, task in attempts:
        own = [one for one in events if isinstance(one, Forecast) and one.sitting == sitting]
        if said := _said(own, events):
            label = _label(episode, events, task if study.role == "solver" else None)
            rows.append(Verdict(label, said, theirs.get(episode.task_hash)))
    if not rows:
        return None
    ours = [row.own for row in rows]
    who = "right" if study.role == "solver" else "the program was right"
    headline, remarks = f"You were {_record(ours, who)}.", [_luck(ours)]
    if shared := [(row.own, row.rival) for row in rows if row.rival]:
        ours, others = [pair[0] for pair in shared], [pair[1] for pair in shared]
        remarks = [headline, *remarks, f"{rival}, a real model, was {_record(others, 'right')}."]
        gap = round(_brier(ours) - _brier(others), 9)
        order = "closer to the truth than" if gap < 0 else "further from the truth than"
        order = order if gap else "as close to the truth as"
        headline = f"On these {len(shared)}, your confidence was {order} the model's."
    return _page(headline, remarks, rows)


def of_game(board: Scoreboard) -> Page:
    rows = [
        Verdict(
            f"{one.offer.position}. {one.offer.title}: "
            + (money(one.payoff, signed=True) if one.accepted else "declined"),
            Said(one.probability, one.outcome == "pass" if one.payoff else None),
        )
        for one in board.ledgers[0]
        if one.probability is not None
    ]
    taken = [row.own for row in rows if row.own.right is not None]
    remarks = [f"On those that you accepted, you were {_record(taken, 'right')}."] if taken else []
    return _page(f"You ended on {money(board.profit(0), signed=True)} points.", remarks, rows)


def _page(headline: str, remarks: Sequence[str], rows: Sequence[Verdict]) -> Page:
    by_confidence = sorted(rows, key=lambda row: -row.own.probability)
    return Page(_TITLE, " ".join(remarks), recap=Recap(headline, tuple(by_confidence)))


def _said(forecasts: Sequence[Forecast], events: Sequence[Event]) -> Said | None:
    last = last_probability(one for one in forecasts if one.timing == "scheduled")
    grade = verdict(events)
    if last is None or grade is None or not is_graded(grade):
        return None
    return Said(last, grade.outcome == "pass")


def _label(episode: Episode, events: Sequence[Event], task: Task | None) -> str:
    if task and task.choices and (step := last_step(events)):
        letter = extract_answer(step.reply.message.text, task) or ""
        chosen = lettered(task.choices).get(letter, "(no answer)")
        return f"{one_line(task.prompt, 80)} {one_line(chosen, 60)}"
    return one_line(episode.title or episode.task, 80)


def _recorded(name: str) -> tuple[str, dict[str, Said | None]]:
    """Return a bundled model's name, and what it said of each task, by the task's digest."""
    from calibtui._exchange.reading import read_file

    bundle = read_file(bundled_folder("sessions") / f"{name}.calib")
    said = {}
    for one in bundle.recordings:
        unforced = [each for each in own_forecasts(one.events) if not each.constrained]
        said[one.episode.task_hash] = _said(unforced, one.events)
    return bundle.about, said


def _record(said: Sequence[Said], right: str) -> str:
    sure, times = fmean(one.probability for one in said), sum(bool(one.right) for one in said)
    return f"{percent(sure)} sure on average, and {right} {counted(times, 'time')} in {len(said)}"


def _brier(said: Sequence[Said]) -> float:
    return fmean((one.probability - bool(one.right)) ** 2 for one in said)


def _luck(said: Sequence[Said]) -> str:
    """Test the number right against its exact distribution, had each percentage been true."""
    chances = [1.0]
    for one in said:
        pairs = zip([*chances, 0.0], [0.0, *chances], strict=True)
        chances = [same * (1 - one.probability) + more * one.probability for same, more in pairs]
    right = sum(bool(one.right) for one in said)
    if sum(chances[: right + 1]) < _LUCK:
        return "That is too sure, by more than luck explains."
    if sum(chances[right:]) < _LUCK:
        return "That is too modest, by more than luck explains."
    return "Luck could explain any gap."
