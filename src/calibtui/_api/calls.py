"""Makes a blocking call out of async work, and checks its keywords as the command line would."""

from __future__ import annotations

import asyncio
import inspect
import os
import threading
from collections.abc import Callable, Coroutine, Iterable, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import wraps
from numbers import Real
from typing import Any, ParamSpec, TypeVar

import click

from calibtui._cli.main import main
from calibtui._core.errors import CalibError, InputError, did_you_mean

P = ParamSpec("P")
T = TypeVar("T")

_SECONDS_BETWEEN_LOOKS = 0.1
_COMMA_SEPARATED = ("phases", "by", "include")


def run_blocking(work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Run async work on a thread of its own, since the caller's may be running an event loop.

    Ctrl-C cancels it, and waits while it records what it has. A second one stops the waiting.
    """
    result: Future[T] = Future()
    loop = asyncio.new_event_loop()
    task = loop.create_task(work())

    async def finished() -> T:
        return await task

    def run() -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                value = runner.run(finished())
        except BaseException as error:
            result.set_exception(error)
        else:
            result.set_result(value)

    cancels = _cancels_of_caller()
    threading.Thread(target=run, name="calibtui", daemon=True).start()
    try:
        while not wait([result], _SECONDS_BETWEEN_LOOKS).done:
            if _cancels_of_caller() > cancels:  # which is what Ctrl-C does under asyncio.run
                raise asyncio.CancelledError
    except BaseException:
        with suppress(RuntimeError):  # it has just ended
            loop.call_soon_threadsafe(task.cancel)
        wait([result])
        raise
    return result.result()


def _cancels_of_caller() -> int:
    with suppress(RuntimeError):  # no loop is running
        if caller := asyncio.current_task():
            return caller.cancelling()
    return 0


def checks_keywords(method: Callable[P, T]) -> Callable[P, T]:
    """Raise InputError for a misspelt or missing argument, or a None in place of a value."""
    signature = inspect.signature(method)
    known = list(signature.parameters)[1:]

    @wraps(method)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        name = f"Lab.{method.__name__}".removesuffix(".__init__")
        see = f"See help(calibtui.{name})."
        if unknown := next((word for word in kwargs if word not in known), None):
            raise InputError(f"{name} has no option {unknown}", did_you_mean(unknown, known) + see)
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise InputError(f"{name}: {error}", see) from None
        for word, value in given.items():
            if value is None and signature.parameters[word].default is not None:
                raise InputError(f"{word} cannot be None", see)
        try:
            return method(*args, **kwargs)
        except CalibError as error:  # its text says all, and a notebook would print twenty frames
            raise error.with_traceback(None)  # noqa: B904

    return checked


def options_of(command_name: str) -> dict[str, click.Option]:
    """Return a command's options by keyword, such as `max_cost` for --max-cost."""
    command: Any = main
    for word in command_name.split():
        command = command.commands[word]
    options = (one for one in command.params if isinstance(one, click.Option))
    return {max(one.opts, key=len)[2:].replace("-", "_"): one for one in options}


def read_options(command_name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of a call's arguments that are options of a command, as it would read them.

    Each goes through the option's own type, so both refuse the same values. None is left out.
    """
    options = options_of(command_name)
    return {
        name: _read(name, value, options[name])
        for name, value in arguments.items()
        if name in options and value is not None
    }


def _read(name: str, value: object, option: click.Option) -> object:
    if option.is_flag:
        if value not in (True, False):
            raise InputError(f"{name} cannot be {value!r}", "Give True or False.")
        return bool(value)
    several = option.multiple or name in _COMMA_SEPARATED
    listed = several and isinstance(value, Iterable) and not isinstance(value, str)
    words = [text_of(name, one) for one in (value if listed else [value])]  # type: ignore[attr-defined]
    try:
        if option.multiple:
            return tuple(map(option.type, words))
        return option.type(",".join(words))
    except click.BadParameter as error:
        raise InputError(f"{name} cannot be {value!r}", error.message) from None


def text_of(name: str, value: object) -> str:
    """Return one value as it would be typed after the command."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, bool) or not isinstance(value, str | Real):
        raise InputError(f"{name} cannot be {value!r}", "Give one name, path or number.")
    return str(value)
