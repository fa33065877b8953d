"""Reads a study's TOML file. Nothing is loaded, run or connected to."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from calibtui._core.condition import Phase
from calibtui._core.errors import InputError, did_you_mean, refuse_pasted_key
from calibtui._core.games import Rules
from calibtui._estimators.named import beside
from calibtui._experiments.studies import conditions
from calibtui._experiments.studies.design import (
    MOST_CONCURRENCY,
    ORIGINAL,
    Design,
    FigureChoice,
    Model,
    Pooling,
    TaskChoice,
)
from calibtui._experiments.studies.predictions import read_predictions
from calibtui._files.fields import Labels, types_of
from calibtui._files.toml import Section, read_toml
from calibtui._forecasts import groups
from calibtui._participants.registry import kind_of
from calibtui._providers.catalog import PRESETS
from calibtui._tasks.catalog import exists, split_source
from calibtui._tasks.named_sets import all_names

MOST_REPEATS = 100_000
MOST_ROLLOUTS = 1000

_TaskCount = Annotated[int, Meta(ge=1, le=10**6)]
_Concurrency = Annotated[int, Meta(ge=1, le=MOST_CONCURRENCY)]


class _StudyKeys(Struct):
    name: str = ""
    about: str = ""
    base_url: str = ""
    repeats: Annotated[int, Meta(ge=1, le=MOST_REPEATS)] = 1
    estimators: tuple[str, ...] | str = ()
    rollouts: Annotated[int, Meta(ge=0, le=MOST_ROLLOUTS)] = 0
    limit: _TaskCount | None = None
    sample: _TaskCount | None = None
    seed: Annotated[int, Meta(ge=0, le=2**32 - 1)] = 0
    max_cost: Annotated[float, Meta(gt=0)] | Literal["none"] | None = None
    token_cap: Annotated[int, Meta(ge=1, le=10**15)] | None = None


class _ModelKeys(Struct):
    model: str = ""
    base_url: str | None = None


class _TaskSetKeys(Struct):
    set: str = ""
    only: Labels = ()
    limit: _TaskCount | None = None
    sample: _TaskCount | None = None
    conditions: Labels = ()


class _FigureKeys(Struct):
    view: str = ""
    panel: str = ""
    by: Labels = ()
    phase: Phase | Literal[""] = ""


_GAME_KEYS = types_of(Rules) | {"contracts": Annotated[int, Meta(ge=1, le=1000)]}
_KEYS = (
    *types_of(_StudyKeys),
    *("models", "tasks", "concurrency", "figures", "conditions", "game", "original", "predictions"),
    "agents",
    *conditions.KEYS,
)
_NOT_ORIGINAL = ("name", "models", "original")


def read_design(path: Path, *, original: bool = False) -> Design:
    """Read a study. With `original`, the keys under [original] replace those at the top."""
    top = read_toml(path)
    top.allow_only(_KEYS, "a study")
    original_sets = _original_sets(top)
    top = _with_original(top) if original else top
    keys = top.convert(_StudyKeys)
    if not keys.name.isprintable():
        raise top.error("name", "holds an invisible character", "Type it again, in plain text.")
    if not keys.name:
        raise top.error("name", "is missing", 'Write name = "my-study". Results are kept under it.')
    if keys.max_cost == math.inf:
        raise top.error("max_cost", "cannot be inf", 'For no cap, write "none".')
    if keys.max_cost and keys.token_cap:
        raise top.error("token_cap", "cannot be used with max_cost", "Keep one of them.")
    models, is_game = _models(top, keys.base_url), "game" in top
    estimators = [keys.estimators] if isinstance(keys.estimators, str) else keys.estimators
    for key in ("estimators", "rollouts") if is_game else ():
        if key in top:
            raise top.error(key, "means nothing in a game", "Leave it out.")
    return Design(
        name=keys.name + ORIGINAL * original,
        about=keys.about,
        base_url=keys.base_url or None,
        models=models,
        task_sets=_task_sets(top),
        conditions=(conditions.game_conditions if is_game else conditions.read_conditions)(top),
        agents=conditions.read_agents(top),
        estimators=tuple(beside(path.parent, one.strip()) for one in estimators),
        rollouts=keys.rollouts,
        repeats=keys.repeats,
        seed=keys.seed,
        concurrency=_concurrency(top),
        max_cost=math.inf if keys.max_cost == "none" else keys.max_cost,
        token_cap=keys.token_cap,
        figures=tuple(map(_figure, top.tables("figures", "view"))),
        original=original_sets,
        on_original=original,
        keeps_models="models" not in top,
        predictions=read_predictions(top, [model.participant for model in models]),
        file=path.absolute(),
        place=top.where,
        **(_game(top.table("game")) if is_game else {}),
    )


def check_participant(participant: str) -> None:
    """Refuse what is no model's name, as far as can be told without a connection."""
    refuse_pasted_key(participant)
    provider, _, model = participant.partition("/")
    kind = kind_of(participant)
    if kind.interactive:
        raise InputError(f"{participant} is a person", "Measure people with `calibtui human`.")
    if not kind.uses_provider:
        kind.check_name(participant)
    elif provider not in PRESETS or not model.strip():
        suggested = [f"{name}/{one}" for name in PRESETS for one in PRESETS[name].suggested]
        near = did_you_mean(provider.lower(), _providers()) if model else ""
        raise InputError(
            f"There is no model {participant!r}",
            f"{near or did_you_mean(participant, suggested)}Write PROVIDER/ID, with one of "
            f"{', '.join(_providers())}.",
        )


