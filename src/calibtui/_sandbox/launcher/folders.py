"""Removing and measuring folders that untrusted code has written to."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

DISK_IS_FULL = "its disk is full, so the run proves nothing"


def remove_tree(folder: Path) -> None:
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):
        # Permissions were taken away, or the nesting is too deep. Neither tool follows links.
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run([*command, folder], stderr=subprocess.DEVNULL, check=False)


def is_full(folder: str) -> bool:
    return shutil.disk_usage(folder).free < 2**16


def holds_more_than(limit: int, *folders: str) -> bool:
    pending, total = list(folders), 0
    while pending:
        with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                total += max(4096, entry.stat(follow_symlinks=False).st_blocks * 512)
                if total > limit:
                    return True
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
    return False
