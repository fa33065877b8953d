"""What can be found out about a study's models before any money is spent."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from calibtui._core.episode import is_simulated
from calibtui._core.errors import InputError
from calibtui._core.messages import Message, Request
from calibtui._experiments.studies.design import Model, Server
from calibtui._experiments.studies.progress import StudyProgress
from calibtui._providers.base import ProviderError
from calibtui._providers.metering import SpendingStopped, metered
from calibtui._runs.runner import Runner, Setup
from calibtui._store import studies

_SMALLEST_REQUEST = Request("", (Message("user", "Hi"),), max_tokens=16)


async def preflight(runner: Runner, standing: StudyProgress, *, moved: bool = False) -> None:
    """Raises InputError for a model that does not exist or has no key, or is on another server
    and not said to have `moved`. A wrong key is not bad input, and shows when the first job starts.
    """
    waiting = filter(standing.left_in, standing.plan.cells)
    if any(task.kind != "question" for cell in waiting for task in cell.task_set.tasks):
        await runner.sandbox()
    real = _real_models(standing)
    for model, setup in real.items():
        with _blaming(standing, model):
            endpoint = await runner.endpoint(setup)
            if not moved:
                await _refuse_other_server(runner, standing, model, endpoint)
    listings: dict[Server, list[str]] = {}
    for model, setup in real.items():
        if model.server not in listings:
            listings[model.server] = await _listed(runner, setup)
        if listings[model.server] and model.id not in listings[model.server]:
            with _blaming(standing, model):
                await _try_unlisted(runner, standing, setup)


async def refuse_changed_servers(runner: Runner, standing: StudyProgress) -> None:
    """As `preflight` does, for a dry run: with no key and no connection."""
    for model, setup in _real_models(standing).items():
        with _blaming(standing, model):
            if endpoint := runner.named_endpoint(setup):
                await _refuse_other_server(runner, standing, model, endpoint)


def _real_models(standing: StudyProgress) -> dict[Model, Setup]:
    """Those with work left."""
    waiting = filter(standing.left_in, standing.plan.cells)
    return {cell.model: cell.setup for cell in waiting if not is_simulated(cell.model.participant)}


@contextmanager
def _blaming(standing: StudyProgress, model: Model) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise standing.plan.design.blame(error, "models", model.participant) from None


async def _refuse_other_server(
    runner: Runner, standing: StudyProgress, model: Model, here: str
) -> None:
    """Two servers may give one name to different models, and only one of them may be free."""
    study = standing.study
    used = await runner.store.read(studies.endpoints_used, study.id, model.participant)
    if used and here not in used:
        raise InputError(
            f"{study.name} ran {model.participant} on {used[0]}, and would now use {here}",
            "Give that base URL, or the study a new name. If it is the very same model, run "
            "`calibtui study` once with --moved.",
        )


async def _listed(runner: Runner, setup: Setup) -> list[str]:
    with suppress(ProviderError):
        return [one.id for one in await runner.list_models(setup)]
    return []


async def _try_unlisted(runner: Runner, standing: StudyProgress, setup: Setup) -> None:
    """Aliases go unlisted, and some servers answer to any name, so only asking can tell."""
    used = await runner.store.read(studies.endpoints_used, standing.study.id, setup.participant)
    if await runner.endpoint(setup) in used:
        return
    try:
        with metered(standing.new_cap()):
            await (await runner.provider(setup)).complete(_SMALLEST_REQUEST, lambda signal: None)
    except SpendingStopped:
        pass  # and nor will any job go
    except ProviderError as error:
        if error.fault == "model":
            raise InputError(error.cause, error.hint) from None
