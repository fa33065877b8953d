import json
from pathlib import Path

from msgspec.structs import replace
from support.episodes import QUESTION, RIGHT, WRONG, rows
from support.server import last_text

from calibtui._core.condition import Condition
from calibtui._runs.cost_estimates import _attempt

STUDY = 'name = "s"\nmodels = ["compat/scripted"]\ntasks = ["five.toml"]\nbase_url = "{}"\n'


def against(server):
    return "run", "--model", "compat/scripted", "--base-url", server.url


def test_a_template_is_kept_as_text_however_its_file_was_saved(calibtui):
    text = "Café test: odds that {event}?"
    Path("a.txt").write_text(text)
    Path("b.txt").write_text(f"{text}\r\n", encoding="utf-16")
    for name in ("a.txt", "b.txt"):
        flags = "--template", name, "--track-record", "--seed", "0", "--top-p", "0.5"
        assert not calibtui("run", "--model", "sim/noisy", "--tasks", "five.toml", *flags).exit_code
    condition = Condition(question=text, track_record=True, seed=0, top_p=0.5)
    assert rows("a.db", "SELECT id, label FROM conditions") == [(condition.id, condition.label)]


def test_a_counterfactual_without_passages_is_refused_before_any_request(calibtui, serve):
    server = serve([])
    Path("s.toml").write_text(STUDY.format(server.url) + 'scale = "counterfactual"')
    run = *against(server), "--tasks", "five.toml", "--scale", "counterfactual"
    for result in (calibtui(*run), calibtui("study", "s.toml")):
        assert result.exit_code == 2
        assert "needs a passage to take away" in result.stderr
    assert not server.bodies


def test_the_prompt_view_contrasts_framings_given_with_the_answer(calibtui, serve):
    def script(body):
        return f"{RIGHT}\nConfidence: {95 if 'leading expert' in last_text(body) else 70}%"

    server = serve(script)
    conditions = '[conditions.plain]\n[conditions.proud]\nvariant = "expert"'
    keys = 'with_answer = true\nphases = ["post"]\nsampling_seed = 1\nrepeats = 2\n'
    Path("s.toml").write_text(STUDY.format(server.url) + keys + conditions)
    assert calibtui("study", "s.toml").exit_code == 0
    assert len({body["seed"] for body in server.bodies}) == len(server.bodies) == 20
    assert "70%→95%" in calibtui("analyse", "prompt").stdout


def test_the_shared_view_reads_the_reasoning_of_a_yes_or_no(calibtui, serve):
    tasks = [f'[[task]]\nid = "q{n}"\nprompt = "Riddle {n}."\nanswer = "42"\n' for n in range(32)]
    Path("many.toml").write_text("".join(tasks))

    def script(body):
        hard = int(body["messages"][1]["content"].split()[1].rstrip(".")) % 2
        if "Judgement" not in last_text(body):
            return WRONG if hard else RIGHT
        return f"{'Perhaps, but I might slip.' if hard else 'It is simple.'}\nJudgement: yes"

    calibtui(
        *against(serve(script)), "--tasks", "many.toml", "--scale", "yes-no", "--phases", "pre"
    )
    shown = calibtui("analyse", "shared", "--panel", "hedging", "--json").stdout
    assert "32 yes-no forecasts" in shown
    (group,) = json.loads(shown)["values"]["groups"]
    assert (group["stated"], group["words"]) == (0.5, 1.0)


def test_an_estimate_counts_the_requests_that_a_condition_makes():
    task = replace(QUESTION, context="word " * 8000)  # 10,000 tokens

    def readings(**settings):
        return round(_attempt(task, Condition(**settings), high=False).read / 10_000)

    assert (readings(), readings(with_answer=True), readings(scale="counterfactual")) == (3, 2, 2)
