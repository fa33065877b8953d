"""Under which condition a person made a forecast, so that results can keep conditions apart."""

from collections.abc import Iterable
from typing import NamedTuple

from calibtui._core.condition import PHASES
from calibtui._store.observations import Observation
from calibtui._store.people import SittingRow


class Asked(NamedTuple):
    """Settings alone would not do: two conditions may differ only in their instructions."""

    study: str  # empty outside a study
    name: str  # empty where a study has just one condition
    settings: str  # empty for the default

    @property
    def title(self) -> str:
        return ", ".join(filter(None, (self.study, self.name))) or self.settings or "no study"


class Conditions:
    def __init__(self, sittings: Iterable[SittingRow]) -> None:
        self._names = {
            (sitting.id, item.task if item.match else item.episode): (sitting.study, item.condition)
            for sitting in sittings
            for item in sitting.items
        }

    def of(self, row: Observation) -> Asked:
        item = row.task if row.purpose == "contract" else row.episode
        # The episode that an onlooker watches has its solver's settings.
        settings = row.variant.removeprefix("neutral") if row.observer else settings_of(row)
        return Asked(*self._names.get((row.sitting, item), ("", "")), settings)


def settings_of(row: Observation) -> str:
    """Its label, less when questions were asked: only an inline one bears on a later one."""
    parts = [part for part in row.condition.split(", ") if part not in ("default", "no questions")]
    if "inline" not in parts:
        parts = [part for part in parts if not set(part.split("+")) <= set(PHASES)]
        parts = [part for part in parts if not part.startswith("mid ")]
    return ", ".join(parts)
