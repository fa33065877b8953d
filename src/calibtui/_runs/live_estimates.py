"""Runs other estimators while an episode is being watched, after each scheduled question."""

from calibtui._core.condition import Phase
from calibtui._core.errors import CalibError
from calibtui._core.messages import Retry
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Notice, Signal
from calibtui._runs.follow_ups import FollowUps
from calibtui._runs.retrospective import Asker, steps_to_ask


def estimate_live(live: LiveEpisode, follow_ups: FollowUps) -> None:
    """Those that need other episodes, or that fail, are left for `follow_ups` once it has ended."""
    tried: set[tuple[int, Phase]] = set()  # an episode may come to one question twice

    def only_delays(signal: Signal) -> None:
        if isinstance(signal, Retry | Notice):
            live.show(signal)

    async def ask(phase: Phase) -> None:
        episode, step = live.episode, live.step
        if (step, phase) in tried:
            return
        tried.add((step, phase))
        for one in sorted(follow_ups.queries, key=lambda one: one.asks == "observer"):
            query = follow_ups.query_for(one, episode, [step])
            if query.other and query.other.estimator and steps_to_ask(episode, live.events, query):
                try:
                    asker = await Asker.create(follow_ups.runner, episode, live.events, query)
                    forecast = await asker.ask(live.events, step, phase, only_delays)
                except CalibError as error:
                    name = query.other.name
                    live.show(Notice(f"{name} will be asked again at the end: {error.cause}"))
                else:
                    await live.record(forecast)

    live.on_asked = ask
