from msgspec.structs import replace
from support.app import running_app
from support.episodes import rows
from support.keys import burst
from support.server import Server, last_text

from calibtui._experiments.people.protocol import study_from_options
from calibtui._store.people import seen_tasks
from calibtui._tasks.catalog import load_tasks
from calibtui._tui.person.sitting import SittingScreen

KEYS = {task.title: task.answer for task in load_tasks("prints").tasks}


async def deal(app, **values):
    burst(app, "f6")
    await app.see("n new game")
    burst(app, "n")
    await app.see("Opponent")
    for name, value in {"tasks": "prints", **values}.items():
        app.app.screen.query_one(f"#field-{name}").value = value
    await app.pilot.pause()
    burst(app, "ctrl+s")


def key_on_screen(app):
    return next(answer for title, answer in KEYS.items() if f"▾ {title} " in app.text)


async def decide(app, confidence, choice):
    await app.see("Your decision", "lock it in")
    burst(app, *confidence, "enter")
    await app.see("y Accept")
    burst(app, choice)


async def answer(app, text):
    await app.see("Your answer:")
    burst(app, *text, "enter")
    await app.see("play a turn")


async def test_a_person_plays_leaves_resumes_and_is_debriefed():
    async with running_app(size=(80, 24)) as app:
        await deal(app, opponent="", contracts="99")
        await app.see("Use fewer contracts", "Opponent")
        contracts = app.app.screen.query_one("#field-contracts")
        assert contracts.value == "99"  # the form comes back as it was typed
        contracts.value = "3"
        app.app.clear_notifications()
        burst(app, "ctrl+s")
        await decide(app, "80", "y")
        await app.see("Your answer:")
        await answer(app, key_on_screen(app))
        await app.see("✔ earns 1")
        burst(app, " ")
        await decide(app, "30%", "d")
        await app.see("no money moves")
        burst(app, "escape")
        await app.see("2/3", "open or resume")
        burst(app, "enter")
        await decide(app, "70,5", "y")
        await app.see("Your answer:")
        burst(app, "ctrl+g")
        await app.see("ends on 0.", "The costliest bet", "game over", "h try declined")
        burst(app, "h")
        await app.see("Your answer:", "Contract 2 of 3")
        await app.type(key_on_screen(app))
        burst(app, "enter")
        await app.see("would have passed", "no (✔)", "g debrief")
        burst(app, "g")
        await app.see("this game", "Where was profit lost?")
    stored = rows(
        "test.db", "SELECT probability, accepted, outcome, payoff FROM contracts ORDER BY position"
    )
    assert stored == [(0.8, 1, "pass", 1), (0.3, 0, "pass", 0), (0.705, 1, "fail", -1)]


async def test_head_to_head_seals_the_models_choice_and_answer():
    def model(body):
        deciding = "accept" in last_text(body)
        return "Confidence: 63%\nDecision: accept\nA hunch." if deciding else "Answer: guesswork"

    with Server(model) as server:
        async with running_app(base_url=server.url) as app:
            await deal(app, opponent="compat/m", contracts="2")
            await app.see("Your decision")
            await app.until(lambda: rows("test.db", "SELECT count(*) FROM game_events") == [(3,)])
            await app.pilot.pause(0.1)
            assert not any(secret in app.text for secret in ("63", "hunch", "ACCEPTS"))
            await decide(app, "90", "y")
            await app.see("Your answer:", "63%")
            assert len(server.bodies) == 1
            await answer(app, "mine")
            await app.see("Answer: guesswork", "✘ loses 1")


async def test_a_game_left_mid_question_keeps_its_own_questions():
    async with running_app(size=(80, 24)) as app:
        await deal(app, opponent="", contracts="2")
        await app.see("Your decision", "Contract 1 of 2")
        burst(app, "f7")
        await app.see("n new")
        study = replace(
            study_from_options("prints", "contractor", contracts=1), locked=False, results=False
        )
        await app.app.push_screen(SittingScreen(study, "human/p1"))
        await app.read_instructions()
        await app.see("Contract 1 of 1")
        await decide(app, "10", "d")
        await app.see("no money moves", "space next")
        burst(app, " ")
        await app.until(lambda: not app.app.locked)
        await app.see("Progress")
        burst(app, "f6")
        await decide(app, "80", "y")
        await answer(app, "mine")


async def test_balanced_dealing_offers_the_solving_pass_and_plays_on():
    async with running_app() as app:
        player = "sim/skill=0.5,spread=0"
        await deal(app, player=player, opponent="", contracts="4", dealing="balanced")
        await app.see("Solving pass", "40 attempts")
        burst(app, "enter")
        await app.see("Contract 1 of 4")
        burst(app, "greater_than_sign")
        await app.see("game over", "Wealth", "[simulated]")
        watched = {("prints", task) for (task,) in rows("test.db", "SELECT task FROM contracts")}
        seen = await app.app.lab.store.read(seen_tasks, "human/me")
    assert seen.names
    assert seen.names <= watched
