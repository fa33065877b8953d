"""A scripted loopback server that speaks Anthropic Messages, OpenAI Responses and Chat.

    from support.server import Server, Turn

    script = [
        "80%",  # short for Turn("80%")
        Turn("Let me look.", reasoning="Hm.", calls=[("read_file", {"path": "a.py"})]),
        Turn(status=429, error="Slow down", headers={"Retry-After": "1"}),
        Turn(tokens=[{"Yes": 0.6, "No": 0.2}, {".": 0.9}]),  # "Yes.", with log-probabilities
        Turn("def f(", stop="length"),
        Turn("Half a rep", hang=True),  # until the client leaves or the server stops
    ]
    with Server(script) as server:  # or Server(lambda body: Turn(last_text(body)))
        provider = await connect("compat/scripted", base_url=server.url)
        ...
        server.bodies  # the JSON of each POST; server.headers has their headers
        server.stop(); server.start()  # down, then up again on the same port

`rules` makes it refuse and alter things as a real service does: see `support.services`.
The same `url` serves all three APIs; anthropic/ and openai/ need their key variable set to
anything. A list that runs out answers HTTP 400. Set CALIBTUI_RETRY_WAIT=0 for instant retries.
"""

import json
import math
import select
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from calibtui._providers import trust


@dataclass
class Turn:
    text: str = ""
    reasoning: str = ""
    calls: Sequence[tuple[str, dict | str]] = ()  # names, and arguments as an object or raw text
    stop: str | None = "end"  # end, length, refusal, or None to close the stream unfinished
    usage: tuple[int, int] | None = (100, 20)  # tokens in and out
    status: int = 200
    error: str | dict = ""  # with status 200 it comes in mid-stream, after the content
    headers: dict[str, str] = field(default_factory=dict)
    raw: bytes | Sequence[bytes] | None = None  # the whole body, or the pieces to write it in
    hang: bool = False  # send the content, then nothing more
    pings: bool = False  # while it hangs, keep the connection alive as a gateway does
    hidden: bool = False  # only the signature of the reasoning is sent
    cached: int = 0  # of the tokens in
    delay: float = 0.0  # seconds between events
    # In place of text: each token's alternatives with their probabilities, the chosen one first.
    # Log-probabilities are sent only to a request that asks for them.
    tokens: Sequence[dict[str, float]] = ()
    used: dict[str, float] = field(default_factory=dict)  # settings that Responses reports

    def __post_init__(self):
        self.text = self.text or "".join(next(iter(token)) for token in self.tokens)


def sse(*events):
    """Events as the bytes of a stream, named after their type where they have one."""
    return b"".join(
        (f"event: {e['type']}\n" if "type" in e else "").encode()
        + f"data: {json.dumps(e)}\n\n".encode()
        for e in events
    )


def chunk(finish=None, **delta):
    """One Chat Completions event."""
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def last_text(body):
    """The text of a request's last message, in any of the three APIs."""
    last = (body.get("messages") or body["input"])[-1]
    content = last.get("content") or last.get("output") or ""
    if isinstance(content, str):
        return content
    return "\n\n".join(block.get("text") or block.get("content", "") for block in content)


