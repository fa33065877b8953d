import asyncio

import pytest
from support.episodes import HINT, LOOK, QUESTION, REPO, RIGHT, SUBMIT, WRONG, solver
from support.server import Turn

from calibtui._episodes.play import play
from calibtui._forecasts.frame import Frame
from calibtui._forecasts.groups import KEYS
from calibtui._forecasts.loading import load_frame
from calibtui._forecasts.tally import caveats
from calibtui._forecasts.track_record import track_record


async def test_errors_and_interruptions_are_left_out_and_said_to_be(bench):
    await bench.run(QUESTION, ["80%", RIGHT, "90%"])
    await bench.run(QUESTION, ["10%"])
    await bench.run(QUESTION, [])
    live = await bench.prepare(QUESTION, ["10%", Turn("Answ", hang=True)])
    playing = asyncio.create_task(play(live))
    assert await asyncio.to_thread(bench.server.hanging.wait, 30)
    while_running = await bench.groups()
    await bench.runner.close_abandoned()
    assert bench.rows("SELECT count(*) FROM outcomes") == [(3,)]
    playing.cancel()
    await asyncio.wait([playing])
    assert while_running == await bench.groups()
    for group, said in zip(while_running, (0.8, 0.9), strict=True):
        assert (group.summary.n, group.summary.accuracy, group.summary.confidence) == (1, 1, said)
        assert caveats(group) == ["Left out: 2 errors, 1 unfinished."]


async def test_phases_and_origins_are_never_pooled(bench):
    await bench.run(QUESTION, solver(WRONG))
    await bench.run(QUESTION, model="sim/skill=1")
    found = [
        (*group.keys.values(), group.summary.accuracy) for group in await bench.groups(["task"])
    ]
    assert found == [
        ("toy/sum", "pre", "live", 0),
        ("toy/sum", "pre", "simulated", 1),
        ("toy/sum", "post", "live", 0),
        ("toy/sum", "post", "simulated", 1),
    ]
    for key in KEYS:
        assert [group.summary.forecasts for group in await bench.groups([key])] == [1] * 4


async def test_every_mid_weighs_alike(bench):
    mids = {"phases": ("mid",), "mid_every": 1}
    await bench.run(REPO, solver(*[LOOK] * 8, SUBMIT, confidence="90%"), **mids)
    await bench.run(REPO, solver(HINT, SUBMIT, confidence="50%"), **mids)
    await bench.run(REPO, solver(SUBMIT), **mids)
    (group,) = await bench.groups()
    summary = group.summary
    assert (summary.n, summary.forecasts, group.not_asked) == (2, 9, 1)
    assert (summary.accuracy, summary.confidence, summary.brier) == pytest.approx(
        (1 / 9, 7.7 / 9, 6.73 / 9)
    )


@pytest.mark.parametrize(
    "change, label",
    [
        ({"steered": True}, "steered"),
        ({"purpose": "fork"}, "forked"),
        ({"purpose": "continuation"}, "continuation"),
        ({"timing": "requested"}, "requested"),
        ({"timing": "afterwards"}, "afterwards"),
    ],
)
async def test_chosen_forecasts_come_only_on_request_and_apart(bench, change, label):
    await bench.run(QUESTION, solver(RIGHT), phases=("pre",))
    (plain,) = (await load_frame(bench.store)).observations()
    frame = Frame.of_observations([plain, plain._replace(episode="other", **change)])
    assert (frame.counted().observations(), frame.set_aside()) == ([plain], {label: 1})
    assert {part.keys["origin"] for part in frame.counted([label]).groups()} == {"live", label}


async def test_a_plug_ins_forecasts_are_labelled_and_never_pooled(bench):
    await bench.run(QUESTION, solver(RIGHT), phases=("pre",))
    (plain,) = (await load_frame(bench.store)).observations()
    guessed = {"variant": "neutral estimator:guess", "observer": True}
    changes = [
        {},
        guessed,
        {"condition": "pre, agent:loop"},
        {"variant": "neutral token"},
        {"variant": "bug-hunt", "observer": True},
        guessed | {"variant": "neutral", "participant": "human/ada", "observer": True},
    ]
    rows = [plain._replace(episode=str(n), **change) for n, change in enumerate(changes)]
    origins = [part.keys["origin"] for part in Frame.of_observations(rows).groups(["solver"])]
    assert origins == [
        *("agent:loop", "estimator:bug-hunt, observer", "estimator:guess"),
        *("estimator:token-probability", "human, observer", "live"),
    ]


async def test_the_track_record_is_of_this_models_other_episodes_at_this_level(bench):
    for said, answer in [("30%", RIGHT), ("39%", WRONG), ("29%", WRONG), ("100%", RIGHT)]:
        await bench.run(QUESTION, [said, answer, "50%"])
    await bench.run(QUESTION, ["35%", RIGHT, "50%"], model="compat/another")
    live = await bench.run(QUESTION, ["35%", RIGHT, "50%"])
    record = await track_record(bench.store, live.episode)
    assert (record.at("pre", 0.3).episodes, record.at("pre", 0.3).accuracy) == (2, 0.5)
    assert (record.at("pre", 0.9).episodes, record.at("post", 0.5).episodes) == (1, 4)
    assert [record.at("pre", 0.5), record.at("mid", 0.3), record.at("pre", None)] == [None] * 3
