import io
import json
import os
import subprocess
import tarfile
from hashlib import sha256

import pytest
from msgspec.structs import replace
from support.repositories import commit, git, repo_task

from calibtui._core.errors import CalibError, InputError
from calibtui._sandbox import overlay_workspace, overlays
from calibtui._sandbox.base import Environment
from calibtui._sandbox.container.unpacking import extract
from calibtui._sandbox.trees import ContentWithKind
from calibtui._tasks import checkouts
from calibtui._tasks.task import Checkout
from calibtui._tasks.tools import TOOLS, list_files, tools_for
from calibtui._tasks.workspaces import (
    apply_patch,
    base_file,
    first_snapshot,
    open_workspace,
    restore_workspace,
)

START = """
mkdir -p pkg/deep docs; echo 'a = 1' > pkg/a.py; seq 50 > pkg/deep/long.txt; echo old > docs/x
echo run > tool; chmod +x tool; ln -s pkg/a.py link; printf 'x\\0y' > blob; echo same > same
printf 'a\\r\\n' > crlf; echo '* text=auto filter=spy' > .gitattributes
"""
EVERY_CHANGE = """
echo 'a = 2' > pkg/a.py; mv pkg/deep/long.txt 'pkg/é moved.txt'; rm -r pkg/deep docs
echo now a file > docs; chmod -x tool; echo new > fresh; chmod +x fresh; ln -sf same link
printf 'x\\0z' > blob; echo '#! not a program' > plain
"""


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history") / "repository"
    return folder, commit(folder, START), commit(folder, EVERY_CHANGE)


@pytest.fixture
def task(history):
    return repo_task(checkout=Checkout(str(history[0]), history[1]))


def shell(workspace, script):
    return subprocess.check_output(["sh", "-ec", script], cwd=workspace.path, text=True)


def listing(workspace):
    """Each path with its kind and content, by other means than ours."""
    each = "find . -name .git -prune -o {}"
    return shell(
        workspace,
        each.format("-perm -u+x -print") + " | sort; "
        + each.format("-type l -exec readlink {} +") + " | sort; "
        + each.format("-type f -exec cksum {} +") + " | sort",
    )  # fmt: skip


def test_a_patch_a_snapshot_and_the_work_each_carry_every_kind_of_change(history, task):
    folder, start, end = history
    with open_workspace(replace(task, checkout=Checkout(str(folder), end))) as solved:
        wanted = listing(solved)
    patch = git(folder, "diff", "--binary", "-M", start, end) + "\n"
    assert "rename from" in patch
    with open_workspace(task, apply_patch(task, patch)) as patched:
        assert listing(patched) == wanted
    with open_workspace(task) as workspace:
        assert listing(workspace) != wanted
        shell(workspace, EVERY_CHANGE)
        snapshot, work = workspace.snapshot(), workspace.work()
    assert work == apply_patch(task, patch)
    assert b"same\n" not in snapshot.blobs.values()
    with open_workspace(task, work) as graded:
        assert listing(graded) == wanted
    with restore_workspace(task, snapshot.root, snapshot.blobs.__getitem__) as forked:
        assert listing(forked) == wanted
        assert forked.snapshot().root == snapshot.root


def test_an_edit_that_keeps_size_and_time_is_seen_and_nothing_else_is_read(task, monkeypatch):
    with open_workspace(task) as workspace:
        while workspace._clock() <= max(p.lstat().st_ctime_ns for p in workspace.path.rglob("*")):
            pass
        assert workspace.snapshot().root == first_snapshot(task).root
        read, really = [], overlay_workspace.read_entry
        monkeypatch.setattr(
            overlay_workspace, "read_entry", lambda *at: read.append(at[1]) or really(*at)
        )
        path = workspace.path / "pkg/a.py"
        status = path.stat()
        for content in (b"a = 2\n", b"a = 3\n", b"a = 4\n"):
            path.write_bytes(content)
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
            assert workspace.work() == {"pkg/a.py": content}
        path.write_bytes(b"a = 1\n")
        assert workspace.work() == {}
    assert set(read) == {"pkg/a.py"}


def test_a_clock_that_stands_still_hides_no_edit(task, monkeypatch):
    monkeypatch.setattr(overlay_workspace.OverlayWorkspace, "_clock", lambda self: 0)
    monkeypatch.setattr(overlay_workspace, "_signature", lambda status: status.st_size)
    with open_workspace(task) as workspace:
        for content in (b"a = 2\n", b"a = 3\n"):
            workspace.write("pkg/a.py", content)
            assert workspace.work() == {"pkg/a.py": content}


