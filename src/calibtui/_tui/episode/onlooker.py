"""Asks the person at the keyboard for their own forecast, under the episode that it is about."""

import asyncio

from calibtui._experiments.people.host import Brief
from calibtui._participants.human import Prompt, Response
from calibtui._tui.episode.tab_state import TabState
from calibtui._tui.person.panel import Assignment, PersonPanel


class ObserverPanel(PersonPanel):
    def __init__(self) -> None:
        super().__init__()
        self.about: TabState | None = None
        self._one_at_a_time = asyncio.Lock()

    async def ask_about(self, tab: TabState, prompt: Prompt) -> Response:
        async with self._one_at_a_time:
            self.about = tab
            self.assign(Assignment(Brief(tab.episode.task_kind, "", ""), list))
            tab.touch()
            try:
                return await self.ask(prompt)
            finally:
                self.about = None
                tab.touch()

    def follow(self, shown: TabState | None) -> None:
        """The question, and its clock, wait while another tab or screen is in front."""
        wanted = self.about is not None and self.about is shown
        if wanted:
            self.stopwatch.resume()
        else:
            self.stopwatch.pause()
        if wanted != self.display:
            self.display = wanted
            self.screen.query_one("Transcript").focus()
        if wanted:
            self.app.call_later(self.take_focus)  # after any `focus()`, which waits its turn there
