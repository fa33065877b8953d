"""A study's estimators and rollouts, which run once its episodes have ended."""

import asyncio
from collections.abc import Collection

from calibtui._core.episode import Episode
from calibtui._core.errors import InputError
from calibtui._core.text import counted, listed, one_line
from calibtui._estimators.named import find_estimators, is_code
from calibtui._experiments.studies.design import Design
from calibtui._experiments.studies.layout import StudyLayout
from calibtui._experiments.studies.progress import StudyProgress
from calibtui._runs.cost_estimates import total
from calibtui._runs.follow_ups import FollowUps, same_provider
from calibtui._runs.retrospective import queries_for
from calibtui._runs.runner import Runner
from calibtui._store import reading
from calibtui._store.store import Store


def untrusted_code(design: Design) -> list[str]:
    """List the estimators that are code, and that only the file has named."""
    return [one for one in design.estimators if is_code(one) and one not in design.trusted]


async def follow_ups_of(runner: Runner, layout: StudyLayout, *, with_code: bool) -> FollowUps:
    """Find the estimators, and check them. Untrusted code is run only `with_code`."""
    design = layout.design
    held_back: Collection[str] = () if with_code else untrusted_code(design)
    names = [one for one in design.estimators if one not in held_back]
    base_urls = {model.participant: model.base_url for model in design.models}
    of_solver = same_provider(base_urls.get)

    def address(solver: str, model: str) -> str | None:
        return base_urls[model] if model in base_urls else of_solver(solver, model)

    try:
        found = await asyncio.to_thread(find_estimators, names) if names else []
        queries = queries_for(found, "alongside")
        work = FollowUps(runner, queries, design.rollouts, address=address, resumes=True)
        for cell in layout.cells:
            work.check(cell.setup)
    except InputError as error:
        raise design.blame(error, "estimators") from None
    for name, condition in design.conditions.items() if design.rollouts else ():
        if not {"pre", "mid"} & set(condition.phases):
            problem = InputError(
                "Rollouts start where PRE and MID are asked, and this condition asks neither",
                "Add pre or mid to its phases.",
            )
            raise design.blame(problem, "conditions", name)
    return work


async def ended_episodes(store: Store, progress: StudyProgress) -> list[Episode]:
    """List the episodes that the file now asks for, of the models that this run names."""
    jobs = [job.id_in(progress.study.id) for job in progress.layout.jobs()]
    return await store.read(reading.ended_among, jobs)


async def price_follow_ups(work: FollowUps, progress: StudyProgress) -> None:
    """Count what the ended episodes lack, and guess at the rest."""
    if work:
        await work.find(await ended_episodes(work.runner.store, progress))
        guesses = (
            work.guess(cell.setup, cell.task_set.tasks).times(progress.left_in(cell))
            for cell in progress.layout.cells
        )
        progress.later = total(guesses).plus(work.estimate)


async def confirm_code(runner: Runner, design: Design) -> None:
    """Ask before a file's code is run. Raises InputError unless the user agrees."""
    code = [one_line(one) for one in untrusted_code(design)]
    question = f"{design.name} would run code with all your rights: {listed(code, None)}."
    if not await runner.frontend.confirm("Run this code", question):
        flags = " ".join(f"--estimator {one}" for one in code)
        raise InputError(
            question.removesuffix("."),
            f"Read the code. If you trust it, add these options: {flags}",
        )


def follow_up_lines(design: Design, left: FollowUps) -> list[str]:
    lines = []
    if design.estimators:
        names = (
            one.rpartition("/")[2] if one.startswith("/") else one for one in design.estimators
        )
        lines.append(f"Estimators: {', '.join(names)}")
    if code := untrusted_code(design):
        lines.append(f"You will be asked before this code is run: {', '.join(code)}")
    if design.rollouts:
        lines.append(f"Rollouts: {design.rollouts:,} from each step at which PRE or MID is asked")
    todo = {"estimate": left.questions, "continuation": left.continuations}
    if counts := [counted(count, noun) for noun, count in todo.items() if count]:
        lines.append(f"For the episodes that have ended: {' and '.join(counts)} to run.")
    return lines