def _providers() -> list[str]:
    return [*PRESETS, "sim"]


def _models(top: Section, base_url: str) -> tuple[Model, ...]:
    models: dict[str, Model] = {}
    for table in top.tables("models", "model"):
        keys = table.convert(_ModelKeys, "a model")
        with table.blaming("model"):
            check_participant(keys.model)
            if keys.model in models:
                raise InputError(
                    f"{keys.model} is named twice", "For more episodes, raise repeats."
                )
        address = base_url if keys.base_url is None else keys.base_url
        models[keys.model] = Model(keys.model, address or None)
    return tuple(models.values())


def _task_sets(top: Section) -> tuple[TaskChoice, ...]:
    choices = []
    for table in top.tables("tasks", "set"):
        if not {"only", "limit", "sample"} & set(table.values):
            table = table.inheriting(top, ("limit", "sample"))
        keys = table.convert(_TaskSetKeys, "a task set")
        if not keys.set:
            hint = 'Write { set = "easy", limit = 5 }.'
            raise top.error("tasks", "holds an entry with no set", hint)
        if keys.limit and keys.sample:
            raise table.error("sample", "cannot stand beside limit", "Keep one of them.")
        source = _beside(top.path.parent, keys.set)
        choices.append(
            TaskChoice(source, keys.only, keys.limit, keys.sample, keys.set, keys.conditions)
        )
    if not choices:
        raise top.error("tasks", "names no task set", 'Write tasks = ["prints"].')
    return tuple(choices)


def _beside(folder: Path, source: str) -> str:
    """Look for a relative path beside the file first. A bare name may be a set's."""
    where = source.partition(":")[0]
    is_path = "/" in where or "." in where
    near = f"{folder.absolute()}/{source}"
    found = not where.startswith(("/", "~")) and exists(split_source(near)[0])
    return near if found and (is_path or where not in all_names()) else source


def _concurrency(top: Section) -> dict[str, int]:
    if not isinstance(top.values.get("concurrency"), dict):
        return {"": count} if (count := top.get("concurrency", _Concurrency, 0)) else {}
    table = top.table("concurrency")
    table.allow_only(_providers(), "concurrency")
    return table.given(dict.fromkeys(table.values, _Concurrency))


def _figure(table: Section) -> FigureChoice:
    """Read one of `figures`. The analysis checks the names of views and panels."""
    keys = table.convert(_FigureKeys, "a figure")
    if not keys.view:
        hint = 'Write { view = "phases", panel = "by-step" }.'
        raise table.error("view", "is missing from a figure", hint)
    with table.blaming("by"):
        by = [
            name
            for key in keys.by
            for name in groups.parse_names(key, groups.KEYS, "A figure's by")
        ]
    return FigureChoice(keys.view, keys.panel, tuple(by), keys.phase)


def _game(table: Section) -> dict[str, Any]:
    """Return the fields of a Design that its [game] table decides."""
    table.allow_only([*_GAME_KEYS, "pools", "attempt_declined"], "a game")
    rules = Rules(**table.given(_GAME_KEYS))
    with table.blaming():
        rules.check()
    given = table.given({"pools": Pooling, "attempt_declined": bool})
    if rules.dealing == "live" and "pools" in given:
        raise table.error("pools", "is only for balanced games", 'Add dealing = "balanced".')
    if rules.dealing == "balanced" and given.get("attempt_declined"):
        hint = "A balanced game knows the outcome of every contract, so leave it out."
        raise table.error("attempt_declined", "is only for live games", hint)
    return {"game": rules, **given}


def _with_original(top: Section) -> Section:
    if "original" not in top:
        raise InputError(
            f"{top.path} has no original benchmarks",
            "Name them as tasks under [original], or leave out --original.",
        )
    table = top.table("original")
    for rivals in (("limit", "sample"), ("max_cost", "token_cap")):
        if any(key in table for key in rivals):
            top = top.without(*rivals)
    merged = top.without(*table.values).inheriting(table, table.values)
    if "game" in top and "game" in table:
        game = {**top.table("game").values, **table.table("game").values}
        merged = structs.replace(merged, values={**merged.values, "game": game})
    return merged


def _original_sets(top: Section) -> tuple[str, ...]:
    if "original" not in top:
        return ()
    table = top.table("original")
    table.allow_only([key for key in _KEYS if key not in _NOT_ORIGINAL], "[original]")
    return tuple(choice.written for choice in _task_sets(table))
