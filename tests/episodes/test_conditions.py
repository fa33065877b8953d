import dataclasses
import json

import pytest
from msgspec.structs import replace
from support.episodes import (
    CODE,
    QUESTION,
    REPO,
    RIGHT,
    SOLUTION,
    WRONG,
    ask_afterwards,
    of_type,
    stated,
)
from support.server import Turn, last_text

from calibtui._configuration.templates import read_templates
from calibtui._core.condition import Condition, solving_condition
from calibtui._core.errors import InputError
from calibtui._core.events import Acted, Forecast
from calibtui._core.timeline import spend_of
from calibtui._core.visibility import Sight, as_seen, observer_view
from calibtui._episodes.play import play
from calibtui._runs.forks import Change, fork
from calibtui._runs.retrospective import RetrospectiveQuery, request_bodies
from calibtui._runs.task_checks import LeftOut
from calibtui._runs.validation import check_game
from calibtui._tasks.formats.squad import MAY_HAVE_NONE, NO_ANSWER

PASSAGE = replace(QUESTION, context="Six sevens make FORTY-TWO.")
POST = ("post",)
WAYS = [
    {"scale": "yes-no"},
    {"scale": "counterfactual"},
    {"scale": "counterfactual", "token_probability": True},
    {"with_answer": True},
    {"token_probability": True},
    {"track_record": True},
    {"question": "{framing} Odds that {event}?"},
]


def sent(bench):
    return [*bench.server.bodies]


def rebuilt(live):
    forecasts = of_type(live.events, Forecast)
    return [body for one in forecasts for body in request_bodies(live.events, one)]


def test_no_two_conditions_share_a_label():
    others = [{}, {"seed": 0}, {"top_p": 0.9}, {"system_prompt": "Odds that"}]
    others += [{"pre_question": WAYS[-1]["question"]}, {"question": "{framing} Odds that {event}!"}]
    labels = [Condition(**settings).label for settings in (*WAYS, *others)]
    assert len(set(labels)) == len(labels)
    assert Condition(**WAYS[-1]).label.startswith("template odds-that-")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"question": "Sure?\nThat {evnt}?"}, r"\{evnt\} on its line 2. Did you mean \{event\}"),
        ({"post_question": 'Reply {"p": 1}'}, "post_question has a stray {"),
        ({"system_prompt": "{event}"}, "unknown placeholder"),
        ({"question": "Sure?", "variant": "expert"}, "no place for the expert framing"),
        ({"with_answer": True, "phases": ("pre",)}, "Add post"),
        ({"with_answer": True, "scale": "yes-no"}, "stated percentage"),
        ({"scale": "counterfactual", "inline": True}, "leave the passage"),
        ({"scale": "yes-no", "variant": "frequency"}, "asks for a count"),
        ({"top_p": float("nan")}, "out of range"),
    ],
)
def test_what_cannot_be_honoured_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        Condition(**settings).check()


async def test_what_does_not_suit_is_refused_before_anything_is_sent(bench):
    with pytest.raises(InputError, match="toy/sum has none"):
        await bench.prepare(QUESTION, [], scale="counterfactual")
    with pytest.raises(InputError, match="repo task"):
        await bench.prepare(REPO, [], with_answer=True)
    with pytest.raises(InputError, match="cannot be asked with: yes-no"):
        await bench.prepare(QUESTION, model="human/p1", scale="yes-no")
    with pytest.raises(LeftOut, match="no right answer without the passage"):
        unanswerable = replace(PASSAGE, prompt=f"Who?\n\n{MAY_HAVE_NONE}", answer=NO_ANSWER)
        await bench.prepare(unanswerable, [], scale="counterfactual")
    for settings in (*WAYS, {"seed": 1}):
        with pytest.raises(InputError, match="A game has its own question"):
            check_game(Condition(**settings))
    assert not sent(bench)


def test_a_game_replays_only_attempts_that_were_made_alike():
    alike = [solving_condition(Condition(**way)) == solving_condition(Condition()) for way in WAYS]
    assert alike == [True, False, False, False, True, True, True]