def test_undoing_the_tasks_own_files_reaches_the_grader(task):
    task = replace(task, files={"pkg/a.py": b"broken\n", "extra": b"1"})
    with open_workspace(task) as workspace:
        shell(workspace, "echo 'a = 1' > pkg/a.py; rm extra")
        assert workspace.work() == {"pkg/a.py": b"a = 1\n", "extra": None}
    assert (base_file(task, "pkg/a.py"), base_file(task, "extra")) == (b"a = 1\n", None)


def test_git_works_without_the_later_history_and_a_stash_survives_a_fork(history, task):
    with open_workspace(task) as workspace:
        assert shell(workspace, "git status -s; git rev-list --all --count") == "1\n"
        assert history[2] not in shell(workspace, "git cat-file --batch-all-objects --batch-check")
        diff = workspace.watch()
        shell(workspace, "echo b >> pkg/a.py; git stash -q")
        assert (diff(), workspace.work()) == ("", {})
        snapshot = workspace.snapshot()
    with restore_workspace(task, snapshot.root, snapshot.blobs.__getitem__) as forked:
        diff = forked.watch()
        shell(forked, "git stash pop -q")
        assert diff() == "--- a/pkg/a.py\n+++ b/pkg/a.py\n@@ -1 +1,2 @@\n a = 1\n+b\n"


def test_deleting_a_large_tree_does_not_store_it(task, monkeypatch):
    monkeypatch.setattr(overlay_workspace, "MAX_ORIGINAL_BYTES", 20)
    with open_workspace(task, {"pkg/deep/long.txt": None, "pkg/a.py": b"b"}) as workspace:
        snapshot = workspace.snapshot()
    kept = overlays.read_overlay(snapshot.root, snapshot.blobs.__getitem__).originals
    assert kept == {"pkg/a.py": b"a = 1\n", "pkg/deep/long.txt": overlays.NOT_KEPT}


def test_no_code_of_a_repository_runs(tmp_path):
    folder, ran = tmp_path / "repository", tmp_path / "ran"
    start = commit(folder, "echo '* filter=spy' > .gitattributes; echo unique to this test > a")
    hook = folder / ".git/hooks/post-checkout"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\ntouch {ran}\n")
    hook.chmod(0o755)
    for setting in ("filter.spy.smudge", "filter.spy.clean", "core.fsmonitor"):
        git(folder, "config", setting, str(hook))
    with open_workspace(repo_task(checkout=checkouts.resolve(folder, start[:8]))) as workspace:
        assert workspace.read("a") == b"unique to this test\n"
    assert not ran.exists()


@pytest.mark.parametrize("names", [[".."], [".git"], [".GIT"], ["link", "link"], ["a/../../b"]])
def test_a_hostile_commit_is_refused(history, tmp_path, names):
    def store(kind, data):
        return git(
            history[0], "hash-object", "-w", "--literally", "-t", kind, "--stdin", given=data
        )

    def row(mode, name, digest):
        return f"{mode} {name}\0".encode() + bytes.fromhex(digest)

    target = store("blob", os.fsencode(tmp_path))
    rows = [row(120000, name, target) for name in names[:-1]]
    rows.append(row(40000, names[-1], store("tree", row(100644, "out", target))))
    hostile = git(history[0], "commit-tree", "-m", "x", store("tree", b"".join(rows)))
    with pytest.raises(InputError, match="cannot be used"):
        open_workspace(repo_task(checkout=Checkout(str(history[0]), hostile)))
    assert not any(tmp_path.iterdir())


def test_nothing_is_written_or_deleted_through_a_link(task, tmp_path):
    (tmp_path / "kept").write_text("kept")
    out = ContentWithKind.of(os.fsencode(tmp_path), "link")
    with open_workspace(task, {"out": out, "out/new": b"x"}) as workspace:
        assert workspace.read("out/new") == b"x"
    changes = {"out": overlay_workspace.Entry("out", "link", out), "out/kept": None}
    changes["out/new"] = overlay_workspace.Entry("out/new", "file", b"x")
    base = f"commit {task.checkout.commit}"
    root, blobs = overlays.build_overlay(overlays.Overlay(base, changes, {}))
    restore_workspace(task, root, blobs.__getitem__).close()
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]
    with pytest.raises(InputError, match="cannot be a file"):
        open_workspace(task, {"../x": b""})
    with pytest.raises(InputError, match="does not apply"):
        apply_patch(task, "--- /dev/null\n+++ b/../x\n@@ -0,0 +1 @@\n+x\n")


