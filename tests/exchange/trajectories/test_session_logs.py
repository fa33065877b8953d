"""Made-up logs in Claude Code's and Codex's formats. `make test-agents` reads real ones."""

import json

import pytest
from support.trajectories import atif_run, of_kind, read_one

from calibtui._core.errors import InputError
from calibtui._core.events import Acted, Told, ToolRan
from calibtui._core.keys import mask_keys
from calibtui._core.messages import Usage
from calibtui._exchange.reading import gather, read_file

SECRET = "sk-ant-" + "a1B2" * 8


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return path


def claude(uuid, parent, content=None, reply="", **more):
    line = {"uuid": uuid, "parentUuid": parent, "sessionId": "s", "cwd": "/work/shop"}
    message = {"role": "assistant" if reply else "user", "content": content}
    if reply:
        usage = {"input_tokens": 5, "cache_read_input_tokens": 100, "output_tokens": 7}
        message |= {"id": reply, "model": "made-up", "usage": usage}
    return line | {"type": message["role"], "message": message, "version": "2.1.0"} | more


def use(name):
    return [{"type": "tool_use", "id": name, "name": "Bash", "input": {"command": f"cat {name}"}}]


def result(name, text):
    return [{"type": "tool_result", "tool_use_id": name, "content": text}]


CLAUDE = [
    {"type": "queue-operation", "sessionId": "s"},
    claude("0", None, "<local-command-stdout>Set the model</local-command-stdout>"),
    claude("1", "0", f"Mend the till. Use {SECRET}<system-reminder>Ours.</system-reminder>"),
    {"type": "attachment", "uuid": "2", "parentUuid": "1", "sessionId": "s"},
    claude("3", "2", [{"type": "thinking", "thinking": "Hm."}], "m1"),
    claude("4", "3", use("a"), "m1"),
    claude(
        "5", "4", result("a", f"KEY={SECRET}")
    ),  # before the reply's next call, and off the chain
    claude("6", "4", use("b"), "m1"),
    claude("7", "6", result("b", "two")),
    claude("8", "7", "Rewound words."),
    claude("9", "8", [{"type": "text", "text": "Rewound reply."}], "m2"),
    {"type": "system", "uuid": "10", "parentUuid": None, "logicalParentUuid": "7"},
    claude("11", "10", "A summary.", isCompactSummary=True),
    claude("12", "11", [{"type": "text", "text": "A subagent's."}], "m3", isSidechain=True),
    claude("13", "11", [{"type": "text", "text": "Done."}], "m4"),
    {"type": "not-invented-yet"},
]


def test_claude_codes_pieces_are_merged_and_what_was_rewound_is_left_out(tmp_path):
    (recording,) = read_file(write(tmp_path / "s.jsonl", CLAUDE)).recordings
    first, last = (event.reply for event in of_kind(recording, Acted))
    assert (first.message.reasoning, len(first.message.tool_calls)) == ("Hm.", 2)
    assert (first.usage, last.message.text) == (Usage(105, 7, 100), "Done.")
    assert [one.output.text for one in of_kind(recording, ToolRan)] == ["KEY=[key]", "two"]
    assert [one.text for one in of_kind(recording, Told)] == ["A summary."]
    episode = recording.episode
    assert (episode.title, episode.task_set, episode.solver) == (
        "Mend the till. Use [key]",
        "shop",
        "made-up",
    )
    assert episode.labels(steered=False) == ["imported", "agent:claude-code@2.1.0"]
    assert recording.events[-1].grade.outcome == "ungraded" and SECRET not in repr(recording)


def codex(session, *items, **about):
    meta = {"id": session, "cwd": "/work/shop", "cli_version": "0.1.0"} | about
    lines = [("session_meta", meta), ("turn_context", {"model": "made-up"})]
    lines += [item if isinstance(item, tuple) else ("response_item", item) for item in items]
    return [{"ordinal": n, "type": kind, "payload": one} for n, (kind, one) in enumerate(lines)]


def said(role, text):
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}


COUNTED = ("token_usage_record", {"usage": {"input_tokens": 9, "output_tokens": 2}})
CODEX = codex(
    "aaa",
    said("developer", "Be good."),
    said("user", "<environment_context>Here.</environment_context>"),
    said("user", "Mend the till."),
    said("assistant", "Looking."),
    ("event_msg", {"type": "agent_message", "message": "Looking."}),
    {"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": "ls()"},
    COUNTED,
    {"type": "custom_tool_call_output", "call_id": "c", "output": "till.py"},
    said("assistant", "It has one file."),
    COUNTED,
    ("compacted", {"message": "So far: It has one file."}),
    said("assistant", "Done."),
)


