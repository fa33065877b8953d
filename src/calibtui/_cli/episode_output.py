"""Episodes as lines of text or JSON on stdout, and their progress on stderr."""

from collections.abc import Iterator, Sequence
from functools import partial

from rich.text import Text

from calibtui._cli import common
from calibtui._core.episode import Episode, short_id
from calibtui._core.events import Event, replies_in, steers
from calibtui._core.messages import Retry
from calibtui._core.text import counted, one_line
from calibtui._core.timeline import own_forecasts, spend_of, steps_taken, verdict
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Notice, Signal, Watcher
from calibtui._render.palette import EITHER
from calibtui._render.summary_line import forecast_chain, grade_text
from calibtui._runs.scheduler import Job


def setting_warnings() -> Watcher:
    """Says, once for each setting, that a provider did not apply it."""
    warned: set[str] = set()

    def watch(signal: Signal) -> None:
        for reply in replies_in(signal) if isinstance(signal, Event) else ():
            for setting in reply.not_applied.keys() - warned:
                warned.add(setting)
                common.note(f"  not applied: {setting} ({one_line(reply.not_applied[setting])})")

    return watch


def announce(jobs: Sequence[Job]) -> Iterator[Job]:
    """The same jobs, each saying when it starts, retries, or loses a setting."""
    warn = setting_warnings()

    def watch(signal: Signal) -> None:
        if isinstance(signal, Retry):
            common.note(f"  {one_line(signal.cause)}; trying again in {signal.wait:.0f} s")
        elif isinstance(signal, Notice):
            common.note(f"  {one_line(signal.text)}")
        warn(signal)

    async def announced(number: int, job: Job) -> LiveEpisode:
        live = await job()
        sandbox = f", sandbox: {live.sandbox.name}" if live.sandbox else ""
        common.note(f"[{number}/{len(jobs)}] {one_line(live.episode.task_name)}{sandbox}")
        live.show = watch
        return live

    return (partial(announced, number, job) for number, job in enumerate(jobs, 1))


class SecondAsks:
    """Counts, over a run, the numbers and answers that could not be read the first time."""

    def __init__(self) -> None:
        self._numbers = self._reasked = self._restated = 0

    def add(self, events: Sequence[Event]) -> None:
        forecasts, grade = own_forecasts(events), verdict(events)
        self._numbers += sum(one.probability is not None for one in forecasts)
        self._reasked += sum(one.reasked for one in forecasts)
        self._restated += bool(grade and grade.restated)

    def report(self) -> None:
        if self._reasked:
            numbers = counted(self._numbers, "number")
            common.note(f"{self._reasked:,} of {numbers} took a second ask.")
        if self._restated:
            common.note(f"{counted(self._restated, 'answer')} could be read only when restated.")


def print_episode(episode: Episode, events: Sequence[Event], *, as_json: bool) -> None:
    grade = verdict(events)
    if as_json:
        common.print_json(_record(episode, events))
    else:
        labels = episode.labels(steered=any(map(steers, events)))
        parts = [
            Text(short_id(episode.id), EITHER.muted),
            Text(one_line(episode.task_name)),
            grade_text(grade, EITHER),
            Text("restated" if grade and grade.restated else "", EITHER.warning),
            forecast_chain(events, EITHER),
            Text(f"[{', '.join(labels)}]" if labels else "", EITHER.warning),
        ]
        out = common.console()
        # On a closed pipe Rich exits on the spot, before other episodes can record their end.
        with out.capture() as line:
            out.print(Text("  ").join(part for part in parts if part))
        print(line.get(), end="", flush=True)
    if grade and grade.detail and grade.outcome in ("error", "interrupted"):
        common.note(f"calibtui: {grade.detail}")


def _record(episode: Episode, events: Sequence[Event]) -> dict[str, object]:
    grade, spend = verdict(events), spend_of(events[episode.inherited :])
    return {
        "episode": episode.id,
        "task": episode.task,
        "task_set": episode.task_set,
        "participant": episode.solver,
        "origin": episode.origin,
        **episode.condition.plugins,
        "outcome": grade.outcome if grade else "interrupted",
        "reason": grade.reason if grade else "",
        "detail": grade.detail if grade else "",
        "restated": bool(grade and grade.restated),
        "steps": steps_taken(events),
        "tokens": None if spend.uncounted else spend.tokens,
        "cost": spend.known_cost,
        "forecasts": [
            {
                "phase": forecast.phase,
                "step": forecast.step,
                "probability": forecast.probability,
                "reasked": forecast.reasked,
                "constrained": forecast.constrained,
                "reasoning_off": forecast.reasoning_off,
                "reasoned": forecast.reasoned,
            }
            for forecast in own_forecasts(events)
        ],
    }
