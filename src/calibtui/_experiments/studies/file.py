"""Reading a study's TOML file. Nothing is loaded, run or connected to."""

import math
from dataclasses import replace
from pathlib import Path

from calibtui._core.episode import is_human, is_simulated
from calibtui._core.errors import InputError, did_you_mean, refuse_pasted_key
from calibtui._experiments.studies import conditions
from calibtui._experiments.studies.design import (
    MOST_CONCURRENCY,
    ORIGINAL,
    Design,
    Model,
    TaskChoice,
)
from calibtui._experiments.studies.figure_keys import read_figures
from calibtui._experiments.studies.game_keys import game_conditions, read_game
from calibtui._experiments.studies.predictions import read_predictions
from calibtui._files.fields import MAX_TOML_BYTES, read_toml
from calibtui._files.text import read_text, without_fence
from calibtui._files.toml import Places, Table
from calibtui._participants.simulated.traits import traits_of
from calibtui._providers.catalog import PRESETS
from calibtui._tasks.catalog import exists, split_source
from calibtui._tasks.named_sets import all_names

MOST_REPEATS = 100_000
_MOST_TASKS = 10**6
_KEYS = (
    *("name", "about", "models", "tasks", "base_url", "repeats", "limit", "sample", "seed"),
    *("concurrency", "max_cost", "token_cap", "figures", "conditions", "game", "original"),
    "predictions",
    *conditions.KEYS,
)
_NOT_ORIGINAL = ("name", "models", "original")
_PROVIDERS = (*PRESETS, "sim")


def read_design(path: Path, *, original: bool = False) -> Design:
    """With `original`, the keys under [original] take the place of those at the top."""
    places = Places(path, without_fence(read_text(path, MAX_TOML_BYTES)))
    top = Table(read_toml(path)[0].values, places)
    top.allow_only(_KEYS, "a study")
    original_sets = _original_sets(top, path.parent)
    top = _with_original(top) if original else top
    name = top.text("name")
    if not name.isprintable():
        raise top.error("name", "holds an invisible character", "Type it again, in plain text.")
    if not name:
        raise top.error("name", "is missing", 'Write name = "my-study". Results are kept under it.')
    if "max_cost" in top and "token_cap" in top:
        raise top.error("token_cap", "cannot stand beside max_cost", "Keep one of them.")
    return Design(
        name=name + ORIGINAL * original,
        about=top.text("about"),
        base_url=top.text("base_url") or None,
        models=_models(top),
        task_sets=_task_sets(top, "tasks", path.parent),
        conditions=game_conditions(top) if "game" in top else conditions.read_conditions(top),
        repeats=top.count("repeats", MOST_REPEATS) or 1,
        seed=top.count("seed", 2**32 - 1, least=0) or 0,
        concurrency=_concurrency(top),
        max_cost=_max_cost(top),
        token_cap=top.count("token_cap", 10**15),
        figures=read_figures(top),
        original=original_sets,
        on_original=original,
        keeps_models="models" not in top,
        predictions=read_predictions(top, [model.participant for model in _models(top)]),
        file=path.absolute(),
        place=top.places,
        **(read_game(top) if "game" in top else {}),
    )


def check_participant(participant: str) -> None:
    """As far as can be told without a connection."""
    refuse_pasted_key(participant)
    provider, _, model = participant.partition("/")
    if is_human(participant):
        raise InputError(f"{participant} is a person", "Measure people with `calibtui human`.")
    if is_simulated(participant):
        traits_of(participant)
    elif provider not in PRESETS or not model.strip():
        suggested = [f"{name}/{one}" for name in PRESETS for one in PRESETS[name].suggested]
        near = did_you_mean(provider.lower(), _PROVIDERS) if model else ""
        raise InputError(
            f"There is no model {participant!r}",
            f"{near or did_you_mean(participant, suggested)}Write PROVIDER/ID, with one of "
            f"{', '.join(_PROVIDERS)}.",
        )


def _max_cost(top: Table) -> float | None:
    if top.values.get("max_cost") == "none":
        return math.inf
    max_cost: float | None = top.get("max_cost", float, None, "dollars, such as 5.00")
    if max_cost is not None and not 0 < max_cost < math.inf:
        raise top.error("max_cost", f"cannot be {max_cost}", 'Give dollars above zero, or "none".')
    return max_cost


def _models(top: Table) -> tuple[Model, ...]:
    models: dict[str, Model] = {}
    for table in top.tables("models", "model"):
        table.allow_only(("model", "base_url"), "a model")
        participant = table.text("model")
        with table.blaming(participant):
            check_participant(participant)
            if participant in models:
                raise InputError(f"{participant} is named twice", "For more, raise repeats.")
        base_url = table.text("base_url", top.text("base_url"))
        models[participant] = Model(participant, base_url or None)
    return tuple(models.values())


def _task_sets(top: Table, key: str, folder: Path) -> tuple[TaskChoice, ...]:
    choices = []
    for table in top.tables(key, "set"):
        table.allow_only(("set", "only", "limit", "sample", "conditions"), "a task set")
        if not (written := table.text("set")):
            raise top.error(key, "holds an entry with no set", 'Write { set = "easy", limit = 5 }.')
        sized = table if {"only", "limit", "sample"} & set(table.values) else top
        if "limit" in sized and "sample" in sized:
            raise sized.error("sample", "cannot stand beside limit", "Keep one of them.")
        limit, sample = sized.count("limit", _MOST_TASKS), sized.count("sample", _MOST_TASKS)
        source = _beside(folder, written)
        only, under = table.texts("only"), table.texts("conditions")
        choices.append(TaskChoice(source, only, limit, sample, written, under))
    if not choices:
        raise top.error(key, "names no task set", f'Write {key} = ["prints"].')
    return tuple(choices)


def _beside(folder: Path, source: str) -> str:
    """A relative path is looked for beside the file first. A bare name may be a set's."""
    where = source.partition(":")[0]
    is_path = "/" in where or "." in where
    near = f"{folder.absolute()}/{source}"
    found = not where.startswith(("/", "~")) and exists(split_source(near)[0])
    return near if found and (is_path or where not in all_names()) else source


def _concurrency(top: Table) -> dict[str, int]:
    if not isinstance(top.values.get("concurrency"), dict):
        return {"": count} if (count := top.count("concurrency", MOST_CONCURRENCY)) else {}
    table = top.table("concurrency")
    table.allow_only(_PROVIDERS, "concurrency")
    return {name: table.count(name, MOST_CONCURRENCY) or 1 for name in table.values}


def _with_original(top: Table) -> Table:
    if "original" not in top:
        raise InputError(
            f"{top.places.path} has no original benchmarks",
            "Name them as tasks under [original], or leave out --original.",
        )
    table = top.table("original")
    values = dict(top.values)
    for rivals in (("limit", "sample"), ("max_cost", "token_cap")):
        if any(key in table for key in rivals):
            values = {key: value for key, value in values.items() if key not in rivals}
    values |= table.values
    if "game" in top and "game" in table:
        values["game"] = {**top.table("game").values, **table.table("game").values}
    return Table(values, replace(top.places, original=tuple(table.values)))


def _original_sets(top: Table, folder: Path) -> tuple[str, ...]:
    if "original" not in top:
        return ()
    table = top.table("original")
    table.allow_only([key for key in _KEYS if key not in _NOT_ORIGINAL], "[original]")
    return tuple(choice.written for choice in _task_sets(table, "tasks", folder))
