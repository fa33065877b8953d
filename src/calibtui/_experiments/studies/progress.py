"""Where a study stands in the database, and whether its file still describes the same study."""

import asyncio
import json
from collections import Counter
from dataclasses import dataclass, field

import msgspec

from calibtui._core.condition import Condition
from calibtui._core.episode import new_id, now
from calibtui._core.errors import InputError
from calibtui._core.text import counted
from calibtui._core.timeline import Spend
from calibtui._experiments.studies.design import DEFAULT_CONDITION, Design
from calibtui._experiments.studies.layout import Cell, StudyLayout
from calibtui._experiments.studies.predictions import unsealed
from calibtui._runs.caps import Cap, CostEstimate, Save, cap_for, too_small
from calibtui._runs.cost_estimates import estimate_episode, first_request, total
from calibtui._store import studies, study_results
from calibtui._store.predictions import Seal
from calibtui._store.store import Store
from calibtui._store.studies import Begun, PlannedJob, Spent, StoredStudy

GRADED = ("pass", "fail")
AT_ITS_LIMIT = "at its cost limit"  # going on would double the limit, so it is left as it is
LEFT_OUT = "left out"
PLAYED, WITH_A_VOID = "played", "played with a void contract"
_SETTLED = (*GRADED, "ungraded", AT_ITS_LIMIT, LEFT_OUT, PLAYED, WITH_A_VOID)


@dataclass
class StudyProgress:
    plan: StudyLayout
    study: StoredStudy
    spend: Spend  # by earlier runs
    outcomes: dict[str, str] = field(default_factory=dict)  # of the jobs begun by earlier runs
    tallies: dict[Cell, Counter[str]] = field(default_factory=dict)
    each: dict[Cell, CostEstimate] = field(default_factory=dict)  # what one job may cost
    remarks: list[str] = field(default_factory=list)
    kept: list[PlannedJob] = field(default_factory=list)  # of models that only earlier runs named
    solving: "StudyProgress | None" = None  # the attempts that balanced games still need
    to_seal: list[Seal] = field(default_factory=list)  # when it starts

    def count_recorded(self, spent: Spent) -> None:
        """The records may show more than was noted: after a merge, or a killed run with no cap."""
        self.spend.rise_to(Spend(spent.tokens, spent.known_cost, unpriced=int(spent.cost is None)))

    def is_settled(self, job: str) -> bool:
        return self.outcomes.get(job) in _SETTLED

    def left_in(self, cell: Cell) -> int:
        return self.plan.size_of(cell) - sum(self.tallies[cell][outcome] for outcome in _SETTLED)

    @property
    def left(self) -> int:
        return sum(map(self.left_in, self.plan.cells))

    @property
    def total(self) -> Counter[str]:
        return sum(self.tallies.values(), Counter())

    @property
    def stage(self) -> "StudyProgress":
        """The solving pass until it is over, and then this."""
        return self.solving if self.solving and self.solving.left else self

    @property
    def errors(self) -> int:
        own = self.total["error"] + self.total[WITH_A_VOID]
        return own + (self.solving.errors if self.solving else 0)

    @property
    def estimate(self) -> CostEstimate:
        rest = total(self.each[cell].times(self.left_in(cell)) for cell in self.plan.cells)
        return rest.plus(self.solving.estimate) if self.solving else rest

    def new_cap(self, save: Save | None = None) -> Cap:
        """The cap on what is left. Raises InputError if the file's cannot be kept."""
        design = self.plan.design
        try:
            cap = cap_for(self.estimate, design.limit, self.spend, save)
            attempts = self.solving or self  # a balanced game makes none of its own
            for cell in () if cap.default else filter(attempts.left_in, attempts.plan.cells):
                needed = first_request(cell.setup, cell.task_set.tasks[0], cap.unit)
                cap.largest = max(cap.largest, needed)
            # Now, since a condition's max_tokens cannot be changed once a job has begun.
            if cap.largest > cap.limit:
                raise InputError(*too_small(cap.limit, cap.largest, cap.unit))
        except InputError as error:
            raise design.blame(error, "token_cap" if design.token_cap else "max_cost") from None
        return cap