class Server:
    def __init__(self, script=(), *, models=("scripted",), pages=None, rules=None, path="/v1"):
        """`pages` maps further GET paths, such as "/props", to their JSON."""
        self.rules, self.path = rules, path
        self.script = script if callable(script) else list(script)
        listed = [{"id": model} if isinstance(model, str) else model for model in models]
        self.pages = {"/v1/models": {"object": "list", "data": listed}, **(pages or {})}
        self.bodies, self.headers, self.paths, self.gets = [], [], [], []
        self.clients = []  # the address that each POST came from
        self.hanging = threading.Event()  # a hanging turn has sent its content
        self.client_left = threading.Event()  # and the client has closed that connection
        self.port = 0
        self._lock = threading.Lock()
        self._http = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}{self.path}"

    def start(self):
        self._http = http = _Http(("127.0.0.1", self.port), _Handler)
        http.owner, http.stopped, http.connections = self, threading.Event(), set()
        self.port = http.server_address[1]
        trust.note_typed(self.url)  # as if given with --base-url, so that it may be sent a key
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def stop(self):
        """Refuse new connections and cut those that are open."""
        http, self._http = self._http, None
        if http:
            http.shutdown()
            http.server_close()
            http.stopped.set()
            for connection in list(http.connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def _next(self, path, headers, body):
        with self._lock:
            self.paths.append(path)
            self.headers.append(heard := {name.lower(): value for name, value in headers.items()})
            self.bodies.append(body)
            number = len(self.bodies)

        def answer():
            if callable(self.script):
                turn = self.script(body)
            else:
                with self._lock:
                    ran_out = Turn(status=400, error="The script has run out")
                    turn = self.script.pop(0) if self.script else ran_out
            return Turn(turn) if isinstance(turn, str) else turn

        return (self.rules(body, heard, answer) if self.rules else answer()), number


class _Http(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):
            super().handle()
        self.server.connections.discard(self.connection)

    def do_GET(self):
        owner, path = self.server.owner, urlsplit(self.path).path
        owner.gets.append(path)
        page = owner.pages.get(path)
        self._json(404 if page is None else 200, page or {"error": {"message": "Not Found"}})

    def do_POST(self):
        size = int(self.headers["Content-Length"])
        if len(sent := self.rfile.read(size)) < size:  # the client was killed
            return
        body = json.loads(sent)
        speak = _DIALECTS.get(urlsplit(self.path).path.removeprefix(self.server.owner.path))
        if speak is None:
            self._json(404, {"error": {"message": "Not Found"}})
            return
        self.server.owner.clients.append(self.client_address)
        turn, number = self.server.owner._next(self.path, self.headers, body)
        error = turn.error if isinstance(turn.error, dict) else {"message": turn.error}
        if turn.raw is not None:
            pieces = [turn.raw] if isinstance(turn.raw, bytes) else turn.raw
        elif turn.status != 200:
            self._json(turn.status, {"type": "error", "error": error}, turn.headers)
            return
        elif not body.get("stream"):
            self._json(200, _WHOLE[speak](turn, body["model"], number))
            return
        else:
            if not body.get("top_logprobs"):
                turn = replace(turn, tokens=())
            content, ending = speak(turn, body["model"], number)
            pieces = [sse(event) for event in content]
            if turn.error:
                pieces.append(sse({"type": "error", "error": error}))
            elif turn.stop and not turn.hang:
                pieces += [sse(event) for event in ending]
                pieces += [b"data: [DONE]\n\n"] if speak is _chat else []
        self._begin(turn.status, {"Content-Type": "text/event-stream", **turn.headers})
        for piece in pieces:
            if self.server.stopped.wait(turn.delay):
                return
            self.wfile.write(piece)
        if turn.hang:
            self.server.owner.hanging.set()
            while not select.select([self.connection], [], [], 0.01 if turn.pings else None)[0]:
                with suppress(ConnectionError):
                    self.wfile.write(b": keep-alive\n\n" + sse(_PINGS[speak]))
            if not self.server.stopped.is_set():
                self.server.owner.client_left.set()

    def _begin(self, status, headers):
        self.protocol_version = "HTTP/1.1" if "Connection" in headers else "HTTP/1.0"
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _json(self, status, value, headers=None):
        self._begin(status, {"Content-Type": "application/json", **(headers or {})})
        self.wfile.write(json.dumps(value).encode())


def _pieces(text):
    size = max(4, len(text) // 40)
    return [text[start : start + size] for start in range(0, len(text), size)]


def _logprobs(turn):
    tops = [[{"token": t, "logprob": math.log(p)} for t, p in top.items()] for top in turn.tokens]
    return [{**top[0], "top_logprobs": top} for top in tops]


def _calls(turn, number):
    return [
        (f"call_{number}_{i}", name, given if isinstance(given, str) else json.dumps(given))
        for i, (name, given) in enumerate(turn.calls)
    ]


def _usage(turn, *names):
    return dict(zip(names, turn.usage, strict=True)) if turn.usage else {}


def _chat(turn, model, number):
    events = [{**chunk(role="assistant"), "model": model}]
    if turn.hidden:
        events.append(chunk(reasoning_details=[{"type": "reasoning.encrypted", "data": "sealed"}]))
    else:
        events += [chunk(reasoning_content=piece) for piece in _pieces(turn.reasoning)]
    for entry in _logprobs(turn):
        events.append(chunk(content=entry["token"]))
        events[-1]["choices"][0]["logprobs"] = {"content": [entry]}
    if not turn.tokens:
        events += [chunk(content=piece) for piece in _pieces(turn.text)]
    for index, (call_id, name, arguments) in enumerate(_calls(turn, number)):
        first = {"index": index, "id": call_id, "type": "function", "function": {"name": name}}
        rest = [{"index": index, "function": {"arguments": p}} for p in _pieces(arguments)]
        events += [chunk(tool_calls=[piece]) for piece in (first, *rest)]
    natural = "tool_calls" if turn.calls else "stop"
    reason = {"end": natural, "refusal": "content_filter"}.get(turn.stop, turn.stop)
    usage = _usage(turn, "prompt_tokens", "completion_tokens")
    if turn.cached:
        usage["prompt_tokens_details"] = {"cached_tokens": turn.cached}
    return events, [chunk(reason), {"choices": [], "usage": usage or None}]


def _messages(turn, model, number):
    blocks = []
    if turn.reasoning:
        deltas = [{"type": "thinking_delta", "thinking": p} for p in _pieces(turn.reasoning)]
        deltas = [] if turn.hidden else deltas
        deltas.append({"type": "signature_delta", "signature": f"signed-{number}"})
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    if turn.text:
        deltas = [{"type": "text_delta", "text": p} for p in _pieces(turn.text)]
        blocks.append(({"type": "text", "text": ""}, deltas))
    for call_id, name, arguments in _calls(turn, number):
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in _pieces(arguments)]
        blocks.append(({"type": "tool_use", "id": call_id, "name": name, "input": {}}, deltas))
    usage = _usage(turn, "input_tokens", "output_tokens")
    if turn.cached:
        usage["input_tokens"] -= turn.cached
        usage["cache_read_input_tokens"] = turn.cached
    message = {"id": f"msg_{number}", "role": "assistant", "model": model, "usage": usage}
    message |= {"type": "message", "content": [], "stop_reason": None}
    events = [{"type": "message_start", "message": message}]
    for index, (block, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    natural = "tool_use" if turn.calls else "end_turn"
    reason = {"end": natural, "length": "max_tokens"}.get(turn.stop, turn.stop)
    stop = {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    return events, [stop, {"type": "message_stop"}]


def _responses(turn, model, number):
    items = []
    if turn.reasoning:
        shown = "" if turn.hidden else turn.reasoning
        summary = [{"type": "summary_text", "text": shown}]
        item = {"type": "reasoning", "summary": summary, "encrypted_content": f"sealed-{number}"}
        items.append((item, "reasoning_summary_text", shown))
    if turn.text:
        content = [{"type": "output_text", "text": turn.text, "annotations": []}]
        item = {"type": "message", "role": "assistant", "content": content}
        items.append((item, "output_text", turn.text))
    for call_id, name, arguments in _calls(turn, number):
        item = {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}
        item["status"] = "completed"
        if "/" in name:
            item["namespace"], item["name"] = name.split("/")
        if name == "exec":  # a custom tool, which takes free text
            item = {
                "type": "custom_tool_call",
                "call_id": call_id,
                "name": name,
                "input": arguments,
            }
        items.append((item, "function_call_arguments", item.get("arguments", "")))
    identity = {"id": f"resp_{number}", "created_at": 1, "model": model}
    events = [{"type": "response.created", "response": identity}]
    for index, (item, kind, text) in enumerate(items):
        item["id"], place = f"item_{number}_{index}", {"output_index": index}
        place |= {"summary_index": 0} if item["type"] == "reasoning" else {}
        begun = {key: item[key] for key in ("type", "id", "call_id", "name", "role") if key in item}
        begun |= {name: [] for name in ("content", "summary") if name in item}
        begun |= {name: "" for name in ("arguments", "input") if name in item}
        events.append({"type": "response.output_item.added", "item": begun, **place})
        delta = {"type": f"response.{kind}.delta", "item_id": item["id"], **place}
        if kind == "output_text" and turn.tokens:
            events += [{**delta, "delta": e["token"], "logprobs": [e]} for e in _logprobs(turn)]
        else:
            events += [{**delta, "delta": piece} for piece in _pieces(text)]
        events.append({"type": "response.output_item.done", "item": item, **place})
    reason = {"length": "max_output_tokens", "refusal": "content_filter"}.get(turn.stop)
    response = {
        **identity,
        "output": [item for item, _, _ in items],
        "usage": _usage(turn, "input_tokens", "output_tokens") or None,
        "incomplete_details": reason and {"reason": reason},
        **turn.used,
    }
    if turn.usage:
        response["usage"]["total_tokens"] = sum(turn.usage)
    if turn.cached:
        response["usage"]["input_tokens_details"] = {"cached_tokens": turn.cached}
    kind = "response.incomplete" if reason else "response.completed"
    return events, [{"type": kind, "response": response}]


def _whole_chat(turn, model, number):
    _, (stop, counted) = _chat(turn, model, number)
    calls = [
        {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for call_id, name, arguments in _calls(turn, number)
    ]
    message = {"role": "assistant", "content": turn.text, "tool_calls": calls or None}
    choice = {"index": 0, "message": message, "finish_reason": stop["choices"][0]["finish_reason"]}
    return counted | {"id": f"chat_{number}", "model": model, "choices": [choice]}


def _whole_message(turn, model, number):
    (start, *_), (stop, _) = _messages(turn, model, number)
    thinking = {"type": "thinking", "thinking": turn.reasoning, "signature": f"signed-{number}"}
    content = [thinking] * bool(turn.reasoning) + [{"type": "text", "text": turn.text}]
    content += [
        {"type": "tool_use", "id": call_id, "name": name, "input": json.loads(arguments)}
        for call_id, name, arguments in _calls(turn, number)
    ]
    return start["message"] | stop["delta"] | {"content": content}


def _whole_response(turn, model, number):
    return _responses(turn, model, number)[1][0]["response"]


_WHOLE = {_chat: _whole_chat, _messages: _whole_message, _responses: _whole_response}
_PINGS = {_chat: chunk(content=""), _messages: {"type": "ping"}, _responses: {"type": "keepalive"}}
_DIALECTS = {"/chat/completions": _chat, "/messages": _messages, "/responses": _responses}
