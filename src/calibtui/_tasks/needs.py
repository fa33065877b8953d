"""Lists what must be installed, cloned or pulled before a task can run."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal, NamedTuple

from calibtui._core.background import OnProgress
from calibtui._core.text import counted
from calibtui._sandbox import environments
from calibtui._sandbox.base import Environment
from calibtui._tasks import checkouts
from calibtui._tasks.task import Checkout, Task

_MOST_NAMED = 6


class Need(NamedTuple):
    kind: Literal["packages", "repository", "image"]
    name: str
    meet: Callable[[OnProgress], None]  # blocking


def may_break_here(task: Task) -> bool:
    """Whether it rests on more than our own Python, so that it is checked before its first use."""
    return bool(task.environment != Environment() or task.checkout or task.grader)


def unmet_needs(tasks: Iterable[Task]) -> dict[str, list[Need]]:
    """List, by task id, what must still be installed, cloned or pulled. Blocks."""
    of_environment: dict[Environment, Need | None] = {}
    of_checkout: dict[Checkout, Need | None] = {}
    unmet = {}
    for task in filter(may_break_here, tasks):
        environment = task.environment
        if environment not in of_environment:
            of_environment[environment] = _environment_need(environment)
        needs = [of_environment[environment]]
        if task.checkout and not environment.workdir:
            if task.checkout not in of_checkout:
                of_checkout[task.checkout] = _checkout_need(task.checkout)
            needs.append(of_checkout[task.checkout])
        if any(needs):
            unmet[task.id] = list(filter(None, needs))
    return unmet


def distinct(unmet: dict[str, list[Need]]) -> list[Need]:
    return list({id(need): need for needs in unmet.values() for need in needs}.values())


def describe(needs: list[Need]) -> list[str]:
    """Describe what the user is asked to agree to, in a paragraph for each kind."""

    def names(kind: str) -> list[str]:
        return list(dict.fromkeys(need.name for need in needs if need.kind == kind))

    def some(kind: str) -> str:
        more = len(names(kind)) - _MOST_NAMED
        return ", ".join(names(kind)[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")

    lines = []
    if names("repository"):
        lines.append(f"Clone {some('repository')}.")
    if names("image"):
        lines.append(
            f"Pull {counted(len(names('image')), 'container image')}, which may take "
            f"gigabytes each: {some('image')}."
        )
    if names("packages"):  # last, and after the warning, since the list can fill a screen
        lines.append("Let packages run their own code, outside the sandbox, as they install.")
    return lines + [f"Install {name}" for name in names("packages")]


def _environment_need(environment: Environment) -> Need | None:
    if image := environment.image:
        from calibtui._sandbox import container

        pull = partial(container.pull, image)
        return None if container.has_image(image) else Need("image", image, pull)
    if environments.is_built(environment):
        return None
    packages = ", ".join(environment.packages) or "pytest"
    name = f"for Python {environment.python}: {packages}" if environment.python else packages
    return Need("packages", name, partial(environments.build, environment))


def _checkout_need(checkout: Checkout) -> Need | None:
    if checkouts.is_fetched(checkout):
        return None
    return Need("repository", checkout.repository, partial(checkouts.fetch, checkout))
