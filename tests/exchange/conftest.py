import pytest
from msgspec.structs import replace

from calibtui._core.episode import Episode
from calibtui._core.events import Acted, Exchange, Finished, Forecast, Forked, Started, ToolRan
from calibtui._core.grades import Grade, ToolOutput
from calibtui._core.messages import Message, Native, Reply, ToolCall, ToolSpec, Usage
from calibtui._sandbox.snapshots import Entry, build_tree
from calibtui._store.connection import connect
from calibtui._store.history import Note
from calibtui._store.transfer import Bundle, Recording


@pytest.fixture
def new_db():
    opened = []

    def make():
        opened.append(connect(None, 1))
        return opened[-1]

    yield make
    for db in opened:
        db.close()


@pytest.fixture
def family():
    """A parent, its fork, a continuation of that fork, and a second fork that is still running."""
    before, blobs = build_tree([Entry("a.py", "file", b"old"), Entry("b", "file", b"\xff\0")])
    after, more = build_tree([Entry("a.py", "file", b"new"), Entry("b", "file", b"\xff\0")])
    native = Native("sim/steady", {"z": 1, "a": [2]})
    message = Message("assistant", "[/b] é", "hm", (ToolCall("c", "edit", "{}"),), native)
    reply = Reply(message, usage=Usage(3, 4), cost=0.5)
    asked = (Exchange("Sure?", Reply(Message("assistant", "72.5%"))),)
    tool = ToolSpec("edit", "Edits.", {"type": "object", "properties": {}})
    parent = Episode(
        id="a" * 24,
        session="5" * 24,
        started="2030-01-01T10:00:00.000+00:00",
        solver="sim/steady",
        task_set="repo",
        task="cache",
        task_kind="repo",
        task_source="repo",
        origin="simulated",
    )
    events = (
        Started(system="s", prompt="p", tools=(tool,), budget=5, snapshot=before),
        Forecast(forecaster="sim/steady", phase="pre", probability=0.725, exchanges=asked, seen=1),
        Acted(step=1, at=1.5, reply=reply),
        ToolRan(step=1, at=2.0, call_id="c", output=ToolOutput("ok"), snapshot=after),
        Finished(step=1, at=3.0, grade=Grade("fail", "tests")),
    )
    fork = replace(parent, id="b" * 24, session="6" * 24, purpose="fork", parent=parent.id)
    fork = replace(fork, fork_step=1, inherited=4)
    rollout = replace(fork, id="c" * 24, purpose="continuation", parent=fork.id, inherited=5)
    rest = (
        Forked(step=1),
        Acted(step=2, at=4.0, reply=reply),
        Finished(step=2, grade=Grade("pass")),
    )
    recordings = (
        Recording(parent, events, Note("Lost at once.", ("talk", "odd"))),
        Recording(fork, rest),
        Recording(rollout, rest),
        Recording(replace(fork, id="d" * 24, session="7" * 24), rest[:2]),
    )
    return Bundle(recordings, blobs | more, "Made up for a test.")
