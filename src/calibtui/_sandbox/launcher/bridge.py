"""Calls between the tests' process and the solution's. Neither runs the other's code.

| A value | Crosses as |
|---|---|
| A number, string, tuple, date, path… | A copy |
| A list, dict, set, deque… | A copy that is kept in step, so that changes in place show |
| A built-in exception | A copy that turns back into the original if it returns |
| Anything else | A proxy, of a class that mirrors its own, which asks the owner for everything |

Both ends are alike, except that the tests' end hands out nothing that leads to their code, and
checks a proxy's comparisons against decoys. It keeps to Python 3.7.
"""

from __future__ import annotations

import builtins
import collections
import collections.abc
import contextlib
import copy
import datetime
import decimal
import fractions
import io
import json
import numbers
import os
import pathlib
import pickle
import random
import re
import sys
import threading
from itertools import chain
from operator import is_
from types import CodeType, FrameType, ModuleType, TracebackType
from typing import Any, Callable, NoReturn

from .decoys import OPERATIONS, evidence_of, probe, special_method

globals()["__builtins__"] = dict(vars(builtins))  # a solution may replace some
__tracebackhide__ = True

_ATOMS = frozenset((type(None), bool, int, float, str, bytes))
_TIME = ("hour", "minute", "second", "microsecond", "tzinfo")


def _fields(*names: str) -> Callable[[Any], Any]:
    return lambda value: [getattr(value, name) for name in names]


# What makes a copy of an immutable value, even of a subclass that overrides the usual ways.
_VALUES: dict[Any, Callable[[Any], Any]] = {
    int: lambda value: [int.__add__(value, 0)],
    float: lambda value: [float.__mul__(value, 1)],
    str: lambda value: ["".join(str.__iter__(value))],
    bytes: lambda value: [bytes(memoryview(value))],
    tuple: lambda value: [tuple(tuple.__iter__(value))],
    frozenset: lambda value: [tuple(frozenset.__iter__(value))],
    complex: _fields("real", "imag"),
    range: _fields("start", "stop", "step"),
    slice: _fields("start", "stop", "step"),
    fractions.Fraction: _fields("numerator", "denominator"),
    decimal.Decimal: lambda value: [decimal.Decimal.__str__(value)],
    datetime.datetime: _fields("year", "month", "day", *_TIME),
    datetime.date: _fields("year", "month", "day"),
    datetime.time: _fields(*_TIME),
    datetime.timedelta: _fields("days", "seconds", "microseconds"),
    datetime.timezone: lambda value: value.__getinitargs__(),
    pathlib.PosixPath: lambda value: [str(value)],
    pathlib.PurePosixPath: lambda value: [str(value)],
    re.Pattern: _fields("pattern", "flags"),
}
_COPIED = list(_VALUES)
_MAPPINGS = (collections.Counter, collections.OrderedDict, collections.defaultdict, dict)
_CONTAINERS = (*_MAPPINGS, list, set, collections.deque, bytearray)
_ERRORS = [
    value
    for module in (builtins, decimal, json, re)
    for value in vars(module).values()
    if isinstance(value, type) and issubclass(value, BaseException)
]
_ABSTRACT = (
    *(getattr(collections.abc, name) for name in collections.abc.__all__ if name != "ByteString"),
    *(numbers.Number, numbers.Complex, numbers.Real, numbers.Rational, numbers.Integral),
)
# Both ends have these, and know them by their place here.
_SHARED: list[Any] = [NotImplemented, ..., object, type, type(None), bool]
_SHARED += [*_VALUES, *_CONTAINERS, *_ERRORS]
_PLACES = {id(value): place for place, value in enumerate(_SHARED)}

_ARITHMETIC = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_OTHERS = """
    eq ne lt le gt ge hash bool repr str format bytes call len iter next reversed contains getitem
    setitem delitem enter exit neg pos abs invert int float complex index round trunc floor ceil
    fspath
"""
_SPECIAL = frozenset(
    f"__{name}__"
    for name in (
        *_OTHERS.split(),
        *(side + name for name in _ARITHMETIC.split() for side in ("", "r", "i")),
    )
)
_DESCRIPTIVE = frozenset(("__dict__", "__doc__", "__name__", "__qualname__", "__module__"))

