"""A script that runs inside an agent's sandbox, and then becomes the agent.

It opens the proxy's port in the sandbox's private network and hands that socket out, with the
agent's output. So the proxy answers there directly, and nothing else outside can be reached.
"""

import array
import json
import os
import shlex
import signal
import socket
from pathlib import Path

HERE = Path(__file__).parent


def main() -> None:
    order = json.loads((HERE / "order.json").read_text())
    output, writer = os.pipe()
    with socket.socket() as listener, socket.socket(socket.AF_UNIX) as door:
        listener.bind(("127.0.0.1", order["port"]))
        listener.listen(128)
        door.connect(str(HERE / "door"))
        handed = array.array("i", [listener.fileno(), output])
        door.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, handed)])
    os.environ.update(order["variables"])
    # Agents run commands in a login shell, whose /etc/profile would drop the task's PATH.
    profile = Path(os.environ["HOME"], ".profile")
    profile.write_text("export PATH=" + shlex.quote(os.environ["PATH"]))
    os.dup2(os.open(str(HERE / "stdin"), os.O_RDONLY), 0)
    os.dup2(writer, 1)
    os.dup2(writer, 2)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(order["argv"][0], order["argv"])
    except OSError as error:
        raise SystemExit(f"Cannot start {order['argv'][0]}: {error.strerror}") from None


if __name__ == "__main__":
    main()
