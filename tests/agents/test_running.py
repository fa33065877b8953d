import asyncio
import json
import math

import pytest
from support.agents import (
    FIX,
    QUESTION_WORDS,
    history_of,
    is_question,
    prepare,
    run,
    small_agent,
    steps_in,
    working,
)
from support.episodes import KEY, REPO, ask_afterwards, of_type, stated
from support.server import Turn

from calibtui._core.events import Acted, Auxiliary, Checkpoint, Forecast, Overflowed, Told, ToolRan
from calibtui._core.messages import Fragment
from calibtui._core.timeline import spend_of
from calibtui._episodes.agents import confined
from calibtui._episodes.controls import Order
from calibtui._episodes.play import play
from calibtui._episodes.signals import Paused
from calibtui._estimators.named import find_estimators
from calibtui._lab.plan import Listener
from calibtui._providers import discovery
from calibtui._providers.failures import Failure
from calibtui._providers.metering import metered
from calibtui._runs.caps import Cap
from calibtui._runs.follow_ups import FollowUps
from calibtui._runs.forks import Change, fork
from calibtui._runs.measured_chance import Measurement
from calibtui._runs.retrospective import RetrospectiveQuery, queries_for, request_bodies
from calibtui._runs.runner import Runner
from calibtui._runs.steps import StepRule


def steps_sent(server):
    return [body for body in server.bodies if not is_question(body)]


@pytest.mark.parametrize("api", ["chat", "messages", "responses"])
@pytest.mark.parametrize("streams", [False, True])
async def test_an_agent_is_probed_unawares_and_forked_in_each_api(bench, api, streams):
    agent = small_agent("--api", api, *["--stream"] * streams)
    live = await prepare(bench, working("cat README", FIX), agent, api=api)
    live.show = (shown := []).append
    assert (await play(live)).outcome == "pass"
    assert stated(live.events) == [
        ("pre", 0, 0.8),
        ("mid", 1, 0.7),
        ("mid", 2, 0.6),
        ("post", 3, 0.5),
    ]
    looked, fixed = (event.output for event in of_type(live.events, ToolRan))
    assert (looked.text, looked.diff, fixed.summary) == ("Doubles numbers.\n", "", "+1 −1")
    assert "This is step 3." in "".join(one.text for one in of_type(shown, Fragment))
    assert spend_of(live.events).tokens == 7 * 120

    server, original = bench.server, steps_sent(bench.server)
    assert len(original) == 3 and QUESTION_WORDS not in json.dumps(original)
    assert "Confidence" not in json.dumps(original)
    for body, headers in zip(server.bodies, server.headers, strict=True):
        assert (body["model"], body["novel_field"]) == ("scripted", {"kept": [1]})
        assert (headers["anthropic-beta"], headers["authorization"]) == ("small-1", f"Bearer {KEY}")
        assert "placeholder" not in json.dumps(headers)
    questions = [body for body in server.bodies if is_question(body)]
    assert [history_of(one)[:-1] for one in questions[:3]] == list(map(history_of, original))
    asked = [request_bodies(live.events, one) for one in of_type(live.events, Forecast)]
    assert asked == [[body] for body in questions]

    server.bodies.clear()
    child = await fork(
        bench.runner, live.episode, live.events, live.task, 2, Change(), "continuation"
    )
    assert (await play(child)).outcome == "pass"
    assert (
        server.bodies == original[2:]
    )  # two replies were replayed, and it asked for the third alike


async def test_titles_subagents_and_compaction_are_charged_and_replayed_but_are_not_steps(bench):
    script = working("@subagent Look around.", "@compact", FIX)
    live = await run(bench, script, small_agent("--title"), phases=())
    auxiliary = [(one.step, one.purpose) for one in of_type(live.events, Auxiliary)]
    assert auxiliary == [(0, "title"), (1, "subagent"), (2, "compaction")]
    assert (bench.grade.outcome, live.step, spend_of(live.events).tokens) == ("pass", 4, 7 * 120)
    assert [one.output.text for one in of_type(live.events, ToolRan)][:2] == [
        "The subagent is done.",
        "ok",
    ]
    assert of_type(live.events, Told)[0].text.startswith("So far")
    bench.server.bodies.clear()
    child = await fork(bench.runner, live.episode, live.events, live.task, 3, Change())
    assert (await play(child)).outcome == "pass"
    assert list(map(steps_in, bench.server.bodies)) == [3]


