import msgspec
import pytest
from msgspec.structs import replace
from support.episodes import (  # noqa: F401
    HINT,
    LOOK,
    QUESTION,
    REPO,
    RIGHT,
    SUBMIT,
    bench,
    solver,
)
from support.host import ScriptedHost, check_sitting, sit, sit_until_it_quits, toy_tasks
from support.server import Server, Turn

from calibtui._core.errors import CalibError, InputError
from calibtui._core.events import Acted, Finished, Forecast, Started
from calibtui._core.grades import Grade
from calibtui._core.messages import Message, Reply
from calibtui._episodes.play import play
from calibtui._experiments.people.host import Item
from calibtui._experiments.people.protocol import study_from_options
from calibtui._lab.lab import Lab
from calibtui._participants.human import Prompt
from calibtui._runs.runner import Setup
from calibtui._store import writing
from calibtui._store.history import list_episodes

# ruff: noqa: F811

THINKS = Turn(text=RIGHT, reasoning="PRIVATE thoughts")
SURE = "Confidence: 83%. PRIVATE argument."
THEIRS = """SELECT phase, step, timing, saw_task, saw_outcome, saw_numbers FROM forecasts
    WHERE forecaster = ? AND observer ORDER BY rowid"""


@pytest.fixture
async def people(bench):
    lab = Lab(bench.store.path)
    yield lab.people
    await lab.close()


def watching(*lives, **options):
    episodes = [live.episode.id[:8] for live in lives]
    return study_from_options("", "forecaster", episodes=episodes, **options)


def story(host):
    """Questions, steps, the model's numbers and the verdict, as they reached the screen."""
    words = []
    for entry in host.log:
        if isinstance(entry, Prompt):
            words.append(f"{entry.phase}?")
        elif isinstance(entry, Forecast) and not entry.observer:
            words.append(f"{entry.probability:.0%}")
        elif isinstance(entry, Acted | Finished):
            words.append(str(entry.step) if isinstance(entry, Acted) else entry.grade.outcome)
    return " ".join(words)


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize(
    ("model_number", "expected"),
    [
        ("hidden", "pre? 1 post? pass"),
        ("after", "pre? 83% 1 post? 83% pass"),
        ("revise", "pre? 83% pre? 1 post? 83% post? pass"),
    ],
)
async def test_the_person_answers_before_any_number_and_sees_no_reasoning(
    bench, tmp_path, live, model_number, expected
):
    script, host = solver(THINKS, confidence=SURE), ScriptedHost()
    options = {"model_number": model_number, "feedback": "each"}
    with Server(script) as server:
        if live:
            options |= {"model": "compat/scripted", "live": True, "base_url": server.url}
            study = study_from_options(toy_tasks(tmp_path, 1), "forecaster", **options)
        else:
            study = watching(await bench.run(QUESTION, script), **options)
        await sit(bench.runner, study, "p1", host)
    assert story(host) == expected
    sent = msgspec.json.encode(host.log).decode()  # as a browser would be sent it
    for secret in ("PRIVATE", "scripted", "127.0.0.1", "toy", "tokens"):
        assert secret not in sent
    assert bench.rows("SELECT count(*) FROM events WHERE data LIKE '%PRIVATE%'") == [(3,)]
    informed = model_number != "hidden"
    rows = [("pre", 0, "scheduled", 0, 0, 0), ("post", 1, "scheduled", 0, 0, informed)]
    if model_number == "revise":
        rows = [row for one in rows for row in (one, (*one[:2], "revised", 0, 0, 1))]
    assert bench.rows(THEIRS, "human/p1") == rows


async def test_a_stored_episode_resumes_at_each_question_and_never_runs_ahead(bench):
    stored = await bench.run(REPO, solver(LOOK, HINT, SUBMIT), mid_every=2)
    study = watching(stored, model_number="revise", feedback="never")
    await sit(bench.runner, study, "other", ScriptedHost())
    for reached in (0, 0, 2, 2, 3, 3):
        host = ScriptedHost(quit_at=1)
        ending = await sit_until_it_quits(bench.runner, study, "p1", host)
        (item,) = host.of_type(Item)
        assert max(event.step for event in item.events) == reached
        assert all(event.at < stored.events[-1].at for event in item.events)
        assert "human/other" not in repr(host.log)
        assert "Finished" not in repr(host.log)
    assert ending.completed
    assert bench.rows(THEIRS, "human/p1") == bench.rows(THEIRS, "human/other")


