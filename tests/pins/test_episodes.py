"""The JSON of the commands that run, fork, question and list episodes."""

from pins.golden import copy_release, json_lines, outputs, pin, write_inputs

RUN = "run --tasks ./toy --concurrency 1 --model"


def test_runs():
    write_inputs()
    found = outputs(f"{RUN} sim/overconfident")
    for seed, options in enumerate(
        [
            "sim/calibrated --task q1 --scale yes-no",
            "sim/calibrated --task q2 --token-probability",
            "sim/calibrated --tasks passages.toml --scale counterfactual",
            "sim/expert --task q1 --with-answer",
            "sim/expert --task q2 --inline --variant humility",
            "sim/expert --task q1 --task q3 --track-record",
            "sim/expert --task q3 --phases none",
            "sim/expert --task greeting --mid-every 1 --max-steps 2",
        ]
    ):
        found |= outputs(f"{RUN} {options}", seed=seed)
    pin("episodes/runs", found | outputs("history", "stats --by condition,phase"))


def test_forks_and_later_questions():
    write_inputs()
    [run] = json_lines(f"{RUN} sim/calibrated --task greeting")
    commands = [
        "fork --every 3 --rollouts 2 --dry-run",
        "fork --step 3 --rollouts 2 --concurrency 1",
        "fork --step 3 --rollouts 2 --resume",
        "fork --step 2 --rollouts 1 --model sim/expert --message Hurry.",
        "ask --every 3",
        "ask --step 1 --times 2 --variant humility",
        "ask --step 4 --observer sim/expert",
    ]
    found = {one: json_lines(one, run["episode"], seed=n) for n, one in enumerate(commands)}
    after = outputs("history", "stats --include forked,continuation,steered,afterwards")
    pin("episodes/forks", {"run": run} | found | after)


def test_released_history():
    copy_release()
    commands = "history --limit 50", "history --surprise --limit 3", "history tag:simulated"
    pin("episodes/released", outputs(*commands, "history outcome:fail task:q3"))
