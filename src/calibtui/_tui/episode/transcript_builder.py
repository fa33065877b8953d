"""Turns an episode's signals into the entries of its transcript."""

from collections.abc import Callable

from calibtui._core.episode import Episode, short_id
from calibtui._core.events import (
    Acted,
    Aside,
    Auxiliary,
    Checkpoint,
    Event,
    Finished,
    Forecast,
    Forked,
    Overflowed,
    Regraded,
    Requested,
    Reread,
    Resumed,
    Started,
    Told,
    ToolRan,
    replies_in,
)
from calibtui._core.grades import ToolOutput
from calibtui._core.messages import Fragment, Retry
from calibtui._core.review import is_final
from calibtui._core.timeline import own_forecasts
from calibtui._episodes.signals import Acting, Asking, AwaitingApproval, Notice, RunningTool, Signal
from calibtui._forecasts.track_record import TrackRecord
from calibtui._lab.episodes import correction_in_words
from calibtui._participants.base import Reasked
from calibtui._sandbox.diffs import diff_summary
from calibtui._tui.episode.cards import ForecastCard, QuestionCard, VerdictCard, gist
from calibtui._tui.episode.entries import (
    AuxiliaryEntry,
    CallEntry,
    Entry,
    EstimatesEntry,
    NoteEntry,
    ReasoningEntry,
    TaskEntry,
    TextEntry,
)

_STOPS = {"length": "Cut off at the token limit", "refusal": "The model refused"}


def by_parents_model(episode: Episode, forecast: Forecast) -> bool:
    """Whether it was made before a fork changed the model, so is outside this track record."""
    return bool(episode.parent) and forecast.forecaster != episode.solver


