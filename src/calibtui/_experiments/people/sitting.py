"""Takes one person through a study: consent, instructions, background, practice, items, feedback.

A sitting keeps no state beyond the database, so it can go on from wherever it was left.
"""

from collections import Counter
from dataclasses import dataclass

from msgspec import Struct

from calibtui._core.background import finish_despite_cancel
from calibtui._core.episode import new_id, now
from calibtui._core.errors import InputError
from calibtui._experiments.games.dealing import GameSetup, new_match
from calibtui._experiments.people import items, plan
from calibtui._experiments.people.contracts import PlannedContracts
from calibtui._experiments.people.host import Host, Page, Role
from calibtui._experiments.people.ids import person_name
from calibtui._experiments.people.materials import Materials, gather
from calibtui._experiments.people.study import Arm, Study, differences, fingerprint, scheduled
from calibtui._experiments.people.turn import Turn
from calibtui._participants.human import HumanParticipant
from calibtui._runs.adaptive import next_task
from calibtui._runs.runner import Runner, Setup
from calibtui._store import people
from calibtui._store.people import Planned, Sitting

AGREE, DECLINE = "I agree to take part", "I do not agree"
_KNEW_TASK = Page("Before you go on", "Had you seen that task before this study?", ("No", "Yes"))
_FEEDBACK = Page("How it went", "That was the last item. Now you will see how each one ended.")


class Ending(Struct, frozen=True, kw_only=True):
    person: str
    study: str
    sitting: str = ""  # its id; empty if consent was declined
    completed: bool = False
    declined: bool = False
    already: bool = False  # it had been completed before, so nothing was asked
    results: bool = False  # the person may now be shown their results
    match: str = ""  # a contractor's game


async def check_sitting(runner: Runner, study: Study, person: str) -> None:
    """Raises a CalibError if `sit` would refuse. Stores nothing."""
    study, _, sitting = await _checked(runner, study, person_name(person))
    if sitting is None:
        await gather(runner, study, to_deal=True)


async def sit(runner: Runner, study: Study, person: str, host: Host) -> Ending:
    """Cancel it to quit. After that, or a CalibError, call it again to go on."""
    person, store = person_name(person), runner.store
    study, materials, sitting = await _checked(runner, study, person)
    if sitting is None:
        usable = await gather(runner, study, to_deal=True)
        consent = Page("Consent", study.consent, (AGREE, DECLINE))
        if study.consent and await host.read(consent) != AGREE:
            return Ending(person=person, study=study.name, declined=True)
        sitting = await finish_despite_cancel(_enrol(runner, study, materials, usable, person))
    run: _Run | None = None

    async def claim(sitting_id: str) -> None:
        nonlocal run
        current = await store.write(people.claim, person, sitting_id)
        run = _Run(runner, study, materials, current, host)

    try:
        await finish_despite_cancel(claim(sitting.id))
        assert run is not None
        if not run.sitting.finished:
            await run.to_the_end()
    finally:
        if run:
            await finish_despite_cancel(store.write(people.release, sitting.id))
    planned = await store.read(people.items_of, sitting.id)
    return Ending(
        person=person,
        study=study.name,
        sitting=sitting.id,
        completed=True,
        already=bool(run.sitting.finished),
        results=study.results,
        match=planned[-1].match,
    )


async def _checked(
    runner: Runner, study: Study, person: str
) -> tuple[Study, Materials, Sitting | None]:
    """Return the study with its MID schedule, its tasks, and any sitting that the person began."""
    store = runner.store
    plan.rotation_for(study, person, Counter())
    materials = await gather(runner, study)
    kinds = {task.kind for task, _ in materials.tasks.values()} or {"repo"}  # stored episodes
    in_use = await store.read(people.protocols_in_use, study.name)
    study = scheduled(study, kinds, in_use.values())
    protocol, settings = fingerprint(study, materials.digests)
    await store.read(people.refuse_if_sitting, person)
    theirs = await store.read(people.sittings_of, person)
    if study.repeatable:
        left = (one for one in theirs if one.protocol == protocol and not one.finished)
        return study, materials, next(left, None)
    if begun := next((one for one in theirs if one.protocol == protocol), None):
        return study, materials, begun
    for other in theirs:
        versions = await store.read(people.protocols_in_use, other.study)
        changed = differences(settings, versions[other.protocol])
        if other.study == study.name:
            raise _changed(study, f"{person} began it", changed)
        if study.family and "family" not in changed and not other.finished:
            raise InputError(
                f"{person} is part of the way through {other.study}, which differs in "
                f"{', '.join(changed)}",
                "Give the same options to go on with it, or a --name to begin another study.",
            )
    if in_use and protocol not in in_use:
        raise _changed(study, "others took part", differences(settings, min(in_use.values())))
    return study, materials, None


