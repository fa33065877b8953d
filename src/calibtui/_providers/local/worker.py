"""Runs one model. Orders arrive on stdin and events leave on stdout, a line of JSON each.

It ends when stdin closes, so it cannot outlive the process that started it.
"""

import json
import os
import queue
import sys
import threading
from functools import partial
from typing import Any

from calibtui._core.errors import InputError
from calibtui._providers.base import ProviderError


def main(model_name: str) -> None:
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must stay off the channel
    sending = threading.Lock()

    def send(**event: object) -> None:
        with sending:  # files download on several threads
            print(json.dumps(event), file=channel, flush=True)

    orders: queue.Queue[dict[str, Any]] = queue.Queue()
    cancelled: set[int] = set()
    threading.Thread(target=_listen, args=(orders, cancelled), daemon=True).start()
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from calibtui._providers.local.model import Generator, load

    try:
        generator = Generator(*load(model_name, lambda *progress: send(progress=progress)))
    except InputError as error:
        send(error=error.cause, hint=error.hint)
        return
    send(ready=generator.facts)
    while True:
        order = orders.get()
        say = partial(send, id=order["id"])
        try:
            say(**generator.reply(order["body"], say, partial(cancelled.__contains__, order["id"])))
        except ProviderError as error:
            say(error=error.cause, hint=error.hint, fault=error.fault)


def _listen(orders: "queue.Queue[dict[str, Any]]", cancelled: set[int]) -> None:
    # Not sys.stdin, whose lock an exiting interpreter would wait for.
    for line in os.fdopen(os.dup(0), "rb"):
        order = json.loads(line) if line.endswith(b"\n") else {"cancel": 0}
        if "cancel" in order:
            cancelled.add(order["cancel"])
        else:
            orders.put(order)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
