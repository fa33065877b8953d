"""Measured chance across episodes: in a study, on a selection, and wherever it then shows."""

import asyncio
import math
from pathlib import Path

import pytest
from support.commands import cli, exported, records
from support.episodes import REPO, rows
from support.sandboxes import sandbox_or_skip
from support.server import Server, Turn, last_text

import calibtui
from calibtui._estimators.named import find_estimators
from calibtui._lab.plan import Listener
from calibtui._runs.caps import Cap
from calibtui._runs.follow_ups import FollowUps
from calibtui._runs.retrospective import queries_for

SOLVER = "sim/skill=0.4,bias=0.3,spread=0"
STUDY = f'name = "s"\nmodels = ["{SOLVER}"]\ntasks = ["sums.csv"]\nfigures = ["chance"]\n'


@pytest.fixture(autouse=True)
def sums():
    lines = [f"What is {n} plus 7?,{n + 7}" for n in range(12)]
    Path("sums.csv").write_text("\n".join(["question,answer", *lines]))


def continuations():
    found = "SELECT sampled, count(*) FROM episodes WHERE purpose = 'continuation' GROUP BY 1"
    return dict(rows("a.db", found))


def distance(*words):
    return records("analyse", "chance", *words)[0]


def test_one_command_goes_from_a_study_to_a_figure_and_the_planted_error():
    Path("s.toml").write_text(STUDY + "rollouts = 15")
    printed = cli("study", "s.toml", "--figure", "f.pdf", "--bare").stdout
    assert "It is too high on average" in printed and Path("f.pdf").read_bytes()[:5] == b"%PDF-"
    (group,) = distance()["values"]["groups"]
    assert group["distance"]["value"] == pytest.approx(0.3, abs=0.15)
    assert continuations() == {1: 180} and "12 done, 0 to run" in cli("study", "s.toml").stderr
    cli("freeze", "paper", "--study", "s")
    cli("study", "s.toml", "--rollouts", 16)
    assert continuations() == {1: 192}
    assert distance("--freeze", "paper")["values"]["groups"] == [group]
    assert distance("--study", "s")["values"] == distance()["values"] != {"groups": [group]}
    pre = [row for row in exported() if row["phase"] == "pre"]
    assert {(row["rollouts"], row["sampled"]) for row in pre} == {("16", "1")}
    with calibtui.Lab("a.db") as lab:
        (chance,) = lab.episode(pre[0]["episode"]).chances
    assert (chance.chance, chance.stated) == (float(pre[0]["measured_chance"]), 0.7)


def test_steps_picked_by_hand_are_exported_but_enter_no_figure():
    first, _ = records("run", "--model", SOLVER, "--tasks", "sums.csv", "--limit", 2)
    (by_hand,) = records("fork", first["episode"], "--step", 0, "--rollouts", 4)
    (row,) = [row for row in exported() if row["measured_chance"]]
    assert (float(row["measured_chance"]), row["sampled"]) == (by_hand["passes"] / 4, "0")
    found = distance()
    assert "fork --all" in found["sentence"] and "1 measured step picked by hand" in str(found)
    assert records("fork", "--all", "--rollouts", 3, "--dry-run")[0]["continuations"] == 6
    (steps,) = records("fork", "--task-set", "sums", "--rollouts", 3)
    assert [one["rollouts"] for one in steps] == [3, 3] and continuations() == {0: 4, 1: 6}
    assert (
        "too few to tell: it needs 10 tasks with measured steps, and has 2"
        in distance()["sentence"]
    )
    assert "is for one episode" in cli("fork", "--all", "--locate", status=2).stderr


def test_a_repo_task_is_measured_wherever_it_was_asked_and_charted():
    sandbox_or_skip()
    run = "run", "--model", "sim/skill=1", "--tasks", "faults", "--limit", 1, "--mid", "half-way"
    (episode,) = records(*run, "--max-steps", 4)
    with calibtui.Lab("a.db", progress=False) as lab:
        found = lab.fork(all=True, rollouts=2).chances
        assert [(one.step, one.chance) for one in found] == [(0, 1), (2, 1)]
        assert (
            lab.chart(episode["episode"], figure="one.svg", bare=True).table[0]["passed"]
            == "2 of 2"
        )
    picture = Path("one.svg").read_text()
    assert "Simulated" in picture and episode["task"] not in picture


def test_the_cap_covers_the_rollouts_and_the_same_command_goes_on():
    Path("s.toml").write_text(STUDY.replace(SOLVER, "compat/m") + "limit = 2\nrollouts = 20")
    with Server(
        lambda body: Turn("50%" if "How likely" in last_text(body) else "Answer: 7")
    ) as server:
        study = "study", "s.toml", "--base-url", server.url
        tokens = [records(*study, "--dry-run", "--rollouts", k)[0]["tokens"] for k in (0, 20)]
        assert tokens[1] > 5 * tokens[0]
        episodes = cli(*study, "--rollouts", 0, "--max-cost", "none")
        stopped = cli(*study, "--max-cost", "7000 tokens", "--concurrency", 1)
        assert "goes on with the other" in stopped.stderr and "2 of 2 done" in episodes.stderr
        cli(*study, "--max-cost", "none")
    assert continuations() == {1: 40}
    assert len(server.bodies) == 1 + 2 * 3 + 40  # a greeting, two episodes, and no rollout twice


@pytest.mark.parametrize(
    "keys, refusal",
    [
        ('rollouts = 2\nphases = "post"', "this condition asks neither"),
        ("rollouts = -1", "rollouts"),
        ("rollouts = 2\n[game]", "means nothing in a game"),
        ('estimators = ["stepz"]', "s.toml, line 5: There is no estimator called 'stepz'"),
    ],
)
def test_a_study_that_cannot_be_measured_is_refused(keys, refusal):
    Path("s.toml").write_text(STUDY + keys)
    assert refusal in cli("study", "s.toml", status=2).stderr


def test_imported_episodes_are_passed_over_with_the_reason():
    Path("t.csv").write_text("model,task,confidence,correct\nm,a,0.5,1")
    cli("import", "t.csv")
    assert "came from a table" in cli("fork", "--all", status=2).stderr
    cli("run", "--model", SOLVER, "--tasks", "sums.csv", "--limit", 1)
    assert "Left out 1 episode: This episode cannot be forked" in cli("fork", "--all").stderr
    assert continuations() == {1: 10}


async def test_an_episode_that_is_resumed_meanwhile_does_not_hang_its_comparison(bench):
    live = await bench.run(REPO, [Turn(status=400, error="No")], phases=())
    work = FollowUps(bench.runner, queries_for(find_estimators(["fitted"]), "alongside"))
    await work.find([live.episode])
    await live.resume()
    await asyncio.wait_for(work.run(Cap(math.inf, "dollars"), 1, Listener()), 20)
    assert (work.jobs, work.made) == (1, {})
