"""Overrides of Textual's private methods. A test fails if an upgrade changes one."""

import sys
from contextlib import suppress
from functools import cache
from typing import Any, cast

from textual import message_pump
from textual.css.model import RuleSet
from textual.css.stylesheet import Stylesheet
from textual.css.types import CSSLocation
from textual.drivers.linux_driver import LinuxDriver
from textual.timer import Timer


class _Terminal:
    """Standard error, with write errors ignored."""

    def write(self, text: str) -> None:
        with suppress(OSError):
            cast(Any, sys.__stderr__).write(text)

    def flush(self) -> None:
        with suppress(OSError):
            cast(Any, sys.__stderr__).flush()

    def fileno(self) -> int:
        return 2


class Driver(LinuxDriver):
    """Textual's driver, made to outlive its terminal.

    When a window is closed, Textual's writing thread dies of the error. Its queue then fills, and
    the app hangs for ever, holding whatever episode or sitting was open.
    """

    def start_application_mode(self) -> None:
        self._file = cast(Any, _Terminal())
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def _sigcont_application(self, *_: object) -> None:
        """Resume only after a suspension. A closing terminal sends SIGCONT too, at which Textual
        would start a second reader of keys, and the process could never end.
        """
        if self._must_signal_resume:
            super()._sigcont_application()


@cache
def _reader(variables: frozenset[tuple[str, str]]) -> Stylesheet:
    """Return one stylesheet for each theme, which caches what it has parsed."""
    return Stylesheet(variables=dict(variables))


class Styles(Stylesheet):
    """Textual's stylesheet, made to parse each source once.

    Textual parses them all again, up to three times, whenever a screen is first shown.
    """

    def reparse(self) -> None:
        self.parse()

    def _parse_rules(
        self,
        css: str,
        read_from: CSSLocation,
        is_default_rules: bool = False,
        tie_breaker: int = 0,
        scope: str = "",
    ) -> list[RuleSet]:
        reader = _reader(frozenset(self._variables.items()))
        return reader._parse_rules(css, read_from, is_default_rules, tie_breaker, scope)


class _Timer(Timer):
    """Textual's timer, made to fire when it is late, unless it repeats.

    Textual skips a late tick even if there is no other, and spins for ever on a negative delay.
    """

    async def _run(self) -> None:
        self._skip &= self._repeat != 0
        await super()._run()


cast(Any, message_pump).Timer = _Timer  # so that Textual's own widgets use it too
