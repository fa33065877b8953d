"""A study's file, made from a probe."""

import math
from pathlib import Path
from typing import Any

import tomli_w

from calibtui._core.errors import InputError
from calibtui._experiments.studies.conditions import settings_of
from calibtui._experiments.studies.design import Design, Model, TaskChoice
from calibtui._files.writing import write_new
from calibtui._providers.endpoint import without_credentials

_HEADING = """\
# Run or resume it with `calibtui study {file}`.
# Models, tasks and repeats can be added later, and only what is new will run.
"""


def write_design(design: Design, path: Path) -> None:
    """Of one condition. Nothing is overwritten."""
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
