"""The field in which other estimators are named, and the form that sets the live ones."""

import asyncio
import shlex
from collections.abc import Sequence
from pathlib import Path

from calibtui._core.errors import InputError
from calibtui._tui.widgets.dialogs import Field, Form, Values

ABOUT = (
    "An estimator is another way to get a confidence at each step, drawn as its own curve. Type"
    " any of these, with spaces between: steps, agreement, fitted, token-probability, observer,"
    " bug-hunt, observer:PROVIDER/ID or FILE.py:FUNCTION."
)


def estimators_field(names: Sequence[str]) -> Field:
    return Field("estimators", "Estimators", shlex.join(names), "none")


def read_estimators(values: Values) -> list[str]:
    from calibtui._estimators.named import beside

    try:
        return [beside(Path.cwd(), one.rstrip(",")) for one in shlex.split(values["estimators"])]
    except ValueError as error:
        raise InputError(f"The estimators cannot be read: {error}", "Check the quotes.") from None


def estimators_form(names: Sequence[str]) -> Form[list[str]]:
    async def read(values: Values) -> list[str]:
        from calibtui._estimators.named import find_estimators

        await asyncio.to_thread(find_estimators, chosen := read_estimators(values))
        return chosen

    fields = [estimators_field(names)]
    return Form[list[str]]("Other estimators", fields, read, about=ABOUT, verb="Save")
