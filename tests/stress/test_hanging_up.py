import os
import pty
import select
import signal
import subprocess
import sys
import time


def test_the_app_ends_when_its_terminal_goes_in_mid_episode():
    ours, theirs = pty.openpty()
    variables = {**os.environ, "COLUMNS": "120", "LINES": "40", "TERM": "xterm-256color"}
    command = [sys.executable, "-m", "calibtui", "--db", "a.db"]
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env=variables
    ) as app:
        try:
            for text, keys in ((b"Our thumbnail", b"\r"), (b"check set", b"\r"), (b"PRE", b"")):
                shown, deadline = b"", time.monotonic() + 60
                while text not in shown:
                    assert time.monotonic() < deadline, f"{text} never came"
                    if select.select([ours], [], [], 1)[0]:
                        shown += os.read(ours, 2**16)
                os.write(ours, keys)
            os.close(ours)
            time.sleep(4)  # frames pile up meanwhile
            app.send_signal(signal.SIGHUP)
            app.wait(30)
        finally:
            app.kill()
            os.close(theirs)
