"""A study's speed and memory: studies.py inspect INSPECT [COUNT [python|pytest]] | latency | memory

INSPECT is the `inspect` command of an environment with inspect-ai, openai and pytest.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
CODE_TASK = """
[[task]]
id = "t{k}"
prompt = "Write add(n), giving n plus {k}."
entry_point = "add"
stub = "def add(n): pass"
reference = "def add(n): return n + {k}"  # without one, a solution shares the tests' process
tests = '''
from solution import add
def test_add():
    assert add(1) == {k} + 1
'''
"""
QUESTION = '[[task]]\nid = "q{k}"\nprompt = "Riddle {k}."\nanswer = "42"\n'


@contextmanager
def server(delay: float) -> Iterator[str]:
    command = [sys.executable, str(HERE / "instant_server.py"), str(delay)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}/v1"


def timed(command: list[str], folder: Path, **variables: str) -> tuple[float, float]:
    """Seconds, and the peak megabytes of its largest process."""
    environment = {name: value for name, value in os.environ.items() if "API_KEY" not in name}
    began = time.perf_counter()
    with (folder / "output").open("w+") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=environment | variables, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            output.seek(0)
            sys.exit(output.read())
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def ours(
    url: str, task: str, count: int, concurrency: int, repeats: int = 1
) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "sums.toml").write_text("".join(task.format(k=k) for k in range(count)))
        (folder / "study.toml").write_text(
            f'name = "speed"\nmodels = ["compat/m"]\ntasks = ["sums.toml"]\nphases = ["pre"]\n'
            f'base_url = "{url}"\nconcurrency = {concurrency}\nrepeats = {repeats}\n'
        )
        command = [sys.executable, "-m", "calibtui", "study", "study.toml", "--db", "a.db"]
        measured = timed(command, folder)
        with closing(sqlite3.connect(folder / "a.db")) as db:
            passed = db.execute("SELECT count(*) FROM outcomes WHERE outcome = 'pass'").fetchone()
        assert passed == (count * repeats,), passed
        return measured


def theirs(inspect: str, url: str, count: int, runner: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(HERE / "inspect_task.py", folder)
        command = [inspect, "eval", "inspect_task.py", "-T", f"count={count}"]
        command += ["-T", f"runner={runner}", "--model", "openai-api/bench/m", "--display", "none"]
        path = f"{Path(inspect).parent}:{os.environ['PATH']}"
        measured = timed(command, folder, BENCH_BASE_URL=url, BENCH_API_KEY="none", PATH=path)
        (log,) = (folder / "logs").iterdir()
        header = subprocess.check_output([inspect, "log", "dump", "--header-only", log])
        results = json.loads(header)["results"]
        assert results["completed_samples"] == count
        assert results["scores"][0]["metrics"]["accuracy"]["value"] == 1
        return measured


def beside_inspect(inspect: str, count: str = "100", *runners: str) -> None:
    with server(0) as url:
        ours(url, CODE_TASK, 1, 1), theirs(inspect, url, 1, "pytest")  # to warm the caches
        seconds, megabytes = ours(url, CODE_TASK, int(count), 10)
        print(f"calibtui, pytest in a sandbox: {seconds:.1f} s, {megabytes:.0f} MB")
        for runner in runners or ("pytest", "python"):
            its_seconds, megabytes = theirs(inspect, url, int(count), runner)
            print(
                f"Inspect, bare {runner}: {its_seconds:.1f} s, {megabytes:.0f} MB. "
                f"Ours took {seconds / its_seconds:.2f} of that."
            )


def latency() -> None:
    count, concurrency = 1280, 64
    ideal = count * 2 / concurrency  # two requests of a second each
    with server(1) as url:
        for name, task in (("questions", QUESTION), ("code", CODE_TASK)):
            seconds, _ = ours(url, task, count, concurrency)
            print(f"{count} {name}: {seconds:.1f} s, {ideal / seconds:.0%} of the ideal throughput")


def memory() -> None:
    with server(0) as url:
        few, many = (ours(url, QUESTION, 100, 16, repeats) for repeats in (10, 100))
    print(f"1,000 episodes: {few[0]:.1f} s, {few[1]:.0f} MB")
    print(f"10,000 episodes: {many[0]:.1f} s, {many[1]:.0f} MB, {many[1] / few[1]:.2f} times that")


if __name__ == "__main__":
    {"inspect": beside_inspect, "latency": latency, "memory": memory}[sys.argv[1]](*sys.argv[2:])