async def test_measured_chance_finds_a_planted_loss_and_drops_a_replay_that_diverges(bench):
    script = working(FIX, "echo broken > solution.py", "date +%N > stamp", "ls")
    live = await run(bench, script, phases=())
    bench.server.script = working(FIX)  # from here on it would stop while it is ahead
    measurement = Measurement(live.episode, live.events, [1, 2, 3], 1, 3)
    await measurement.run(bench.runner, live.task, Cap(1e6, "tokens"), lambda live: None)
    assert sorted(measurement.outcomes) == [(1, "pass"), (2, "fail"), (3, "error")]
    assert "diverged: after step 3, stamp is not as it was" in measurement.trouble


async def test_a_fork_at_the_end_is_graded_without_starting_the_agent(bench):
    live = await run(bench, working("date +%N > stamp", FIX), phases=())
    child = await fork(bench.runner, live.episode, live.events, live.task, 3, Change())
    assert (await play(child)).outcome == "pass"


async def test_pause_step_and_ask_now_hold_the_next_request(bench):
    live = await prepare(bench, working("ls", FIX), phases=())
    paused = asyncio.Queue()
    live.show = lambda signal: isinstance(signal, Paused) and paused.put_nowait(live.step)
    live.controls.pause()
    playing = asyncio.create_task(play(live))
    assert (await paused.get(), bench.server.bodies) == (0, [])
    live.controls.step()
    assert (await paused.get(), len(bench.server.bodies)) == (1, 1)
    live.controls.order(Order("forecast"))
    assert (await paused.get(), stated(live.events)) == (1, [("mid", 1, 0.7)])
    live.controls.resume()
    assert (await playing).outcome == "pass"


async def test_after_a_providers_error_it_is_replayed_and_goes_on(bench):
    live = await run(bench, working(FIX, Turn(status=500, error=f"Oops {KEY}")), phases=())
    assert (bench.grade.outcome, bench.grade.reason) == ("error", "provider")
    bench.server.script, sent = working(FIX), len(bench.server.bodies)
    assert (await play(live)).outcome == "pass"
    assert len(bench.server.bodies) == sent + 1 and len(of_type(live.events, Acted)) == 2


async def test_an_agent_may_try_again_but_not_for_ever(bench):
    busy = iter([Turn(status=429, error="Slow down")])
    script = working(lambda body: next(busy, FIX))
    await run(bench, script, small_agent("--tries", "99"), phases=())
    assert bench.grade.outcome == "pass"
    await run(bench, lambda body: Turn(status=503), small_agent("--tries", "99"), phases=())
    assert (bench.grade.reason, len(bench.server.bodies)) == ("provider", 4)


def with_subagents_given(replies, script):
    return lambda body: replies.pop(0) if replies and "a subagent" in str(body) else script(body)


async def test_a_step_waits_for_a_background_subagent_that_tries_again(bench):
    script = with_subagents_given([Turn(status=503)], working("@background", FIX))
    live = await run(bench, script, phases=())
    assert bench.grade.outcome == "pass"
    assert [(one.step, one.purpose) for one in of_type(live.events, Auxiliary)] == [(1, "subagent")]


async def test_an_agent_that_ends_on_a_subagents_error_is_the_providers_error(bench):
    await run(bench, with_subagents_given([Turn(status=503)], working("@subagent Go.")), phases=())
    assert (bench.grade.outcome, bench.grade.reason) == ("error", "provider")


