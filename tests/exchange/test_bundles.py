import base64
import gzip
import hashlib
import json

import pytest
from msgspec.structs import replace

from calibtui._core.errors import CalibError, InputError
from calibtui._core.events import Finished
from calibtui._core.grades import Grade
from calibtui._exchange import limits
from calibtui._exchange.bundles import write_bundle
from calibtui._exchange.reading import read_file
from calibtui._store.connection import transaction
from calibtui._store.history import list_episodes
from calibtui._store.transfer import Bundle, add_bundle, collect
from calibtui._store.workspaces import files_at


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.calib"


@pytest.fixture
def document(family, path):
    write_bundle(family, path)
    return json.loads(gzip.decompress(path.read_bytes()))


def reread(document, path):
    path.write_bytes(gzip.compress(json.dumps(document).encode()))
    return read_file(path)


def letters(bundle):
    return "".join(recording.episode.id[0] for recording in bundle.recordings)


def test_a_round_trip_is_whole(family, new_db, path):
    home, away = new_db(), new_db()
    add_bundle(home, family)
    write_bundle(collect(home, "aaa"), path)
    assert len(add_bundle(away, read_file(path)).added) == 4
    for table in ("events", "forecasts", "outcomes", "notes", "conditions", "blobs"):
        rows = [sorted(db.execute(f"SELECT * FROM {table}").fetchall()) for db in (home, away)]
        assert rows[0] == rows[1] != []
    arrived = collect(away, "aaa").recordings[0]
    assert arrived.events == family.recordings[0].events
    assert list(arrived.events[2].reply.message.native.data) == ["z", "a"]
    assert files_at(away, arrived.events[3].snapshot) == {"a.py": b"new", "b": b"\xff\0"}
    (tagged,) = list_episodes(away, "#talk")
    assert (tagged.pre, tagged.labels) == (0.725, ["simulated", "imported"])
    assert arrived.episode.imported_from == "bundle"
    assert add_bundle(away, read_file(path)).added == add_bundle(home, read_file(path)).added == ()
    assert collect(home, "aaa").recordings[0].episode.origin == "simulated"


@pytest.mark.parametrize(
    ("name", "expected"), [("a", "abcd"), ("BB", "abc"), ("d", "ad"), ("6", "abc"), ("55", "abcd")]
)
def test_collect_takes_ancestors_and_descendants(family, new_db, name, expected):
    db = new_db()
    add_bundle(db, family)
    assert letters(collect(db, name)) == expected


def test_collect_refuses_an_unknown_or_ambiguous_name(family, new_db):
    db, parent = new_db(), family.recordings[0]
    parent = replace(parent, episode=replace(parent.episode, session="ab" * 12))
    add_bundle(db, replace(family, recordings=(parent,)))
    for name, cause in (("f", "no episode or session"), ("", "no episode"), ("a", "Several")):
        with pytest.raises(InputError, match=cause):
            collect(db, name)


def test_a_running_episode_arrives_interrupted(family, path):
    write_bundle(family, path)
    end = read_file(path).recordings[3].events[-1]
    assert (end.grade.outcome, end.step, end.at) == ("interrupted", 2, 4)


def test_the_bytes_depend_on_the_bundle_alone(family, path, tmp_path):
    write_bundle(family, path)
    write_bundle(replace(family, blobs=dict(reversed(family.blobs.items()))), tmp_path / "other")
    assert path.read_bytes() == (tmp_path / "other").read_bytes()
    assert path.read_bytes()[4:8] == bytes(4)  # gzip's time of writing


def test_a_failed_write_leaves_nothing(family, path, tmp_path):
    path.mkdir()
    with pytest.raises(CalibError, match="Cannot write"):
        write_bundle(family, path)
    assert list(tmp_path.iterdir()) == [path]


def test_paths_and_keys_stay_at_home(family, path):
    parent, source = family.recordings[0], "/srv/private/mine.jsonl"
    endpoint = "https://me:sk-1@example.invalid/v1?key=sk-2"
    end = Finished(step=1, grade=Grade("error", "environment", f"{source} is gone"))
    episode = replace(parent.episode, task_source=source, endpoint=endpoint)
    parent = replace(parent, episode=episode, events=(*parent.events[:-1], end))
    write_bundle(replace(family, recordings=(parent,)), path)
    text = gzip.decompress(path.read_bytes()).decode()
    assert "private" not in text and "sk-" not in text
    episode = read_file(path).recordings[0].episode
    assert (episode.task_source, episode.endpoint) == ("mine.jsonl", "https://example.invalid/v1")


def test_a_file_is_not_believed_about_its_origin_or_paths(document, path):
    claims = {"origin": "live", "imported_from": "Inspect", "task_source": "../../tasks"}
    document["recordings"][0]["episode"] |= claims
    document["about"] = "half \ud83d pair"
    read = reread(document, path)
    assert [getattr(read.recordings[0].episode, key) for key in claims] == [
        *("imported", "bundle", "tasks")
    ]
    assert read.about == "half \ufffd pair"


