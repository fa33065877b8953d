import json
import struct
import zipfile
import zlib

import pytest
from support.trajectories import inspect_log, inspect_sample, of_kind, read_one, saved

from calibtui._core.errors import InputError
from calibtui._core.events import Acted, ToolRan
from calibtui._core.messages import Usage
from calibtui._exchange import limits
from calibtui._exchange.documents import zstd
from calibtui._exchange.reading import read_file


def archive(path, log, header="header.json"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(header, json.dumps({**log, "samples": None}))
        for sample in log["samples"]:
            file.writestr(
                f"samples/{sample['id']}_epoch_{sample['epoch']}.json", json.dumps(sample)
            )
    return path


def zstd_archive(path, data, declared=None):
    """One sample in two frames. It is written as stored, and its entry is then corrected."""
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("header.json", json.dumps(inspect_log()))
        file.writestr("samples/1_epoch_1.json", zstd.compress(data[:9]) + zstd.compress(data[9:]))
    raw = bytearray(path.read_bytes())
    entry = raw.rindex(b"PK\x01\x02")
    struct.pack_into("<H", raw, entry + 10, 93)
    struct.pack_into("<I", raw, entry + 16, zlib.crc32(data))
    struct.pack_into("<I", raw, entry + 24, declared or len(data))
    path.write_bytes(raw)
    return path


def outcomes(tmp_path, *samples):
    read = read_file(saved(tmp_path, "log.json", inspect_log(*samples)))
    return [recording.events[-1].grade.outcome for recording in read.recordings]


def test_a_sample_becomes_an_episode(tmp_path):
    recording = read_one(tmp_path, inspect_log(inspect_sample()))
    episode, (start, first, ran, last, end) = recording.episode, recording.events
    assert (episode.solver, episode.task_name, episode.task_kind) == (
        "mock/made-up",
        "sums/1",
        "repo",
    )
    assert (episode.origin, episode.imported_from) == ("imported", "Inspect")
    assert episode.started == "2030-01-01T10:00:00.000+00:00"
    assert (start.system, start.prompt, start.budget) == ("Be brief.", "What is 6 times 7?", 0)
    (call,) = first.reply.message.tool_calls
    assert (call.arguments, call.id) == ('{"code": "print(6 * 7)"}', ran.call_id)
    assert (first.reply.message.text, first.reply.message.reasoning) == ("", "Use the tool.")
    assert (first.reply.usage, first.reply.cost) == (Usage(110, 5, 100), 0.25)
    assert (last.reply.usage, last.reply.cost) == (None, None)
    assert [(e.step, e.at) for e in recording.events] == [(0, 0), (1, 2), (1, 5), (2, 6.5), (2, 9)]
    assert (ran.output.summary, end.grade.outcome) == ("1 line", "pass")
    assert "SECRET" not in repr(recording)


def test_every_container_gives_the_same_episode(tmp_path):
    log = inspect_log(inspect_sample())
    paths = [
        archive(tmp_path / "a.eval", log),
        archive(tmp_path / "unfinished", log, "_journal/start.json"),
        zstd_archive(tmp_path / "z.eval", json.dumps(log["samples"][0]).encode()),
    ]
    assert [read_file(path).recordings for path in paths] == [(read_one(tmp_path, log),)] * 3


def test_epochs_are_episodes_of_one_task(tmp_path):
    log = inspect_log(inspect_sample(epoch=2), inspect_sample())
    first, second = (r.episode for r in read_file(archive(tmp_path / "a", log)).recordings)
    assert first.id != second.id and (first.task, first.session) == (second.task, second.session)
    assert second.title == "What is 6 times 7? (epoch 2)"


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["C", "I", "N", "P"], "pass fail fail ungraded"),
        ([1, 0.0, True, False, "yes", "0"], "pass fail pass fail pass fail"),
        ([1, 0, 0.99], "ungraded ungraded ungraded"),
        ([1, 7], "ungraded ungraded"),
        ([1, float("nan"), None, [1], "good"], "pass ungraded ungraded ungraded ungraded"),
        ([{"a": 1, "b": "C"}, {"a": 1, "b": "I"}, {"a": 0, "b": "I"}], "pass ungraded fail"),
    ],
)
def test_only_a_plain_verdict_is_one(tmp_path, values, expected):
    samples = [inspect_sample(name, value) for name, value in enumerate(values)]
    assert outcomes(tmp_path, *samples) == expected.split()