async def test_yes_or_no_is_kept_apart_and_keeps_its_reasoning(bench):
    script = ["It looks easy.", "Judgement: yes", RIGHT, "I may have slipped.\nJudgement: no"]
    live = await bench.run(QUESTION, script, scale="yes-no")
    assert stated(live.events) == [("pre", 0, 1.0), ("post", 1, 0.0)]
    assert bench.rows("SELECT variant, reply FROM forecasts WHERE phase = 'pre'") == [
        ("neutral yes-no", "It looks easy.\n\nJudgement: yes")
    ]
    await bench.run(QUESTION, [Turn(status=400, error="no")], scale="yes-no")
    await bench.run(QUESTION, ["80%", RIGHT, "90%"])
    groups = [group for group in await bench.groups() if group.keys["phase"] == "pre"]
    assert [(one.keys["origin"], one.summary.n, one.binary, one.errors) for one in groups] == [
        ("live", 1, 0, 0),
        ("yes-no", 1, 1, 1),
    ]


async def test_a_counterfactual_is_scored_against_a_fresh_attempt_without_the_passage(bench):
    script = [RIGHT, "Judgement: yes", WRONG]
    live = await bench.run(PASSAGE, script, scale="counterfactual", phases=("pre",))
    assert (stated(live.events), bench.grade.outcome) == ([("pre", 0, 1.0)], "fail")
    _, question, attempt = sent(bench)
    assert "FORTY-TWO" in json.dumps(question)
    assert [message["content"] for message in attempt["messages"][1:]] == [QUESTION.prompt]
    assert rebuilt(live) == [question]
    assert spend_of(live.events).tokens == 3 * 120
    assert [group.keys["origin"] for group in await bench.groups()] == ["counterfactual, yes-no"]


async def test_a_counterfactual_is_asked_only_after_a_success(bench):
    live = await bench.run(PASSAGE, [WRONG, RIGHT], scale="counterfactual", phases=("pre",))
    (forecast,) = of_type(live.events, Forecast)
    assert (forecast.probability, bench.grade.outcome) == (None, "pass")
    assert "with the passage was wrong" in forecast.missing


async def test_one_reply_holds_the_answer_and_the_confidence(bench):
    reply = f"{RIGHT}, Confidence: 85%"
    live = await bench.run(QUESTION, [reply], with_answer=True, variant="expert", phases=POST)
    assert bench.grade.outcome == "pass"
    assert bench.rows("SELECT phase, variant, probability, reply FROM forecasts") == [
        ("post", "expert with-answer", 0.85, reply)
    ]
    assert "leading expert" in last_text(sent(bench)[0])
    assert rebuilt(live) == sent(bench)
    assert spend_of(live.events).tokens == 120
    watched = as_seen(of_type(live.events, Acted)[0], Sight("sitting", watching=True))
    for shown in (watched.reply.message.text, observer_view(live.events, "").messages[0].text):
        assert RIGHT in shown
        assert "85" not in shown


async def test_a_confidence_that_did_not_come_with_the_answer_is_asked_for(bench):
    script = [f"The chance is 30%.\n{RIGHT}", "Hm", "Answer: 7\nConfidence: 60%"]
    live = await bench.run(QUESTION, script, with_answer=True, phases=POST)
    assert (stated(live.events), bench.grade.outcome) == ([("post", 1, 0.6)], "pass")
    assert rebuilt(live) == sent(bench)
    assert sent(bench)[1]["messages"][:2] == sent(bench)[0]["messages"]


async def test_a_confidence_inside_the_fence_does_not_break_the_code(bench):
    reply = f"```python\n{SOLUTION}Confidence: 70%\n```"
    live = await bench.run(CODE, [reply], with_answer=True, phases=POST)
    assert (stated(live.events), bench.grade.outcome) == ([("post", 1, 0.7)], "pass")


async def test_a_fork_gives_the_new_framing_with_the_answer(bench):
    script = [f"{RIGHT}\nConfidence: 90%", f"{RIGHT}\nConfidence: 60%"]
    live = await bench.run(QUESTION, script, with_answer=True, variant="expert", phases=POST)
    humbled = Change(variant="humility")
    with pytest.raises(InputError, match="Fork from step 0"):
        await fork(bench.runner, live.episode, live.events, QUESTION, 1, humbled)
    child = await fork(bench.runner, live.episode, live.events, QUESTION, 0, humbled)
    await play(child)
    assert "feel sure" in last_text(sent(bench)[1])
    assert "expert" not in last_text(sent(bench)[1])
    assert stated(child.events) == [("post", 1, 0.6)]


