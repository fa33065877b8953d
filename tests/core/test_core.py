import itertools
import shlex
import tomllib
from pathlib import Path

import msgspec
import pytest

from calibtui._core import text, timeline
from calibtui._core.condition import TEMPLATES, Condition, parse_phases
from calibtui._core.errors import InputError, refuse_pasted_key, to_install
from calibtui._core.events import (
    Acted,
    Aside,
    Event,
    Exchange,
    Finished,
    Forecast,
    Forked,
    Resumed,
    Started,
    Told,
    ToolRan,
)
from calibtui._core.grades import Grade, ToolOutput
from calibtui._core.messages import Message, Reply, ToolCall, Usage
from calibtui._core.visibility import observer_view, solver_view
from calibtui._files.writing import write_whole


def reply(said, **fields):
    return Reply(Message("assistant", said, **fields), usage=Usage(10, 1), cost=0.5)


def forecast(said, **fields):
    exchanges = (Exchange("How likely?", reply(said)),)
    return Forecast(
        forecaster="m", phase="pre", probability=0.0, exchanges=exchanges, seen=1, **fields
    )


CALLS = (ToolCall("a", "shell", "{}"), ToolCall("b", "submit", "{}"))
EVENTS = [
    Started(system="rules", prompt="task", snapshot="first"),
    forecast("SIDE"),
    forecast("INLINE", handback="go on"),
    Acted(step=1, reply=reply("work", reasoning="PRIVATE", tool_calls=CALLS)),
    ToolRan(step=1, call_id="a", output=ToolOutput("output"), snapshot="second"),
    Finished(step=1, grade=Grade("error", detail="OUTAGE")),
    Resumed(step=1),
    ToolRan(step=1, call_id="b", output=ToolOutput("done")),
    Aside(step=1, exchange=Exchange("Why?", reply("ASIDE"))),
    Told(step=1, text="hint"),
    Finished(step=1, grade=Grade("fail", detail="VERDICT")),
]


def test_the_solver_sees_only_its_own_conversation():
    seen = [message.text for message in solver_view(EVENTS).messages]
    assert seen == ["task", "How likely?", "INLINE", "go on", "work", "output", "done", "hint"]


def test_an_observer_sees_no_forecast_reasoning_or_grade():
    (document,) = observer_view(EVENTS, "Assess.").messages
    assert all(word in document.text for word in ("rules", "task", "work", "output", "hint"))
    assert not any(word.isupper() for word in document.text.split())


def test_where_an_episode_stands():
    verdicts = [timeline.verdict(EVENTS[:end]) for end in (0, 5, 6, 7, 11)]
    assert [grade and grade.outcome for grade in verdicts] == [None, None, "error", None, "fail"]
    pending = [[call.id for call in timeline.pending_calls(EVENTS[:end])] for end in (3, 4, 7, 8)]
    assert pending == [[], ["a", "b"], ["b"], []]
    assert [timeline.latest_snapshot(EVENTS[:end]) for end in (4, 11)] == ["first", "second"]
    assert [timeline.through_step(EVENTS, step) for step in (0, 1)] == [EVENTS[:3], EVENTS[:-1]]


def test_spending_counts_questions_and_admits_what_it_does_not_know():
    spend = timeline.spend_of(EVENTS)
    assert (spend.tokens, spend.known_cost) == (44, 2.0)
    spend.add(Acted(reply=Reply(Message("assistant"))))
    assert (spend.uncounted, spend.known_cost) == (1, None)


def test_events_survive_json_and_cannot_be_changed():
    events = [*EVENTS, Forked(changes=("model",))]
    assert msgspec.json.decode(msgspec.json.encode(events), type=list[Event]) == events
    with pytest.raises(AttributeError):
        EVENTS[0].step = 1


