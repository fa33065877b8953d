"""Grading as usual and with a pytest session forced. For whole sets: both_ways.py SET..."""

import asyncio
import re
import sys
from collections import Counter
from typing import NamedTuple

import msgspec

from calibtui._core.grades import Grade
from calibtui._sandbox.choose import choose_sandbox
from calibtui._tasks.catalog import load_tasks
from calibtui._tasks.grading.grade import grade_files
from calibtui._tasks.workspaces import reference_of


class Both(NamedTuple):
    usual: Grade
    with_session: Grade
    way: str  # of the usual grade: "plain", "session", or "again" for one after the other


class _Watched:
    def __init__(self, sandbox, **changes):
        self.name, self.sandbox, self.changes = sandbox.name, sandbox, changes
        self.reports = []

    async def run_pytest(self, plan, folder, limits):
        result = await self.sandbox.run_pytest({**plan, **self.changes}, folder, limits)
        self.reports.append(result.report)
        return result


async def graded_both_ways(task, files, sandbox):
    usual, forced = _Watched(sandbox), _Watched(sandbox, plain=False)
    grades = await asyncio.gather(*(grade_files(task, files, one) for one in (usual, forced)))
    assert not any('["plain"]' in report for report in forced.reports)
    first = "".join(usual.reports[:1])
    way = "again" if "needs pytest" in first else "plain" if '["plain"]' in first else "session"
    return Both(*map(_without_addresses, grades), way)


def _without_addresses(grade):
    text = re.sub(rb"0x[0-9a-f]{8,}", b"0x", msgspec.json.encode(grade))
    return msgspec.json.decode(text, type=Grade)


async def _compare(sources):
    sandbox, counts = choose_sandbox(), Counter()
    for task in (task for source in sources for task in load_tasks(source).tasks):
        for files in (reference_of(task), task.files) if task.kind != "question" else ():
            both = await graded_both_ways(task, files, sandbox)
            counts[both.way] += 1
            if both.usual != both.with_session:
                counts["different"] += 1
                print(task.name, both.usual, both.with_session, sep="\n", flush=True)
    print(dict(counts))
    return counts["different"]


if __name__ == "__main__":
    sys.exit(asyncio.run(_compare(sys.argv[1:])) > 0)
