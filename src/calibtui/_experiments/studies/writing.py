"""Writes a study's file: a new one from a probe, or a prediction added to one."""

import math
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from calibtui._core.errors import InputError
from calibtui._experiments.studies.conditions import settings_of
from calibtui._experiments.studies.design import Design, Filed, Model, TaskChoice
from calibtui._experiments.studies.layout import StudyLayout
from calibtui._experiments.studies.predictions import keys_of, unsealed
from calibtui._files.text import read_bytes, read_text
from calibtui._files.toml import MAX_TOML_BYTES
from calibtui._files.writing import write_new, write_whole
from calibtui._providers.endpoint import without_credentials
from calibtui._store.predictions import Prediction
from calibtui._store.store import Store

_HEADING = """\
# Run or resume it with `calibtui study {file}`.
# Models, tasks and repeats can be added later, and only what is new will run.
"""


def write_design(design: Design, path: Path) -> None:
    """Write a study of one condition to a new file."""
    (condition,) = design.conditions.values()
    keys: dict[str, Any] = {
        "name": design.name,
        "models": [_model(model) for model in design.models],
        "tasks": [_task_set(choice) for choice in design.task_sets],
        "repeats": design.repeats,
        "max_cost": "none" if design.max_cost == math.inf else design.max_cost,
        "token_cap": design.token_cap,
        **settings_of(condition),
    }
    text = tomli_w.dumps({key: value for key, value in keys.items() if value is not None})
    try:
        write_new(path, _HEADING.format(file=path.name) + text)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}", "Choose another name.") from None


def _model(model: Model) -> str | dict[str, str]:
    if model.base_url is None:
        return model.participant
    if without_credentials(model.base_url) != model.base_url.strip():
        raise InputError(
            f"The base URL of {model.participant} may hold a key, so it is not written to a file",
            f"Set {model.provider.upper()}_BASE_URL in .env instead, and start again.",
        )
    return {"model": model.participant, "base_url": model.base_url}


def _task_set(choice: TaskChoice) -> str | dict[str, Any]:
    narrowed = {"only": choice.only, "limit": choice.limit, "sample": choice.sample}
    narrowed = {key: value for key, value in narrowed.items() if value}
    return {"set": choice.source, **narrowed} if narrowed else choice.source


async def check_prediction(
    store: Store, layout: StudyLayout, study: str, prediction: Prediction
) -> None:
    """Refuse what the file would be refused for, before the file is touched."""
    filed = (*layout.design.predictions, Filed(prediction, (), model_is_filed=False))
    design = replace(layout.design, predictions=filed, place=lambda *keys: "")
    await unsealed(store, replace(layout, design=design), study)


def add_prediction(path: Path, prediction: Prediction, *, on_original: bool) -> None:
    """Append a prediction to a study's file, so that the rest stays as it was written."""
    text = read_text(path, MAX_TOML_BYTES)
    try:
        before = tomllib.loads(text)
        # Predictions under [original] would displace any that it takes from the top.
        own = "predictions" in before.get("original", {}) or "predictions" not in before
        table = "original.predictions" if on_original and own else "predictions"
        text = f"{text.rstrip()}\n\n[[{table}]]\n{tomli_w.dumps(keys_of(prediction))}"
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        raise InputError(
            f"A prediction cannot be added to {path} as it is written",
            "Begin each of its predictions with a line [[predictions]].",
        ) from None
    if b"\r\n" in read_bytes(path, MAX_TOML_BYTES):
        text = text.replace("\n", "\r\n")
    try:
        write_whole(path, text.encode())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}", "Work on a copy.") from None
