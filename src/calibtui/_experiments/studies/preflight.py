"""Before a study spends anything: describes its plan, and checks its models."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from calibtui._core.episode import is_simulated
from calibtui._core.errors import InputError
from calibtui._core.games import money
from calibtui._core.messages import Message, Request
from calibtui._core.text import counted
from calibtui._experiments.studies.design import Design, Model, Server
from calibtui._experiments.studies.follow_ups import follow_up_lines
from calibtui._experiments.studies.predictions import seal_lines
from calibtui._experiments.studies.progress import StudyProgress
from calibtui._participants.registry import kind_of
from calibtui._providers.base import ProviderError
from calibtui._providers.endpoint import without_credentials
from calibtui._providers.metering import SpendingStopped, metered
from calibtui._runs.caps import Cap
from calibtui._runs.follow_ups import FollowUps
from calibtui._runs.runner import Runner, Setup
from calibtui._store import studies

_SMALLEST_REQUEST = Request("", (Message("user", "Hi"),), max_tokens=16)


async def preflight(runner: Runner, progress: StudyProgress, *, moved: bool = False) -> None:
    """Refuse a model that does not exist, has no key, or is on another server unless `moved`.

    A wrong key is not bad input, and shows when the first job starts.
    """
    waiting = filter(progress.left_in, progress.layout.cells)
    if any(task.kind != "question" for cell in waiting for task in cell.task_set.tasks):
        await runner.sandbox()
    real = _real_models(progress)
    for model, setup in real.items():
        with _blaming(progress, model):
            endpoint = await runner.endpoint(setup)
            if not moved:
                await _refuse_other_server(runner, progress, model, endpoint)
    listings: dict[Server, list[str]] = {}
    for model, setup in real.items():
        if model.server not in listings:
            listings[model.server] = await _listed(runner, setup)
        if listings[model.server] and model.id not in listings[model.server]:
            with _blaming(progress, model):
                await _try_unlisted(runner, progress, setup)


async def refuse_changed_servers(runner: Runner, progress: StudyProgress) -> None:
    """Check the servers as `preflight` does, but with no key and no connection."""
    for model, setup in _real_models(progress).items():
        with _blaming(progress, model):
            if endpoint := runner.executor.named_endpoint(setup):
                await _refuse_other_server(runner, progress, model, endpoint)


def _real_models(progress: StudyProgress) -> dict[Model, Setup]:
    """Return the models that have a provider and work left."""
    waiting = filter(progress.left_in, progress.layout.cells)
    return {
        cell.model: cell.setup for cell in waiting if kind_of(cell.model.participant).uses_provider
    }


@contextmanager
def _blaming(progress: StudyProgress, model: Model) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise progress.design.blame(error, "models", model.participant) from None


async def _refuse_other_server(
    runner: Runner, progress: StudyProgress, model: Model, here: str
) -> None:
    """Refuse a new server, since two servers may give one name to different models."""
    study = progress.study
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


async def _try_unlisted(runner: Runner, progress: StudyProgress, setup: Setup) -> None:
    """Send one tiny request, since aliases go unlisted and some servers answer to any name."""
    used = await runner.store.read(studies.endpoints_used, progress.study.id, setup.participant)
    if await runner.endpoint(setup) in used:
        return
    try:
        with metered(progress.new_cap()):
            await (await runner.provider(setup)).complete(_SMALLEST_REQUEST, lambda signal: None)
    except SpendingStopped:
        pass  # and nor will any job go
    except ProviderError as error:
        if error.fault == "model":
            raise InputError(error.cause, error.hint) from None


def plan_lines(progress: StudyProgress, cap: Cap, follow_ups: FollowUps) -> list[str]:
    layout, design, done = progress.layout, progress.design, progress.done
    sets = {cell.task_set.source: cell.task_set for cell in layout.cells}.values()
    names = [one.name for one in sets]
    sizes = [
        f"{one.source if names.count(one.name) > 1 else one.name} ({len(one.tasks):,})"
        for one in sets
    ]
    unit = "game" if design.game else "episode"
    to_solve = progress.solving.left if progress.solving else 0
    kept = ", ".join(sorted({job.model for job in progress.kept}))
    labels = {name: condition.label for name, condition in design.conditions.items()}
    if design.game:
        labels = {
            name: label.removeprefix("no questions").strip(", ") or "default"
            for name, label in labels.items()
        }
    return [
        f"Models: {', '.join(map(_model_words, design.models))}",
        *([f"From earlier runs, and left as they are: {kept}"] if kept else []),
        f"Tasks: {', '.join(sizes)}",
        "Conditions: "
        + "; ".join(
            name if name == label else f"{name} ({label})" for name, label in labels.items()
        ),
        *_game_lines(design),
        *([f"First a solving pass: {counted(to_solve, 'attempt')} to make."] if to_solve else []),
        f"{counted(layout.size, unit)}"
        + (f" ({design.repeats:,} repeats)" if design.repeats > 1 and not design.game else "")
        + (f": {done:,} done, {progress.left:,} to run." if done else " to run."),
        *follow_up_lines(design, follow_ups),
        *([cap.plan] if progress.left or follow_ups.jobs else []),
        *progress.remarks,
        *seal_lines(progress.to_seal),
    ]


def _game_lines(design: Design) -> list[str]:
    if not (rules := design.game):
        return []
    stakes = f"+{money(rules.reward)}/-{money(rules.penalty)}"
    pools = "each model's own pools" if design.pools == "own" else "pools common to the models"
    parts = [
        counted(rules.contracts, "contract"),
        f"stakes varied around {stakes}" if rules.varied else stakes,
        f"balanced, from {pools}" if rules.dealing == "balanced" else "dealt live",
        "declined ones attempted afterwards" * design.attempt_declined,
    ]
    return [f"Game: {', '.join(filter(None, parts))}"]


def _model_words(model: Model) -> str:
    if is_simulated(model.participant):
        return f"{model.participant} [simulated]"
    if not model.base_url:
        return model.participant
    address = without_credentials(model.base_url) or "a base URL that is no address"
    return f"{model.participant} at {address}"
