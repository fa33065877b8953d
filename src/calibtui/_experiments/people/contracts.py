"""What a study stores of a contractor's game, and what it keeps from them."""

from collections.abc import Sequence
from dataclasses import dataclass

from calibtui._core.background import finish_despite_cancel
from calibtui._core.events import Event
from calibtui._core.visibility import Sight, as_seen
from calibtui._store import people
from calibtui._store.people import Planned
from calibtui._store.store import Store


@dataclass(frozen=True)
class PlannedContracts:
    store: Store
    items: Sequence[Planned]
    show_key: bool

    def shown(self, event: Event) -> Event | None:
        return as_seen(event, Sight(self.items[0].sitting, outcome=True, key=self.show_key))

    async def time_used(self, position: int) -> float:
        item = self.items[position - 1]
        return (await self.store.read(people.items_of, item.sitting))[item.position].seconds

    async def draft(self, position: int, step: int) -> str:
        return await self.store.read(people.draft_of, self.items[position - 1], step)

    async def keep(self, position: int, step: int, draft: str | None, seconds: float) -> None:
        item = self.items[position - 1]
        await finish_despite_cancel(
            self.store.write(people.keep_draft, item, step, draft, round(seconds, 3))
        )

    async def record_pause(self, position: int, seconds: float) -> None:
        await finish_despite_cancel(
            self.store.write(people.add_pause, self.items[position - 1], seconds)
        )
