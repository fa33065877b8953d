"""A contractor's table in a study, which keeps their drafts, working time and pauses."""

from collections.abc import Callable

from calibtui._core.events import Event
from calibtui._core.timeline import steps_taken
from calibtui._experiments.games.match import Match
from calibtui._experiments.people.host import Contracts
from calibtui._participants.human import Prompt, Response
from calibtui._tui.game.play import PlayScreen
from calibtui._tui.person.panel import PAUSE


class StudyTable(PlayScreen):
    BINDINGS = [PAUSE]

    def __init__(self, match: Match, contracts: Contracts, pause: Callable[[], None]) -> None:
        """`pause` covers the table, and offers to stop for now."""
        super().__init__(match, "")
        self._contracts, self._pause = contracts, pause

    def action_turn(self) -> None:
        if self._match.finished:
            self.dismiss()
        else:
            super().action_turn()

    def action_pause(self) -> None:
        self._pause()

    def _as_seen(self, event: Event) -> Event | None:
        return self._contracts.shown(event)

    def _stop_clock(self) -> None:
        super()._stop_clock()
        self.add_class("-covered")

    def _restart_clock(self) -> None:
        self.remove_class("-covered")
        if length := self._person.stopwatch.resume():
            self.app.spawn(self._contracts.record_pause(self._shown, length))

    async def _time_used(self) -> float:
        return await self._contracts.time_used(self._shown)

    async def _ask_person(self, prompt: Prompt) -> Response:
        contracts, position, step = self._contracts, self._shown, steps_taken(self._scene.events)
        assignment, working = await self._assignment(), prompt.wants == "work"
        assignment.draft = await contracts.draft(position, step) if working else ""
        assignment.keep_draft = lambda draft, seconds: contracts.keep(
            position, step, draft if working else None, seconds
        )
        response = await super()._ask_person(prompt)
        self.app.spawn(contracts.keep(position, 0, None, self._person.stopwatch.elapsed))
        return response
