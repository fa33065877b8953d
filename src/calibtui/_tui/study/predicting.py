"""Registering a prediction from a study's board."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from pathlib import Path

from calibtui._core.condition import PHASES
from calibtui._core.errors import InputError
from calibtui._experiments.studies.layout import StudyLayout
from calibtui._experiments.studies.predicting import add_prediction, check_prediction
from calibtui._experiments.studies.predictions import phases_asked
from calibtui._experiments.studies.progress import StudyProgress
from calibtui._experiments.studies.ready_made import copy_ready, is_ready_made
from calibtui._store.predictions import Prediction
from calibtui._tui.base import BaseApp
from calibtui._tui.notes_and_export import new_file
from calibtui._tui.widgets.dialogs import Field, Form, Values, optional_number

_ALL = "(all)"


async def predict(app: BaseApp, standing: StudyProgress, row: int) -> Path | None:
    """The file that now holds it: for a ready-made study, a copy. `row` suggests the model."""
    plan, design = standing.plan, standing.plan.design
    assert design.file is not None
    if not (answer := await app.answer_to(_form(plan, design.file, row))):
        return None
    prediction, file = answer
    if file == design.file:
        await check_prediction(app.store, plan, standing.study.id, prediction)
    else:
        await check_prediction(app.store, plan, "", prediction)
        await asyncio.to_thread(copy_ready, design.file, file)
    await asyncio.to_thread(add_prediction, file, prediction, on_original=design.on_original)
    return file


def _form(plan: StudyLayout, file: Path, row: int) -> Form[tuple[Prediction, Path]]:
    design, copied = plan.design, is_ready_made(file)
    asked = phases_asked(design, plan.cells)
    phases = [phase for phase in PHASES if phase in asked]
    tiers = (task.tier for cell in plan.cells for task in cell.task_set.tasks if task.tier)
    imposed = design.game is not None and design.game.dealing == "balanced"

    def read(values: Values) -> tuple[Prediction, Path]:
        tasks, tier, condition = (
            "" if (chosen := values.get(name, _ALL)) == _ALL else chosen
            for name in ("tasks", "tier", "condition")
        )
        figures = _share(values, "pass_rate", "The pass rate"), _share(values, "said", "Confidence")
        if figures == (None, None):
            raise InputError("There is no figure yet", "Type a percentage, such as 70.")
        phase = values.get("phase", "")
        prediction = Prediction(values["model"], tasks, tier, condition, phase, *figures)
        return prediction, new_file(values).absolute() if copied else file

    models = [model.participant for model in design.models]
    fields = [
        *([] if imposed else [Field("pass_rate", "Pass rate, %")]),
        Field("said", "Mean confidence, %"),
        Field("model", "Of the model", plan.cells[row].model.participant, options=models),
        *_narrowing("tasks", "On the task set", (cell.task_set.name for cell in plan.cells)),
        *_narrowing("tier", "In the tier", tiers),
        *_narrowing("condition", "Under the condition", design.conditions),
        *([Field("phase", "In the phase", phases[0], options=phases)] if len(phases) > 1 else []),
        *([Field("file", "Copy the study to", f"my-{design.name}.toml")] if copied else []),
    ]
    where = "a new study, copied from this one" if copied else file.name
    about = (
        f"What do you expect? It is written to {where}. "
        "Starting the study seals it for good, and it is scored at the end."
    )
    return Form("Predict", fields, read, about=about, verb="Write")


def _narrowing(name: str, label: str, values: Iterable[str]) -> list[Field]:
    known = list(dict.fromkeys(values))
    return [Field(name, label, _ALL, options=(_ALL, *known))] if len(known) > 1 else []


def _share(values: Values, name: str, label: str) -> float | None:
    typed = values.get(name, "")
    number = optional_number({name: typed.removesuffix("%").strip()}, name, label)
    if number is None:
        return None
    if not 0 <= number <= 100:
        raise InputError(f"{label} cannot be {typed}", "Type a percentage, from 0 to 100.")
    if 0 < number < 1 and not typed.endswith("%"):
        raise InputError(
            f"{label} is a percentage", f"Type {number * 100:g}, or {typed}% if you mean that."
        )
    return round(number / 100, 12)