class TranscriptBuilder:
    def __init__(self, episode: Episode, record: Callable[[], TrackRecord | None]) -> None:
        self.entries: list[Entry] = []
        self.events: list[Event] = []
        self.first_of_step: dict[int, int] = {}  # where each step begins in `entries`
        self._episode, self._record = episode, record
        self._step = 0
        self._stated: float | None = None
        self._calls: dict[str, CallEntry] = {}
        self._not_applied: set[str] = set()
        # What is streaming just now. It stands at the end of `entries` until its event comes.
        self._drafts: dict[object, Entry] = {}

    @property
    def steps(self) -> int:
        return next(reversed(self.first_of_step), 0)

    def receive(self, signal: Signal) -> None:
        match signal:
            case Acting():
                self._step = signal.step
            case Asking():
                heading = signal.phase.upper() if signal.phase else "Side question"
                question = gist(signal.question) if signal.phase else signal.question
                self._draft("question", lambda: QuestionCard(self._step, heading, question))
            case Fragment():
                self._stream(signal)
            case Reasked() | Retry():
                self._start_over(signal)
            case RunningTool() | AwaitingApproval():
                if call := self._calls.get(signal.call.id):
                    call.status = "running" if isinstance(signal, RunningTool) else "approval"
                    call.changed()
            case Notice():
                self._insert_note(NoteEntry(self._step, signal.text, tone="warning"))
            case _ if isinstance(signal, Event):
                self._record_event(signal)

    def drop_drafts(self) -> None:
        del self.entries[len(self.entries) - len(self._drafts) :]
        self._drafts.clear()

    def _stream(self, fragment: Fragment) -> None:
        step = self._step
        if isinstance(entry := self._drafts.get("question"), QuestionCard):
            if fragment.kind == "reasoning":
                entry.reasoning += fragment.text
            elif fragment.kind == "text":
                entry.text += fragment.text
        elif fragment.kind == "tool":
            entry = self._draft(fragment.call, lambda: CallEntry(step, "", "", forming=True))
            assert isinstance(entry, CallEntry)
            entry.name = fragment.name or entry.name
            entry.arguments += fragment.text
        else:
            kind = ReasoningEntry if fragment.kind == "reasoning" else TextEntry
            entry = self._draft(fragment.kind, lambda: kind(step, "", growing=True))
            assert isinstance(entry, TextEntry)
            entry.text += fragment.text
        entry.changed()

    def _draft(self, key: object, make: Callable[[], Entry]) -> Entry:
        if key not in self._drafts:
            entry = make()
            if not self._drafts and key != "question":
                entry.spaced = entry.numbered = True
            self._drafts[key] = entry
            self.entries.append(entry)
        return self._drafts[key]

    def _start_over(self, signal: Reasked | Retry) -> None:
        if isinstance(card := self._drafts.get("question"), QuestionCard):
            card.text = card.reasoning = ""
            card.asks += isinstance(signal, Reasked)
            card.changed()
        else:
            self.drop_drafts()
        if isinstance(signal, Retry):
            tries = f"try {signal.attempt + 1} of {signal.attempts}"
            tries += f" in {signal.wait:.1f} s" * bool(signal.wait)
            self._insert_note(NoteEntry(self._step, f"↻ {signal.cause}; {tries}", tone="warning"))

    def _insert_note(self, note: Entry) -> None:
        self.entries.insert(len(self.entries) - len(self._drafts), note)

    def _record_event(self, event: Event) -> None:
        self.events.append(event)
        if isinstance(event, Auxiliary):  # it can end while a step streams
            self._add_auxiliary(event)
            return
        self.drop_drafts()
        if isinstance(event, Started | Acted):
            self._step = event.step
            self.first_of_step[event.step] = len(self.entries)
        self.entries += self._entries_for(event)
        for reply in replies_in(event):
            for setting in sorted(reply.not_applied.keys() - self._not_applied):
                self._not_applied.add(setting)
                heading = f"Not applied: {setting} ({reply.not_applied[setting]})"
                self.entries.append(NoteEntry(event.step, heading, tone="warning"))

    def _add_auxiliary(self, event: Auxiliary) -> None:
        before = self.entries[len(self.entries) - len(self._drafts) - 1]
        if isinstance(before, AuxiliaryEntry) and before.purpose == event.purpose:
            before.add(event.reply)
        else:
            self._insert_note(AuxiliaryEntry(event.step, event.purpose, event.reply))

    def _entries_for(self, event: Event) -> list[Entry]:
        entry: Entry
        match event:
            case Started():
                return [TaskEntry(event, self._episode.title or self._episode.task)]
            case Acted():
                return self._step_entries(event)
            case ToolRan():
                if call := self._calls.pop(event.call_id, None):
                    call.output, call.status = event.output, "done"
                    call.changed()
                    return []
                return [NoteEntry(event.step, "Result", event.output.text)]
            case Forecast() if event.observer and not event.from_outside:
                if isinstance(last := self.entries[-1], EstimatesEntry):
                    last.add(event)
                    return []
                return [EstimatesEntry(event)]
            case Forecast() if not event.is_own:
                return [ForecastCard(event, None, self._record)]
            case Forecast():
                card = ForecastCard(event, self._stated, self._record)
                if by_parents_model(self._episode, event):
                    card = ForecastCard(event, self._stated, lambda: None)
                    card.whose = event.forecaster
                card.earlier = self.events
                self._stated = self._stated if event.probability is None else event.probability
                return [card]
            case Aside():
                answer = event.exchange.reply.message.text
                heading = "Asked to restate its answer" if event.restating else "Side question"
                return [QuestionCard(event.step, heading, event.exchange.question, answer)]
            case Checkpoint() if event.diff:
                changed = CallEntry(event.step, "files changed", "")
                changed.output = ToolOutput("", summary=diff_summary(event.diff), diff=event.diff)
                return [changed]
            case Checkpoint() | Requested() | Auxiliary():
                return []
            case Overflowed():
                entry = NoteEntry(event.step, "The context is full", event.detail, "warning")
            case Finished():
                self._settle_calls()
                return [VerdictCard(event.step, event.grade, [*self.events], self._remark(event))]
            case Told() if event.by == "researcher":
                entry = NoteEntry(event.step, "» You told the agent", event.text, "warning")
            case Told():
                entry = NoteEntry(event.step, "» The agent was told", event.text)
            case Resumed():
                entry = NoteEntry(event.step, "↻ Continued", tone="primary")
            case Reread() | Regraded():
                change = correction_in_words(self._episode, event)
                heading = f"✎ Corrected on {event.batch.made[:10]}: {change}"
                entry = NoteEntry(event.step, heading, event.batch.reason, "warning")
            case Forked():
                changes = ", ".join(event.changes) or "nothing changed"
                parent = short_id(self._episode.parent)
                own = len(self.events) == self._episode.inherited + 1
                origin = f" from {parent}" if own else ""
                heading = f"↳ Forked{origin} at step {event.step}: {changes}"
                entry = NoteEntry(event.step, heading, tone="primary")
        entry.spaced = True
        return [entry]

    def _step_entries(self, event: Acted) -> list[Entry]:
        step, reply, message = event.step, event.reply, event.reply.message
        entries: list[Entry] = []
        if message.reasoning.strip():
            entries.append(ReasoningEntry(step, message.reasoning))
        if message.text.strip():
            entries.append(TextEntry(step, message.text))
        for call in message.tool_calls:
            self._calls[call.id] = CallEntry(step, call.name, call.arguments)
            entries.append(self._calls[call.id])
        if reply.stop != "end":
            why = _STOPS.get(reply.stop, reply.stop.capitalize())
            entries.append(NoteEntry(step, why, tone="warning"))
        entries = entries or [NoteEntry(step, "An empty reply")]
        entries[0].spaced = entries[0].numbered = True
        return entries

    def _settle_calls(self) -> None:
        for call in self._calls.values():
            call.status = "waiting"
            call.changed()

    def _remark(self, finished: Finished) -> str:
        episode = self._episode
        if finished.grade.restated:
            return "Graded on the restated answer, since none could be read in the first reply."
        expected = episode.task_kind == "repo" and "mid" in episode.condition.phases
        asked = any(forecast.phase == "mid" for forecast in own_forecasts(self.events))
        if expected and not asked and is_final(finished.grade):
            return "No MID: the attempt was over before the question was due."
        return ""