@pytest.mark.parametrize(
    "row", [["../x", "gone", "", ""], ["x", "file", "", ""], ["x", "pipe", "", ""], ["x"]]
)
def test_a_damaged_list_of_changes_is_refused(row):
    root = json.dumps({"base": "commit 0", "changes": [row]}).encode()
    with pytest.raises(InputError, match="damaged"):
        overlays.check_snapshot(sha256(root).hexdigest(), lambda digest: root)


def archive(*members):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as tar:
        for name, kind, target in members:
            member = tarfile.TarInfo(f"testbed/{name}")
            member.type, member.linkname, member.mode, member.mtime = kind, target, 0o4755, 1234
            tar.addfile(member)
    return io.BytesIO(data.getvalue())


def test_an_images_tree_keeps_links_and_times_and_loses_its_history(tmp_path):
    kept = [("a", tarfile.REGTYPE, ""), ("b", tarfile.LNKTYPE, "testbed/a")]
    lost = [(".git/HEAD", tarfile.REGTYPE, ""), ("device", tarfile.CHRTYPE, "")]
    extract(archive(*kept, ("c", tarfile.SYMTYPE, "a"), *lost), tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b", "c"]
    status = (tmp_path / "c").stat()
    assert (status.st_mode & 0o7100, status.st_mtime) == (0o100, 1234)


@pytest.mark.parametrize(
    "members",
    [
        [("../out", tarfile.REGTYPE, "")],
        [("up", tarfile.SYMTYPE, ".."), ("up/out", tarfile.REGTYPE, "")],
        [("up", tarfile.SYMTYPE, "../secret"), ("copy", tarfile.LNKTYPE, "testbed/up")],
    ],
)
def test_a_hostile_image_is_refused(tmp_path, members):
    (tmp_path / "into").mkdir()
    (tmp_path / "secret").touch()
    with pytest.raises(InputError, match="cannot be used"):
        extract(archive(*members), tmp_path / "into")
    assert not (tmp_path / "out").exists()


def test_a_url_is_cloned_once_and_a_later_commit_is_added(tmp_path, monkeypatch):
    monkeypatch.setenv("CALIBTUI_CACHE", str(tmp_path / "cache"))
    folder, kept = tmp_path / "origin", tmp_path / "cache/repositories"
    first = Checkout(folder.as_uri(), commit(folder, "echo fetched > a"))
    with pytest.raises(CalibError, match="not on this machine"):
        open_workspace(repo_task(checkout=first))

    def cancel(text, done=0, total=0):
        if any(kept.glob("*.partial")):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        checkouts.fetch(first, cancel)
    with pytest.raises(CalibError, match="Cannot fetch"):
        checkouts.fetch(replace(first, repository=f"{first.repository}-absent"))
    with pytest.raises(CalibError, match="not allowed"):
        checkouts.fetch(replace(first, repository=f"ext::touch {kept}/ran"))
    assert {path.suffix for path in kept.iterdir()} == {".lock"}
    checkouts.fetch(first)
    later = replace(first, commit=commit(folder, "echo later > a"))
    assert (checkouts.is_fetched(first), checkouts.is_fetched(later)) == (True, False)
    checkouts.fetch(later)
    with pytest.raises(InputError, match="no commit 0000"):
        checkouts.fetch(replace(first, commit="0" * 40))
    folder.rename(tmp_path / "gone")
    checkouts.fetch(later)
    assert base_file(repo_task(checkout=later), "a") == b"later\n"


def test_resolve_says_what_is_wrong(history):
    assert checkouts.resolve(history[0], "HEAD~") == Checkout(str(history[0]), history[1])
    with pytest.raises(InputError, match="no commit --help"):
        checkouts.resolve(history[0], "--help")
    with pytest.raises(InputError, match="top folder"):
        checkouts.resolve(history[0] / "pkg", "HEAD")


def test_a_long_list_still_names_every_top_folder():
    files = {f"big/{number}": b"" for number in range(400)} | {"small/a": b"", "top": b""}
    with open_workspace(repo_task(files=files)) as workspace:
        assert list_files(workspace).text.split("\n")[:3] == ["big/…", "small/a", "top"]


def test_the_shell_is_described_as_the_task_has_it():
    def shell_text(**environment):
        tools = tools_for(repo_task(environment=Environment(**environment)))
        return next(tool.description for tool in tools if tool.name == "shell")

    assert tools_for(repo_task()) == TOOLS
    assert "and these packages: numpy, scipy." in shell_text(packages=("numpy<2", "scipy"))
    assert "python 3.9 and pytest" in shell_text(python="3.9")
    assert "standard library" not in shell_text(image="mine", workdir="/app")
