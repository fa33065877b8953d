"""The field and the form that set a spending cap."""

from __future__ import annotations

from typing import TYPE_CHECKING

from calibtui._runs.caps import parse_limit
from calibtui._tui.widgets.dialogs import Field, Form, Values

if TYPE_CHECKING:
    from calibtui._tui.app import CalibApp

HOW_TO_RAISE = "The $ key raises or removes the cap."
_DEFAULT = "Left empty, it is three times the high estimate, and at least $5."


def cap_field(typed: str = "") -> Field:
    return Field("cap", "Spending cap", typed, "the default; or 20, 5M tokens, none")


def cap_form(typed: str, about: str) -> Form[str]:
    def read(values: Values) -> str:
        parse_limit(values["cap"])
        return values["cap"]

    return Form("Spending cap", [cap_field(typed)], read, about=f"{about} {_DEFAULT}", verb="Set")


def edit_cap(app: CalibApp) -> None:
    """Set the cap that the app remembers."""

    def keep(typed: str | None) -> None:
        if typed is not None:
            app.preferences.cap = typed
            app.remember()

    about = "For each episode, fork, game or measurement that you start or continue from now on."
    app.push_screen(cap_form(app.preferences.cap, about), keep)
