"""Freezes in words."""

from calibtui._analysis.freezing import Checked, Made
from calibtui._analysis.records import filters_in_words
from calibtui._analysis.selection import Selection
from calibtui._core.episode import short_id
from calibtui._core.text import counted
from calibtui._store.freezes import Freeze


def records_in_words(study: str, selection: Selection) -> str:
    parts = [study and f"study {study}", filters_in_words(selection)]
    return "; ".join(filter(None, parts)) or "all"


def made_in_words(made: Made) -> str:
    return f"Froze {_size(made.freeze)} as {made.freeze.name}.\n{made.freeze.digest}"


def ungraded_in_words(made: Made) -> str:
    held = f"It holds {counted(made.ungraded, 'episode')} with no grade, as they are now."
    return held if made.ungraded else ""


def content_in_words(freeze: Freeze) -> str:
    return "withdrawn" if freeze.withdrawn else f"{_size(freeze)}: {freeze.selection}"


def finding(checked: Checked) -> str:
    freeze, drift = checked.freeze, checked.drift
    words = checked.refusal or f"{freeze.name} matches its hash, {freeze.digest}."
    if drift.corrected:
        words += f" Corrected since, outside it: {counted(len(drift.corrected), 'episode')}."
    if drift.altered:
        words += (
            f" The database has been altered outside it, with no correction, in "
            f"{counted(len(drift.altered), 'episode')}, such as {short_id(drift.altered[0])}."
        )
    return words


def _size(freeze: Freeze) -> str:
    games = f" and {counted(freeze.games, 'game')}" if freeze.games else ""
    return counted(freeze.episodes, "episode") + games
