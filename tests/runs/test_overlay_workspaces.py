import pytest
from msgspec.structs import replace
from support.episodes import SUBMIT, of_type, solver
from support.repositories import ShellCheck, commit, git, repo_task
from support.server import Turn

from calibtui._core.errors import CalibError
from calibtui._core.events import ToolRan
from calibtui._episodes.play import play
from calibtui._exchange.checking import checked
from calibtui._participants.simulated import traits
from calibtui._runs.forks import Change, fork
from calibtui._sandbox import base_trees
from calibtui._store import transfer, workspaces
from calibtui._store.merging import merge_file
from calibtui._store.store import Store
from calibtui._tasks.task import Checkout


@pytest.fixture
def task(tmp_path):
    folder = tmp_path / "repository"
    start = commit(folder, "echo 'n = 5' > a.py; echo untouched > b; echo old > c")
    end = commit(folder, "echo 'n = 1' > a.py; rm c; echo exit > d; chmod +x d; ln -s d e")
    return repo_task(
        checkout=Checkout(str(folder), start),
        reference_patch=git(folder, "diff", start, end),
        grader=ShellCheck("grep -q 'n = 1' a.py && test ! -e c -a -h e -a -x d -a -f b"),
    )


async def test_an_episode_forks_and_is_shown_where_the_base_is_absent(bench, task, tmp_path):
    hint = "echo 'n = 1' > a.py; rm c; echo exit > d; chmod +x d; ln -s d e"
    steps = Turn(calls=[("shell", {"command": hint}), ("run_tests", {"path": "x"})])
    live = await bench.run(task, solver(steps, SUBMIT, SUBMIT), phases=())
    changed, tested, _ = of_type(live.events, ToolRan)
    assert (bench.grade.outcome, tested.output.text) == ("pass", "visible x\n[exit 0]")
    assert "-n = 5\n+n = 1\n" in changed.output.diff
    child = await fork(bench.runner, live.episode, live.events, task, 1, Change())
    assert (await play(child)).outcome == "pass"
    whole = await bench.store.read(
        workspaces.files_at, changed.snapshot
    )  # as a person's workbench asks
    assert dict(whole) == {"a.py": b"n = 1\n", "b": b"untouched\n", "d": b"exit\n"}

    bundle = checked(await bench.store.read(transfer.collect, live.episode.id))
    assert b"untouched\n" not in bundle.blobs.values()
    base_trees._open.clear()
    (tmp_path / "repository").rename(tmp_path / "elsewhere")
    imported, merged = Store(tmp_path / "imported.db"), Store(tmp_path / "merged.db")
    await imported.write(transfer.add_bundle, bundle)
    await merged.write(merge_file, bench.store.path, {}, ())
    for store in (imported, merged):
        shown = await store.read(
            workspaces.comparable_files, [live.start.snapshot, changed.snapshot]
        )
        await store.close()
        assert shown == (
            f"commit {task.checkout.commit}",
            [{"a.py": b"n = 5\n", "c": b"old\n"}, {"a.py": b"n = 1\n", "d": b"exit\n", "e": b"d"}],
        )
    absent = replace(task, checkout=Checkout("file:///absent", task.checkout.commit))
    with pytest.raises(CalibError, match="needs the task's base"):
        await fork(bench.runner, live.episode, live.events, absent, 1, Change())


@pytest.mark.parametrize(("chance", "outcome"), [(1.0, "pass"), (0.0, "fail")])
async def test_a_simulation_works_from_a_patch(bench, task, monkeypatch, chance, outcome):
    monkeypatch.setattr(traits.Traits, "chance", lambda self, task: chance)
    live = await bench.run(task, model="sim/calibrated", phases=())
    ran = of_type(live.events, ToolRan)
    assert bench.grade.outcome == outcome
    assert not any(one.output.is_error for one in ran)
    assert any(f"+n = {1 if chance else 2}\n" in one.output.diff for one in ran)
