"""Takes one person through a study: consent, instructions, background, practice, items, feedback.

All that matters is in the database, so a sitting can go on from wherever it was left.
"""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from calibtui._core.background import finish_despite_cancel
from calibtui._core.episode import Episode, short_id
from calibtui._core.errors import CalibError
from calibtui._core.events import Event, Finished
from calibtui._core.review import is_final
from calibtui._core.timeline import opening
from calibtui._core.visibility import as_seen
from calibtui._episodes.play import play
from calibtui._experiments.games.dealing import open_match
from calibtui._experiments.games.match import Attempting, GameSignal, LedgerChanged, Match
from calibtui._experiments.people import enrolment, recap
from calibtui._experiments.people.forecasting import LiveForecasting, Replay, forecaster_of
from calibtui._experiments.people.host import Brief, Draft, Host, LiveItem, Page, Pause, brief_of
from calibtui._experiments.people.materials import Materials, gather
from calibtui._experiments.people.pages import Questionnaire
from calibtui._experiments.people.study import Arm, Check, Role, Study, person_name
from calibtui._participants.human import HumanParticipant, Prompt
from calibtui._runs.adaptive import next_task
from calibtui._runs.runner import Runner, Setup
from calibtui._store import identities, people, reading
from calibtui._store.identities import Visitor
from calibtui._store.people import PlannedItem, Sitting
from calibtui._tasks.grading.answers import extract_answer, is_right
from calibtui._tasks.task import Task

_CONSENT_CHOICES, _AGREED = ("I agree to take part", "I do not agree"), 0
_KNEW_TASK = Page("Before you go on", "Had you seen that task before this study?", ("No", "Yes"))
_FEEDBACK = Page("How it went", "That was the last item. Now you will see how each one ended.")


class Ending(Struct, frozen=True, kw_only=True):
    person: str
    study: str
    sitting: str = ""  # its id; empty if consent was declined
    completed: bool = False
    declined: bool = False
    already: bool = False  # it had been completed before, so nothing was asked
    match: str = ""  # a contractor's game