def test_a_fork_is_not_hung_on_a_different_copy_of_its_parent(family, new_db):
    db, (parent, fork, *_) = new_db(), family.recordings
    add_bundle(db, Bundle((replace(parent, events=parent.events[:3]),), family.blobs))
    other = replace(parent, episode=replace(parent.episode, id="e" * 24))
    with pytest.raises(InputError, match="shorter or different"), transaction(db):
        add_bundle(db, replace(family, recordings=(other, parent, fork)))
    assert [listing.outcome for listing in list_episodes(db)] == ["interrupted"]


def test_a_later_fork_joins_its_stored_parent(family, new_db):
    db = new_db()
    add_bundle(db, replace(family, recordings=family.recordings[:1]))
    added = add_bundle(db, family)
    assert (len(added.added), added.repeated) == (3, ("a" * 24,))


DEEP = json.loads("[" * 150 + "]" * 150)


@pytest.mark.parametrize(
    ("where", "value", "cause"),
    [
        ("0.episode.id", "../x", "hexadecimal"),
        ("0.episode.session", "", "hexadecimal"),
        ("0.episode.started", "yesterday", "starting time"),
        ("0.episode.started", "0001-01-01T00:00:00+09:00", "starting time"),
        ("0.episode.task_kind", "riddle", "unknown kind"),
        ("0.episode.condition", {"mid_every": -1}, "condition"),
        ("0.episode.purpose", "fork", "no parent"),
        ("0.episode.parent", "b" * 24, "parent does not come before"),
        ("1.episode.parent", "b" * 24, "parent does not come before"),
        ("1.episode.id", "a" * 24, "twice"),
        ("1.episode.inherited", 6, "its parent lacks"),
        ("1.episode.inherited", 2, "does not end at its fork"),
        ("0.events", [], "does not begin"),
        ("0.events.0.budget", 10**9, "budget"),
        ("0.events.0.snapshot", "f" * 64, "missing"),
        ("0.events.1.probability", 1.01, "probability"),
        ("0.events.1.probability", float("nan"), "nan"),
        ("0.events.1.seen", 2, "had not happened"),
        ("0.events.1.seen", 0, "had not happened"),
        ("0.events.1.step", 1, "out of order"),
        ("0.events.2.step", 10**9, "out of order"),
        ("0.events.2.step", 10**30, "too large"),
        ("0.events.2.at", float("inf"), "inf"),
        ("0.events.2.at", -1, "impossible time"),
        ("0.events.2.type", "exploded", "exploded"),
        ("0.events.2.reply.mood", "calm", "unknown field `mood`"),
        ("0.episode.mood", "calm", "unknown field `mood`"),
        ("0.mood", "calm", "unknown field `mood`"),
        ("0.events.2.reply.cost", -1, "cost"),
        ("0.events.2.reply.usage.input_tokens", 2**62, "tokens"),
        ("0.events.2.reply.message.native.data", DEEP, "nested"),
        ("0.events.3", {"type": "started", "step": 1, "system": "", "prompt": ""}, "again"),
        ("0.events.3", {"type": "finished", "step": 1, "grade": {"outcome": "pass"}}, "verdict"),
    ],
)
def test_an_unsound_bundle_is_refused(document, path, where, value, cause):
    *way, last = [int(key) if key.isdigit() else key for key in where.split(".")]
    target = document["recordings"]
    for key in way:
        target = target[key]
    target[last] = value
    with pytest.raises(InputError) as refusal:
        reread(document, path)
    assert cause in str(refusal.value).removeprefix(str(path))


@pytest.mark.parametrize("name", ["..", "a/b", "/etc", "", "a\0"])
def test_a_snapshot_cannot_name_a_place_outside(document, path, name):
    listing = json.dumps([[name, "file", hashlib.sha256(b"old").hexdigest()]]).encode()
    root = hashlib.sha256(listing).hexdigest()
    document["blobs"][root] = base64.b64encode(listing).decode()
    document["recordings"][0]["events"][0]["snapshot"] = root
    with pytest.raises(InputError, match="holds the name"):
        reread(document, path)


def test_an_altered_blob_is_refused(document, path):
    document["blobs"][hashlib.sha256(b"old").hexdigest()] = "AAAA"
    with pytest.raises(InputError, match="does not match its hash"):
        reread(document, path)


def test_a_newer_version_is_named(path):
    with pytest.raises(InputError, match=r"version 7 bundle.*Upgrade"):
        reread({"format": "calibtui bundle", "version": 7, "recordings": "other"}, path)


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("MAX_DOCUMENT_BYTES", 1000, "larger than"),
        ("MAX_VALUES", 50, "values"),
        ("MAX_EPISODES", 3, "over 3 episodes"),
        ("MAX_EVENTS", 20, "over 20 events"),
        ("MAX_STEPS", 1, "over 1 steps"),
        ("MAX_FORK_DEPTH", 1, "forks deep"),
        ("MAX_SNAPSHOT_BYTES", 5000, "snapshots"),
        ("MAX_UNPACKED_BYTES", 100, "of text"),
    ],
)
def test_each_limit_holds(family, path, monkeypatch, limit, value, cause):
    write_bundle(family, path)
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=cause):
        read_file(path)
