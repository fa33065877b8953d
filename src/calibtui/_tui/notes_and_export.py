"""Notes, tags and export, which the history and the episode screen both offer."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from calibtui._core.episode import short_id
from calibtui._core.errors import InputError
from calibtui._core.text import counted
from calibtui._lab.episodes import Note
from calibtui._tui.base import BaseApp
from calibtui._tui.widgets.dialogs import Field, Form, Values, required

_SCOPES = ("this episode, with its forks", "its whole session")


def edit_note(app: BaseApp, episode_id: str, on_saved: Callable[[Note], None]) -> None:
    def read(values: Values) -> Note:
        tags = values["tags"].replace(",", " ").replace("#", " ").split()
        return Note(values["note"], tuple(dict.fromkeys(tags)))

    asked_from = app.screen

    async def edit() -> None:
        note = await app.lab.episodes.note(episode_id)
        if app.screen is not asked_from:  # the key was pressed twice
            return
        fields = [
            Field("note", "Note", note.text),
            Field("tags", "Tags", " ".join(note.tags), "words, with spaces between"),
        ]
        app.ask_then(Form(f"Episode {short_id(episode_id)}", fields, read, verb="Save"), save)

    async def save(edited: Note) -> None:
        await app.lab.episodes.set_note(episode_id, edited)
        on_saved(edited)

    app.spawn(edit())


def export_bundle(app: BaseApp, episode_id: str) -> None:
    async def export(chosen: tuple[Path, bool]) -> None:
        path, whole_session = chosen
        episode = await app.lab.episodes.find(episode_id)
        count = await app.lab.episodes.bundle(
            episode.session if whole_session else episode.id, path
        )
        app.say(f"Wrote {counted(count, 'episode')} to {path.absolute()}")

    fields = [
        Field("file", "File", f"{short_id(episode_id)}.calib"),
        Field("scope", "Holding", _SCOPES[0], options=_SCOPES),
    ]
    about = "One portable file. Anyone can play it with `calibtui replay`, or import it."
    app.ask_then(Form("Export", fields, _destination, about=about, verb="Export"), export)


def _destination(values: Values) -> tuple[Path, bool]:
    return new_file(values), values["scope"] == _SCOPES[1]


def new_file(values: Values) -> Path:
    try:
        path = Path(required(values, "file", "The file's name")).expanduser()
        if path.exists():
            raise InputError(f"{path} is there already", "Choose another name.")
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent}", "Choose another.")
    except (OSError, RuntimeError, ValueError):
        raise InputError("That cannot be a file's name", "Choose another.") from None
    return path