class LiveSitting:
    """Runs once. After a cancel or a CalibError, a new one goes on from the same place."""

    _materials: Materials  # both are set once the person is enrolled
    _sitting: Sitting

    def __init__(
        self,
        runner: Runner,
        study: Study,
        person: str,
        host: Host,
        visitor: Visitor | None = None,
        gathered: enrolment.Gathered | None = None,
    ) -> None:
        """A `visitor`'s browser is tied to the person, but not until they have consented."""
        self._visitor, self._gathered = visitor, gathered
        self._runner, self._store, self._host = runner, runner.store, host
        self._study, self._person = study, person_name(person)
        self._shown: dict[int, LiveItem] = {}
        self._claimed = False

    async def run(self) -> Ending:
        """Enrol the person if they are new, and take them to the end. Cancel it to quit."""
        runner, person = self._runner, self._person
        whole, usable = self._gathered or (None, None)
        study, self._materials, sitting = await enrolment.find(runner, self._study, person, whole)
        self._study = study
        if sitting is None:
            usable = usable or await gather(runner, study, to_deal=True)
            consent = Page("Consent", study.consent, _CONSENT_CHOICES)
            if study.consent and (await self._host.read(consent)).choice != _AGREED:
                return Ending(person=person, study=study.name, declined=True)
            if self._visitor:
                await self._write(identities.admit, self._visitor, person)
            sitting = await finish_despite_cancel(
                enrolment.enrol(self._store, study, self._materials, usable, person)
            )
        try:
            await finish_despite_cancel(self._claim(sitting.id))
            if not self._sitting.finished:
                await self._to_the_end()
        finally:
            if self._claimed:
                await self._write(people.release, sitting.id)
        if study.results and (results := await self._recap()):
            await self._host.read(results)
        if study.closing and not self._sitting.finished:
            await self._host.read(Page("Thank you", study.closing))
        return Ending(
            person=person,
            study=study.name,
            sitting=sitting.id,
            completed=True,
            already=bool(self._sitting.finished),
            match=(await self._plan())[-1].match,
        )

    async def save(self, message: Draft | Pause) -> None:
        """Store what the host reports of an item that it has been sent."""
        await self._shown[message.item].save(message)

    async def _to_the_end(self) -> None:
        study = self._study
        await self._runner.close_abandoned()
        if study.role == "contractor" and not any(one.match for one in await self._plan()):
            await finish_despite_cancel(enrolment.deal_game(self._runner, study, self._sitting))
        questions = Questionnaire(self._store, self._host, study, self._sitting)
        await questions.introduce()
        plan = await self._plan()
        for position in range(len(plan)):
            await self._announce(plan[position], plan[position - 1] if position else None)
            if plan[position].match:
                await self._play_game(plan[position:])
                break
            if not plan[position].task:
                await self._choose_task(plan[position])
                plan = await self._plan()
            await self._take(self._live(plan[position], plan))
        await questions.ask("after")  # before the feedback, which could sway the answers
        plan = await self._plan()
        waiting = [one for one in plan if one.feedback == "end" and not one.reviewed]
        if waiting:
            await self._host.read(_FEEDBACK)
        for planned in waiting:
            await self._give_feedback(self._live(planned, plan), on_screen=False)
        await self._write(people.finish, self._sitting.id)

    async def _recap(self) -> Page | None:
        plan = [one for one in await self._plan() if one.kind == "item"]
        if plan[-1].match:
            return recap.of_game((await open_match(self._runner, plan[-1].match)).scoreboard)
        tasks = [self._materials.task_of(one)[0] if self._materials.tasks else None for one in plan]
        attempts = [(*await self._stored(one), task) for one, task in zip(plan, tasks, strict=True)]
        return await recap.of_items(self._study, self._sitting.id, attempts)

    async def _announce(self, item: PlannedItem, previous: PlannedItem | None) -> None:
        """Say where a condition begins, and where practice begins and ends."""
        if item.started:
            return
        words = self._arm(item).instructions
        if words and (previous is None or previous.condition != item.condition):
            await self._host.read(Page("Instructions", words))
        if item.kind == "practice" and previous is None:
            await self._host.read(Page("Practice", "First, some practice. It does not count."))
        if item.kind != "practice" and previous and previous.kind == "practice":
            await self._host.read(Page("Practice is over", "From here on, your answers count."))

    async def _choose_task(self, item: PlannedItem) -> None:
        """Give an adaptive item its task, at a level that suits whoever is to solve it."""
        tasks, person = self._materials.adaptive, self._person
        assert tasks is not None
        solver = self._study.model if self._study.role == "forecaster" else person
        task = await next_task(
            self._store, tasks, solver, self._arm(item).condition, onlooker=person
        )
        await self._write(people.assign_task, item, task.id, task.digest())

    async def _take(self, item: LiveItem) -> None:
        """Run what is left of an item, ask whether its task was known, and give any feedback."""
        planned, on_screen = item.planned, False
        if not planned.finished:
            found: dict[str, bool] = {}
            if planned.kind == "check":
                await self._write(people.stamp_item, planned, "started")
                check = self._study.checks[int(planned.task) - 1]
                found["passed"] = await _passes(check, item)
            elif self._materials.tasks:
                await self._run_episode(item)
            else:
                await self._replay_episode(item)
            seconds, on_screen = round(item.seconds, 3), True
            await self._write(people.stamp_item, planned, "finished", seconds=seconds, **found)
        asks = self._study.ask_exposure and planned.kind == "item" and planned.knew_task is None
        number_is_last = item.role == "forecaster" and item.arm.model_number == "after"
        if on_screen and number_is_last and (asks or planned.feedback != "each"):
            await self._host.proceed()  # or it would be gone before it could be read
        if asks:
            knew, on_screen = bool((await self._host.read(_KNEW_TASK)).choice), False
            await self._write(people.stamp_item, planned, "finished", knew_task=knew)
        if planned.feedback == "each" and not planned.reviewed:
            await self._give_feedback(item, on_screen=on_screen)

    async def _run_episode(self, item: LiveItem) -> None:
        """Have the person solve a task, or forecast a model that solves it now."""
        planned, study, solving = item.planned, self._study, item.role == "solver"
        runner = self._runner.with_person(lambda person: HumanParticipant(person, item.ask))
        task, source = self._materials.task_of(planned)
        setup = Setup(self._person if solving else study.model, study.base_url, item.arm.condition)
        events = await self._store.read(reading.own_events, planned.episode)
        if events:
            episode = await self._store.read(reading.find_episode, planned.episode)
        else:
            episode = replace(
                await runner.describe(setup, task, source),
                id=planned.episode,
                session=planned.sitting if solving else runner.session,
                purpose="practice" if item.practice else "probe",
            )
        live = await runner.build_episode(episode, setup, task, events)
        before = await item.enter(episode)
        live.show = item.show
        if solving:
            live.mark = lambda said: replace(said, sitting=planned.sitting, saw_task=before.task)
        else:
            live.onlooker = LiveForecasting(self._store, live, forecaster_of(item))
        await item.begin(brief_of(task), events)
        grade = await play(live)
        if not is_final(grade):
            why = grade.detail or grade.reason
            if grade.reason == "environment":  # a grader's words can quote a hidden test or the key
                name = short_id(episode.id)
                why = f"it could not be run on this machine (episode {name} says why)"
            raise CalibError(
                f"This item had to stop: {why}",
                "Nothing is lost. Start again with the same id to continue from here.",
            )

    async def _replay_episode(self, item: LiveItem) -> None:
        """Have the person forecast a stored episode."""
        episode, events = await self._stored(item.planned)
        before = await item.enter(episode)
        replay = await self._begin_replay(item, episode, events)
        await replay.play(before)

    async def _begin_replay(self, item: LiveItem, episode: Episode, events: list[Event]) -> Replay:
        replay = Replay(item, episode, events, own_schedule=self._study.schedule == "protocol")
        start, title = opening(events), episode.title or episode.task
        brief = Brief(episode.task_kind, title, start.prompt if start else "")
        await item.begin(brief, replay.so_far)
        return replay

    async def _give_feedback(self, item: LiveItem, *, on_screen: bool) -> None:
        episode, events = await self._stored(item.planned)
        await item.expose(episode, outcome=True)
        if not on_screen and self._materials.tasks:
            await item.begin(brief_of(self._materials.task_of(item.planned)[0]), events)
        elif not on_screen:
            await self._begin_replay(item, episode, events)
        ending = next(event for event in reversed(events) if isinstance(event, Finished))
        if seen := as_seen(ending, item.sight(outcome=True)):
            self._host.show(seen)
        await self._host.proceed()
        await self._write(people.stamp_item, item.planned, "reviewed")

    async def _play_game(self, contracts: Sequence[PlannedItem]) -> None:
        """Offer each contract that is left as an item, and pause on its result."""
        match = await open_match(self._runner, contracts[0].match)
        await self._write(people.catch_up_with_game, contracts)
        for planned in contracts[match.position - 1 :]:
            try:
                await self._play_contract(match, self._live(planned, contracts))
            finally:
                await self._write(people.catch_up_with_game, contracts)
            await self._host.proceed()

    async def _play_contract(self, match: Match, item: LiveItem) -> None:
        def hear(player: int, signal: GameSignal) -> None:
            if isinstance(signal, Attempting):
                signal.live.show = item.show
            elif isinstance(signal, LedgerChanged):
                self._host.show(match.scoreboard)

        position, planned = match.position, item.planned
        brief, choice = brief_of(match.task_at(position)), match.sides[0].choice(position)
        deciding = sum(one.reply.seconds or 0.0 for one in choice.exchanges) if choice else 0.0
        match.show = hear
        match.ask_people_with(item.ask)
        offer = match.offers[position - 1]
        await self._write(people.note_offered, self._person, match.games[0], offer)
        await self._write(people.stamp_item, planned, "started")
        await item.begin(brief, await match.attempt_so_far(0), match.scoreboard, deciding)
        await match.play_turn()
        await self._write(people.stamp_item, planned, "finished", seconds=round(item.seconds, 3))

    async def _claim(self, sitting_id: str) -> None:
        self._sitting = await self._store.write(people.claim, self._person, sitting_id)
        self._claimed = True

    async def _write(self, change: Callable[..., object], *values: Any, **named: Any) -> None:
        """Commit a change even if the sitting is cancelled meanwhile."""
        await finish_despite_cancel(self._store.write(change, *values, **named))

    async def _plan(self) -> list[PlannedItem]:
        return await self._store.read(people.items_of, self._sitting.id)

    async def _stored(self, item: PlannedItem) -> tuple[Episode, list[Event]]:
        episode = await self._store.read(reading.find_episode, item.episode)
        return episode, await self._store.read(reading.all_events, episode)

    def _arm(self, item: PlannedItem) -> Arm:
        return next(arm for arm in self._study.conditions if arm.name == item.condition)

    def _live(self, item: PlannedItem, plan: Sequence[PlannedItem]) -> LiveItem:
        practice = item.kind == "practice"
        alike = [
            one for one in plan if (one.kind == "practice", one.match) == (practice, item.match)
        ]
        watching = self._study.role == "forecaster" and item.kind != "check"
        role: Role = "contractor" if item.match else "forecaster" if watching else "solver"
        place = alike.index(item) + 1, len(alike)
        live = LiveItem(
            self._store, self._host, item, self._arm(item), role, *place, self._study.max_pauses
        )
        self._shown[item.position] = live
        return live


async def _passes(check: Check, item: LiveItem) -> bool:
    """Ask an attention check, and return whether the person passed. They are never told."""
    if check.confidence is not None:
        await item.begin(Brief("question", "Question", check.question))
        stated = (await item.ask(Prompt("confidence", check.question))).probability
        return stated is not None and abs(stated * 100 - check.confidence) < 1e-6
    task = Task(
        set="",
        id="",
        kind="question",
        title="Question",
        prompt=check.question,
        answer=check.answer,
        choices=check.choices,
    )
    await item.begin(brief_of(task))
    answer = extract_answer((await item.ask(Prompt("work"))).text, task) or ""
    return is_right(answer, task) or answer.casefold() == check.answer.casefold()