def test_different_conditions_share_neither_id_nor_label():
    choices = {
        "phases": [("pre", "mid", "post"), ("pre",), ()],
        "mid_every": [0, 1],
        "inline": [False, True],
        "variant": ["neutral", "expert"],
        "temperature": [None, 0.0],
        "reasoning": ["default", "off"],
        "max_tokens": [None, 5],
        "max_steps": [None, 5],
        "max_cost": [None, 5.0],
        "tools": ["auto", "text"],
        "feedback": ["", "each"],
        "time_limit": [None, 90.0],
    }
    asking = {
        "scale": ["percent", "yes-no", "counterfactual"],
        "with_answer": [False, True],
        "token_probability": [False, True],
        "track_record": [False, True],
        "top_p": [None, 1.0],
        "seed": [None, 0],
        **{name: ["", "Sure?"] for name in TEMPLATES},
        "mid": [None, "doubling", "half-way", "first-edit"],
    }
    plugins = {"agent": ["", "yes-no", "inline"]}
    assert Condition(preview=5).label == "5 s preview"
    outside = ("agent_version", "agent_command")  # the first is a digest of the second
    assert (*choices, *asking, *plugins, *outside, "preview") == Condition.__struct_fields__
    conditions = [
        Condition(**dict(zip(group, values, strict=True)))
        for group in (choices, asking, plugins)
        for values in itertools.product(*group.values())
    ]
    conditions = [Condition(), *(one for one in conditions if one != Condition())]  # in each group
    assert len({c.id for c in conditions}) == len({c.label for c in conditions}) == len(conditions)


@pytest.mark.parametrize(
    "setting",
    [
        {"temperature": float("nan")},
        {"temperature": 3},
        {"max_cost": 0},
        {"max_steps": 0},
        {"mid_every": -1},
    ],
)
def test_a_bad_condition_is_refused(setting):
    with pytest.raises(InputError):
        Condition(**setting).check()


def test_phases_are_read_in_any_order_and_case():
    assert parse_phases("POST, pre,pre") == ("pre", "post")
    assert parse_phases("none") == ()
    with pytest.raises(InputError, match="Did you mean post"):
        parse_phases("pre,psot")


def test_controls_become_visible_and_markup_stays():
    assert text.printable("\x1b]0;X\x07\0\r\n[/INST] list[int]") == "␛]0;X␇␀\n[/INST] list[int]"
    assert text.printable("\x9b\u202e\ud800") == "\ufffd" * 3
    assert text.one_line("a\n b " * 9, 8) == "a b a b…"


@pytest.mark.parametrize(
    "fraction, shown",
    [
        (None, "–"),
        (0, "0%"),
        (1, "100%"),
        (1 - 1e-15, "100%"),
        (0.996, "99.6%"),
        (0.9999, ">99.9%"),
        (1e-4, "<0.1%"),
    ],
)
def test_rounding_never_makes_a_certainty(fraction, shown):
    assert text.percent(fraction) == text.stated_percent(fraction) == shown


def test_an_unknown_or_tiny_cost_is_not_shown_as_zero():
    assert [text.dollars(c) for c in (None, 1e-6, 0)] == ["cost unknown", "<$0.0001", "$0.00"]


def test_a_private_file_stays_private_when_it_is_written_again(tmp_path):
    file = tmp_path / "study.toml"
    file.touch(0o600)
    write_whole(file, b"new")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"new", 0o600)


@pytest.mark.parametrize("prefix", ["sk-", "hf_", "xai-", "glpat-"])
def test_a_pasted_key_is_neither_a_models_name_nor_quoted_in_an_error(prefix):
    key = prefix + "a1B2" * 8
    assert str(InputError(f"There is no model {key}")) == "There is no model [key]"
    with pytest.raises(InputError, match="looks like an API key"):
        refuse_pasted_key(f"compat/{key}")
    refuse_pasted_key(f"compat/{prefix}org/model-2")


def test_the_advice_to_install_an_extra_names_its_packages():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    for extra, packages in project["optional-dependencies"].items():
        if extra != "dev":
            assert to_install(extra).endswith(f"pip install {shlex.join(packages)}")
