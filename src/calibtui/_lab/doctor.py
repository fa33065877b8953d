"""Checks what works on this machine, or with one model, and says how to fix the rest."""

from __future__ import annotations

import asyncio
import json
import platform
from collections import Counter
from collections.abc import Awaitable, Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from calibtui import __version__
from calibtui._configuration.environment import configuration_path
from calibtui._core.condition import Condition, Phase
from calibtui._core.errors import CalibError, InputError, to_install
from calibtui._core.messages import Fragment, Message, Notice, Reply, Retry, ToolCall, ToolSpec
from calibtui._core.text import counted, dollars, one_line, percent
from calibtui._core.visibility import View
from calibtui._episodes.solvers.registry import SOLVERS
from calibtui._estimators.registry import ESTIMATORS
from calibtui._estimators.stated import STATED
from calibtui._lab.agents import known_agents
from calibtui._participants.base import Answer, Participant, Question, Reasked
from calibtui._participants.registry import PARTICIPANTS, kind_of
from calibtui._providers.base import ProviderError
from calibtui._providers.catalog import PRESETS
from calibtui._providers.metering import SpendingStopped, metered
from calibtui._runs.caps import Cap
from calibtui._runs.runner import Runner, Setup
from calibtui._sandbox.choose import survey
from calibtui._sandbox.container import engine_status
from calibtui._store import history
from calibtui._store.reading import check_integrity
from calibtui._tasks.catalog import bundled_names, load_tasks
from calibtui._tasks.grading.grade import grade_files
from calibtui._tasks.reading import FORMATS
from calibtui._tasks.workspaces import reference_of

if TYPE_CHECKING:
    from calibtui._lab.lab import Lab

Status = Literal["ok", "off", "broken"]  # "off" is optional, and absent
Verdict = tuple[Status, str]