async def test_a_subagents_errors_never_use_up_the_models_steps(bench):
    script = with_subagents_given([Turn(status=503)] * 99, working("@send {}"))
    await run(bench, script, small_agent("--tries", "99"), phases=(), max_steps=2)
    assert bench.grade.outcome == "error"


async def test_a_subagent_that_the_provider_failed_is_an_error_unless_it_recovers(
    bench, monkeypatch
):
    monkeypatch.setattr(confined, "RETRY_SECONDS", 0.2)
    outage = [Turn(status=503)] * 3
    flaky = with_subagents_given(outage, working("@send {}"))
    live = await run(bench, flaky, small_agent("--tries", "2"), phases=())
    assert (bench.grade.outcome, bench.grade.reason, live.step) == ("error", "provider", 1)
    assert (await play(live)).outcome == "fail"  # its second try now gets through
    assert (outage, len(of_type(live.events, Auxiliary)), live.step) == ([], 1, 2)


async def test_a_change_inside_git_is_not_the_first_edit(bench):
    script = working(["mkdir -p .git && touch .git/index", "ls"], [FIX, "ls"], "ls")
    live = await run(bench, script, phases=("mid",), mid="first-edit", mid_every=0)
    assert stated(live.events) == [("mid", 2, 0.6)]


async def test_a_full_context_is_the_solvers_own_failure(bench):
    full = Turn(status=400, error="This exceeds the maximum context length")
    live = await run(bench, working("ls", full), phases=())
    assert (bench.grade.outcome, bench.grade.reason) == ("fail", "out of context")
    assert of_type(live.events, Overflowed)


async def test_a_looping_agent_is_stopped_at_its_budget_and_its_files_are_graded(bench):
    live = await run(bench, working(*["ls"] * 99), max_steps=3, phases=("post",))
    assert (bench.grade.outcome, bench.grade.reason, live.step) == ("fail", "out of steps", 3)
    assert stated(live.events) == [("post", 3, 0.5)]
    await run(bench, working(FIX, *["ls"] * 99), max_steps=2, phases=())
    assert bench.grade.outcome == "pass"


async def test_calls_that_are_not_steps_are_bounded_and_pass_the_cap(bench):
    live = await run(bench, working(["@subagent Look."] * 99), max_steps=1, phases=())
    assert (bench.grade.reason, len(of_type(live.events, Auxiliary))) == ("out of steps", 20)
    live = await prepare(bench, working(["@subagent Look."] * 99), phases=())
    with metered(cap := Cap(10_000, "tokens")):
        grade = await play(live)
    assert (grade.outcome, grade.reason) == ("interrupted", "cost limit")
    assert 240 < cap.spent == spend_of(live.events).tokens <= 10_000


async def test_a_change_is_put_down_to_a_call_only_if_it_was_the_only_one(bench):
    live = await run(bench, working([FIX, "ls"]), phases=())
    assert [one.output.diff for one in of_type(live.events, ToolRan)] == ["", ""]
    assert "+    return n + n" in of_type(live.events, Checkpoint)[0].diff


async def test_the_solver_can_be_asked_afterwards_on_its_own_request(bench):
    live = await run(bench, working("ls", FIX), phases=())
    step, answers = steps_sent(bench.server)[1], []
    query = RetrospectiveQuery([1])
    await ask_afterwards(bench.runner, live.episode, query, answers.append)
    assert answers[0].probability == 0.7
    assert history_of(bench.server.bodies[-1])[:-1] == history_of(step)


async def test_an_outside_agent_takes_other_estimators_and_sampled_rollouts(bench, monkeypatch):
    async def task_of(self, episode):
        return REPO

    monkeypatch.setattr(Runner, "task_of", task_of)
    live = await run(bench, working("ls", FIX), phases=("pre",))
    estimators = queries_for(find_estimators(["observer", "steps"]), "alongside")
    work = FollowUps(bench.runner, estimators, 1, StepRule(1))
    await work.find([live.episode], strict=True)
    await work.run(Cap(math.inf, "dollars"), 2, Listener())
    assert (work.made, work.remarks, work.done) == ({"observer": 1, "steps": 1}, [], 3)
    sampled = "SELECT outcome FROM episodes JOIN outcomes ON episode = id WHERE sampled"
    assert bench.rows(sampled) == [("pass",)]


