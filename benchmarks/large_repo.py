"""What a step and a fork cost in a large repository, as in: large_repo.py REPOSITORY [COMMIT]

Times are processor time. Each is set against the same files in a workspace with no base, whose
snapshots stop at 64 MB.
"""

import resource
import statistics
import sys
import zlib
from collections.abc import Callable

from calibtui._sandbox.overlay_workspace import OverlayWorkspace, WholeTree
from calibtui._sandbox.overlays import Overlay
from calibtui._sandbox.workspace import Workspace
from calibtui._tasks.checkouts import resolve
from calibtui._tasks.task import Task
from calibtui._tasks.tools import list_files
from calibtui._tasks.workspaces import open_workspace, require_base, restore_workspace


def processor_time() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def seconds(work: Callable[[], object], times: int = 3) -> float:
    taken = []
    for _ in range(times):
        began = processor_time()
        work()
        taken.append(processor_time() - began)
    return statistics.median(taken)


def stored(blobs: dict[str, bytes]) -> int:
    return sum(len(zlib.compress(blob)) for blob in blobs.values())


def main(repository: str, ref: str = "HEAD") -> None:
    checkout = resolve(repository, ref)
    task = Task(set="large", id="repo", kind="repo", title="", prompt="", checkout=checkout)
    print(f"unpacking the base, once: {seconds(lambda: require_base(task), 1):.2f} s")
    with open_workspace(task) as based:
        assert isinstance(based, OverlayWorkspace)
        files = dict(WholeTree(based.base, Overlay("", {}, {})))
        print(f"{len(files):,} files, {sum(map(len, files.values())) / 2**20:.0f} MB")
        edited = sorted(files, key=lambda path: len(files[path]))[len(files) * 9 // 10]
        with Workspace.create(files) as whole:
            for workspace in (based, whole):
                workspace.write(edited, files[edited] + b"\n")
            small, large = based.snapshot(), whole.snapshot()
            sizes = stored(small.blobs), stored(large.blobs)
            print(f"stored after one edit: {sizes[0]:,} bytes, 1/{sizes[1] / sizes[0]:,.0f} of all")
            pairs: dict[str, list[Callable[[], object]]] = {
                "a step's snapshot": [based.snapshot, whole.snapshot],
                "the diff after a command": [lambda: based.watch()(), lambda: whole.watch()()],
                "a fork's workspace": [
                    lambda: restore_workspace(task, small.root, small.blobs.__getitem__).close(),
                    lambda: Workspace.restore(large.root, large.blobs.__getitem__).close(),
                ],
            }
            for name, pair in pairs.items():
                ours, plain = map(seconds, pair)
                print(f"{name}: {ours * 1000:.0f} ms, {ours / plain:.2f} of that with no base")
        print(f"list_files: {seconds(lambda: list_files(based)) * 1000:.0f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
