"""What a person had seen before they forecast, so that such forecasts can be told apart."""

from calibtui._core.episode import Episode
from calibtui._core.games import Game, Offer
from calibtui._store import people
from calibtui._store.store import Store


async def note_seen(store: Store, person: str, episode: Episode) -> None:
    """Call when an episode is displayed. Its numbers and outcome then count as seen, even if
    they are yet to come; forecasts made while watching it run are not marked by this."""
    await store.write(people.add_exposure, person, episode, "", outcome=True, numbers=True)


async def note_offered(store: Store, person: str, game: Game, offer: Offer) -> None:
    """Call when a contract is displayed, to its player or to someone who only watches."""
    contract = Episode(  # it stands in for one, since a declined contract has none
        id=f"{game.id}:{offer.position}",
        session=game.session,
        started=game.started,
        solver=game.player,
        task_set=offer.task_set,
        task=offer.task,
        task_kind="",
    )
    await store.write(people.add_exposure, person, contract, "", outcome=False, numbers=False)