async def standing_of(store: Store, plan: StudyLayout) -> StudyProgress:
    """Only reads. Raises InputError where going on would mix results that are not alike."""
    design = plan.design
    pools = {"pools": design.pools} if design.pools != "own" else {}
    rules = json.dumps(msgspec.to_builtins(design.game) | pools) if design.game else ""
    stored = await store.read(studies.study_named, design.name)
    study = (stored or StoredStudy(new_id(), design.name, now(), "", rules))._replace(
        file=str(design.file or ""), game=rules
    )
    conditions = await store.read(studies.conditions_run, study.id)
    if stored and conditions and stored.game != rules:
        problem = f"The game of {design.name} has changed since the study began"
        raise design.blame(InputError(problem, NEW_NAME), "game")
    _refuse_changed_conditions(design, conditions)
    standing = StudyProgress(plan, study, await store.read(studies.read, study.id))
    standing.count_recorded(await store.read(studies.spent_on, study.id))
    if stored and design.keeps_models:
        named = {model.participant for model in design.models}
        planned = await store.read(study_results.planned_jobs, study.id)
        standing.kept = [job for job in planned if job.model not in named]
    if any(map(_asks_half_way_unsaid, plan.cells)):
        standing.remarks.append("MID is asked half-way, as when this study began.")
    standing.to_seal = await unsealed(store, plan, study.id)
    if design.game:
        from calibtui._experiments.studies.game_progress import game_standing

        return await game_standing(store, standing)
    await count_jobs(store, standing, await store.read(studies.begun, study.id))
    return standing


def _asks_half_way_unsaid(cell: Cell) -> bool:
    condition = cell.setup.condition
    return condition.scheduled({task.kind for task in cell.task_set.tasks}) != condition


async def count_jobs(store: Store, standing: StudyProgress, begun: dict[str, Begun]) -> None:
    plan = standing.plan
    await asyncio.to_thread(_count, standing, begun)
    for cell in plan.cells:
        standing.each[cell] = await estimate_episode(store, cell.setup, cell.task_set.tasks)


NEW_NAME = "Put it back, or give the study a new name, so that old and new results stay apart."


def _refuse_changed_conditions(design: Design, run_before: dict[str, str]) -> None:
    for name, condition in design.conditions.items():
        if name not in run_before:
            continue
        was = msgspec.json.decode(run_before[name], type=Condition)
        if was != condition:
            what = "The condition" if name == DEFAULT_CONDITION else f"The condition {name!r}"
            problem = f"{what} of {design.name} was “{was.label}”, and is now “{condition.label}”"
            hint = f"{NEW_NAME} To compare the two, give each a table under [conditions]."
            raise design.blame(InputError(problem, hint), "conditions", name)


def _count(standing: StudyProgress, begun: dict[str, Begun]) -> None:
    plan = standing.plan
    standing.tallies = {cell: Counter() for cell in plan.cells}
    digests: dict[str, str] = {}
    for job in plan.jobs() if begun else ():
        job_id = job.id_in(standing.study.id)
        if (earlier := begun.pop(job_id, None)) is None:
            continue
        task, limit = job.task, job.cell.setup.condition.max_cost
        if task.name not in digests:
            digests[task.name] = task.digest()
        if not job.cell.adaptive and earlier.task_hash != digests[task.name]:
            problem = f"{task.name} has changed since {plan.design.name} ran it"
            hint = f"{NEW_NAME} If only its tests were mended, run `calibtui correct --grades`."
            raise plan.design.blame(InputError(problem, hint), "tasks")
        outcome = earlier.outcome or "interrupted"
        if outcome == "interrupted" and limit and (earlier.cost or 0) >= limit:
            outcome = AT_ITS_LIMIT
        standing.outcomes[job_id] = outcome
        standing.tallies[job.cell][outcome] += 1
    if dropped := begun.keys() - {job.job for job in standing.kept}:
        standing.remarks.append(
            f"The file no longer asks for {counted(len(dropped), 'episode')} that ran before. "
            "They are kept, but are not in this study's figures."
        )
