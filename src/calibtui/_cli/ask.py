"""`calibtui ask`: ask about a stored episode afterwards."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from calibtui._cli import common, costs
from calibtui._cli.steps import (
    check_one_of,
    every_option,
    print_chances,
    step_option,
    stored_episode,
)
from calibtui._core.condition import VARIANTS

if TYPE_CHECKING:
    from calibtui._core.episode import Episode
    from calibtui._core.events import Event, Forecast
    from calibtui._runs.caps import Cap
    from calibtui._runs.runner import Runner

_RESUME = "The same command with --resume asks only the rest."


@click.command()
@click.argument("episode_id", metavar="EPISODE")
@step_option
@every_option
@click.option("--observer", metavar="PROVIDER/ID", help="Ask this model, not the solver itself.")
@click.option(
    "--variant", type=click.Choice([*VARIANTS, "bug-hunt"]), default="neutral", help="The wording."
)
@click.option(
    "--times", type=common.POSITIVE, default=1, metavar="N", help="Ask N times at each step."
)
@costs.cap_options
@click.option("--resume", is_flag=True, help="Count stored answers to the same questions.")
@common.base_url_option
@common.db_option
@common.sandbox_option
@common.json_option
def ask(episode_id: str, step: int | None, every: int | None, as_json: bool, **asked: Any) -> None:
    """Ask for a confidence about a step of a stored episode, showing only what came before."""
    from calibtui._cli.progress import note_waiting
    from calibtui._core.text import counted
    from calibtui._core.timeline import steps_taken
    from calibtui._providers.base import ProviderError
    from calibtui._providers.metering import SpendingStopped, metered
    from calibtui._render.summary_line import said
    from calibtui._runs.caps import cap_for
    from calibtui._runs.retrospective import (
        RetrospectiveQuery,
        ask_afterwards,
        check_query,
        estimate_query,
        every_nth_and_last,
        steps_to_ask,
    )

    check_one_of(step, every)
    limit = costs.typed_limit(asked.pop("cap"), asked.pop("token_cap"))
    fields = ("forecaster", "phase", "step", "probability", "variant", "observer", "constrained")

    async def work(runner: Runner) -> tuple[Episode, list[Event], Cap]:
        episode, events = await stored_episode(runner, episode_id)
        steps = every_nth_and_last(steps_taken(events), every) if every else [step or 0]
        answers: list[Event] = []

        def on_forecast(forecast: Forecast) -> None:
            answers.append(forecast)
            common.note(f"step {forecast.step}: {said(forecast)}")
            if as_json:
                common.print_json({field: getattr(forecast, field) for field in fields})

        inquiry = RetrospectiveQuery(steps, base_url=common.shared("base_url"), **asked)
        check_query(episode, events, inquiry)
        cap = cap_for(estimate_query(episode, events, inquiry), limit)
        count = len(steps_to_ask(episode, events, inquiry))
        common.note(f"{counted(count, 'question')}. {cap.plan}")
        try:
            with costs.showing_total(cap), metered(cap):
                await ask_afterwards(runner, episode, events, inquiry, on_forecast, note_waiting)
        except SpendingStopped as stop:
            common.note(f"Stopped after {counted(len(answers), 'question')}. {stop}")
            common.note(f"{_RESUME} {costs.how_to_raise(cap)}")
        except ProviderError:
            if answers:
                common.note(_RESUME)
            raise
        return episode, events + answers, cap

    episode, events, cap = common.with_runner("ask", work)
    if not as_json:
        print_chances(episode, events, [])
    costs.exit_if_default_cap_stopped(cap)