async def imported(bench, steps, outcome):
    episode = await bench.runner.describe(Setup("sim/calibrated"), REPO, "")
    episode = replace(episode, solver="agent", origin="imported", task_hash="")
    acts = [Acted(step=n, reply=Reply(Message("assistant", "…"))) for n in range(1, steps + 1)]
    ending = Finished(step=steps, grade=Grade(outcome))
    await bench.store.write(writing.add_episode, episode, "import")
    start = Started(system="", prompt="Mend it.", budget=0)
    await bench.store.write(writing.append, episode, [start, *acts, ending])
    return study_from_options("", "forecaster", episodes=[episode.id], feedback="each")


async def test_an_import_that_was_never_asked_gets_the_protocols_schedule(bench):
    host = ScriptedHost()
    await sit(bench.runner, await imported(bench, 10, "fail"), "p1", host)
    assert story(host) == "pre? 1 mid? 2 mid? 3 4 mid? 5 6 7 8 mid? 9 10 post? fail"
    assert "10" not in host.of_type(Prompt)[1].text
    with pytest.raises(InputError, match="neither passed nor failed"):
        await check_sitting(bench.runner, await imported(bench, 1, "ungraded"), "p2")


async def test_what_was_seen_before_is_marked_and_practice_is_set_aside(bench, people):
    first, second = [await bench.run(QUESTION, solver(RIGHT)) for _ in range(2)]
    await people.note_seen("human/p1", first.episode)
    for number, live in enumerate((first, second)):
        study = watching(live, phases="pre", name=str(number))
        await sit(bench.runner, study, "p1", ScriptedHost())
    assert [row[3:] for row in bench.rows(THEIRS, "human/p1")] == [(1, 1, 1), (1, 0, 0)]

    study = watching(first, second, phases="pre", practice=1)
    await sit(bench.runner, study, "p2", ScriptedHost())
    assert [row[2:4] for row in bench.rows(THEIRS, "human/p2")] == [
        ("practice", 0),
        ("scheduled", 1),
    ]


async def test_an_observer_changes_nothing_for_the_solver(bench, people):
    async def run(watched):
        requests, script, host = [], solver(RIGHT), ScriptedHost()
        host.probability = 0.01
        live = await bench.prepare(
            QUESTION, lambda body: requests.append(body) or script(body), inline=True
        )
        live.show = host.show
        if watched:
            await people.note_seen("human/me", live.episode)
            people.forecast_along(live, "human/me", host.ask, revise=True)
        await play(live)
        return requests, story(host)

    (alone, _), (watched, order) = await run(False), await run(True)
    assert watched == alone
    assert order == "pre? 80% pre? 1 post? 80% post? pass"
    assert bench.rows(THEIRS, "human/me")[0] == ("pre", 0, "scheduled", 0, 0, 0)
    assert {(one.pre, one.post) for one in await bench.store.read(list_episodes)} == {(0.8, 0.8)}
    assert len(bench.rows("SELECT DISTINCT surprise_rank FROM episodes")) == 1


async def test_a_live_model_that_fails_stops_the_sitting_without_asking_twice(bench, tmp_path):
    host = ScriptedHost()
    with Server([Turn(status=400, error="Down"), SURE, RIGHT, SURE]) as server:
        options = {"model": "compat/scripted", "live": True, "base_url": server.url}
        study = study_from_options(toy_tasks(tmp_path, 1), "forecaster", **options)
        with pytest.raises(CalibError, match="same id to continue"):
            await sit(bench.runner, study, "p1", host)
        await sit(bench.runner, study, "p1", host)
    assert story(host) == "pre? 1 post? pass"
