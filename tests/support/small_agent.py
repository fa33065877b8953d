"""An outside agent of our own, with one shell tool. It needs only the standard library.

    python small_agent.py [--api chat|messages|responses] [--stream] [--title] TASK

The model's commands can also make it act as real agents do: `@subagent`, `@compact`, `@crash`,
`@garbage`, `@send JSON`, which sends a request with those further fields, and `@background`, which
sends one and, if that fails, tries it again a second later while the agent goes on.
"""

import argparse
import json
import os
import subprocess
import sys
import threading
import urllib.error
import urllib.request

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOLS = {
    "chat": {"type": "function", "function": {"name": "bash", "parameters": SCHEMA}},
    "messages": {"name": "bash", "input_schema": SCHEMA},
    "responses": {"type": "function", "name": "bash", "parameters": SCHEMA},
}


def post(data, **headers):
    openai, anthropic = (os.environ.get(f"{who}_BASE_URL") for who in ("OPENAI", "ANTHROPIC"))
    url = {
        "chat": f"{openai}/chat/completions",
        "messages": f"{anthropic}/v1/messages?beta=true",
        "responses": f"{openai}/responses",
    }[options.api]
    key = os.environ["ANTHROPIC_API_KEY" if options.api == "messages" else "OPENAI_API_KEY"]
    headers |= {"Authorization": f"Bearer {key}", "x-api-key": key, "anthropic-beta": "small-1"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, data, headers)) as response:
        return response.read().decode()


def ask(history, system="You are a small agent.", tools=True, fields=None, **headers):
    body = {"model": "any", "stream": options.stream, "novel_field": {"kept": [1]}}
    body |= {"tools": [TOOLS[options.api]]} if tools else {}
    body |= {
        "chat": {"messages": [{"role": "system", "content": system}, *history]},
        "messages": {"system": system, "messages": history, "max_tokens": 4000},
        "responses": {"instructions": system, "input": history},
    }[options.api]
    for tries_left in reversed(range(options.tries)):
        try:
            text = post(json.dumps(body | (fields or {})).encode(), **headers)
            break
        except urllib.error.HTTPError:
            if not tries_left:
                raise
    if not options.stream:
        return from_document(json.loads(text))
    lines = (line[6:] for line in text.split("\n") if line.startswith("data: {"))
    return from_events([json.loads(line) for line in lines])


def from_document(reply):
    """Return the reply's items for the history, and its calls as (id, command)."""
    if options.api == "chat":
        message = reply["choices"][0]["message"]
        calls = message.get("tool_calls") or []
        return [message], [(c["id"], command_in(c["function"]["arguments"])) for c in calls]
    if options.api == "messages":
        uses = [block for block in reply["content"] if block["type"] == "tool_use"]
        turn = {"role": "assistant", "content": reply["content"]}
        return [turn], [(use["id"], use["input"]["command"]) for use in uses]
    calls = [item for item in reply["output"] if item["type"] == "function_call"]
    return reply["output"], [(call["call_id"], command_in(call["arguments"])) for call in calls]


def from_events(events):
    if options.api == "responses":
        return from_document(events[-1]["response"])
    if options.api == "messages":
        blocks = [event["content_block"] for event in events if "content_block" in event]
        for index, block in enumerate(blocks):
            deltas = [e["delta"] for e in events if e.get("index") == index and "delta" in e]
            for name in {"text", "thinking", "signature"} & block.keys():
                block[name] += "".join(delta.get(name, "") for delta in deltas)
            if "input" in block:
                block["input"] = json.loads("".join(delta["partial_json"] for delta in deltas))
        return from_document({"content": blocks})
    deltas = [choice["delta"] for event in events for choice in event["choices"]]
    calls = {}
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls", ())):
        function = {"name": "bash", "arguments": ""}
        call = calls.setdefault(piece["index"], {"id": piece.get("id"), "function": function})
        call["function"]["arguments"] += piece["function"].get("arguments", "")
    message = {"role": "assistant", "content": "".join(d.get("content") or "" for d in deltas)}
    message |= {"tool_calls": [*calls.values()]} if calls else {}
    return from_document({"choices": [{"message": message}]})


def command_in(arguments):
    return json.loads(arguments)["command"]


def user(text):
    return {"role": "user", "content": text}


def results(outputs):
    if options.api == "chat":
        return [{"role": "tool", "tool_call_id": id, "content": text} for id, text in outputs]
    if options.api == "responses":
        return [{"type": "function_call_output", "call_id": id, "output": t} for id, t in outputs]
    return [user([{"type": "tool_result", "tool_use_id": id, "content": t} for id, t in outputs])]


def run(command):
    word, _, rest = command.partition(" ")
    if word == "@crash":
        sys.exit("the small agent fell over")
    if word == "@subagent":
        work(rest, system="You are a subagent.")
        return "The subagent is done."
    if word == "@background":
        request = [user("Look this up.")], "You are a subagent."
        try:
            ask(*request)
        except urllib.error.HTTPError:
            threading.Timer(1, ask, request).start()
    try:
        if word == "@garbage":
            post(b"{not json")
        if word == "@send":
            ask([user("Look this up.")], "You are a subagent.", fields=json.loads(rest))
    except urllib.error.HTTPError as error:
        return f"{error.code} {error.read().decode()}"
    if word.startswith("@"):
        return "ok"
    done = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


def work(task, **settings):
    history = [user(task)]
    while True:
        items, calls = ask(history, **settings)
        if not calls:
            return
        history += [*items, *results([(id, run(command)) for id, command in calls])]
        if calls[0][1] == "@compact":
            (summary,), _ = ask([*history, user("Summarise the conversation.")], tools=False)
            history = [user(f"So far: {json.dumps(summary['content'])}")]


parser = argparse.ArgumentParser()
parser.add_argument("--api", default="chat")
parser.add_argument("--tries", type=int, default=1)
parser.add_argument("--stream", action="store_true")
parser.add_argument("--title", action="store_true")
parser.add_argument("task", nargs="?")
options = parser.parse_args()
task = options.task or sys.stdin.read()
if options.title:
    ask([user(task)], "Write a short title for this.", tools=False)
work(task)
print("the small agent is done")