def test_codexs_fork_inherits_from_its_parents_file_and_subagents_are_passed_over(tmp_path):
    base = {"thread_id": "aaa", "end_ordinal_exclusive": 10}
    forked = codex(
        "bbb", said("user", "Try again."), said("assistant", "Again."), history_base=base
    )
    parent = write(tmp_path / "sessions/01/rollout-aaa.jsonl", CODEX)
    child = write(tmp_path / "sessions/02/rollout-bbb.jsonl", forked)
    write(tmp_path / "sessions/02/rollout-ccc.jsonl", codex("ccc", parent_thread_id="aaa"))
    write(tmp_path / "sessions/agent-1.jsonl", [CLAUDE[-3]])
    write(tmp_path / "sessions/01234567-0123-0123-0123-0123456789ab.jsonl", [])
    found = gather([tmp_path / "sessions"])
    (whole,), (fork,) = (found.bundles[path].recordings for path in (parent, child))
    assert len(found.skipped) == 3 and whole.events[0].prompt == "Mend the till."
    texts = [[one.reply.message.text for one in of_kind(each, Acted)] for each in (whole, fork)]
    assert texts == [["Looking.", "Done."], ["Looking.", "Again."]]
    assert of_kind(whole, Acted)[0].reply.usage == Usage(9, 2)
    assert of_kind(whole, ToolRan)[0].output.text == "till.py"
    parent.unlink()
    with pytest.raises(InputError, match="fork of the session aaa, whose log must be beside it"):
        read_file(child)


@pytest.mark.parametrize(
    ("reward", "fault", "outcome"),
    [
        ("1\n", "", "pass"),
        ("\ufeff0.0\r\n", "", "fail"),
        ("0.5", "", "ungraded"),
        ("", "", "ungraded"),
        ("0", "AgentTimeoutError", "fail"),
        ("0", "ApiRateLimitError", "error"),
    ],
)
def test_harbors_reward_is_the_verdict(tmp_path, reward, fault, outcome):
    for folder in ("agent", "verifier"):
        (tmp_path / folder).mkdir()
    (tmp_path / "verifier/reward.txt").write_text(reward)
    ending = {"task_name": "hello", "exception_info": {"exception_type": fault}}
    (tmp_path / "result.json").write_text(json.dumps(ending))
    recording = read_one(tmp_path / "agent", atif_run(), "trajectory.json")
    assert (recording.events[-1].grade.outcome, recording.episode.task) == (outcome, "hello")
    write(tmp_path / "agent/sessions/s.jsonl", CLAUDE)
    assert len(gather([tmp_path]).bundles) == 1


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (f'{{"command": "echo\\n{SECRET}\\n"}}', '{"command": "echo\\n[key]\\n"}'),
        ("AKIA" + "ABCDEFGH23456789", "[key]"),
        ("token: github_pat_" + "a1" * 20, "token: [key]"),
        ('DB_PASSWORD="hunter2hunter2"', 'DB_PASSWORD="[key]"'),
        ("Authorization: Bearer 0123456789abcdef", "Authorization: Bearer [key]"),
        ("postgres://me:hunter2@db/x", "postgres://me:[key]@db/x"),
        ("-----BEGIN RSA PRIVATE KEY-----\nAB-C\n-----END RSA PRIVATE KEY-----.", "[key]."),
        *(
            (text, text)
            for text in (
                "pip install sk-learn-contrib-something; task-0123456789abcdef0123",
                "token = tokens_after_step2(text); api_key = os.environ['API_KEY']",
                "commit 0123456789abcdef0123456789abcdef01234567 at http://host:8080/a@b",
            )
        ),
    ],
)
def test_what_looks_like_a_key_is_masked_and_code_is_not(text, masked):
    assert mask_keys(text) == masked


def test_a_refusal_in_a_log_is_stored_as_one(tmp_path):
    reply = claude("1", "0", "I cannot help with that.", "m1")
    reply["message"]["stop_reason"] = "refusal"
    bundle = read_file(write(tmp_path / "s.jsonl", [claude("0", None, "Do it."), reply]))
    assert bundle.recordings[0].events[1].reply.stop == "refusal"
