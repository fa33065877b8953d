"""Use an installed calibtui in an empty folder, as in: try_install.py PATH/TO/calibtui"""

import fcntl
import json
import os
import pty
import select
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

PATIENCE_SECONDS = 120


def output_of(*arguments: str) -> str:
    return subprocess.run([PROGRAM, *arguments], stdout=subprocess.PIPE, check=True).stdout.decode()


def drive_the_app(*steps: tuple[bytes, bytes]) -> None:
    """Each step waits for some text, and then presses some keys."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 120, 0, 0))
    with subprocess.Popen([PROGRAM], stdin=theirs, stdout=theirs, stderr=theirs) as app:
        try:
            for text, keys in steps:
                shown, deadline = b"", time.monotonic() + PATIENCE_SECONDS
                while text not in shown:
                    if time.monotonic() > deadline or app.poll() is not None:
                        sys.exit(f"The app never showed {text!r}:\n{shown[-3000:]!r}")
                    shown += os.read(ours, 2**16) if select.select([ours], [], [], 1)[0] else b""
                os.write(ours, keys)
            while app.poll() is None and time.monotonic() < deadline:
                if select.select([ours], [], [], 0.2)[0]:
                    os.read(ours, 2**16)
            assert app.poll() == 0, f"The app ended with {app.poll()}"
        finally:
            app.kill()


def serve_a_study() -> None:
    Path("p.toml").write_text('tasks = "everyday"')
    command = [PROGRAM, "serve", "--protocol", "p.toml", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            direct = build_opener(ProxyHandler({}))
            assert b"Begin" in direct.open(server.stdout.readline().strip()).read()
        finally:
            server.terminate()
    assert server.returncode == 0, f"The server ended with {server.returncode}"


def main() -> None:
    assert output_of("--version").startswith("calibtui ")
    sets = {row["name"] for row in json.loads(output_of("tasks", "list", "--json"))}
    assert {"prints", "easy", "medium", "hard", "repo", "frontier", "faults"} <= sets, sets
    for tasks in ("easy", "repo", "faults"):
        run = output_of("run", "--model", "sim/skill=1", "--tasks", tasks, "--limit", "1", "--json")
        assert json.loads(run)["outcome"] == "pass", run
    plan = output_of("study", "ladder", "--model", "sim/expert", "--dry-run", "--json")
    assert json.loads(plan)["to_run"] > 0
    assert "Step 1" in output_of("demo")
    serve_a_study()
    drive_the_app((b"Our thumbnail", b"\r"), (b"check set", b"\r"), (b"POST", b"\x11"))
    print("The installed calibtui works.")


if __name__ == "__main__":
    PROGRAM = os.path.abspath(sys.argv[1])  # noqa: PTH100
    with tempfile.TemporaryDirectory() as home:
        os.chdir(home)
        for name in [name for name in os.environ if name.startswith(("XDG_", "CALIBTUI_"))]:
            del os.environ[name]
        os.environ.pop("PYTHONPATH", None)
        os.environ.update(HOME=home, TERM="xterm-256color")
        main()
