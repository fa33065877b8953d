"""What the calls of `calibtui.Lab` return: plain, frozen values that hold nothing open."""

from __future__ import annotations

import io
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

from calibtui._core import events as stored
from calibtui._core.errors import CalibError
from calibtui._core.timeline import verdict
from calibtui._lab.runs import episode_record
from calibtui._runs.measured_chance import chance_records, tally

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from calibtui._analysis import panel
    from calibtui._core import episode


class Stopped(CalibError):
    """A cap or a failing provider stopped a call before all of its work was done.

    `partial` is what the call would have returned for the part that finished, which is stored.
    """

    partial: Any = None


@dataclass(frozen=True)
class Forecast:
    """One forecaster's probability that an episode succeeds."""

    forecaster: str
    phase: str  # pre, mid or post
    step: int
    probability: float | None  # None if no reply could be read
    variant: str
    timing: str  # scheduled, unless it was requested, asked afterwards, revised or practice
    observer: bool  # not the solver's own number
    reasked: bool
    constrained: bool  # only a schema could force the number out
    question: str = field(repr=False)
    reply: str = field(repr=False)
    estimator: str  # stated, for a participant's own number
    missing: str = field(repr=False)  # why there is no probability
    episode: str = field(repr=False)  # its id


@dataclass(frozen=True)
class Episode:
    """One solver's attempt at one task. `forecasts` are the solver's own, in order."""

    id: str
    participant: str
    task_set: str
    task: str
    condition: str  # what differs from the default
    origin: str  # live, simulated, imported or attached
    labels: tuple[str, ...]  # what sets it apart from ordinary data, such as fork or steered
    outcome: str  # pass, fail, error, interrupted, ungraded, unattempted or running
    reason: str
    detail: str = field(repr=False)
    steps: int
    tokens: int | None  # None if unknown
    cost: float | None  # US dollars; None if unknown
    forecasts: tuple[Forecast, ...] = field(repr=False)
    estimates: tuple[Forecast, ...] = field(repr=False)  # by other estimators, or made afterwards
    chances: tuple[Chance, ...] = field(repr=False)  # by all its stored continuations


@dataclass(frozen=True)
class Entry:
    """One part of a transcript. The solver saw no forecast or aside, unless it was asked inline."""

    step: int
    kind: Literal[
        "system", "task", "reasoning", "reply", "tool call", "tool result", "message",
        "forecast", "aside", "fork", "outcome",
    ]  # fmt: skip
    text: str
    forecast: Forecast | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Estimate:
    """What some work was expected to use, and its cap. Costs are None where a price is unknown."""

    jobs: int
    tokens: int
    cost: float | None
    high_cost: float | None
    unpriced: tuple[str, ...]
    cap: float | None
    unit: str  # of the cap: dollars or tokens


@dataclass(frozen=True)
class Chance:
    """How often continuations from a step passed, with a 95% interval."""

    step: int
    stated: float | None  # by the solver at that step
    chance: float | None  # None if no continuation was graded
    low: float | None
    high: float | None
    passes: int
    rollouts: int  # those that were graded
    left_out: int  # errors and interruptions
    changes: tuple[str, ...]  # if any, the chance is of the changed episode
    episode: str = field(repr=False)  # its id


@dataclass(frozen=True)
class Measurement:
    """The chance at each step that was asked for. After a dry run there are none."""

    chances: tuple[Chance, ...]
    estimate: Estimate
    located: dict[str, Any] | None = None  # with `locate`: shape, lost and rollouts


@dataclass(frozen=True)
class Contract:
    """One offer in a game, and what became of it."""

    task: str
    probability: float | None
    accepted: bool | None
    outcome: str
    reward: float
    penalty: float
    payoff: float
    hindsight: bool  # it was declined, and attempted after the game
    constrained: bool
    episode: str | None
    detail: str = field(repr=False)


@dataclass(frozen=True)
class Game:
    """One player's game. Opponents' games share a `match`."""

    id: str
    match: str
    participant: str
    opponent: str | None
    origin: str
    task_set: str
    dealing: str
    seed: int | None
    profit: float
    contracts: tuple[Contract, ...] = field(repr=False)


@dataclass(frozen=True)
class Study:
    """How far a study has got, over all of its runs."""

    name: str
    jobs: int
    done: int
    outcomes: dict[str, int]
    estimate: Estimate  # of what was left before this call
    figures: tuple[Answer, ...] = field(repr=False)  # those that its file names, once all has run


