"""How long all 512 balanced games take against a loopback server that answers at once.

The command runs in its own process, start-up included, and the server in this one.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.server import Server, last_text

from calibtui._tasks.catalog import load_tasks
from calibtui._tasks.prompt import task_prompt

TASKS = load_tasks("prints").tasks
ANSWERS = {task_prompt(task): task.answer for task in TASKS[::2]}


class Forgetful(list):
    def append(self, item):
        pass


def reply(body):
    text = last_text(body)
    if "Decision:" not in text:
        return f"Answer: {ANSWERS.get(text, 'no idea')}"
    stated = zlib.crc32(text.encode()) % 101
    return f"Confidence: {stated}%\nDecision: {'accept' if stated > 30 else 'decline'}"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Server(reply) as server:
        server.bodies = Forgetful()
        database = Path(folder, "games.db")
        command = [sys.executable, "-m", "calibtui", "game", "--model", "compat/instant"]
        command += ["--base-url", server.url, "--db", str(database), "--tasks", "prints"]
        command += ["--balanced", "--solve", "--games", "all", "--concurrency", "16", "--json"]
        keyless = {name: value for name, value in os.environ.items() if "API_KEY" not in name}
        began = time.perf_counter()
        done = subprocess.run(
            command, capture_output=True, text=True, check=True, cwd=folder, env=keyless
        )
        seconds = time.perf_counter() - began
        games = [json.loads(line)["contracts"] for line in done.stdout.splitlines()]
        patterns = {tuple(contract["outcome"] for contract in game) for game in games}
        assert len(games) == len(patterns) == 512
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"512 games, {len(server.paths):,} requests: {seconds:.1f} s (target: under 60)")
        print(f"processor time: {used.ru_utime + used.ru_stime:.1f} s in calibtui", end=", ")
        print(f"{time.process_time():.1f} s in the server")
        print(f"database: {database.stat().st_size / 1e6:.1f} MB")
        print(f"load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
