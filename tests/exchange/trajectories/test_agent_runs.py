import json

import pytest
from support.trajectories import atif_run, mini_run, of_kind, read_one, saved

from calibtui._core.errors import InputError
from calibtui._core.events import Acted, Told, ToolRan
from calibtui._core.messages import Usage
from calibtui._core.visibility import observer_view
from calibtui._exchange.reading import read_file


def kinds(recording):
    return " ".join(type(event).__name__ for event in recording.events[1:-1])


def commands(recording):
    calls = [call for e in of_kind(recording, Acted) for call in e.reply.message.tool_calls]
    return [json.loads(call.arguments)["command"] for call in calls]


def test_a_fence_becomes_a_call_and_is_not_shown_twice(tmp_path):
    recording = read_one(tmp_path, mini_run())
    assert kinds(recording) == "Acted ToolRan Acted Told Acted ToolRan Acted ToolRan"
    assert commands(recording) == ["ls", "cat c.py", "git diff"]
    texts = [event.reply.message.text for event in of_kind(recording, Acted)]
    assert texts == ["Look first.", "```bash\nls\n```\nor\n```bash\npwd\n```", "", "Done."]
    results = [(e.output.summary, e.output.is_error) for e in of_kind(recording, ToolRan)]
    assert results == [("2 lines", False), ("exit 1", True), ("submitted", False)]
    assert (recording.episode.title, recording.events[0].budget) == ("Mend the café menu", 30)


def test_version_two_with_tool_calls(tmp_path):
    call = {"id": "k", "function": {"name": "bash", "arguments": '{"command": "ls"}'}}
    usage = {"prompt_tokens": 7, "completion_tokens": 2}
    extra = {"cost": 0.1, "timestamp": 1.9e9, "response": {"usage": usage}}
    idle = {"choices": [{"message": {"content": "Hm."}, "finish_reason": "length"}]}
    item = {"type": "function_call", "call_id": "k", "name": "bash"}
    item["arguments"] = '{"command": "pwd"}'
    fence = "```mswea_bash_command\nexit\n```"
    run = mini_run(
        {"role": "assistant", "content": None, "tool_calls": [call], "extra": extra},
        {"role": "tool", "tool_call_id": "k", "content": "", "extra": {"timestamp": 1.9e9 + 2}},
        {
            "role": "user",
            "content": "?",
            "extra": {"interrupt_type": "FormatError", "response": idle},
        },
        {"object": "response", "output": [item], "usage": {"input_tokens": 8, "output_tokens": 1}},
        {"type": "function_call_output", "call_id": "k", "output": "/", "extra": {"returncode": 2}},
        {"role": "assistant", "content": fence, "extra": {"actions": [{"command": "exit"}]}},
        {"role": "exit", "content": "the patch"},
    )
    recording = read_one(tmp_path, run)
    assert kinds(recording) == "Acted ToolRan Acted Told Acted ToolRan Acted ToolRan"
    assert commands(recording) == ["ls", "pwd", "exit"]
    first, rejected, third, last = (event.reply for event in of_kind(recording, Acted))
    assert (first.usage, first.cost, third.usage) == (Usage(7, 2), 0.1, Usage(8, 1))
    assert (rejected.message.text, rejected.stop, last.message.text) == ("Hm.", "length", "")
    results = [(event.at, event.output.summary) for event in of_kind(recording, ToolRan)]
    assert results == [(2, "no output"), (2, "exit 2"), (2, "submitted")]


@pytest.mark.parametrize(
    ("status", "name", "report", "expected"),
    [
        ("Submitted", "a.report.json", {"resolved": True}, "pass"),
        ("Submitted", "a.report.json", {"shop__shop-1": {"resolved": False}}, "fail tests"),
        ("Submitted", "report.json", {"shop__shop-1": {"resolved": True}}, "pass"),
        ("Submitted", "report.json", {"shop__shop-2": {"resolved": True}}, "ungraded"),
        ("Submitted", "report.json", {"resolved": True}, "ungraded"),
        ("Submitted", "b.report.json", {"resolved": True}, "ungraded"),
        ("LimitsExceeded", "a.report.json", {"resolved": False}, "fail out of steps"),
        ("LimitsExceeded", "none", {}, "ungraded"),
        ("RateLimitError", "a.report.json", {"resolved": False}, "error environment"),
    ],
)
def test_the_verdict_comes_from_the_report(tmp_path, status, name, report, expected):
    saved(tmp_path, name, report)
    grade = read_one(tmp_path, mini_run(status=status), "a.traj.json").events[-1].grade
    assert f"{grade.outcome} {grade.reason}".strip() == expected


