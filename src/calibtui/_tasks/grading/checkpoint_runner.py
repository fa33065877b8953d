"""Copied into the sandbox and run there, where it can import nothing of ours.

It runs a checkpoint's tests as the benchmark's harness does, and prints the report that
`launcher.pytest_runner` describes. The solution is only ever a subprocess.
"""

import json
import os
import runpy
import shlex
import sys
from pathlib import Path
from typing import Any, TextIO

import pytest

# The harness starts a solution with `uv run FILE`, and some tests look for those very words.
# Everything is installed already, so all that is left of uv's work is to start it.
_UV = """#!/bin/sh
[ "$1" = run ] || { echo "only uv run is available" >&2; exit 2; }
shift
while :; do
    case "$1" in
        --project|--with|--python) shift 2 ;;
        --directory) cd "$2" || exit 2; shift 2 ;;
        -m|*.py) PYTHONPATH=<watch>${PYTHONPATH:+:$PYTHONPATH} exec <python> "$@" ;;
        -*) shift ;;
        *) exec "$@" ;;
    esac
done
"""


class Reporter:
    def __init__(self, token: str, channel: TextIO, sources: list[Path]) -> None:
        self.token = token
        self.channel = channel
        self.sources = sources
        self.verdict = ("not run", "")

    def send(self, *event: object) -> None:
        print(f"\n{self.token}{json.dumps(event)}", file=self.channel, flush=True)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.send("broken", report.nodeid, report.longreprtext.strip().rpartition("\n")[2])

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.send("broken", "", excinfo.exconly())

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.send("collected", [item.nodeid for item in session.items])
        for source in self.sources:  # loaded by now, and full of expected outputs
            source.write_text("")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.verdict = ("not run", "")
        self.send("begin", nodeid)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Any:
        report = yield
        if self.verdict[0] == "failed":  # the first fault stands
            return report
        why = call.excinfo.exconly(tryshort=True)[:500] if call.excinfo else ""
        if not report.passed or report.when == "call":
            self.verdict = (report.outcome, why)
        return report

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.send("result", nodeid, *self.verdict)


def main() -> None:
    here = Path(__file__).resolve().parent
    plan = json.loads((here / "plan.json").read_bytes())
    (here / "plan.json").unlink()  # it holds the token
    watch = here / "watch"
    (watch / "root").write_text(str(here.parent))
    if sys.platform == "linux":  # or the solution could find the token in our memory
        runpy.run_path(str(watch / "_calibtui" / "linux.py"))["hide_from_proc"]()
    script = _UV.replace("<python>", shlex.quote(sys.executable))
    (here / "uv").write_text(script.replace("<watch>", shlex.quote(str(watch))))
    (here / "uv").chmod(0o755)
    os.environ.update(plan["variables"], PATH=f"{here}{os.pathsep}{os.environ['PATH']}")
    os.environ.pop("PYTEST_DISABLE_PLUGIN_AUTOLOAD", None)  # the workspace is not on the path
    tests = Path(plan["folder"]).resolve()
    with os.fdopen(os.dup(1), "w") as channel:  # pytest will point the original at its capture
        reporter = Reporter(plan["token"], channel, list(tests.glob("test_*.py")))
        options = ["-c", os.devnull, f"--rootdir={tests}", f"--confcutdir={tests}"]
        options += ["-qq", "--tb=no", "-pno:cacheprovider", *plan["options"]]
        reporter.send("ready", plan["token"])
        pytest.main([*options, *(str(tests / path) for path in plan["paths"])], [reporter])
        for line in (watch / "notes").read_text().splitlines():
            if line.startswith('["tampered"'):
                print(f"\n{reporter.token}{line}", file=channel)
        reporter.send("done")
    sys.stdout.flush()
    os._exit(0)  # without waiting for the threads of a test's own server


if __name__ == "__main__":
    main()
