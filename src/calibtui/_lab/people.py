"""Runs people's sittings, and reports on, pays, exports, erases and merges their records."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from msgspec.structs import replace

from calibtui._core.episode import HUMAN_PREFIX, Episode
from calibtui._core.errors import InputError, StoreError, did_you_mean
from calibtui._core.games import Game, Offer
from calibtui._experiments.people import progress
from calibtui._experiments.people.progress import (
    Bonus,
    Progress,
    check_bonus_terms,
)
from calibtui._experiments.people.study import EFFORT_PAYS_FROM, Study, person_name
from calibtui._store import identities, people
from calibtui._store.identities import IdTaken, Visitor
from calibtui._store.store import LOCK_WAIT_SECONDS

if TYPE_CHECKING:
    from calibtui._analysis.panel import Answer
    from calibtui._episodes.live import LiveEpisode
    from calibtui._experiments.people.comparison import Comparisons
    from calibtui._experiments.people.export import Format
    from calibtui._experiments.people.host import Host
    from calibtui._experiments.people.sitting import LiveSitting
    from calibtui._lab.lab import Lab
    from calibtui._participants.human import AskPerson
    from calibtui._store.erasure import Erased
    from calibtui._store.merging import Merged

__all__ = [
    "EFFORT_PAYS_FROM",
    "Bonus",
    "IdTaken",
    "People",
    "Progress",
    "Study",
    "Visitor",
    "check_bonus_terms",
    "choose_study",
    "person_name",
    "read_renames",
]


class People:
    """Wherever a person is named, it is by their id as typed, such as p07."""

    def __init__(self, lab: Lab) -> None:
        self._lab, self._store = lab, lab.store

    async def check_sitting(self, study: Study, person: str) -> None:
        """Raise the CalibError with which their sitting would refuse to begin. Store nothing."""
        from calibtui._experiments.people import enrolment

        await enrolment.check(self._lab.new_runner("human"), study, person_name(person))

    async def for_browsers(self, study: Study) -> Callable[[str, Host, Visitor], LiveSitting]:
        """Check a study and read its tasks. Return what makes a sitting for each person."""
        from calibtui._experiments.people.enrolment import gather_for_browsers
        from calibtui._experiments.people.sitting import LiveSitting

        gathered = await gather_for_browsers(self._lab.new_runner("human"), study)
        return lambda person, host, visitor: LiveSitting(
            self._lab.new_runner("app"), study, person, host, visitor, gathered
        )

    async def recognise(self, visitor: Visitor) -> str:
        """Return whom a browser may answer as, or nothing for a free id. Raises IdTaken."""
        return await self._store.read(identities.recognise, visitor)

    async def named(self, typed: str) -> str:
        """Return the person with this id, which may be their id on Prolific."""
        # A table's ids are stored as they were written.
        if (exact := HUMAN_PREFIX + typed.removeprefix(HUMAN_PREFIX)) in await self.everyone():
            return exact
        name, outside = person_name(typed), await self.outside_ids()
        return next((one for one in outside if HUMAN_PREFIX + outside[one] == name), name)

    async def invite(self, person: str) -> str:
        """Return the end of a link that lets a person go on in another browser, once."""
        name, outside = await self.named(person), await self.outside_ids()
        key = secrets.token_urlsafe(16)
        if name not in (known := await self.everyone()):
            hint = f"{did_you_mean(name, known)}A new person needs no special link."
            raise InputError(f"{name} has no records in this database", hint)
        await self._store.write(identities.invite, Visitor(name, "", key))
        who = {"participant": name.removeprefix(HUMAN_PREFIX)}
        who = {"PROLIFIC_PID": outside[name]} if name in outside else who
        return f"/?{urlencode(who | {'key': key})}"

    async def accept_invitation(self, visitor: Visitor, key: str) -> None:
        await self._store.write(identities.accept, visitor, key)

    async def outside_ids(self) -> dict[str, str]:
        """Return Prolific's id for each person who came from there."""
        return await self._store.read(identities.outside_ids)

    async def headcount(self, study: str) -> int:
        return await self._store.read(people.headcount, study)

    def sitting(self, study: Study, person: str, host: Host) -> LiveSitting:
        """Return a sitting that `run` begins, or resumes if the person has begun this study."""
        from calibtui._experiments.people.sitting import LiveSitting

        return LiveSitting(self._lab.new_runner("app"), study, person, host)

    @contextmanager
    def holding_failed_writes(
        self, ask_to_retry: Callable[[StoreError], Awaitable[bool]]
    ) -> Iterator[None]:
        """Keep an answer that cannot be stored, and try again until `ask_to_retry` says no."""

        async def ask(error: StoreError) -> bool:
            if not (again := await ask_to_retry(error)):
                self._store.ask_to_retry = None
            return again

        self._store.ask_to_retry = ask
        try:
            yield
        finally:
            self._store.ask_to_retry = None

    def forecast_along(
        self, live: LiveEpisode, person: str, ask: AskPerson, *, revise: bool
    ) -> None:
        """Ask a person before the solver at each scheduled question, and with `revise` after it."""
        from calibtui._experiments.people.forecasting import Forecaster, LiveForecasting

        who = Forecaster(person, ask, live.episode.condition.variant, revise)
        live.onlooker = LiveForecasting(self._store, live, who)

    async def note_seen(self, person: str, episode: Episode) -> None:
        """Record that an episode was displayed, so that later forecasts of it are marked.

        Its numbers and outcome count as seen even if they are yet to come. Forecasts that are made
        while watching it run are not marked by this.
        """
        with suppress(StoreError):  # looking must work while another program holds the lock
            await self._store.write(
                people.add_exposure, person, episode, "", outcome=True, numbers=True
            )

    async def note_offered(self, person: str, game: Game, offer: Offer) -> None:
        """Record that a contract was displayed, to its player or to someone who only watches."""
        with suppress(StoreError):
            await self._store.write(people.note_offered, person, game, offer)

    async def everyone(self) -> list[str]:
        """List the people of whom anything is stored, in a study or outside one."""
        return await self._store.read(people.everyone)

    async def progress(self, study: str | None = None) -> list[Progress]:
        """List the sittings, by study and then by person."""
        return await progress.progress(self._store, study)

    async def bonuses(
        self,
        maximum: float | None,
        study: str | None = None,
        *,
        accuracy_share: float = EFFORT_PAYS_FROM,
    ) -> list[Bonus]:
        """Work out each sitting's bonus. A solver earns `accuracy_share` of it by being right."""
        return await progress.bonuses(self._store, maximum, study, accuracy_share=accuracy_share)

    async def compare(
        self, study: str | None = None, *, attentive_only: bool = True, pooled: bool = False
    ) -> Comparisons:
        """Compare people with each model on shared items. `pooled` joins people's conditions."""
        from calibtui._experiments.people.comparison import compare

        return await compare(self._store, study, attentive_only=attentive_only, pooled=pooled)

    async def results(self, person: str, study: str | None) -> list[Answer]:
        from calibtui._analysis.views.people import own_answer
        from calibtui._experiments.people.results import own_results

        return list(map(own_answer, await own_results(self._store, person, study)))

    async def export(
        self,
        form: Format = "csv",
        study: str | None = None,
        *,
        keep_ids: bool = False,
        background: bool = False,
        typed: bool = False,
    ) -> str:
        """Return a row for each of people's forecasts, with no id or free text."""
        from calibtui._experiments.people.export import export_people

        return await export_people(
            self._store, form, study, keep_ids=keep_ids, background=background, typed=typed
        )

    async def erase(self, person: str, *, scrub: bool = True) -> Erased:
        """Remove all that a person did, from the tables and from the bytes of the file.

        The file is rewritten even if they are not in it, which completes an erasure cut short.
        Without `scrub`, the caller must see to that.
        """
        from calibtui._store.erasure import Erased, erase_rows

        name = await self.named(person)
        if not self._store.path.exists():
            return Erased()
        erased = await self._store.write(erase_rows, name)
        if scrub:
            await self.scrub()
        return erased

    async def scrub(self) -> None:
        """Rewrite the file, so that deleted rows cannot be recovered from it."""
        from calibtui._store.erasure import scrub

        await asyncio.to_thread(scrub, self._store.path, LOCK_WAIT_SECONDS)

    async def merge(
        self, other: Path, rename: Collection[str] = (), same: Collection[str] = ()
    ) -> Merged:
        """Merge in another database, wholly or not at all.

        `rename` gives its people new ids, each as "OLD=NEW". `same` names those who took part on
        both laptops under one id.
        """
        from calibtui._store.merging import merge_file

        names = read_renames(rename)
        return await self._store.write(merge_file, other, names, set(map(person_name, same)))


