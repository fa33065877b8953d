"""The provider for a local model. It sends one request at a time to a worker process."""

import asyncio
import json
import math
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from itertools import product

from calibtui._core.background import OnProgress, Waiter, unwatched
from calibtui._core.errors import InputError
from calibtui._core.messages import Message, OnStream, Reply, Request, Token, Usage
from calibtui._core.parsing.reasoning import ThinkSplitter
from calibtui._core.text import one_line
from calibtui._providers.base import ProviderError
from calibtui._providers.catalog import key_variables
from calibtui._providers.dialect import build_body
from calibtui._providers.json_values import Json, clean
from calibtui._providers.worst_case import TokenBounds

WORKER = [sys.executable, "-P", "-m", "calibtui._providers.local.worker"]
_LONGEST_LINE = 2**24

_loaded: dict[str, "LocalProvider"] = {}


class LocalProvider:
    endpoint = ""

    def __init__(self, model: str) -> None:
        self._model = model
        self._worker: asyncio.subprocess.Process | None = None
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115, it lasts until `close`
        self._turn = asyncio.Lock()
        self._asked = 0
        self._facts: Json = {}
        self._users = 1
        self._bounds = TokenBounds()

    @classmethod
    async def open(cls, model: str, wait_on: Waiter) -> "LocalProvider":
        """Load a model, or share the provider that has it loaded already, since it is large."""
        if model in _loaded:
            _loaded[model]._users += 1
            return _loaded[model]
        provider = cls(model)
        try:
            await wait_on(f"local/{model}", provider.start)
        except BaseException:
            await provider.close()
            raise
        _loaded[model] = provider
        return provider

    async def start(self, on_progress: OnProgress) -> None:
        """Download the model if need be, and load it."""
        keys = key_variables()
        variables = {name: value for name, value in os.environ.items() if name not in keys}
        self._worker = await asyncio.create_subprocess_exec(
            *WORKER,
            self._model,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=self._errors,
            env=variables,
            limit=_LONGEST_LINE,
            start_new_session=True,  # Ctrl-C is for us to handle
        )
        try:
            on_progress("Starting transformers…")
            while "ready" not in (event := await self._next_event()):
                if "error" in event:
                    raise InputError(event["error"], event["hint"])
                on_progress(*event["progress"])
            self._facts = event["ready"]
        except BaseException:
            await self._stop()
            raise

    async def complete(self, request: Request, on_stream: OnStream) -> Reply:
        limit = request.max_tokens or self._facts["context"]
        async with (
            self._turn,
            self._bounds.billed(request, limit, lambda _: 0.0, on_stream) as bill,
        ):
            try:
                bill.reply = await self._complete(request, bill.stream)
            except ProviderError as error:
                bill.refused = error.fault == "context"
                raise
        return bill.reply

    async def _complete(self, request: Request, on_stream: OnStream) -> Reply:
        if self._worker is None:  # it died, and this is a retry
            await self.start(unwatched)
        sent, not_applied = self._settings(request)
        self._asked += 1
        self._send({"id": self._asked, "body": build_body(request, sent)})
        split = ThinkSplitter()
        try:
            while "stop" not in (event := await self._next_of(self._asked)):
                for fragment in split.feed(clean(event["text"])):
                    on_stream(fragment)
        except BaseException:
            self._send({"cancel": self._asked})
            raise
        for fragment in split.flush():
            on_stream(fragment)
        if request.reasoning == "off" and split.reasoning.strip():
            not_applied["reasoning"] = "the model reasoned although asked not to"
        can_reason = self._facts["reasons"] and request.reasoning != "off"
        return Reply(
            Message("assistant", split.text, split.reasoning.strip()),
            event["stop"],
            Usage(*event["usage"]),
            cost=0.0,
            model=self._facts["model"],
            reasoning_off=not (can_reason or split.reasoning.strip()),
            constrained="choices" in sent["settings"] and event["stop"] == "end",
            not_applied=not_applied,
            sent=sent,
            logprobs=tuple(
                Token(text, logprob, tuple(map(tuple, top)))
                for text, logprob, top in event["logprobs"]
            ),
        )

    async def close(self) -> None:
        self._users -= 1
        if not self._users:
            if _loaded.get(self._model) is self:
                del _loaded[self._model]
            await self._stop()
            self._errors.close()

    def _settings(self, request: Request) -> tuple[Json, dict[str, str]]:
        settings: Json = {"max_tokens": request.max_tokens or self._facts["context"]}
        for name in ("temperature", "top_p", "seed"):
            if (value := getattr(request, name)) is not None:
                settings[name] = value
        not_applied = {}
        if request.reasoning not in ("default", "off"):
            has_no = "levels of it, so it is only on" if self._facts["reasons"] else "switch for it"
            not_applied["reasoning"] = f"the model has no {has_no}"
        if request.reasoning != "default":
            settings["enable_thinking"] = request.reasoning != "off"
        if request.schema is not None:
            if choices := texts_fitting(request.schema):
                settings |= {"choices": choices, "enable_thinking": False}
            else:
                not_applied["schema"] = "only a short list of replies can be enforced"
        if request.logprobs:
            settings["logprobs"] = True
        sent = {"dialect": "chat", "participant": f"local/{self._model}", "settings": settings}
        if not self._facts["system"]:
            sent["workarounds"] = ["system_as_user"]
            not_applied["system"] = "sent as part of the first message"
        return sent, not_applied

    def _send(self, order: Json) -> None:
        if self._worker and self._worker.stdin:
            self._worker.stdin.write(json.dumps(order).encode() + b"\n")

    async def _next_of(self, request_id: int) -> Json:
        while (event := await self._next_event()).get("id") != request_id:
            pass  # the tail of a reply that was cancelled
        if "error" in event:
            raise ProviderError(event["fault"], event["error"], event["hint"])
        return event

    async def _next_event(self) -> Json:
        assert self._worker is not None and self._worker.stdout is not None
        if (line := await self._worker.stdout.readline()).endswith(b"\n"):
            event: Json = json.loads(line)
            return event
        status = await self._worker.wait()
        self._worker = None
        self._errors.seek(0)
        last_words = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        why = one_line(last_words, 200) if status > 0 else f"signal {-status}"
        raise ProviderError(
            "unreachable",
            f"The process that runs {self._model} ended ({why})",
            "If memory ran out, use a smaller model. Otherwise try again.",
        )

    async def _stop(self) -> None:
        if worker := self._worker:
            self._worker = None
            with suppress(ProcessLookupError):
                worker.kill()
            await worker.wait()


_MOST = 1000


def texts_fitting(schema: Json) -> list[str]:
    """List every JSON text that fits a schema, or none if there are too many."""
    values = {name: _values(part) for name, part in schema.get("properties", {}).items()}
    if not values or math.prod(map(len, values.values())) > _MOST:
        return []
    return [json.dumps(dict(zip(values, row, strict=True))) for row in product(*values.values())]


def _values(part: Json) -> Sequence[object]:
    if "enum" in part:
        return list(part["enum"])
    if part.get("type") == "integer" and {"minimum", "maximum"} <= part.keys():
        return range(part["minimum"], part["maximum"] + 1)
    return ()