def test_a_report_changes_only_the_ending(tmp_path):
    alone = read_one(tmp_path, mini_run(), "a.traj.json")
    tests = {"FAIL_TO_PASS": {"failure": ["t::hidden"], "success": []}}
    saved(tmp_path, "a.report.json", {"resolved": False, "tests_status": tests})
    graded = read_one(tmp_path, mini_run(), "a.traj.json")
    assert (alone.episode.id, alone.events[:-1]) == (graded.episode.id, graded.events[:-1])
    assert [(t.name, t.status) for t in graded.events[-1].grade.tests] == [("t::hidden", "failed")]


@pytest.mark.parametrize("text", ['{"resolved": tr', '{"resolved": "false"}', "oops"])
def test_a_broken_report_is_an_error(tmp_path, text):
    (tmp_path / "a.report.json").write_text(text)
    with pytest.raises(InputError, match=r"a\.report\.json"):
        read_one(tmp_path, mini_run(), "a.traj.json")


def test_an_atif_trajectory(tmp_path):
    recording = read_one(tmp_path, atif_run())
    assert kinds(recording) == "Acted ToolRan ToolRan Told Acted"
    first = recording.events[1]
    names = {call.id: call.name for call in first.reply.message.tool_calls}
    results = {names[e.call_id]: e.output.text for e in of_kind(recording, ToolRan)}
    assert results == {"look": "[image]\na cat", "read": "A"}
    assert (first.at, first.reply.usage, first.reply.cost) == (3, Usage(9, 4), 0.5)
    assert first.reply.message.reasoning == "Both at once."
    assert "Both at once" not in observer_view(recording.events, "").messages[0].text
    assert recording.events[-1].grade.outcome == "ungraded"


def test_a_continued_trajectory_is_one_episode(tmp_path):
    head = saved(
        tmp_path, "trajectory.json", atif_run(continued_trajectory_ref="trajectory.cont-1.json")
    )
    assert "not beside it" in read_file(head).warnings[0]
    steps = [
        {"source": "user", "message": "Describe a.", "is_copied_context": True},
        {"source": "agent", "message": "So far: a cat.", "is_copied_context": True},
        {"source": "agent", "message": "A black cat."},
    ]
    rest = read_one(tmp_path, atif_run(steps=steps), "trajectory.cont-1.json")
    assert read_file(head).recordings == (rest,)
    assert kinds(rest) == "Acted ToolRan ToolRan Told Acted Told Acted"
    assert of_kind(rest, Told)[-1].text.endswith("So far: a cat.")


def test_a_continuation_is_looked_for_only_beside_it(tmp_path):
    (tmp_path / "inner").mkdir()
    outside = saved(tmp_path, "outside.json", atif_run())
    for reference in ("../outside.json", str(outside)):
        run = atif_run(continued_trajectory_ref=reference)
        assert len(of_kind(read_one(tmp_path / "inner", run), Acted)) == 2
    with pytest.raises(InputError, match="circle"):
        read_one(tmp_path, atif_run(continued_trajectory_ref="run.json"))


def test_newer_formats_are_named(tmp_path):
    with pytest.raises(InputError, match=r"ATIF-v2\.0"):
        read_one(tmp_path, atif_run(schema_version="ATIF-v2.0"))
    with pytest.raises(InputError, match="mini-swe-agent-2"):
        read_one(tmp_path, {**mini_run(), "trajectory_format": "mini-swe-agent-2"})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_saving_it_another_way_keeps_the_id(tmp_path, encoding):
    path = tmp_path / "renamed.txt"
    text = json.dumps(mini_run(), indent=1, sort_keys=True, ensure_ascii=False)
    path.write_text(text, encoding, newline="\r\n")
    assert read_file(path).recordings[0].episode.id == read_one(tmp_path, mini_run()).episode.id


@pytest.mark.parametrize(
    ("metrics", "usage", "cost"),
    [
        ({"prompt_tokens": "9", "completion_tokens": 4.0, "cost_usd": "0.5"}, Usage(9, 4), 0.5),
        ({"prompt_tokens": None, "completion_tokens": 4, "cost_usd": "NaN"}, None, None),
    ],
)
def test_a_count_is_right_or_unknown(tmp_path, metrics, usage, cost):
    run = atif_run()
    run["steps"][2]["metrics"] = metrics
    reply = read_one(tmp_path, run).events[1].reply
    assert (reply.usage, reply.cost) == (usage, cost)
