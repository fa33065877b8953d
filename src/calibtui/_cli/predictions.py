"""A study's predictions, scored as it ends."""

from calibtui._cli import common
from calibtui._cli.answers import print_answer
from calibtui._store.store import Store


async def print_predictions(store: Store, study: str, *, as_json: bool) -> None:
    """Beside JSON, which is a line for each episode, only the sentence is given, on stderr."""
    from calibtui._analysis.scope import Scope, load_scope
    from calibtui._render.study import scored_predictions

    figure = scored_predictions()
    found = figure.answer(await load_scope(store, Scope(study)))
    if as_json:
        common.note(found.sentence)
    else:
        print_answer(figure.view, figure.panel, found, first=False)
