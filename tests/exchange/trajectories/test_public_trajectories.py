"""Other people's files, each counted again here straight from its JSON."""

import json
import zipfile

import pytest
from support.shared import DATA, needs_shared_data
from support.trajectories import of_kind

from calibtui._core.events import Acted, Told, ToolRan
from calibtui._core.timeline import spend_of
from calibtui._exchange.reading import gather, read_file
from calibtui._store.transfer import add_bundles

pytestmark = needs_shared_data
FOLDER = DATA / "trajectories"


def files(pattern):
    return pytest.mark.parametrize("path", sorted(FOLDER.glob(pattern)), ids=lambda p: p.name[-30:])


@files("mini-swe-agent/*.traj.json")
def test_mini_swe_agent(path):
    raw = json.loads(path.read_text())
    report = json.loads(path.with_name(path.name.replace("traj", "report")).read_text())
    (recording,) = read_file(path).recordings
    stats, spend = raw["info"]["model_stats"], spend_of(recording.events)
    turns = [m["extra"]["response"] for m in raw["messages"] if m["role"] == "assistant"]
    complaints = sum(m["content"].startswith("Please always") for m in raw["messages"])
    assert len(of_kind(recording, Acted)) == stats["api_calls"]
    assert len(of_kind(recording, Told)) == complaints
    assert len(of_kind(recording, ToolRan)) == stats["api_calls"] - complaints
    assert spend.known_cost == pytest.approx(stats["instance_cost"])
    assert spend.tokens == sum(turn["usage"]["total_tokens"] for turn in turns)
    assert recording.events[-1].grade.outcome == ("pass" if report["resolved"] else "fail")


@files("inspect/*.[ej]*")
def test_inspect(path):
    if path.suffix == ".json":
        samples = json.loads(path.read_text())["samples"]
    else:
        with zipfile.ZipFile(path) as file:
            samples = [
                json.loads(file.read(n)) for n in file.namelist() if n.startswith("samples/")
            ]
    samples.sort(key=lambda sample: (sample["id"], sample["epoch"]))
    for sample, recording in zip(samples, read_file(path).recordings, strict=True):
        roles = [message["role"] for message in sample["messages"]]
        assert len(of_kind(recording, Acted)) == roles.count("assistant")
        assert len(of_kind(recording, ToolRan)) == roles.count("tool")
        tokens = sum(usage["total_tokens"] for usage in sample["model_usage"].values())
        assert spend_of(recording.events).tokens == tokens
        score = "".join(score["value"] for score in (sample.get("scores") or {}).values())
        assert (
            recording.events[-1].grade.outcome == {"C": "pass", "I": "fail", "": "ungraded"}[score]
        )
        assert "attachment://" not in repr(recording)


@files("atif/*.json")
def test_atif(path):
    parts = FOLDER.glob("atif/terminus*") if "terminus" in path.name else [path]
    steps = [step for part in parts for step in json.loads(part.read_text())["steps"]]
    turns = [step for step in steps if step["source"] == "agent" and "metrics" in step]
    (recording,) = read_file(path).recordings
    assert len(of_kind(recording, Acted)) == len(turns)
    assert len(of_kind(recording, ToolRan)) == sum("observation" in turn for turn in turns)
    cost = sum(turn["metrics"]["cost_usd"] for turn in turns)
    assert spend_of(recording.events).known_cost == pytest.approx(cost)


def test_all_of_them_are_stored_once(new_db):
    bundles = list(gather([FOLDER]).bundles.values())
    added = add_bundles(new_db(), bundles)
    assert (len(bundles), sum(len(result.added) for result in added)) == (22, 243)
