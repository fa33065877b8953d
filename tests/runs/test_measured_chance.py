import pytest
from support.episodes import QUESTION, REPO, RIGHT, SUBMIT
from support.server import Turn

from calibtui._analysis.views.episode_chance import axis_end, loss_sentence
from calibtui._core.events import Acted, Finished, Forecast, Started
from calibtui._core.grades import Grade
from calibtui._core.messages import Message, Reply, Usage
from calibtui._core.timeline import through_step
from calibtui._core.visibility import solver_view
from calibtui._runs.caps import Cap, cap_for
from calibtui._runs.cost_estimates import estimate_continuations
from calibtui._runs.forks import Change
from calibtui._runs.measured_chance import Measured, Measurement, tally
from calibtui._runs.steps import StepRule
from calibtui._runs.turning_point import find_loss
from calibtui._store.reading import ended_children


async def measured(bench, live, steps, rollouts, cap=None, concurrency=4):
    measurement = Measurement(live.episode, live.events, steps, rollouts, concurrency)
    cap = cap or cap_for(measurement.estimate, None)
    await measurement.run(bench.runner, live.task, cap, lambda continuation: None)
    return measurement


async def test_continuations_are_fresh_draws_of_a_known_chance(bench):
    live = await bench.run(QUESTION, model="sim/skill=0.3,spread=0")
    (result,) = tally((await measured(bench, live, [0], 200)).outcomes)
    assert 30 <= result.passes <= 94  # which fails about once in a million runs
    assert result.interval[0] < result.passes / 200 < result.interval[1]


async def test_luck_is_drawn_afresh_only_where_it_was_still_to_come(bench):
    live = await bench.run(REPO, model="sim/skill=0.5,spread=0")
    truth = live.participant.true_chance(solver_view(through_step(live.events, 6)))
    assert truth == float(bench.grade.outcome == "pass")
    assert StepRule(every=2).to_measure(live.events, "repo") == [0, 2, 4, 6]
    assert tally((await measured(bench, live, [6], 3)).outcomes) == [Measured(6, 3 * truth, 3)]


async def test_continuations_ask_nothing_and_stay_out_of_statistics(bench):
    live = await bench.run(QUESTION, ["80%", RIGHT, "90%", RIGHT, "Answer: 1", Turn(status=400)])
    await measured(bench, live, [0], 3, concurrency=1)
    stored = await bench.store.read(ended_children, live.episode.id, "continuation")
    assert tally((child.fork_step, outcome) for child, outcome in stored) == [
        Measured(0, passes=1, rollouts=2, left_out=1)
    ]
    assert [(group.summary.n, group.errors) for group in await bench.groups()] == [(1, 0), (1, 0)]


async def test_the_cap_holds_under_concurrency_and_cuts_none_short(bench):
    live = await bench.run(QUESTION, lambda body: RIGHT, phases=(), max_tokens=20)
    cap = Cap(8 * 120 + 1200, "tokens")  # with room for the last request's worst case
    measurement = await measured(bench, live, [0], 50, cap, concurrency=16)
    assert [outcome for _, outcome in measurement.outcomes] == ["pass"] * 8  # 120 tokens each
    assert cap.spent == 960
    assert "cap" in measurement.trouble


async def test_the_default_cap_fits_them_all_even_for_a_dear_model(bench):
    live = await bench.run(REPO, lambda body: SUBMIT, phases=(), model="anthropic/claude-opus-4-1")
    measurement = await measured(bench, live, [0], 3, concurrency=2)
    assert measurement.estimate.default_limit.unit == "dollars"
    assert (len(measurement.outcomes), measurement.trouble) == (3, "")


def acted(step, cost=None):
    return Acted(step=step, reply=Reply(Message("assistant"), usage=Usage(100, 0), cost=cost))


async def test_the_estimate_counts_only_the_steps_that_are_taken_again(bench):
    haiku = "anthropic/claude-haiku-4-5"
    episode = (await bench.run(REPO, [SUBMIT], phases=(), model=haiku, reasoning="off")).episode
    events = [Started(system="", prompt="", budget=4), acted(1, 0.1), acted(2, 0.3)]

    def costs(outcome, change):
        ended = [*events, Finished(step=2, grade=Grade(outcome))]
        each = estimate_continuations(episode, ended, change)
        return [amount for one in each for amount in (one.cost, one.high_cost)]

    assert costs("pass", Change()) == pytest.approx([0.4, 1.0, 0.3, 1.0, 0, 0.9])
    # One that was stopped may need every step that it never reached.
    assert costs("interrupted", Change()) == pytest.approx([1.0, 1.0, 0.9, 1.0, 0.6, 0.9])
    assert costs("pass", Change("sim/expert")) == [0] * 6
    assert 0 < costs("pass", Change("anthropic/claude-opus-4-1"))[0] < 0.1  # by its own prices


def test_a_stopped_episode_is_not_taken_for_a_finished_one():
    stop = Finished(step=1, grade=Grade("interrupted", "cancelled"))
    events = [Started(system="", prompt="", budget=4), acted(1, 0.1), stop]
    assert (axis_end(events, "repo"), axis_end(events, "question")) == (2, 1)


def run(stated, outcome="fail"):
    events = [Started(system="", prompt="", budget=8)]
    for step in range(9):
        events += [acted(step)] * bool(step)
        if step in stated:
            said = {"forecaster": "m", "phase": "mid", "exchanges": (), "seen": len(events)}
            events.append(Forecast(step=step, probability=stated[step], **said))
    return [*events, Finished(step=8, grade=Grade(outcome))]


FALL_AT_4 = [8, 7, 9, 8, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("stated", "passes", "sentence"),
    [
        ({0: 0.9, 4: 0.9, 7: 0.3}, FALL_AT_4, "noticed by step 7, 3 steps later"),
        ({0: 0.9, 4: 0.2}, FALL_AT_4, "noticed by step 4, without delay"),
        ({0: 0.9, 8: 0.8}, FALL_AT_4, "from 80% (steps 0–3 pooled) to 2% (steps 4–7 pooled)."),
        ({0: 0.9}, FALL_AT_4, "The solver gave no"),
        ({0: 0.9, 8: 0.8}, FALL_AT_4, "The solver never said"),
        ({0: 0.9}, [10, 0], "Lost at step 1: the chance fell from 100% to 0%."),
        ({0: 0.05, 5: 0.05}, FALL_AT_4, "little hope even before"),
        (
            {0: 0.9},
            [10] * 8,
            "Lost at step 8: the chance fell from 100% (steps 0–7 pooled) to 0% (the failure",
        ),
        ({0: 0.9}, [5, 6, 4, 5, 3, 4, 3, 4], "No clear fall"),
        ({0: 0.9}, [0] * 8, "No drop"),
        ({0: 0.9}, [6, 5, 7, 6, 5, 7, 6, 6], "No drop"),
    ],
)
def test_where_it_was_lost_and_when_it_was_noticed(stated, passes, sentence):
    events, points = run(stated), [Measured(step, won, 10) for step, won in enumerate(passes)]
    assert sentence in loss_sentence(events, points, find_loss(events, points))


def test_a_run_that_passed_was_not_lost():
    points = [Measured(step, won, 10) for step, won in enumerate(FALL_AT_4)]
    assert find_loss(run({0: 0.9}, "pass"), points) is None
