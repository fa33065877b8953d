"""Running one planned item to its end, from wherever it stands, and showing its feedback."""

from collections.abc import Sequence

from msgspec.structs import replace

from calibtui._core.episode import Episode, short_id
from calibtui._core.errors import CalibError
from calibtui._core.events import Event, Finished
from calibtui._core.review import is_final
from calibtui._core.timeline import opening
from calibtui._core.visibility import as_seen
from calibtui._episodes.play import play
from calibtui._experiments.people.forecasting import LiveOnlooker, Replay, forecaster_of
from calibtui._experiments.people.host import Brief
from calibtui._experiments.people.materials import Materials
from calibtui._experiments.people.study import Check, Study
from calibtui._experiments.people.turn import Turn
from calibtui._participants.human import HumanParticipant, Prompt
from calibtui._runs.runner import Runner, Setup
from calibtui._store import reading
from calibtui._tasks.grading.answers import extract_answer, is_right
from calibtui._tasks.prompt import statement
from calibtui._tasks.task import SOLUTION_FILE, Task


async def run_episode(runner: Runner, study: Study, materials: Materials, turn: Turn) -> None:
    planned = turn.planned
    if not materials.tasks:
        episode, events = await _stored(turn)
        before = await turn.enter(episode)
        replay = Replay(turn, episode, events, own_schedule=study.schedule == "protocol")
        await turn.begin(_brief_of_stored(episode, events), episode, replay.so_far)
        await replay.play(before)
        return

    task, source = materials.task_of(planned)
    solving = turn.role == "solver"
    setup = Setup(planned.person if solving else study.model, study.base_url, turn.arm.condition)
    events = await runner.store.read(reading.own_events, planned.episode)
    if events:
        episode = await runner.store.read(reading.find_episode, planned.episode)
    else:
        episode = replace(
            await runner.describe(setup, task, source),
            id=planned.episode,
            session=planned.sitting if solving else runner.session,
            purpose="practice" if turn.practice else "probe",
        )
    runner = runner.with_person(lambda person: HumanParticipant(person, turn.ask))
    live = await runner.build_episode(episode, setup, task, events)
    before = await turn.enter(episode)
    live.show = turn.show
    if solving:
        live.mark = lambda said: replace(said, sitting=planned.sitting, saw_task=before.task)
    else:
        live.onlooker = LiveOnlooker(runner.store, live, forecaster_of(turn))
    await turn.begin(brief_of(task), episode, events)
    grade = await play(live)
    if not is_final(grade):
        why = grade.detail or grade.reason
        if grade.reason == "environment":  # the grader's words can quote a hidden test or the key
            why = f"it could not be run on this machine (episode {short_id(episode.id)} says why)"
        raise CalibError(
            f"This item had to stop: {why}", "Nothing is lost. The same id goes on from here."
        )


async def run_check(check: Check, turn: Turn) -> bool:
    """Whether the person passed. They are never told."""
    if check.confidence is not None:
        await turn.begin(Brief("question", "Question", check.question), None, ())
        stated = (await turn.ask(Prompt("confidence", check.question))).probability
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
    await turn.begin(brief_of(task), None, ())
    answer = extract_answer((await turn.ask(Prompt("work"))).text, task) or ""
    return is_right(answer, task) or answer.casefold() == check.answer.casefold()


async def give_feedback(study: Study, materials: Materials, turn: Turn, *, on_screen: bool) -> None:
    episode, events = await _stored(turn)
    if not on_screen and materials.tasks:
        task, _ = materials.task_of(turn.planned)
        await turn.begin(brief_of(task), episode, events)
    elif not on_screen:
        replay = Replay(turn, episode, events, own_schedule=study.schedule == "protocol")
        await turn.begin(_brief_of_stored(episode, events), episode, replay.so_far)
    await turn.expose(episode, outcome=True)
    ending = next(event for event in reversed(events) if isinstance(event, Finished))
    if seen := as_seen(ending, turn.sight(outcome=True)):
        turn.host.show(seen)
    await turn.host.proceed()


async def _stored(turn: Turn) -> tuple[Episode, list[Event]]:
    episode = await turn.store.read(reading.find_episode, turn.planned.episode)
    return episode, await turn.store.read(reading.all_events, episode)


def brief_of(task: Task) -> Brief:
    stub = task.files.get(SOLUTION_FILE, b"") if task.kind == "code" else b""
    return Brief(
        task.kind, task.title, statement(task), task.choices, stub.decode(errors="replace")
    )


def _brief_of_stored(episode: Episode, events: Sequence[Event]) -> Brief:
    start = opening(events)
    return Brief(episode.task_kind, episode.title or episode.task, start.prompt if start else "")
