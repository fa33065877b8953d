"""Checks the options of an analysis, given as a command's flags or as keywords."""

import math
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import Any

from calibtui._analysis.panel import Options
from calibtui._analysis.selection import FILTERS, Selection, check, values_of
from calibtui._core.condition import PHASES
from calibtui._core.errors import InputError, did_you_mean
from calibtui._forecasts.frame import Frame
from calibtui._forecasts.groups import KEYS, ON_REQUEST, parse_names

_RANGES = {
    "threshold": (0, 1, "a probability, such as 0.7 or 70%"),
    "precision": (0.0001, 0.5, "a half-width from 0.0001 to 0.5, such as 0.05 or 5%"),
    "promise": (0.001, 0.5, "a share from 0.001 to 0.5, such as 0.05 or 5%"),
    "failure_cost": (0, 1e6, "a number from 0 to 1000000"),
    "handover_cost": (0, 1e6, "a number from 0 to 1000000"),
}


def refuse_unknown(given: Mapping[str, Any], known: Collection[str]) -> None:
    for name in given.keys() - known:
        raise InputError(
            f"There is no option called '{name}'",
            f"{did_you_mean(name, known)}Choose from {', '.join(known)}.",
        )


def options_from(given: Mapping[str, Any]) -> Options:
    """Read how to analyse. An option that is absent or None has its default."""
    refuse_unknown(given, [*FILTERS, "phase", "include", *vars(Options())])
    found = {name: given.get(name) for name in vars(Options())}
    found["by"] = parse_names(found["by"] or "", KEYS, "--by") or None
    found["resample"] = _one_of(found["resample"], ("tasks", "seeds"), "--resample")
    for name, (least, most, wanted) in _RANGES.items():
        if (value := found[name]) is not None:
            found[name] = number = _number(str(value))
            if not least <= number <= most:
                flag = name.replace("_", "-")
                raise InputError(f"--{flag} cannot be '{value}'", f"Give {wanted}.")
    if (seed := found["seed"]) is not None and not (isinstance(seed, int) and 0 <= seed < 2**32):
        raise InputError(f"--seed cannot be '{seed}'", f"Give a whole number below {2**32}.")
    return Options(**{name: value for name, value in found.items() if value is not None})


def selection_from(given: Mapping[str, Any], frame: Frame) -> Selection:
    """Read which forecasts to analyse. Each name is checked against them, unless there are none."""
    filters: dict[str, set[str]] = {}
    for key in FILTERS:
        wanted = given.get(key) or ()
        known = set(values_of(frame, key)) if wanted else set()
        for value in [wanted] if isinstance(wanted, str) else wanted:
            listed = {name.strip() for name in value.split(",")}  # a name may itself hold a comma
            several = value not in known and not listed.isdisjoint(known)
            names = listed if several or (value not in known and "*" in value) else [value]
            filters.setdefault(key, set()).update(*(_matching(name, known) for name in names))
    selection = Selection(
        filters if len(frame) else {},
        _one_of(given.get("phase"), PHASES, "--phase"),
        parse_names(given.get("include") or "", ON_REQUEST, "--include"),
    )
    check(frame, selection)
    if given.get("escalate_to") is not None and len(frame):
        check(frame, Selection({"participant": [given["escalate_to"]]}))
    return selection


def _matching(name: str, known: Collection[str]) -> list[str]:
    """Expand * and ?. A pattern that matches nothing is kept, to be refused as an unknown name."""
    if name in known or not set(name) & set("*?"):
        return [name]
    pattern = name.lower().replace("[", "[[]")
    return [one for one in known if fnmatchcase(one.lower(), pattern)] or [name]


def _one_of(text: str | None, known: tuple[str, ...], flag: str) -> str | None:
    word = (text or "").strip().lower()
    if word and word not in known:
        raise InputError(
            f"{flag} does not know '{text}'",
            f"{did_you_mean(word, known)}Choose one of {', '.join(known)}.",
        )
    return word or None


def _number(text: str) -> float:
    try:
        return float(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
    except ValueError:
        return math.nan  # which is in no range
