"""People's forecasts as tidy rows, with no id, free text or time of day."""

import asyncio
import io
import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from calibtui._core.condition import PHASES
from calibtui._core.episode import HUMAN_PREFIX, is_human
from calibtui._exchange.tables.tidy import Format as Format
from calibtui._exchange.tables.tidy import write_rows
from calibtui._experiments.people.progress import sittings_in
from calibtui._forecasts.groups import labels
from calibtui._forecasts.loading import load_frame
from calibtui._store import people as people_queries
from calibtui._store.observations import Observation
from calibtui._store.people import ItemRow, SittingRow
from calibtui._store.store import Store

ExportRow = dict[str, str | float | bool | None]

_LETTER_OR_NUMBER = re.compile(r"[A-Za-z]?|[-+−]?\d{0,7}([.,]\d{1,6})?")

COLUMNS = (
    *("person", "study", "sitting", "role", "rotation", "finished", "checks_passed"),
    *("checks_failed", "position", "practice", "condition", "feedback", "time_limit", "settings"),
    *("task_set", "task", "task_hash", "kind", "tier", "domain", "solver", "episode", "labels"),
    *("phase", "step", "timing", "asked", "probability", "outcome", "reason", "response_seconds"),
    *("item_seconds", "pauses", "paused_seconds", "saw_task", "knew_task", "saw_outcome"),
    *("saw_numbers", "accepted", "payoff", "answer"),
)


async def export_people(
    store: Store,
    form: Format,
    study: str | None = None,
    *,
    keep_ids: bool = False,
    background: bool = False,
    typed: bool = False,
) -> str:
    """`background` adds those answers that are choices or numbers, and never free text.

    A wrong answer in words could hold anything, so it is given only with `typed`.
    """
    sittings = await sittings_in(store, study)
    frame = await load_frame(store)
    decisions = await store.read(people_queries.contract_decisions)
    replies = await store.read(people_queries.replies_to_questions)
    answers = await store.read(people_queries.closed_answers) if background else []

    def text() -> str:
        ids = {sitting.id for sitting in sittings}
        wanted = frame.where(lambda r: is_human(r.participant) and (not study or r.sitting in ids))
        chosen = frame.take(wanted).observations()
        extra, about = _background([answer for answer in answers if answer[0] in ids])
        rows = _rows(chosen, sittings, decisions, replies, about, keep_ids=keep_ids, typed=typed)
        out = io.StringIO()
        write_rows(out, form, [*COLUMNS, *extra], rows)
        return out.getvalue()

    return await asyncio.to_thread(text)


def _rows(
    found: Sequence[Observation],
    sittings: Sequence[SittingRow],
    decisions: Mapping[str, tuple[bool | None, float, float | None]],
    replies: Mapping[str, str],
    about: Mapping[str, ExportRow],
    *,
    keep_ids: bool,
    typed: bool,
) -> list[ExportRow]:
    people = {name for row in found for name in (row.participant, row.solver) if is_human(name)}
    names = {name: name.removeprefix(HUMAN_PREFIX) for name in people}
    # The id of a person's own episode would lead straight back to them in a copy of the file.
    private = {row.episode for row in found if is_human(row.solver)}
    episodes = {} if keep_ids else _codes("E", private)
    names = names if keep_ids else _codes("anon-", people)  # P01 would be taken for p01
    of_sitting, of_item, count = {}, {}, Counter[tuple[str, str]]()
    for sitting in sittings:
        count[sitting.person, sitting.study] += 1
        of_sitting[sitting.id] = _of_sitting(sitting, count[sitting.person, sitting.study])
        for item in sitting.items:
            of_item[sitting.id, item.task if item.match else item.episode] = _of_item(item)
    rows = []
    for one in found:
        contract = one.episode in decisions
        row = _of_forecast(one, contract=contract) | about.get(one.sitting, {})
        row |= of_sitting.get(one.sitting, {})
        row |= of_item.get((one.sitting, one.task if contract else one.episode), {})
        if contract:
            row["accepted"], row["payoff"], row["response_seconds"] = decisions[one.episode]
        if not one.observer and one.episode in replies:
            answer = replies[one.episode].removeprefix("Answer: ")
            safe = typed or one.outcome == "pass" or _LETTER_OR_NUMBER.fullmatch(answer)
            row["answer"] = answer if safe else "[typed]"
        row["person"] = names[one.participant]
        row["solver"] = names.get(one.solver, one.solver)
        row["episode"] = episodes.get(one.episode, one.episode)
        rows.append(row)
    return sorted(rows, key=_order)


def _codes(prefix: str, names: set[str]) -> dict[str, str]:
    """In a fresh random order, so that a code tells nothing of an id or of who came first."""
    shuffled = secrets.SystemRandom().sample(sorted(names), len(names))
    width = len(str(len(names)))
    return {name: f"{prefix}{number:0{width}}" for number, name in enumerate(shuffled, 1)}


def _order(row: ExportRow) -> tuple[object, ...]:
    return (
        *(row.get(key) or "" for key in ("person", "study")),
        *(row.get(key) or 0 for key in ("sitting", "position")),
        *(row["episode"], list(map(str, PHASES)).index(str(row["phase"])), row["step"] or 0),
        row["timing"] == "revised",
    )


def _of_forecast(one: Observation, *, contract: bool) -> ExportRow:
    copied = ("task_set", "task", "kind", "tier", "domain", "phase", "step", "timing")
    flags = ("asked", "saw_task", "saw_outcome", "saw_numbers")
    return {
        **{name: getattr(one, name) for name in (*copied, "probability", "outcome", "reason")},
        **{name: bool(getattr(one, name)) for name in flags},
        "role": "contractor" if contract else "forecaster" if one.observer else "solver",
        "practice": "practice" in labels(one),
        "settings": one.condition,
        "task_hash": one.task_hash,
        "labels": " ".join(labels(one)),
        "response_seconds": one.seconds,
    }


def _of_sitting(sitting: SittingRow, number: int) -> ExportRow:
    checks = [item.passed for item in sitting.items]
    return {
        "study": sitting.study,
        "sitting": number,
        "rotation": sitting.rotation,
        "finished": sitting.finished is not None,
        "checks_passed": checks.count(True),
        "checks_failed": sitting.checks_failed,
    }


def _of_item(item: ItemRow) -> ExportRow:
    copied = ("position", "condition", "feedback", "time_limit", "pauses")
    return {name: getattr(item, name) for name in copied} | {
        "paused_seconds": round(item.paused_seconds, 3),
        "item_seconds": None if item.match else item.seconds,
        "knew_task": None if item.knew_task is None else bool(item.knew_task),
        "task_hash": item.task_hash,
    }


def _background(answers: Sequence[tuple[str, str, str]]) -> tuple[list[str], dict[str, ExportRow]]:
    about: dict[str, ExportRow] = defaultdict(dict)
    for sitting, question, answer in answers:
        column = f"background: {' '.join(question.split())}"
        while column in about[sitting]:
            column += " (again)"
        about[sitting][column] = answer
    return sorted({column for row in about.values() for column in row}), about