class Answer:
    """The answer to one question: a sentence, a table, plain values and a figure."""

    def __init__(self, answer: panel.Answer, title: str = "") -> None:
        self._answer = answer
        self.title = answer.title or title
        self.sentence = answer.sentence
        self.notes = tuple(answer.notes)  # n, what was left out, and what was assumed
        self.values: dict[str, Any] = json.loads(json.dumps(answer.values))  # not rounded
        keys = _numbered(answer.table.headings or ("name", "value", "note"))
        self.table = [dict(zip(keys, row.cells, strict=False)) for row in answer.table.rows]

    @cached_property
    def figure(self) -> Figure:
        """The chart, with its title and notes. It needs matplotlib, the `report` extra."""
        from calibtui._render.pictures import matplotlib_figure

        figure = matplotlib_figure(self._answer, self.title)
        # Or a notebook would show it only once pyplot had drawn something.
        vars(figure)["_repr_png_"] = partial(_png, figure)
        return figure

    def __str__(self) -> str:
        return "\n".join([self.title, self.sentence, *self.notes])

    def __repr__(self) -> str:
        return f"<calibtui.Answer: {' '.join(str(self).splitlines())}>"


def _png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return picture.getvalue()


def _numbered(headings: Sequence[str]) -> list[str]:
    """Number the repeats of a heading, so that each can be a key."""
    seen, keys = Counter[str](), []
    for heading in headings:
        seen[heading] += 1
        keys.append(heading if seen[heading] == 1 else f"{heading} ({seen[heading]})")
    return keys


def forecast_of(episode_id: str, event: stored.Forecast) -> Forecast:
    return Forecast(
        event.forecaster,
        event.phase,
        event.step,
        event.probability,
        event.variant,
        event.timing,
        event.observer,
        event.reasked,
        event.constrained,
        question=event.exchanges[0].question if event.exchanges else "",
        reply=event.reply_text,
        estimator=event.estimator,
        missing=event.missing,
        episode=episode_id,
    )


def chances_of(records: Sequence[dict[str, Any]]) -> tuple[Chance, ...]:
    return tuple(
        Chance(**one, chance=one["passes"] / one["rollouts"] if one["rollouts"] else None)
        for one in records
    )


def episode_of(
    header: episode.Episode,
    events: Sequence[stored.Event],
    continuations: Sequence[tuple[episode.Episode, str]] = (),
) -> Episode:
    measured = tally((child.fork_step, outcome) for child, outcome in continuations)
    said = [one for one in events if isinstance(one, stored.Forecast)]
    record = episode_record(header, events)
    record |= {
        "id": header.id,
        "condition": header.condition.label,
        "labels": tuple(header.labels(steered=any(map(stored.steers, events)))),
        "forecasts": tuple(forecast_of(header.id, one) for one in said if one.is_own),
        "estimates": tuple(forecast_of(header.id, one) for one in said if not one.is_own),
        "chances": chances_of(chance_records(header, events, measured)),
    }
    if verdict(events) is None:
        record["outcome"] = "running"
    return Episode(**{name: record[name] for name in Episode.__dataclass_fields__})


def game_of(record: dict[str, Any]) -> Game:
    record["id"] = record.pop("game")
    record["contracts"] = tuple(Contract(**one) for one in record["contracts"])
    return Game(**record)


def entries_of(episode_id: str, event: stored.Event) -> Iterator[Entry]:
    """Yield what an event adds to a transcript."""
    entry = partial(Entry, event.step)
    match event:
        case stored.Started():
            yield from [entry("system", event.system)] * bool(event.system)
            yield entry("task", event.prompt)
        case stored.Acted(reply=reply):
            said = reply.message
            yield from [entry("reasoning", said.reasoning)] * bool(said.reasoning)
            yield from [entry("reply", said.text)] * bool(said.text)
            yield from (
                entry("tool call", f"{one.name} {one.arguments}") for one in said.tool_calls
            )
        case stored.ToolRan():
            yield entry("tool result", event.output.text)
        case stored.Told():
            yield entry("message", event.text)
        case stored.Forecast():
            yield entry("forecast", event.reply_text, forecast_of(episode_id, event))
        case stored.Aside(exchange=exchange):
            yield entry("aside", f"{exchange.question}\n\n{exchange.reply.message.text}")
        case stored.Forked():
            yield entry("fork", ", ".join(event.changes))
        case stored.Finished(grade=grade):
            yield entry("outcome", f"{grade.outcome} ({grade.reason})".removesuffix(" ()"))
