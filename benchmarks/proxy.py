"""What the proxy adds to a request's first byte, and what a step adds to the database.

An agent with a 50 kB prompt takes 60 steps against an instant server, directly and then through
calibtui. Each step changes a file and adds 4 kB to the history, which is all sent again.
"""

import http.client
import json
import os
import shlex
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

STEPS = 60


def agent() -> None:
    url, waits = urlsplit(os.environ["OPENAI_BASE_URL"]), []
    messages = [{"role": "system", "content": os.urandom(25_000).hex()}]
    connection = http.client.HTTPConnection(url.netloc)
    for step in range(STEPS):
        messages.append({"role": "user", "content": os.urandom(2000).hex()})
        Path("notes.txt").write_text(f"Step {step}\n")
        body = json.dumps({"model": "m", "stream": True, "messages": messages}).encode()
        began = time.perf_counter()
        connection.request("POST", f"{url.path}/chat/completions", body)
        response = connection.getresponse()
        response.read(1)
        waits.append(1000 * (time.perf_counter() - began))
        response.read()
        messages.append({"role": "assistant", "content": "Answer: 42"})
        time.sleep(0.05)  # its tool
    Path("waits.json").write_text(json.dumps(waits[1:]))


def main() -> None:
    import calibtui

    here, pipes = Path(__file__).absolute(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen([sys.executable, here.with_name("instant_server.py"), "0"], **pipes)
    with server, tempfile.TemporaryDirectory() as folder:
        url, command = (
            f"http://127.0.0.1:{int(server.stdout.readline())}/v1",
            [sys.executable, str(here), "agent"],
        )
        subprocess.run(command, cwd=folder, env={"OPENAI_BASE_URL": url}, check=True)
        direct = json.loads(Path(folder, "waits.json").read_text())
        lab = calibtui.Lab(Path(folder, "a.db"), progress=False)
        options = {"base_url": url, "max_steps": STEPS, "phases": "none", "max_cost": "none"}
        lab.run(model="llamacpp/m", tasks="repo", limit=1, agent=shlex.join(command), **options)
        db = sqlite3.connect(lab.path)
        sizes = dict(db.execute("SELECT step, sum(length(data)) FROM events GROUP BY step"))
        written = "SELECT json_extract(data, '$.diff') d FROM events WHERE d LIKE '%waits.json%'"
        diff = db.execute(written).fetchone()[0]
        proxied = json.loads(diff[diff.index("+[") + 1 : diff.rindex("]") + 1])
    added = [ours - theirs for ours, theirs in zip(proxied, direct, strict=True)]
    median, high = statistics.median, statistics.quantiles(added, n=20)[-1]
    print(f"First byte: {median(direct):.1f} ms directly, {median(proxied):.1f} ms by the proxy")
    print(f"Added: median {median(added):.1f} ms, 95% {high:.1f} ms")
    late, early = sizes[STEPS - 1], sizes[2]
    print(f"Storage: {late / early:.2f}x late against early, {early / 4000:.1f}x the new content")


if __name__ == "__main__":
    agent() if sys.argv[1:] == ["agent"] else main()
