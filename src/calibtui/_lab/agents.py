"""Lists the outside agents, and attaches to one that the user runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from calibtui._core.condition import Condition, parse_phases
from calibtui._core.grades import Grade
from calibtui._episodes.agents.presets import AGENTS
from calibtui._episodes.solvers.registry import SOLVERS
from calibtui._lab.plan import Listener, MaxCost, Plan, chosen_limit
from calibtui._providers.metering import metered
from calibtui._runs.caps import Cap, cap_for
from calibtui._runs.cost_estimates import estimate_episode
from calibtui._runs.runner import Setup
from calibtui._sandbox.installations import find_program
from calibtui._tasks.task import Task

if TYPE_CHECKING:
    from calibtui._episodes.agents.attached import Attachment
    from calibtui._episodes.live import LiveEpisode
    from calibtui._lab.lab import Lab
    from calibtui._runs.attaching import Backlog

_USUAL_WORK = Task(set="", id="", kind="repo", title="", prompt="", max_steps=30)


class AgentListing(NamedTuple):
    name: str
    title: str
    install: str = ""  # the command that installs it, if it is missing


def known_agents() -> list[AgentListing]:
    """List the presets and the plug-ins. It blocks, but starts no agent."""
    presets = [
        AgentListing(name, one.title, "" if find_program(one.program) else one.install)
        for name, one in AGENTS.items()
    ]
    return [*presets, *(AgentListing(name, "a plug-in") for name in SOLVERS.all())]


class Agents:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab

    async def plan_attach(
        self,
        command: Sequence[str],
        *,
        model: str,
        check: str = "",
        phases: str = "pre,mid,post",
        max_cost: MaxCost = None,
        token_cap: int | None = None,
        base_url: str | None = None,
        **settings: Any,
    ) -> AttachPlan:
        """Plan to run the user's agent in the current folder. `settings` are a Condition's."""
        from calibtui._runs.attaching import attach  # aiohttp is slow to import

        setup = Setup(model, base_url, Condition(parse_phases(phases), **settings))
        limit = chosen_limit(max_cost, token_cap)
        attachment, live, backlog = await attach(self._lab.new_runner("attach"), setup, command)
        setup = Setup(model, base_url, live.episode.condition)
        estimate = await estimate_episode(self._lab.store, setup, [_USUAL_WORK])
        return AttachPlan(attachment, live, backlog, cap_for(estimate, limit), check)


@dataclass
class AttachPlan(Plan[Grade]):
    attachment: Attachment
    live: LiveEpisode
    backlog: Backlog
    cap: Cap
    check: str
    check_output: int | None = None  # the descriptor that the check prints to, if not our own
    noun = "episode"
    jobs = 1

    async def run(self, listener: Listener) -> Grade:
        """Run it. The default cap holds only our questions: the user's own work is theirs."""
        self.live.show = listener.signal
        try:
            with metered(None if self.cap.default else self.cap):
                return await self.attachment.play(self.check, self.check_output, self.cap)
        finally:
            await self.backlog.flush()
