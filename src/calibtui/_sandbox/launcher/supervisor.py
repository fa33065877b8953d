"""One run, from outside the sandbox: start it, hold it to its limits, end all of it, answer."""

import contextlib
import json
import os
import select
import socket
import time
from typing import Any

from . import processes
from .broker import Broker
from .folders import DISK_IS_FULL, holds_more_than, is_full
from .launch import STARTED, launch

TICK = 0.05
MAX_REPORT_BYTES = 32 * 2**20


class Capture:
    """A pipe that keeps the start and the end of what is written to it."""

    def __init__(self, keep: int) -> None:
        self.reader, self.writer = os.pipe()
        os.set_blocking(self.reader, False)
        self.half = keep // 2
        self.head = bytearray()
        self.tail = b""
        self.total = 0

    def read(self) -> bool:
        """Read what is waiting, and return False if there was nothing."""
        try:
            data = os.read(self.reader, 2**16)
        except BlockingIOError:
            return False
        self.total += len(data)
        room = self.half - len(self.head)
        self.head += data[:room]
        self.tail = (self.tail + data[room:])[-self.half :]
        return bool(data)

    def text(self) -> str:
        missing = self.total - len(self.head) - len(self.tail)
        gap = f"\n[… {missing:,} bytes left out …]\n".encode() if missing else b""
        return (self.head + gap + self.tail).decode(errors="replace")


class LimitMonitor:
    """Measures a run against its limits."""

    def __init__(self, order: dict[str, Any]) -> None:
        self.limits = order["limits"]
        self.folders = order["folder"], order["temp"]
        self.began = self.looked = self.weighed = time.monotonic()
        self.cpu = self.charged = 0.0
        self.was_asleep = False
        self.tick = TICK * (10 if order["agent"] else 1)  # an agent may run for an hour

    def broken_limit(self, has_started: bool) -> str:
        now = time.monotonic()
        elapsed = now - self.looked
        if elapsed < self.tick:
            return ""
        usage = processes.measure()
        worked = max(0.0, usage.cpu - self.cpu)
        # Code that is ready to run pays only for the processor time that it got. One glimpse of
        # it asleep proves little, since on a busy machine our own looks are far apart.
        slept = self.was_asleep and not usage.runnable
        if has_started:  # building the sandbox is not the code's time
            self.charged += elapsed if slept else min(worked, elapsed + TICK)
        self.charged = min(self.charged, now - self.began)
        self.looked, self.cpu = now, usage.cpu
        self.was_asleep = has_started and not usage.runnable
        if self.charged > self.limits["seconds"]:
            return "time"
        if usage.memory > self.limits["memory"]:
            return "memory"
        if usage.threads > self.limits["processes"]:
            return "processes"
        if now - self.weighed > 10 * self.tick:
            if holds_more_than(self.limits["disk"], *self.folders):
                return "disk"
            self.weighed = time.monotonic()
        if now - self.began > 30 + 20 * self.limits["seconds"]:
            raise OSError("the machine is too busy to give the code its time")
        return ""


def supervise(line: socket.socket, server_alive: int) -> None:
    with line.makefile("rb") as reader:
        order = json.loads(reader.readline())
    try:
        answer = _run(order, [line.fileno(), server_alive])
    except OSError as error:
        answer = {"failure": error.strerror or str(error)}
    line.sendall(json.dumps(answer).encode())


def _run(order: dict[str, Any], lifelines: list[int]) -> dict[str, Any]:
    output, report = Capture(order["limits"]["output_kept"]), Capture(MAX_REPORT_BYTES)
    processes.adopt_orphans()
    broker = Broker(order["folder"], order["temp"])
    child = launch(order, output.writer, report.writer, broker.theirs)
    try:
        os.close(output.writer)
        os.close(report.writer)
        broker.connect()
        status, stopped = _wait(child, order, output, report, broker, lifelines)
    finally:
        processes.kill_all(child)
    for capture in (output, report):
        deadline = time.monotonic() + 1  # only a process that macOS lost could still be writing
        while capture.read() and time.monotonic() < deadline:
            pass
    if not report.head.startswith(STARTED):
        last_words = output.text().strip().rpartition("\n")[2]
        return {"failure": last_words[:300] or "it did not start"}
    if not stopped and is_full(order["folder"]):
        return {"failure": DISK_IS_FULL}
    return {
        "status": status,
        "output": output.text(),
        "stopped": stopped,
        "report": report.text()[len(STARTED) :],
    }


def _wait(
    child: int,
    order: dict[str, Any],
    output: Capture,
    report: Capture,
    broker: Broker,
    lifelines: list[int],
) -> tuple[int, str]:
    watch = LimitMonitor(order)
    sources = {output.reader: output.read, report.reader: report.read}
    if broker.listener is not None:
        sources[broker.listener] = broker.answer
    exited = []
    with contextlib.suppress(AttributeError, OSError):  # elsewhere, the next tick notices
        exited.append(os.pidfd_open(child))
    while (status := processes.reap(child)) is None:
        ready, _, _ = select.select([*sources, *lifelines, *exited], [], [], TICK)
        for descriptor in ready:
            if descriptor in lifelines:
                raise OSError("the run was cancelled")
            if descriptor in sources and not sources[descriptor]():
                del sources[descriptor]
        too_much = output.total + report.total > order["limits"]["output"]
        if stopped := "output" if too_much else watch.broken_limit(report.total > 0):
            return 137, stopped
    return status, ""
