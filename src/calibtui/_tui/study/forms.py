"""The forms that lead to a study, and the one that adds a prediction to it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from calibtui._core.condition import PHASES
from calibtui._core.episode import Episode
from calibtui._core.errors import InputError
from calibtui._experiments.studies.design import DEFAULT_CONDITION, Design, Model, TaskChoice
from calibtui._experiments.studies.file import MOST_REPEATS, check_participant
from calibtui._experiments.studies.layout import StudyLayout
from calibtui._experiments.studies.predictions import phases_asked
from calibtui._experiments.studies.progress import StudyProgress
from calibtui._experiments.studies.ready_made import is_ready_made
from calibtui._lab.studies import Prediction
from calibtui._runs.caps import parse_limit
from calibtui._tui.base import BaseApp
from calibtui._tui.episode.tabs import tabs_of
from calibtui._tui.notes_and_export import new_file
from calibtui._tui.widgets.dialogs import (
    Field,
    Form,
    Values,
    cap_field,
    optional_count,
    optional_number,
    required,
)

_MODELS_HINT = "PROVIDER/ID, with spaces between"


def probe_form(app: BaseApp, episode: Episode) -> Form[tuple[Design, Path]]:
    scopes = (f"all of {episode.task_set}", f"only {episode.task}")

    def read(values: Values) -> tuple[Design, Path]:
        name = required(values, "name", "The name")
        repeats = optional_count(values, "repeats", "Repeats") or 1
        if repeats > MOST_REPEATS:
            raise InputError("That is too many repeats", f"Use {MOST_REPEATS:,} at most.")
        only = (episode.task,) if values["scope"] == scopes[1] else ()
        design = Design(
            name=name,
            models=tuple(
                Model(one, tabs_of(app).base_url_for(episode, one)) for one in _models(values)
            ),
            task_sets=(TaskChoice(episode.task_source, only),),
            conditions={
                DEFAULT_CONDITION: replace(
                    episode.condition, feedback="", time_limit=None, preview=None
                )
            },
            repeats=repeats,
        ).with_limit(parse_limit(values["cap"]))
        return design, new_file({"file": f"{_plain(name)}.toml"})

    fields = [
        Field("name", "Name", _plain(f"{episode.solver.rpartition('/')[2]} {episode.task_set}")),
        Field("models", "Models", episode.solver, _MODELS_HINT),
        Field("scope", "Tasks", scopes[0], options=scopes),
        Field("repeats", "Repeats", "3"),
        cap_field(),
    ]
    about = (
        "This writes the episode's settings to NAME.toml, which you can edit and "
        "share. You will see the cost before anything runs."
    )
    return Form("Make it a study", fields, read, about=about, verb="Write")


def models_form(app: BaseApp, design: Design, earlier: list[str]) -> Form[tuple[Model, ...]]:
    """Return the form that asks for models, for a study whose file names none."""

    def read(values: Values) -> tuple[Model, ...]:
        urls = app.base_urls
        return tuple(Model(one, urls.get(one.partition("/")[0]) or None) for one in _models(values))

    usual = " ".join(earlier or app.preferences.models[:1]) or "sim/overconfident sim/calibrated"
    fields = [Field("models", "Models", usual, _MODELS_HINT)]
    return Form(design.name, fields, read, about=design.about, verb="Plan")


def file_form() -> Form[Path]:
    def read(values: Values) -> Path:
        try:
            return Path(required(values, "file", "The file's name").strip("'\"")).expanduser()
        except RuntimeError:
            raise InputError("That cannot be a file's name", "Choose another.") from None

    return Form("Open a study", [Field("file", "File", "", "study.toml")], read, verb="Open")


def _models(values: Values) -> list[str]:
    # A simulation's traits have commas of their own.
    names = re.split(r",?\s+|,(?=[\w-]+/)", required(values, "models", "The list of models"))
    for name in names:
        check_participant(name)
    return list(dict.fromkeys(names))


def _plain(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name).strip("-.").lower() or "study"


_ALL = "(all)"


async def predict(app: BaseApp, progress: StudyProgress, row: int) -> Path | None:
    """Ask for a prediction about a row's model, and return the file that now holds it."""
    layout, design = progress.layout, progress.design
    assert design.file is not None
    if not (answer := await app.answer_to(_prediction_form(layout, design.file, row))):
        return None
    prediction, file = answer
    await app.lab.studies.predict(progress, prediction, file)
    return file


def _prediction_form(layout: StudyLayout, file: Path, row: int) -> Form[tuple[Prediction, Path]]:
    design, copied = layout.design, is_ready_made(file)
    asked = phases_asked(design, layout.cells)
    phases = [phase for phase in PHASES if phase in asked]
    tiers = (task.tier for cell in layout.cells for task in cell.task_set.tasks if task.tier)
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
        *([] if imposed else [Field("pass_rate", "Pass rate (%)")]),
        Field("said", "Confidence (%)"),
        Field("model", "Of the model", layout.cells[row].model.participant, options=models),
        *_narrowing("tasks", "On the task set", (cell.task_set.name for cell in layout.cells)),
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