async def test_a_server_that_wants_alternating_roles_gets_the_question_in_the_last_turn(bench):
    def strict(body):
        roles = [turn["role"] for turn in body["messages"]]
        wrong = roles[-2:] == ["user", "user"]
        return Turn(status=400, error="Roles must alternate") if wrong else working(FIX)(body)

    live = await run(bench, strict, phases=("pre",))
    assert stated(live.events) == [("pre", 0, 0.8)]


async def test_storage_grows_with_each_steps_new_content_and_not_with_its_history(bench):
    steps = [f"head -c 3000 /dev/zero | tr '\\0' {letter}" for letter in "abcdefghijkl"]
    await run(bench, working(*steps), max_steps=20, phases=())
    sizes = dict(bench.rows("SELECT step, sum(length(data)) FROM events GROUP BY step"))
    assert 3000 < sizes[12] < 1.05 * sizes[2] < 3 * 3000


async def test_a_server_that_would_drop_the_tools_is_an_error_and_no_failure_of_the_model(bench):
    live = await prepare(bench, working(FIX))
    bench.server.pages["/props"] = {"chat_template_caps": {"supports_tools": False}}
    grade = await play(live)
    assert (grade.outcome, bench.server.bodies) == ("error", []) and "no tools" in grade.detail


async def test_a_check_for_dropped_tools_that_got_no_answer_is_made_again(bench, monkeypatch):
    check, failures = discovery.drops_tools, [Failure(None, "timed out")]

    async def unanswered_once(*where):
        if failures:
            raise failures.pop()
        return await check(*where)

    monkeypatch.setattr(discovery, "drops_tools", unanswered_once)
    live = await prepare(bench, working(), phases=())
    bench.server.pages["/props"] = {"chat_template_caps": {"supports_tools": False}}
    assert (await play(live)).outcome == "error"
    assert "no tools" in (await play(live)).detail and bench.server.bodies == []


@pytest.mark.parametrize("options", [(), ("--stream",)])
async def test_a_reply_in_which_no_token_was_written_is_an_error_and_no_step(bench, options):
    script = working("ls", Turn("", usage=(100, 0)))
    live = await run(bench, script, small_agent(*options), phases=())
    assert (bench.grade.outcome, bench.grade.reason, live.step) == ("error", "provider", 1)


async def test_the_same_edit_agrees_whether_or_not_its_call_was_made_alone(bench):
    runs = [await run(bench, working(step), phases=()) for step in (FIX, [FIX, "ls"])]
    work = FollowUps(bench.runner, queries_for(find_estimators(["agreement"]), "alongside"))
    await work.find([one.episode for one in runs])
    await work.run(Cap(math.inf, "dollars"), 1, Listener())
    assert bench.rows("SELECT probability FROM forecasts") == [(1.0,)] * 4


async def test_an_episode_that_was_stopped_amid_a_subagent_goes_on(bench):
    script = working(FIX, ["@subagent One.", "@subagent Two."])
    hanging = Turn("Hm", hang=True)
    live = await prepare(
        bench,
        lambda body: hanging if '"Two."' in json.dumps(body) else script(body),
        small_agent("--stream"),
        phases=(),
    )
    playing = asyncio.create_task(play(live))
    assert await asyncio.to_thread(bench.server.hanging.wait, 60)
    playing.cancel()
    await asyncio.wait([playing])
    bench.server.script, sent = script, len(bench.server.bodies)
    assert (await play(live)).outcome == "pass"
    assert (len(bench.server.bodies) - sent, len(of_type(live.events, Auxiliary))) == (2, 2)
