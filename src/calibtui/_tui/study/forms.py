"""The forms that lead to a study."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec.structs import replace

from calibtui._core.episode import Episode
from calibtui._core.errors import InputError
from calibtui._experiments.studies.design import DEFAULT_CONDITION, Design, Model, TaskChoice
from calibtui._experiments.studies.file import MOST_REPEATS, check_participant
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
                DEFAULT_CONDITION: replace(episode.condition, feedback="", time_limit=None)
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
        "Is that always so? This writes the probe's settings to NAME.toml, which you can edit and "
        "share. You will see the cost before anything runs."
    )
    return Form("Make it a study", fields, read, about=about, verb="Write")


def models_form(app: BaseApp, design: Design, earlier: list[str]) -> Form[tuple[Model, ...]]:
    """For a study whose file leaves the models open."""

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
