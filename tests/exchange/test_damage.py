"""Whatever is wrong inside a file, it is refused in a line, or it can be stored and shown."""

import gzip
import json
from itertools import cycle

import pytest
from support.trajectories import atif_run, inspect_log, inspect_sample, mini_run, saved

from calibtui._core.errors import InputError
from calibtui._core.visibility import observer_view, solver_view
from calibtui._exchange.bundles import write_bundle
from calibtui._exchange.reading import read_file
from calibtui._store.history import list_episodes
from calibtui._store.transfer import add_bundle

WRONG = [None, -1, "\ud800", [[]], {"type": []}, 10**400, float("nan"), True, "", [7], 1e18]


def places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("kind", ["inspect", "mini", "atif", "bundle"])
def test_a_wrong_value_anywhere(kind, family, new_db, tmp_path):
    write_bundle(family, tmp_path / "sound")
    document = {
        "inspect": json.loads(json.dumps(inspect_log(inspect_sample()))),
        "mini": mini_run(),
        "atif": atif_run(),
        "bundle": json.loads(gzip.decompress((tmp_path / "sound").read_bytes())),
    }[kind]
    db, wrong, refused, stored = new_db(), cycle(WRONG), 0, 0
    for holder, key in list(places(document)) * (1 if kind == "bundle" else 3):
        right, holder[key] = holder[key], next(wrong)
        path = saved(tmp_path, "damaged.json", document)
        holder[key] = right
        try:
            read = read_file(path)
        except InputError as error:
            assert "\n" not in str(error)
            refused += 1
            continue
        db.execute("BEGIN")
        stored += len(add_bundle(db, read).added)
        assert list_episodes(db)
        db.rollback()
        for events in read.histories().values():
            assert solver_view(events).messages and observer_view(events, "").messages
    assert refused and stored


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "not JSON"),
        (b'{"a": 1}', "of no kind"),
        (b'{"a": [1, 2', "cut short"),
        (b'{"a": 1,}', "not valid JSON.*line 1"),
        (b"[" * 100_000, "nested too deeply"),
        (gzip.compress(b'{"a": 1}' * 99)[:-9], "cut short"),
        (b"\x89PNG\r\n", "not UTF-8"),
    ],
    ids=range(8),
)
def test_a_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_file(tmp_path / "file")
