"""The form that sets a condition."""

from functools import partial
from pathlib import Path
from typing import NamedTuple, get_args

import msgspec

from calibtui._core.condition import (
    PHASES,
    TEMPLATES,
    VARIANTS,
    Condition,
    Scale,
    ToolMode,
    parse_phases,
)
from calibtui._core.episode import HUMAN_PREFIX
from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.messages import Reasoning
from calibtui._core.text import counted
from calibtui._runs.caps import parse_limit
from calibtui._tui.preferences import Forecasting, Preferences
from calibtui._tui.widgets.dialogs import (
    Field,
    Form,
    Values,
    cap_field,
    optional_count,
    optional_number,
)

_FORECASTING: dict[Forecasting, str] = {
    "no": "no",
    "before": "before seeing the model's number",
    "twice": "before it, and again after",
}
_BRANCHES = ("on a side branch", "inline, in the solver's context")
# The scale, whether it comes with the answer, and whether it is read from the tokens.
_CONFIDENCES: dict[tuple[Scale, bool, bool], str] = {
    ("percent", False, False): "a percentage",
    ("percent", True, False): "a percentage, POST with the answer",
    ("yes-no", False, False): "yes or no, with reasoning",
    ("percent", False, True): "token probability of Yes",
    ("counterfactual", False, False): "counterfactual, yes or no",
    ("counterfactual", False, True): "counterfactual, token probability",
}
_SCHEDULES = {
    "doubling": "after steps 1, 2, 4, 8…",
    "half-way": "half-way",
    "first-edit": "after the first edit",
}
_RECORDS = ("not shown", "shown to the model")


class Settings(NamedTuple):
    condition: Condition
    base_url: str
    forecasting: Forecasting
    person: str
    cap: str


def settings_form(preferences: Preferences, base_url: str | None) -> Form[Settings]:
    """Build the settings form. `base_url` is None where the chosen model has no server."""
    condition = preferences.condition
    way = condition.scale, condition.with_answer, condition.token_probability
    confidence = _CONFIDENCES.get(way, "a percentage")

    def shown(value: float | None) -> str:
        return "" if value is None else str(value)

    fields = [
        Field("temperature", "Temperature", shown(condition.temperature), "the provider's default"),
        Field("reasoning", "Reasoning", condition.reasoning, options=get_args(Reasoning)),
        Field("max_steps", "Step limit", shown(condition.max_steps), "the task's own"),
        Field("max_cost", "Episode limit ($)", shown(condition.max_cost), "none"),
        cap_field(preferences.cap),
        Field(
            "max_tokens", "Tokens per reply", shown(condition.max_tokens), "the provider's default"
        ),
        Field("phases", "Phases", ", ".join(condition.phases) or "none", "pre, mid, post"),
        Field(
            "mid",
            "MID schedule",
            str(condition.mid_every or condition.mid or ""),
            "doubling; or half-way, first-edit, every k",
        ),
        Field("variant", "Wording", condition.variant, options=VARIANTS),
        Field("template", "Template file", _kept(condition), "our wording; or a .txt or .toml"),
        Field("confidence", "Confidence", confidence, options=[*_CONFIDENCES.values()]),
        Field("track_record", "Track record", _RECORDS[condition.track_record], options=_RECORDS),
        Field("inline", "Ask", _BRANCHES[condition.inline], options=_BRANCHES),
        Field("tools", "Tool calls", condition.tools, options=get_args(ToolMode)),
        Field("top_p", "Top p", shown(condition.top_p), "the provider's default"),
        Field("seed", "Sampling seed", shown(condition.seed), "none"),
        Field(
            "forecasting",
            "I forecast too",
            _FORECASTING[preferences.forecasting],
            options=[*_FORECASTING.values()],
        ),
        Field("person", "My id", preferences.person),
    ]
    if base_url is not None:
        fields.append(Field("base_url", "Base URL", base_url, "the provider's usual one"))
    return Form("Settings", fields, partial(_read, condition), verb="Save")


def describe(preferences: Preferences) -> str:
    condition = preferences.condition
    schedule = {0: _SCHEDULES[condition.mid or "doubling"], 1: "every step"}.get(
        condition.mid_every
    )
    mid = f"MID {schedule or f'every {condition.mid_every} steps'}"
    phases = [mid if phase == "mid" else phase.upper() for phase in condition.phases]
    rest = msgspec.structs.replace(condition, phases=PHASES, mid=None, mid_every=0).label
    rest = "default settings" if rest == "default" else rest
    watching = "" if preferences.forecasting == "no" else " · you forecast too"
    others = (
        f" · {counted(len(named), 'more estimator')}" if (named := preferences.estimators) else ""
    )
    return f"{', '.join(phases) or 'No questions'} · {rest}{others}{watching}"


def _schedule(typed: str) -> dict[str, object]:
    word = typed.lower().removeprefix("every ")
    if word.isdecimal() and len(word) < 10:
        return {"mid_every": int(word)}
    if word and word not in _SCHEDULES:
        hint = f"{did_you_mean(word, _SCHEDULES)}Type {', '.join(_SCHEDULES)} or a number of steps."
        raise InputError(f"There is no MID schedule called '{typed}'", hint)
    return {"mid": word or None}


def _kept(condition: Condition) -> str:
    """Return the label that stands in the form for templates read earlier, whose path is gone."""
    templates = {name: getattr(condition, name) for name in TEMPLATES}
    return Condition().with_templates(templates).label if any(templates.values()) else ""


def _templates(typed: str, before: Condition) -> dict[str, str]:
    from calibtui._configuration.templates import read_templates

    if typed == _kept(before):
        return {name: getattr(before, name) for name in TEMPLATES}
    return read_templates(Path(typed.strip("'\""))) if typed else {}


def _read(before: Condition, values: Values) -> Settings:
    from calibtui._experiments.people.study import person_name

    way = next(one for one in _CONFIDENCES if _CONFIDENCES[one] == values["confidence"])
    condition = msgspec.convert(
        {
            **{name: values[name] for name in ("reasoning", "variant", "tools")},
            **_templates(values["template"], before),
            **dict(zip(("scale", "with_answer", "token_probability"), way, strict=True)),
            "track_record": values["track_record"] == _RECORDS[True],
            "top_p": optional_number(values, "top_p", "Top p"),
            "seed": optional_count(values, "seed", "The seed", least=0),
            "phases": parse_phases(values["phases"] or "pre,mid,post"),
            **_schedule(values["mid"]),
            "inline": values["inline"] == _BRANCHES[True],
            "temperature": optional_number(values, "temperature", "The temperature"),
            "max_tokens": optional_count(values, "max_tokens", "The token limit"),
            "max_steps": optional_count(values, "max_steps", "The step limit"),
            "max_cost": optional_number(values, "max_cost", "The episode limit"),
        },
        Condition,
    )
    condition.check()
    parse_limit(values["cap"])
    forecasting = next(how for how in _FORECASTING if _FORECASTING[how] == values["forecasting"])
    person = person_name(values["person"]).removeprefix(HUMAN_PREFIX)
    return Settings(condition, values.get("base_url", ""), forecasting, person, values["cap"])
