"""Formats values and intervals from arrays in which NaN means undefined."""

import math

from calibtui._analysis.figure import Interval
from calibtui._analysis.wording import decimal, span
from calibtui._stats.intervals import Z
from calibtui._stats.sample import defined


def cell(value: float, *, signed: bool = False) -> str:
    return decimal(defined(value), signed=signed)


def around(value: float, error: float, z: float = Z, least: float = -1.0) -> Interval | None:
    if math.isnan(value + error):
        return None
    return max(least, float(value - z * error)), min(1.0, float(value + z * error))


def with_interval(value: float, interval: Interval | None, *, signed: bool = False) -> str:
    return cell(value, signed=signed) + (f" ({span(interval)})" if interval else "")
