"""A study's predictions: reading them from its file, and holding the file to those sealed."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from calibtui._core.condition import PHASES
from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.text import counted
from calibtui._experiments.studies.design import Design, Filed
from calibtui._files.fields import brief
from calibtui._files.toml import Section
from calibtui._store import predictions
from calibtui._store.predictions import Prediction, Seal
from calibtui._store.store import Store

if TYPE_CHECKING:
    from calibtui._experiments.studies.layout import Cell, StudyLayout

_KEY = "predictions"
_KEYS = ("model", "tasks", "tier", "condition", "phase", "pass_rate", "confidence")


def read_predictions(top: Section, models: Collection[str]) -> tuple[Filed, ...]:
    found = []
    for at, table in enumerate(top.tables(_KEY)):
        table.allow_only(_KEYS, "a prediction")
        model, tasks, tier, condition, phase = (table.get(key, str, "") for key in _KEYS[:5])
        pass_rate, confidence = (_share(table, key) for key in _KEYS[5:])
        prediction = Prediction(model, tasks, tier, condition, phase.lower(), pass_rate, confidence)
        with table.blaming():
            if not prediction.model:
                raise InputError("A prediction names no model", 'Add model = "PROVIDER/ID".')
            if prediction.pass_rate is None and prediction.confidence is None:
                raise InputError("A prediction gives no figure", "Add pass_rate or confidence.")
        found.append(Filed(prediction, (_KEY, at), prediction.model in models))
    return tuple(found)


def keys_of(prediction: Prediction) -> dict[str, str | float]:
    """Return a prediction's keys, as a file has them."""
    written = zip(_KEYS, prediction, strict=True)
    return {key: value for key, value in written if value is not None and value != ""}


def _share(table: Section, key: str) -> float | None:
    if key not in table:
        return None
    value = written = table.values[key]
    if isinstance(value, str) and value.strip().endswith("%"):
        try:
            value = round(float(value.strip()[:-1]) / 100, 12)
        except ValueError:
            value = None
    if type(value) not in (int, float) or not 0 <= value <= 1:
        raise table.error(key, f"cannot be {brief(written)}", 'Give a share, as 0.7 or "70%".')
    return float(value)


async def unsealed(store: Store, layout: StudyLayout, study: str) -> list[Seal]:
    """Return the file's new predictions as they would be sealed. Refuse changes to the others."""
    design = layout.design
    seals = await store.read(predictions.seals_of, study)
    _refuse_changes(design, seals)
    sealed = {seal.prediction.subject for seal in seals}
    about = {(seal.task_set, seal.prediction._replace(tasks="").subject) for seal in seals}
    sets, new = {cell.task_set.name for cell in layout.cells}, []
    for filed in design.predictions:
        prediction = filed.prediction
        if prediction.subject in sealed:
            sealed.remove(prediction.subject)
            continue
        task_set = _checked_set(layout, filed)
        subject = task_set, prediction._replace(tasks="").subject
        if subject in about:
            problem = InputError(f"{prediction.title} is predicted twice", "Keep one of them.")
            raise design.blame(problem, *filed.trail)
        about.add(subject)
        new.append(await store.read(predictions.prepare_seal, study, prediction, task_set, sets))
    return new


async def seal(store: Store, layout: StudyLayout, study: str) -> None:
    """Seal the new predictions. Call it after claiming the study and before any job starts."""
    if new := await unsealed(store, layout, study):
        await store.write(predictions.add_seals, study, new)


def seal_lines(seals: Sequence[Seal]) -> list[str]:
    lines = [f"{counted(len(seals), 'prediction')} to seal, for good:"] if seals else []
    for seal in seals:
        late = " (late: what it is about has begun)" * seal.late
        earlier = f" (after {counted(seal.earlier, 'other result')} on those tasks)"
        lines.append(f"  {seal.prediction}{late}{earlier * bool(seal.earlier)}")
    return lines


def _refuse_changes(design: Design, seals: Sequence[Seal]) -> None:
    for seal in seals:
        was = seal.prediction
        if was.condition_name not in ("", *design.conditions):
            problem = InputError(
                f"A sealed prediction is about {was.condition_name!r}, and the file has no "
                "condition of that name",
                "Put it back, or give the study a new name.",
            )
            raise design.blame(problem, "conditions")
        alike = [one for one in design.predictions if one.prediction.subject == was.subject]
        if alike and alike[0].prediction == was:
            continue
        keys = ", ".join(f"{key} = {value!r}" for key, value in keys_of(was).items())
        problem = InputError(
            f"The prediction for {was.title} was sealed on {seal.sealed[:10]}, and has been "
            f"{'changed' if alike else 'taken out'}",
            f"Put it back under [[predictions]], with {keys}. Or give the study a new name.",
        )
        raise design.blame(problem, *(alike[0].trail if alike else [_KEY]))


def _checked_set(layout: StudyLayout, filed: Filed) -> str:
    """Check that a prediction is about something in the study, and return its set's name."""
    design, prediction = layout.design, filed.prediction

    def require(key: str, value: str, known: Collection[str]) -> None:
        if value and value not in known:
            names = ", ".join(sorted(known)) or "none"
            problem = InputError(
                f"A prediction is about the {key.replace('tasks', 'task set')} {value!r}, which "
                "is not in the study",
                f"{did_you_mean(value, known)}It has {names}.",
            )
            raise design.blame(problem, *filed.trail, key)

    if design.game and design.game.dealing == "balanced" and prediction.pass_rate is not None:
        problem = InputError(
            "In a balanced game the pass rate is fixed, so it cannot be predicted",
            "Predict only confidence.",
        )
        raise design.blame(problem, *filed.trail, "pass_rate")
    if not filed.model_is_filed:  # or else --model has left it for another day
        require("model", prediction.model, [model.participant for model in design.models])
    loaded = {id(cell.task_set): cell.task_set.name for cell in layout.cells}.values()
    names = {choice.written: name for choice, name in zip(design.task_sets, loaded, strict=True)}
    names |= {name: name for name in loaded}
    require("tasks", prediction.tasks, names)
    require("condition", prediction.condition_name, design.conditions)
    task_set = names.get(prediction.tasks, "")
    cells = [
        cell
        for cell in layout.cells
        if task_set in ("", cell.task_set.name)
        and prediction.condition_name in ("", cell.condition)
    ]
    require("tier", prediction.tier, {t.tier for c in cells for t in c.task_set.tasks if t.tier})
    if not (asked := phases_asked(design, cells)):
        problem = InputError("A prediction is about episodes that ask nothing", "Add a phase.")
        raise design.blame(problem, *filed.trail)
    require("phase", prediction.phase, asked)
    return task_set


def phases_asked(design: Design, cells: Sequence[Cell]) -> set[str]:
    return {"pre"} if design.game else {phase for cell in cells for phase in _asked_in(cell)}


def _asked_in(cell: Cell) -> list[str]:
    has_steps = any(task.kind == "repo" for task in cell.task_set.tasks)
    wanted = cell.setup.condition.phases
    return [phase for phase in PHASES if phase in wanted and (phase != "mid" or has_steps)]