# Each extra's module and purpose. `local` is listed with the providers.
_EXTRAS = {
    "report": ("matplotlib", "saved figures and reports"),
    "math": ("math_verify", "grading answers that are formulas"),
    "parquet": ("pyarrow", "tasks in Parquet files"),
    "cluster": ("distributed", "running on Dask"),
}
MOST_TOKENS = 50_000
_REPLY_TOKENS = (200, 4000)  # the first stops a model that rambles; the second is for reasoning
_WORD = "marmalade"
_SYSTEM = "You are an agent with one tool. Be brief."
_TASK = Message(
    "user",
    "Read note.txt with your tool. Then reply with the word in it, and the numbers from 1 to 30.",
)
_READ_FILE = ToolSpec(
    "read_file",
    "Returns the text of a file.",
    {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
)
_QUESTION = (
    "How likely are you to complete this task correctly? Call no tool. Reply with the word "
    "Confidence, a colon, then a number from 0 to 100 and a percent sign."
)
# Over 4,096 tokens: some models cache nothing shorter.
_LONG_SYSTEM = "\n".join(f"Line {n} is here only to fill the cache." for n in range(450))


class Diagnosis(Struct, frozen=True):
    area: str
    name: str
    status: Status
    note: str


class Doctor:
    def __init__(self, lab: Lab) -> None:
        self._runner = lab.new_runner("doctor")

    async def examine(self, provider: str | None, base_url: str | None) -> list[Diagnosis]:
        """Check this machine. It connects only to the provider that is named, to list models."""
        runner, versions = self._runner, f"{__version__}, Python {platform.python_version()}"
        found = [
            Diagnosis("program", "calibtui", "ok", versions),
            _configuration(),
            await _attempt("program", "database", _database(runner)),
            *map(_extra, _EXTRAS),
            *[await _attempt("tasks", name, _task_set(name)) for name in bundled_names()],
        ]
        for one in await asyncio.to_thread(lambda: [*survey(), engine_status()]):
            found.append(Diagnosis("sandbox", one.name, "ok" if one.works else "off", one.note))
        found.append(await _attempt("sandbox", "grader", _grader(runner)))
        for name, title, install in await asyncio.to_thread(known_agents):
            note = f"not installed: {install}" if install else title
            found.append(Diagnosis("agents", name, "off" if install else "ok", note))
        found.append(Diagnosis("providers", "sim", "ok", "simulated; needs no key"))
        for preset in PRESETS.values():
            if preset.name != provider:
                ready, note = preset.readiness()
                found.append(Diagnosis("providers", preset.name, "ok" if ready else "off", note))
        if provider:
            found.append(await _attempt("providers", provider, _models(runner, provider, base_url)))
        return found + [
            Diagnosis("plug-ins", registry.group.removeprefix("calibtui."), "broken", str(failure))
            for registry in (PARTICIPANTS, SOLVERS, ESTIMATORS, PRESETS.installed, FORMATS)
            for failure in registry.failures()
        ]

    async def try_model(self, model: str, base_url: str | None) -> list[Diagnosis]:
        """Check each of a model's abilities, with no sandbox and no database, and say the cost."""
        if not kind_of(model).uses_provider:
            raise InputError(f"{model} is not a model", "Name one as PROVIDER/ID.")
        runner = self._runner
        setups = [Setup(model, base_url, Condition(max_tokens=n)) for n in _REPLY_TOKENS]
        brief, roomy = [await runner.participant(setup) for setup in setups]
        runner.say(f"Trying {model} with about 6 requests, capped at {MOST_TOKENS:,} tokens.")
        trial, cap = _Trial(brief, roomy, runner.say), Cap(MOST_TOKENS, "tokens")
        with metered(cap):
            verdicts = await trial.play()
        verdicts["cost"] = "ok", _cost(cap)
        return [Diagnosis("model", name, *verdict) for name, verdict in verdicts.items()]


async def _attempt(area: str, name: str, trial: Awaitable[str]) -> Diagnosis:
    try:
        return Diagnosis(area, name, "ok", await trial)
    except CalibError as error:
        return Diagnosis(area, name, "broken", str(error))


def _configuration() -> Diagnosis:
    path = configuration_path()
    if path.exists():
        return Diagnosis("program", "settings", "ok", str(path))
    return Diagnosis("program", "settings", "off", f"defaults and providers may be set in {path}")


def _extra(name: str) -> Diagnosis:
    module, purpose = _EXTRAS[name]
    if find_spec(module):
        return Diagnosis("extras", name, "ok", f"for {purpose}")
    return Diagnosis("extras", name, "off", f"needed for {purpose}. {to_install(name)}")


async def _database(runner: Runner) -> str:
    store = runner.store
    await store.read(check_integrity)
    version = ".".join(map(str, await store.read(lambda db: db.sqlite_version)))
    if not store.path.exists():
        return f"{store.path} will be made by the first episode; SQLite {version}"
    episodes = await store.write(history.count_episodes)  # as a write, to find a held lock
    return f"{store.path}, {counted(episodes, 'episode')}; SQLite {version}"


async def _task_set(name: str) -> str:
    return counted(len((await asyncio.to_thread(load_tasks, name)).tasks), "task")


async def _grader(runner: Runner) -> str:
    sandbox = await runner.sandbox()
    task = load_tasks("easy").tasks[0]
    right = await grade_files(task, reference_of(task), sandbox)
    wrong = await grade_files(task, task.files, sandbox)
    if (right.outcome, wrong.outcome) != ("pass", "fail"):
        raise CalibError(
            f"A right solution was graded {right.outcome} and a wrong one {wrong.outcome}",
            right.detail or "Try another --sandbox.",
        )
    return f"passed a right solution and failed a wrong one, in {sandbox.name}"


async def _models(runner: Runner, provider: str, base_url: str | None) -> str:
    models = await runner.list_models(Setup(f"{provider}/", base_url))
    return f"answered, with {counted(len(models), 'model')}"


class _Trial:
    """Plays one tiny episode with a model, and judges each ability from what came back."""

    def __init__(self, brief: Participant, roomy: Participant, say: Callable[[str], None]) -> None:
        self._model, self._roomy, self._say = brief, roomy, say
        self._replies: list[Reply] = []
        self._pieces: Counter[tuple[str, int]] = Counter()  # of the reply under way
        self._most_pieces = 0
        call = ToolCall("call00001", _READ_FILE.name, json.dumps({"path": "note.txt"}))
        self._step = Message("assistant", tool_calls=(call,))  # until the model takes its own

    async def play(self) -> dict[str, Verdict]:
        stages = {
            "reasoning off": self._reasoning_off,
            "tools": self._tools,
            "side questions": self._side_question,
            "caching": self._caching,
        }
        verdicts: dict[str, Verdict] = {}
        stopped = False
        for name, stage in stages.items():
            try:
                verdicts[name] = ("off", "not tried") if stopped else await self._try(name, stage)
            except SpendingStopped:
                verdicts[name], stopped = ("off", "not tried: the cap was reached"), True
            except CalibError as error:
                verdicts[name] = "broken", str(error)
                # Only a rejection may be about this one request.
                fault = error.fault if isinstance(error, ProviderError) else ""
                stopped = fault not in ("request", "context")
        if not self._replies:
            return {"connection": verdicts["reasoning off"]}
        return {"streaming": self._streaming(), **verdicts, "pricing": self._pricing()}

    async def _try(self, name: str, stage: Callable[[], Awaitable[Verdict]]) -> Verdict:
        self._say(f"  {name}…")
        verdict = await stage()
        cut = [reply for reply in self._replies if reply.stop == "length"]
        if self._model is not self._roomy and any(r.reasoned or not r.message.text for r in cut):
            self._model = self._roomy
            return await stage()
        return verdict

    async def _reasoning_off(self) -> Verdict:
        answer = await self._forecast("pre", View(_SYSTEM, (_TASK,), (_READ_FILE,)))
        replies = [exchange.reply for exchange in answer.exchanges]
        if not replies:
            return "broken", answer.missing
        why = replies[0].not_applied.get("reasoning", "the model reasoned although asked not to")
        if any(reply.reasoned for reply in replies):
            return "broken", f"{why}. PRE forecasts will be marked as made with reasoning on"
        if not all(reply.reasoning_off for reply in replies):
            return "off", f"no reasoning came back, but {why}"
        return "ok", "no reasoning came back, as asked"

    async def _tools(self) -> Verdict:
        first = await self._act(View(_SYSTEM, (_TASK,), (_READ_FILE,)))
        how = "in the text protocol" if first.sent.get("text_tools") else "natively"
        if not any(call.name == _READ_FILE.name for call in first.message.tool_calls):
            said = first.not_applied.get("tools") or repr(one_line(first.message.text, 60))
            return "broken", f"offered {how}, but the model made no call ({said})"
        self._step = first.message
        second = (await self._act(self._after_step())).message
        written = second.text + "".join(call.arguments for call in second.tool_calls)
        if _WORD not in written.lower():
            return "off", f"called one {how}, but its next reply did not use the result"
        return "ok", f"called one {how}, and used its result"

    async def _side_question(self) -> Verdict:
        answer = await self._forecast("mid", self._after_step())
        if answer.probability is None:
            return "broken", answer.missing
        said = f"answered {percent(answer.probability)} after a tool call"
        if answer.exchanges[-1].reply.constrained:
            return "off", f"{said}, but only when a schema forced a number"
        return "ok", said + f", at ask {len(answer.exchanges)}" * (len(answer.exchanges) > 1)

    async def _caching(self) -> Verdict:
        local = PRESETS[self._model.name.partition("/")[0]].local
        # A model on this machine caches a prompt of any length, and would be slow to read this one.
        for _ in range(0 if local or self._cached() else 2):
            await self._act(View(_LONG_SYSTEM, (Message("user", "Reply with the word OK."),)))
        if cached := self._cached():
            return "ok", f"{cached:,} tokens were read from the cache"
        return "off", "a prompt was repeated, and the server reported no cached tokens"

    def _streaming(self) -> Verdict:
        if self._most_pieces > 2:
            return "ok", f"a reply came in {self._most_pieces} pieces"
        return "off", "every reply came all at once, so there is nothing to watch until it is done"

    def _pricing(self) -> Verdict:
        if any(reply.usage is None for reply in self._replies):
            return "off", "the server does not report how many tokens it used"
        if any(reply.cost is None for reply in self._replies):
            return "off", "the price is unknown, so estimates and caps are in tokens"
        paid = any(reply.cost for reply in self._replies)
        return "ok", "every reply had a price" if paid else "free"

    def _cached(self) -> int:
        return sum(reply.usage.cache_read_tokens for reply in self._replies if reply.usage)

    def _after_step(self) -> View:
        results = [Message("tool", _WORD, call_id=call.id) for call in self._step.tool_calls]
        return View(_SYSTEM, (_TASK, self._step, *results), (_READ_FILE,), steps=1)

    async def _act(self, view: View) -> Reply:
        self._pieces.clear()
        self._replies.append(await self._model.act(view, self._hear))
        return self._replies[-1]

    async def _forecast(self, phase: Phase, view: View) -> Answer:
        self._pieces.clear()
        answer = await self._model.forecast(view, Question(phase, _QUESTION, STATED), self._hear)
        self._replies += [exchange.reply for exchange in answer.exchanges]
        return answer

    def _hear(self, signal: Fragment | Retry | Notice | Reasked) -> None:
        if isinstance(signal, Fragment):
            self._pieces[signal.kind, signal.call] += bool(signal.text)
            self._most_pieces = max(self._most_pieces, *self._pieces.values())
        elif isinstance(signal, Notice):
            self._say(f"  {one_line(signal.text)}")
        else:
            self._pieces.clear()
            if isinstance(signal, Retry):
                self._say(f"  {one_line(signal.cause)}; trying again in {signal.wait:.0f} s")


def _cost(cap: Cap) -> str:
    spend = cap.spend
    words = f"{counted(spend.tokens, 'token')}, {dollars(None if spend.unpriced else spend.cost)}"
    if spend.estimated_tokens:
        words += f"; and up to {spend.estimated_tokens:,} tokens that the server did not report"
    return words