def read_renames(pairs: Collection[str]) -> dict[str, str]:
    """Read "OLD=NEW" pairs of ids, and return the new names by the old."""
    if bad := next((pair for pair in pairs if "=" not in pair), None):
        raise InputError(f"The renaming '{bad}' cannot be read", "Write it as in p01=p01b.")
    split = (pair.partition("=") for pair in pairs)
    return {person_name(old): person_name(new) for old, _, new in split}


def choose_study(protocol: str | None = None, base_url: str | None = None, **options: Any) -> Study:
    """Load a protocol's study, or make one from the options of `calibtui human`."""
    from calibtui._experiments.people.protocol import load_study, study_from_options

    given = {name: value for name, value in options.items() if value not in (None, ())}
    if protocol is not None and given:
        raise InputError(
            f"The protocol settles {next(iter(given))}, so that everyone has the same study",
            "Leave the option out, and set it in the file.",
        )
    if protocol is not None:
        study = load_study(protocol)
    elif given.keys() & {"tasks", "episodes"}:
        if given.keys() & {"model", "episodes"}:
            given.setdefault("role", "forecaster")
        study = study_from_options(given.pop("tasks", ""), **given)
    else:
        raise InputError("There is nothing to ask", "Give --tasks SET, or --protocol FILE.")
    return replace(study, base_url=base_url or study.base_url)