def _changed(study: Study, since: str, keys: list[str]) -> InputError:
    return InputError(
        f"The study {study.name} has changed since {since}, in its {', '.join(keys)}",
        "Put it back as it was, or give the new version another name.",
    )


async def _enrol(
    runner: Runner, study: Study, materials: Materials, usable: Materials, person: str
) -> Sitting:
    protocol, settings = fingerprint(study, materials.digests)
    seen = await runner.store.read(people.seen_tasks, person)
    sitting = Sitting(
        id=new_id(),
        person=person,
        study=study.name,
        protocol=protocol,
        role=study.role,
        consented=bool(study.consent),
        started=now(),
    )

    def planned(used: Counter[int]) -> tuple[int, list[Planned]]:
        rotation = plan.rotation_for(study, person, used)
        return rotation, plan.plan_items(study, usable, sitting, rotation, seen)

    return await runner.store.write(
        people.add_sitting, sitting, settings, planned, repeatable=study.repeatable
    )


@dataclass
class _Run:
    runner: Runner
    study: Study
    materials: Materials
    sitting: Sitting
    host: Host

    async def to_the_end(self) -> None:
        study, store = self.study, self.runner.store
        await self.runner.close_abandoned()
        if study.role == "contractor" and not any(one.match for one in await self._plan()):
            await finish_despite_cancel(self._deal())
        await self._introduce()
        planned = await self._plan()
        for item in planned:
            await self._announce(item, planned)
            if item.match:
                await self._play_game([one for one in planned if one.match])
                break
            if not item.task:
                planned = await self._choose_task(item)
            await self._take(self._turn(planned[item.position], planned))
        planned = await self._plan()
        waiting = [one for one in planned if one.feedback == "end" and not one.reviewed]
        if waiting:
            await self.host.read(_FEEDBACK)
        for item in waiting:
            await self._review(self._turn(item, planned), on_screen=False)
        await finish_despite_cancel(store.write(people.finish, self.sitting.id))
        if study.closing:
            await self.host.read(Page("Thank you", study.closing))

    async def _introduce(self) -> None:
        study, store, sitting = self.study, self.runner.store, self.sitting
        if not sitting.instructed:
            if study.instructions:
                await self.host.read(Page("Instructions", study.instructions))
            await finish_despite_cancel(store.write(people.note_instructed, sitting.id))
        answered = await store.read(people.answers_given, sitting.id)
        for number, asked in enumerate(study.background[answered:], answered + 1):
            title, typed = f"About you, {number} of {len(study.background)}", not asked.choices
            answer = await self.host.read(Page(title, asked.question, asked.choices, typed))
            await finish_despite_cancel(
                store.write(people.add_answer, sitting, number, asked.question, answer, typed=typed)
            )

    async def _announce(self, item: Planned, planned: list[Planned]) -> None:
        if item.started:
            return
        previous = planned[item.position - 1] if item.position else None
        words = self._arm(item).instructions
        if words and (previous is None or previous.condition != item.condition):
            await self.host.read(Page("Instructions", words))
        if item.kind == "practice" and previous is None:
            await self.host.read(Page("Practice", "First, some practice. It does not count."))
        if item.kind != "practice" and previous and previous.kind == "practice":
            await self.host.read(Page("Practice is over", "From here on, your answers count."))

    async def _choose_task(self, item: Planned) -> list[Planned]:
        """The dial follows whoever solves it. Returns the plan as it then stands."""
        assert self.materials.adaptive is not None
        store, person = self.runner.store, self.sitting.person
        solver = self.study.model if self.study.role == "forecaster" else person
        condition = self._arm(item).condition
        task = await next_task(store, self.materials.adaptive, solver, condition, onlooker=person)
        await finish_despite_cancel(store.write(people.assign_task, item, task.id, task.digest()))
        return await self._plan()

    async def _take(self, turn: Turn) -> None:
        item, store, on_screen = turn.planned, self.runner.store, False
        if not item.finished:
            found: dict[str, bool] = {}
            if item.kind == "check":
                await store.write(people.stamp_item, item, "started")
                found["passed"] = await items.run_check(self.study.checks[int(item.task) - 1], turn)
            else:
                await items.run_episode(self.runner, self.study, self.materials, turn)
            seconds, on_screen = round(turn.seconds, 3), True
            await finish_despite_cancel(
                store.write(people.stamp_item, item, "finished", seconds=seconds, **found)
            )
        asks = self.study.ask_exposure and item.kind == "item" and item.knew_task is None
        number_is_last = turn.role == "forecaster" and turn.arm.model_number == "after"
        if on_screen and number_is_last and (asks or item.feedback != "each"):
            await self.host.proceed()  # or it would be gone before it could be read
        if asks:
            knew, on_screen = await self.host.read(_KNEW_TASK) == "Yes", False
            await finish_despite_cancel(
                store.write(people.stamp_item, item, "finished", knew_task=knew)
            )
        if item.feedback == "each" and not item.reviewed:
            await self._review(turn, on_screen=on_screen)

    async def _review(self, turn: Turn, *, on_screen: bool) -> None:
        await items.give_feedback(self.study, self.materials, turn, on_screen=on_screen)
        await finish_despite_cancel(
            self.runner.store.write(people.stamp_item, turn.planned, "reviewed")
        )

    async def _deal(self) -> None:
        study, sitting = self.study, self.sitting
        (arm,) = plan.orders(study)[sitting.rotation]
        runner = self.runner.in_session(sitting.id)
        runner = runner.with_person(lambda person: HumanParticipant(person, self.host.ask))
        player = Setup(sitting.person, None, arm.condition)
        seed = plan.draw(study.seed, sitting.person)
        match = await new_match(runner, GameSetup((player,), study.tasks, study.rules, seed))
        seen = await runner.store.read(people.seen_tasks, sitting.person)
        tasks = [match.task_at(offer.position) for offer in match.offers]
        contracts = [
            Planned(
                sitting=sitting.id,
                position=position,
                person=sitting.person,
                kind="item",
                condition=arm.name,
                feedback="each",
                task_set=task.set,
                task=task.id,
                task_hash=task.digest(),
                match=match.id,
                saw_task=seen.hold(task.set, task.id, task.digest()),
            )
            for position, task in enumerate(tasks, len(await self._plan()))
        ]
        await runner.store.write(people.add_items, contracts)

    async def _play_game(self, contracts: list[Planned]) -> None:
        store, match = self.runner.store, contracts[0].match
        await store.write(people.stamp_item, contracts[0], "started")
        try:
            if await store.write(people.catch_up_with_game, contracts):
                return
            show_key = self._arm(contracts[0]).show_key
            await self.host.play_game(match, PlannedContracts(store, contracts, show_key))
        finally:
            over = await finish_despite_cancel(store.write(people.catch_up_with_game, contracts))
        if not over:
            raise InputError("The game was left before its end", "The same id goes on with it.")

    async def _plan(self) -> list[Planned]:
        return await self.runner.store.read(people.items_of, self.sitting.id)

    def _arm(self, item: Planned) -> Arm:
        return next(arm for arm in self.study.conditions if arm.name == item.condition)

    def _turn(self, item: Planned, planned: list[Planned]) -> Turn:
        alike = [one for one in planned if (one.kind == "practice") == (item.kind == "practice")]
        watching = self.study.role == "forecaster" and item.kind != "check"
        role: Role = "forecaster" if watching else "solver"
        number = alike.index(item) + 1
        return Turn(self.runner.store, self.host, item, self._arm(item), role, number, len(alike))
