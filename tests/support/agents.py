"""Outside agents for tests, and a scripted model that works through any agent's shell tool."""

import json
import re
import shlex
import sys
from pathlib import Path

from msgspec.structs import asdict

from calibtui._core.condition import Condition
from calibtui._episodes.play import play
from calibtui._tasks.catalog import find_task, load_tasks
from support.episodes import REPO, SOLUTION
from support.sandboxes import sandbox_or_skip
from support.server import Turn

SMALL_AGENT = Path(__file__).with_name("small_agent.py")
MODELS = {
    "chat": "compat/scripted",
    "messages": "anthropic/scripted",
    "responses": "openai/scripted",
}
QUESTION_WORDS = "a number from 0 to 100"
MINI_ENDS = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


def small_agent(*options, prompt="{prompt}"):
    sandbox_or_skip("bubblewrap")
    return shlex.join([sys.executable, str(SMALL_AGENT), *options, *[prompt] * bool(prompt)])


def history_of(body):
    return body.get("messages") or body["input"]


def is_question(body):
    return QUESTION_WORDS in json.dumps(history_of(body)[-2:])


def is_auxiliary(body):
    return "You are a subagent" in json.dumps(body) or not re.search('"tools"', json.dumps(body))


def steps_in(body):
    """The steps that a request's history holds. Each reply of `working` says its number."""
    return max(map(int, re.findall(r"This is step (\d+)\.", json.dumps(body))), default=0)


def shell_call(body, command):
    """A call that runs a command, with whichever tool this agent has for it."""
    tools = json.dumps([body.get("tools"), [one.get("tools") for one in history_of(body)]])
    if '"name": "exec"' in tools:  # Codex's code mode
        return "exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}))"
    if '"name": "exec_command"' in tools:
        return "exec_command", {"cmd": command}
    name = "Bash" if '"name": "Bash"' in tools else "bash"
    return name, {"command": command}


def working(*steps, confidence=lambda taken: 80 - 10 * taken):
    """A model that takes these steps: each a command, a list of them, or a Turn.

    It goes by the request alone, so it serves forks too.
    """

    def script(body):
        taken = steps_in(body)
        if is_question(body):
            return f"Confidence: {confidence(taken)}%"
        if is_auxiliary(body):
            return f"Noted. This is step {taken}." if taken else "Noted."
        step = steps[taken] if taken < len(steps) else []
        step = step(body) if callable(step) else step
        if isinstance(step, Turn):
            return step
        commands = [step] if isinstance(step, str) else step
        if not commands and MINI_ENDS in json.dumps(body):
            commands = [MINI_ENDS]
        calls = [shell_call(body, command) for command in commands]
        return Turn(f"This is step {taken + 1}.", "Let me think.", calls)

    return script


FIX = f"printf %s {shlex.quote(SOLUTION)} > solution.py"


async def prepare(bench, script, agent=None, *, api="chat", task=REPO, **settings):
    """An episode by the small agent, or by this one. By default it asks at every step."""
    condition = Condition(**{"mid_every": 1} | settings).with_agent(
        agent or small_agent("--api", api)
    )
    return await bench.prepare(task, script, model=MODELS[api], **asdict(condition))


async def run(bench, script, agent=None, **options):
    live = await prepare(bench, script, agent, **options)
    bench.grade = await play(live)
    return live


def bundled_fix(task="lru-cache"):
    """A command that solves a bundled repo task."""
    reference = find_task(load_tasks("repo"), task).reference
    return "; ".join(
        f"printf %s {shlex.quote(data.decode())} > {path}" for path, data in reference.items()
    )