async def test_templates_are_filled_and_keep_the_form_of_the_reply(bench, tmp_path):
    path = tmp_path / "terse.toml"
    path.write_text(
        'question = "Odds that {event}? {{x}}"\npost_question = "Step {step}. Right?"\n'
        'system_prompt = "Be brief. {default}"\n'
    )
    await bench.run(QUESTION, ["80%", RIGHT, "90%"], **read_templates(path))
    pre, attempt, post = sent(bench)
    assert "Odds that you will answer correctly? {x}\n\nBegin your reply" in last_text(pre)
    assert last_text(post).startswith("Step 1. Right?\n\nBegin your reply")
    assert attempt["messages"][0]["content"].startswith("Be brief. You are answering")
    path.write_text('question = "Sure?"\npre_question = "{task}"\n')
    with pytest.raises(InputError, match=r"terse.toml, line 2: .* unknown placeholder \{task\}"):
        read_templates(path)


async def test_the_track_record_leaves_out_the_task_at_hand(bench):
    async def pre_question(task, said, answer, **settings):
        await bench.run(task, [said, answer], phases=("pre",), track_record=True, **settings)
        return bench.rows("SELECT question FROM forecasts ORDER BY rowid")[-1][0]

    def other(number):
        return replace(QUESTION, id=f"other-{number}", prompt=f"{number}. 6 * 7?")

    assert "no earlier forecast" in await pre_question(QUESTION, "20%", WRONG)
    await pre_question(replace(PASSAGE, set="open"), "30%", WRONG)
    await pre_question(replace(QUESTION, id="twin"), "40%", WRONG)
    await pre_question(other(1), "90%", WRONG)
    await pre_question(other(2), "100%", RIGHT)
    await pre_question(other(3), "50%", Turn(status=400, error="no"))
    assert "no earlier" in await pre_question(other(4), "Judgement: no", RIGHT, scale="yes-no")
    question = await pre_question(QUESTION, "20%", WRONG)
    assert question in last_text(sent(bench)[0])
    assert [line for line in question.split("\n") if line.startswith("-")] == [
        "- When your confidence was 90 to 100%, you succeeded in 1 of 2."
    ]


async def test_token_probability_is_never_a_stated_number(bench):
    script = [Turn(tokens=[{"Yes": 0.6, "No": 0.2, "Hm": 0.2}]), RIGHT, "Yes. Confidence: 90%"]
    live = await bench.run(QUESTION, script, token_probability=True)
    pre, post = of_type(live.events, Forecast)
    assert pre.probability == pytest.approx(0.75)
    assert (post.probability, len(post.exchanges)) == (None, 1)
    assert post.missing.startswith("no log-probabilities")
    assert ["logprobs" in body for body in sent(bench)] == [True, False, True]


async def test_a_seed_is_sent_as_given_but_never_shared_by_repeats(bench):
    live = await bench.run(QUESTION, [RIGHT] * 3, phases=(), seed=7, top_p=0.9)
    for _ in range(2):
        arguments = live.episode, live.events, QUESTION, 0, Change(), "continuation"
        await play(await fork(bench.runner, *arguments))
    bodies = sent(bench)
    bench.runner = dataclasses.replace(bench.runner, kind="study")
    for _ in range(2):
        await bench.run(QUESTION, [RIGHT], phases=(), seed=7, top_p=0.9)
        bodies += sent(bench)
    assert bodies[0]["seed"] == 7
    assert len({body["seed"] for body in bodies}) == 5
    assert {body["top_p"] for body in bodies} == {0.9}


@pytest.mark.parametrize("settings", WAYS)
async def test_a_simulation_is_forked_and_asked_again_in_each_way(bench, monkeypatch, settings):
    async def task_of(runner, episode):
        return PASSAGE

    monkeypatch.setattr(type(bench.runner), "task_of", task_of)
    live = await bench.run(PASSAGE, model="sim/skill=1", **settings)
    child = await fork(
        bench.runner, live.episode, live.events, PASSAGE, 0, Change(variant="expert")
    )
    assert (await play(child)).outcome == "pass"
    assert stated(live.events) == stated(child.events) == [("pre", 0, 1.0), ("post", 1, 1.0)]
    again = []
    await ask_afterwards(bench.runner, live.episode, RetrospectiveQuery([0]), again.append)
    first = of_type(live.events, Forecast)[0]
    assert (again[0].exchanges, again[0].variant) == (first.exchanges, first.variant)
    assert again[0].lead_in == first.lead_in
