"""`calibtui ask`: ask about a stored episode afterwards."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from calibtui._cli import common
from calibtui._cli.steps import (
    cap_options,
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
    from calibtui._engine.runner import Runner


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
@cap_options
@common.base_url_option
@common.db_option
@common.sandbox_option
@common.json_option
def ask(episode_id: str, step: int | None, every: int | None, as_json: bool, **asked: Any) -> None:
    """Ask for a confidence about a step of a stored episode, showing only what came before."""
    from calibtui._core.text import counted
    from calibtui._core.timeline import steps_taken
    from calibtui._engine.afterwards import (
        Inquiry,
        ask_afterwards,
        check_inquiry,
        every_nth_and_last,
        likely_cost,
    )
    from calibtui._providers.metering import SpendingStopped, metered
    from calibtui._report.summary_line import said

    check_one_of(step, every)
    cap = common.typed_cap(asked.pop("max_cost"), asked.pop("token_cap"))
    fields = ("forecaster", "phase", "step", "probability", "variant", "observer", "constrained")

    async def work(runner: Runner) -> tuple[Episode, list[Event]]:
        episode, events = await stored_episode(runner, episode_id)
        steps = every_nth_and_last(steps_taken(events), every) if every else [step or 0]
        answers: list[Event] = []

        def on_forecast(forecast: Forecast) -> None:
            answers.append(forecast)
            common.note(f"step {forecast.step}: {said(forecast)}")
            if as_json:
                common.print_json({field: getattr(forecast, field) for field in fields})

        inquiry = Inquiry(steps, base_url=common.shared("base_url"), **asked)
        check_inquiry(episode, events, inquiry)
        common.note(
            f"{counted(inquiry.total, 'question')}. {likely_cost(episode, events, inquiry)}"
        )
        try:
            with metered(cap):
                await ask_afterwards(runner, episode, events, inquiry, on_forecast)
        except SpendingStopped as stop:
            common.note(f"Stopped after {counted(len(answers), 'question')}. {stop}")
        return episode, events + answers

    episode, events = common.with_runner("ask", work)
    if not as_json:
        print_chances(episode, events, [])