# Containers are kept in step while they hold this many items, and always for the last few calls.
_ITEMS_IN_STEP, _CALLS_IN_STEP = 2000, 4


class _PlainData(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError("only plain data crosses")


class End:
    """The callbacks that a process supplies for its end of the bridge."""

    holds_tests: bool
    requests: dict[str, Callable[..., Any]]  # what it answers, besides acting on its own objects

    def note(self, kind: str, evidence: str) -> None:
        """Record tampering."""

    def on_message(self, size: int) -> None:
        """Called for each message sent or received, with its size in bytes."""

    def on_lending(self) -> None:
        """Called at the tests' end when one of their objects is sent as a proxy."""

    def on_hangup(self) -> NoReturn:
        raise NotImplementedError

    def on_failure(self) -> NoReturn:
        """Called when a value could not cross, so the ends no longer agree on what they share."""
        raise NotImplementedError


class Bridge:
    def __init__(self, reader: int, writer: int, end: End) -> None:
        self._reader, self._writer = os.fdopen(reader, "rb"), os.fdopen(writer, "wb")
        self._end, self._holds_tests = end, end.holds_tests
        self._pid, self._lock = os.getpid(), threading.RLock()
        self._objects: dict[int, Any] = {}  # by key: positive if the tests' end made it
        self._keys: dict[int, int] = {}  # by id
        self._in_step: dict[int, list[Any]] = {}  # each container's items, as both ends have them
        self._last_used: dict[int, int] = {}
        self._unsent: list[int] = []
        self._made = self._depth = self._calls = 0
        self._random_state: object = None
        self.shares_random = False  # whether `random.seed` at one end is felt at the other
        self._mirror = _mirror_metaclass(self)

    def ask(self, request: str, *arguments: Any) -> Any:
        with self._lock:
            self._calls += 1
            forgotten = self._forget_old() if self._holds_tests and not self._depth else []
            self._depth += 1
            try:
                self._send(request, arguments, forgotten)
                kind, given = self._receive()
                while kind not in ("return", "raise"):
                    self._send(*self._answer(kind, given))
                    kind, given = self._receive()
            finally:
                self._depth -= 1
        if kind == "raise":
            raise given[0]
        return given[0]

    def serve(self) -> NoReturn:
        """Answer until the other end hangs up. Meanwhile, other threads may ask."""
        self._lock.acquire()
        while True:
            request = self._receive()
            self._lock.release()
            answer = self._answer(*request)
            self._lock.acquire()
            self._send(*answer)

    # Requests

    def _answer(self, request: str, given: list[Any]) -> tuple[str, tuple[Any]]:
        try:
            if request in self._end.requests:
                return "return", (self._end.requests[request](*given),)
            return "return", (self._act(request, *given),)
        except BaseException as error:
            return "raise", (error,)

    def _act(self, action: str, target: Any, name: str, *arguments: Any) -> Any:
        if self._holds_tests:
            self._permit(action, target, name)
        if action == "special":
            positional, named = arguments
            if name == "__call__":  # with no further frame, for the sake of recursion
                return target(*positional, **dict(named))
            return special_method(target, name)(*positional)
        if action == "copy":
            return copy.deepcopy(target) if name == "deep" else copy.copy(target)
        actions: dict[str, Any] = {"get": getattr, "set": setattr, "delete": delattr}
        return actions[action](target, name, *arguments)

    def _permit(self, action: str, target: Any, name: str) -> None:
        if name in ("__globals__", "__closure__"):
            self._end.note("callback", f"looked into the tests through a callback's {name}")
        allowed = name in _SPECIAL if action == "special" else _is_forwarded(name)
        if type(name) is not str or not allowed or self._keys.get(id(target), 0) <= 0:
            raise AttributeError(name)

    def special(self, name: str, target: Any, arguments: tuple[Any, ...], named: Any) -> Any:
        operation = name.strip("_")
        if not (self._holds_tests and operation in OPERATIONS and len(arguments) == 1):
            return self.ask("special", target, name, arguments, tuple(named.items()))
        if type(arguments[0]).__module__.startswith("_pytest"):
            return NotImplemented  # an approx, which then compares the plain value that it holds

        def caught(claim: str) -> None:
            self._end.note(claim, evidence_of(target, claim))

        def compare(other: Any) -> Any:
            return self.ask("special", target, name, (other,), ())

        return probe(operation, compare, arguments[0], caught)

    # Messages

    def _send(self, kind: str, values: Any, forgotten: Any = ()) -> None:
        if os.getpid() != self._pid:  # a fork that ran on has no say
            os._exit(0)
        self._unsent += [
            key
            for key, items in self._in_step.items()
            if not _same(_items(self._objects[key]), items)
        ]
        try:
            nodes = self._encode_all(values)
            contents = [(key, self._encode_items(key)) for key in self._unsent]  # which grows
            self._unsent = []
            data = pickle.dumps((kind, nodes, contents, forgotten, self._new_random_state()), 4)
            self._end.on_message(len(data))
            self._writer.write(len(data).to_bytes(8, "little") + data)
            self._writer.flush()
        except BrokenPipeError:
            self._end.on_hangup()
        except Exception:
            self._end.on_failure()

    def _receive(self) -> tuple[str, list[Any]]:
        try:
            data = self._reader.read(int.from_bytes(self._reader.read(8), "little"))
            self._end.on_message(len(data))
            kind, nodes, contents, forgotten, random_state = _PlainData(io.BytesIO(data)).load()
            for key in () if self._holds_tests else forgotten:
                self._forget(key)
            if random_state and (self.shares_random or not self._holds_tests):
                random.setstate(random_state)
                self.shares_random, self._random_state = True, random_state
            values = self._decode_all(nodes)
            filling = [(key, self._decode_all(items)) for key, items in contents]
            for key, _ in filling:  # hashing a proxy sends a message, which must not see these
                self._in_step.pop(key, None)
            for key, items in filling:
                _fill(self._objects[key], items)
                self._keep_in_step(key)
            return kind, values
        except EOFError:
            self._end.on_hangup()
        except Exception:
            self._end.on_failure()

    def _new_random_state(self) -> object:
        if not self.shares_random or random.getstate() == self._random_state:
            return None
        self._random_state = random.getstate()
        return self._random_state

    # Values

    def _encode_all(self, values: Any) -> list[Any]:
        return [value if type(value) in _ATOMS else self._encode(value) for value in values]

    def _encode_items(self, key: int) -> list[Any]:
        return self._encode_all(self._keep_in_step(key) or _items(self._objects[key]))

    def _encode(self, value: Any) -> Any:
        kind = type(value)
        if kind is tuple:
            return "tuple", self._encode_all(value)
        if self._keys.get(id(value), 1) > 0 and id(kind) not in _PLACES:
            self._end.on_lending()
        if id(value) in self._keys:
            return "known", self._used(self._keys[id(value)])
        if id(value) in _PLACES:
            return "shared", _PLACES[id(value)]
        if kind in _VALUES:
            return "value", _COPIED.index(kind), self._encode_all(_VALUES[kind](value))
        if kind is TracebackType:
            return None
        if self._holds_tests and issubclass(kind, (FrameType, CodeType, ModuleType)):
            return None
        if kind.__module__ == "numpy" and issubclass(kind, sys.modules["numpy"].number):
            plain = value.item()  # pytest.approx would not take a proxy for a number
            if type(plain) is not kind:
                return self._encode_all([plain])[0]
        return self._encode_class(value) if issubclass(kind, type) else self._encode_object(value)

    def _encode_class(self, kind: Any) -> Any:
        bases = self._encode_all(kind.__bases__)
        # A copy of a subclass's items is not kept in step, so the inherited methods ask too.
        owners = [kind, *(base for base in kind.__mro__ if base in _CONTAINERS)]
        special = {name for owner in owners for name in _SPECIAL.intersection(vars(owner))}
        methods = {name: getattr(kind, name) is not None for name in special}
        abstract = [place for place, each in enumerate(_ABSTRACT) if issubclass(kind, each)]
        names = [str(getattr(kind, name)) for name in ("__name__", "__qualname__", "__module__")]
        return "class", self._register(kind), bases, names, methods, abstract

    def _encode_object(self, value: Any) -> Any:
        kind, base = type(value), _shared_base(type(value))
        arguments: Any = ()
        if base in _VALUES:
            arguments = _VALUES[base](value)
        elif base is collections.deque:
            arguments = ((), value.maxlen)
        elif base is collections.defaultdict:
            arguments = (value.default_factory,)
        elif kind is base and isinstance(value, BaseException):
            arguments = value.__reduce__()[1]
        encoded = self._encode(kind), self._encode_all(arguments)
        key = self._register(value)
        if base in _CONTAINERS:
            self._unsent.append(key)
        state: Any = ()
        if isinstance(value, BaseException):
            state = (
                value.args,
                value.__cause__,
                *chain(*vars(value).items() if kind is base else ()),
            )
        return ("object", key, *encoded, self._encode_all(state))

    def _decode_all(self, nodes: Any) -> list[Any]:
        return [self._decode(*node) if type(node) is tuple else node for node in nodes]

    def _decode(self, tag: str, first: Any, *rest: Any) -> Any:
        if tag == "tuple":
            return tuple(self._decode_all(first))
        if tag == "known":
            return self._objects[self._used(first)]
        if tag == "shared":
            return _SHARED[first]
        if tag == "value":
            kind = _COPIED[first]
            return (re.compile if kind is re.Pattern else kind)(*self._decode_all(rest[0]))
        if first in self._objects or (first > 0) == self._holds_tests:
            raise ValueError("not a new object of the other end's")
        if tag == "class":
            return self._decode_class(first, *rest)
        return self._decode_object(first, *rest)

    def _decode_class(self, key: int, bases: Any, names: Any, methods: Any, abstract: Any) -> Any:
        namespace = {
            **_proxy_methods(self),
            **{
                name: self.forwarder(name) if methods[name] else None
                for name in _SPECIAL & {*methods}
            },
            "__qualname__": names[1],
            "__module__": names[2],
        }
        kind = self._mirror(names[0], tuple(self._decode_all(bases)), namespace)
        self._register(kind, key)
        for place in abstract:
            _ABSTRACT[place].register(kind)
        return kind

    def _decode_object(self, key: int, encoded: Any, given: Any, state: Any) -> Any:
        kind, arguments = self._decode(*encoded), self._decode_all(given)
        base = _shared_base(kind)
        if kind is not base or base is object:
            value = base.__new__(kind, *(arguments if base in _VALUES else ()))
        elif base in _CONTAINERS:
            value = kind(*arguments)
        else:
            value = _error(kind, arguments)
        self._register(value, key)
        if state:
            args, cause, *attributes = self._decode_all(state)
            object.__setattr__(value, "args", args)
            value.__cause__ = cause
            if attributes:
                vars(value).update(zip(attributes[::2], attributes[1::2]))
        return value

    def forwarder(self, name: str) -> Callable[..., Any]:
        def forward(*arguments: Any, **named: Any) -> Any:
            return self.special(name, arguments[0], arguments[1:], named)

        return forward

    # What both ends remember

    def _register(self, value: Any, key: int = 0) -> int:
        self._made += 1
        key = key or (self._made if self._holds_tests else -self._made)
        self._objects[key], self._keys[id(value)] = value, key
        return key

    def _used(self, key: int) -> int:
        if key in self._last_used:
            self._last_used[key] = self._calls
        return key

    def _keep_in_step(self, key: int) -> list[Any]:
        if type(self._objects[key]) not in _CONTAINERS:
            return []
        self._in_step[key], self._last_used[key] = _items(self._objects[key]), self._calls
        return self._in_step[key]

    def _forget_old(self) -> list[int]:
        """Stop synchronising containers not used lately, and return their keys.

        Every message looks for changes in every container, so their number must be bounded.
        """
        if self._calls % _CALLS_IN_STEP:
            return []
        if sum(len(items) + 20 for items in self._in_step.values()) <= _ITEMS_IN_STEP:
            return []
        since = self._calls - _CALLS_IN_STEP
        reached = [self._objects[key] for key, call in self._last_used.items() if call >= since]
        kept = set()
        for value in reached:
            key = self._keys.get(id(value), 0)
            if type(value) is tuple:
                reached += [item for item in value if type(item) not in _ATOMS]
            elif key in self._in_step and key not in kept:
                kept.add(key)
                reached += [item for item in self._in_step[key] if type(item) not in _ATOMS]
        old = [key for key in self._in_step if key not in kept]
        for key in old:
            self._forget(key)
        return old

    def _forget(self, key: int) -> None:
        del self._keys[id(self._objects.pop(key))], self._in_step[key], self._last_used[key]


def _is_forwarded(name: str) -> bool:
    return not name.startswith("__") or name in _DESCRIPTIVE


def _proxy_methods(bridge: Bridge) -> dict[str, Any]:
    def get(proxy: Any, name: str) -> Any:
        if _is_forwarded(name) and name != "with_traceback":
            return bridge.ask("get", proxy, name)
        try:
            return object.__getattribute__(proxy, name)
        except AttributeError:
            return bridge.ask("get", proxy, name)

    def put(proxy: Any, name: str, value: Any) -> None:
        if _is_forwarded(name):
            bridge.ask("set", proxy, name, value)
        else:
            object.__setattr__(proxy, name, value)

    return {
        "__getattribute__": get,
        "__setattr__": put,
        "__delattr__": lambda proxy, name: bridge.ask("delete", proxy, name),
        "__copy__": lambda proxy: bridge.ask("copy", proxy, "shallow"),
        "__deepcopy__": lambda proxy, memo: bridge.ask("copy", proxy, "deep"),
    }


def _mirror_metaclass(bridge: Bridge) -> Any:
    """Make the metaclass of proxy classes.

    It asks the owner for class attributes, new instances and an enum's members.
    """

    def get(kind: Any, name: str) -> Any:
        if name.startswith("__"):
            return type.__getattribute__(kind, name)
        return bridge.ask("get", kind, name)

    forwarded = ("__call__", "__iter__", "__len__", "__getitem__", "__contains__")
    namespace = {
        **{name: bridge.forwarder(name) for name in forwarded},
        "__getattribute__": get,
        "__setattr__": lambda kind, name, value: bridge.ask("set", kind, name, value),
        "__bool__": lambda kind: True,
    }
    return type("type", (type,), namespace)


def _shared_base(kind: Any) -> Any:
    return next(base for base in kind.__mro__ if id(base) in _PLACES)


def _error(kind: Any, arguments: list[Any]) -> BaseException:
    if not issubclass(kind, BaseException):
        raise TypeError("not an exception")
    with contextlib.suppress(TypeError):  # its arguments were changed after it was made
        return kind(*arguments)  # type: ignore[no-any-return]
    return kind.__new__(kind)  # type: ignore[no-any-return]


def _items(container: Any) -> list[Any]:
    """List a container's items, whatever a subclass overrides.

    A mapping gives its keys and then its values.
    """
    kind = type(container)
    if kind is list:
        return container[:]  # type: ignore[no-any-return]
    base = kind if kind in _CONTAINERS else _shared_base(kind)
    if base in _MAPPINGS:
        return [*base.keys(container), *base.values(container)]
    return list(base.__iter__(container))


def _same(items: list[Any], before: list[Any]) -> bool:
    return len(items) == len(before) and all(map(is_, items, before))


def _fill(container: Any, items: list[Any]) -> None:
    base = _shared_base(type(container))
    base.clear(container)
    if base in _MAPPINGS:
        half = len(items) // 2
        for key, value in zip(items[:half], items[half:]):
            base.__setitem__(container, key, value)
    else:
        (base.update if base is set else base.extend)(container, items)