def test_errors_limits_and_several_scorers(tmp_path):
    samples = [
        inspect_sample(1, "I", error={"message": "Boom"}, messages=[]),
        inspect_sample(2, scores=None, limit={"type": "token"}),
        inspect_sample(3, scores={"a": {"value": "C"}, "b": {"value": "I"}}),
        inspect_sample(4, invalidation={"author": "someone"}),
    ]
    assert outcomes(tmp_path, *samples) == ["error", "ungraded", "ungraded", "ungraded"]
    limited = read_one(tmp_path, inspect_log(inspect_sample(1, "I", limit={"type": "message"})))
    assert limited.events[-1].grade.reason == "out of steps"


def test_examples_images_and_encrypted_reasoning(tmp_path):
    picture = {"type": "image", "image": "data:image/png;base64,AAAA"}
    hidden = {"type": "reasoning", "reasoning": "gAAAA", "redacted": True, "summary": "Count."}
    messages = [
        {"role": "user", "content": "1+1?"},
        {"role": "assistant", "content": "2", "source": "input"},
        {"role": "user", "content": [picture, {"type": "text", "text": "How many?"}]},
        {"role": "assistant", "content": [hidden, {"type": "text", "text": "3"}]},
    ]
    recording = read_one(tmp_path, inspect_log(inspect_sample(messages=messages), model="sim/x"))
    (acted,) = of_kind(recording, Acted)
    assert (acted.reply.message.text, acted.reply.message.reasoning) == ("3", "Count.")
    assert recording.events[0].prompt.endswith("reply]\n2\n\n[image]\nHow many?")
    assert (recording.episode.task_kind, recording.episode.solver) == ("question", "imported/sim/x")


def test_repeated_call_ids_become_unique(tmp_path):
    call = {"id": "0", "function": "f", "arguments": {}}
    failed = {"role": "tool", "tool_call_id": "0", "content": "", "error": {"message": "No."}}
    turn = [{"role": "assistant", "content": "", "tool_calls": [call, call]}, failed, failed]
    recording = read_one(tmp_path, inspect_log(inspect_sample(messages=turn * 2)))
    made = [c.id for e in of_kind(recording, Acted) for c in e.reply.message.tool_calls]
    assert [e.call_id for e in of_kind(recording, ToolRan)] == made and len(set(made)) == 4
    assert {(e.output.text, e.output.is_error) for e in of_kind(recording, ToolRan)} == {
        ("No.", True)
    }


def test_small_files_cannot_unpack_without_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 100_000)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 200_000)
    padded = [inspect_sample(name, metadata=" " * 90_000) for name in range(3)]
    echoes = [{"role": "user", "content": "attachment://a"}] * 30
    echoing = inspect_log(inspect_sample(messages=echoes, attachments={"a": "x" * 10_000}))
    for path, cause in [
        (zstd_archive(tmp_path / "a", b" " * 10**6), "unpacks to over"),
        (zstd_archive(tmp_path / "b", b" " * 10**6, declared=100), "damaged"),
        (archive(tmp_path / "c", inspect_log(*padded)), "unpacks to over"),
        (saved(tmp_path, "d", echoing), "attachments expand"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_file(path)


def test_logs_that_cannot_be_used_say_why(tmp_path):
    cut = archive(tmp_path / "a", inspect_log(inspect_sample()))
    cut.write_bytes(cut.read_bytes()[:-60])
    for path, cause in [
        (cut, "cut short"),
        (archive(tmp_path / "b", inspect_log(), "other.json"), "not an Inspect log"),
        (saved(tmp_path, "c", inspect_log()), "no samples"),
        (saved(tmp_path, "d", {**inspect_log(), "version": 3}), "version 3"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_file(path)
