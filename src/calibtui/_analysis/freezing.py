"""Making a freeze of what is being analysed, and checking one against its hash."""

from typing import NamedTuple

from calibtui._analysis.selection import Selection, filtered
from calibtui._core.errors import InputError, StoreError
from calibtui._forecasts.frame import Frame
from calibtui._store import freezes
from calibtui._store.freezes import Drift, Freeze
from calibtui._store.store import Store


class Made(NamedTuple):
    freeze: Freeze
    ungraded: int  # episodes that are frozen as errors or interruptions


class Checked(NamedTuple):
    freeze: Freeze
    intact: bool | None  # None once it is withdrawn
    drift: Drift
    refusal: str = ""  # why it cannot be read

    @property
    def failed(self) -> bool:
        return self.intact is False or bool(self.drift.altered)


async def freeze_selection(
    store: Store, name: str, words: str, frame: Frame, selection: Selection
) -> Made:
    """Keeps each whole episode or game of `frame` that a filter matches. `words` tell which."""
    rows = filtered(frame, selection)
    only = rows.record_ids() if any(selection.filters.values()) else None
    study = frame.background.provenance.study
    freeze = await store.write(freezes.make_freeze, name, words, study, only)
    return Made(freeze, rows.tally.interrupted + rows.tally.errors)


async def check_freezes(store: Store, name: str = "") -> list[Checked]:
    """The one of that name, or else all."""
    if name:
        return [await _checked(store, await store.read(freezes.find_freeze, name))]
    return [await _checked(store, one) for one in await store.read(freezes.list_freezes)]


async def _checked(store: Store, freeze: Freeze) -> Checked:
    try:
        return Checked(freeze, True, await store.read(freezes.drift_of, freeze))
    except InputError as withdrawn:
        return Checked(freeze, None, Drift([], []), str(withdrawn))
    except StoreError as altered:
        return Checked(freeze, False, Drift([], []), str(altered))
