"""Textual's driver, made to outlive its terminal.

When a window is closed, Textual's writing thread dies of the error. Its queue then fills, and the
app hangs for ever, holding whatever episode or sitting was open.
"""

import sys
from contextlib import suppress
from typing import Any, cast

from textual.drivers.linux_driver import LinuxDriver


class _Screen:
    def write(self, text: str) -> None:
        with suppress(OSError):
            cast(Any, sys.__stderr__).write(text)

    def flush(self) -> None:
        with suppress(OSError):
            cast(Any, sys.__stderr__).flush()

    def fileno(self) -> int:
        return 2


class Driver(LinuxDriver):
    def start_application_mode(self) -> None:
        self._file = cast(Any, _Screen())
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def _sigcont_application(self, *_: object) -> None:
        """A closing terminal sends SIGCONT too, at which Textual would start a second reader of
        keys. Nothing would stop that one, and the process could never end.
        """
        if self._must_signal_resume:
            super()._sigcont_application()
