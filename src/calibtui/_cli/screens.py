"""Commands that open the app: bare `calibtui`, `replay` and `demo`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from calibtui._cli import common
from calibtui._core.errors import InputError

if TYPE_CHECKING:
    from calibtui._lab.lab import Lab


def open_app(**launch: Any) -> None:
    if not _has_terminal():
        raise InputError(
            "The app needs a terminal", "Without one, use `calibtui run`; see `calibtui --help`."
        )
    from calibtui._tui.app import CalibApp
    from calibtui._tui.base import Launch

    sandbox, base_url = common.shared("sandbox") or "auto", common.shared("base_url")
    app = CalibApp(Launch(common.shared("db"), sandbox=sandbox, base_url=base_url, **launch))
    app.run()
    if app.failure:
        raise app.failure
    sys.exit(app.return_code or 0)


@click.command()
@click.argument("name", metavar="EPISODE_OR_BUNDLE")
@common.base_url_option
@common.db_option
@common.sandbox_option
def replay(name: str) -> None:
    """Play an episode back at its real pace. A file is played without being imported.

    With no terminal, prints the transcript.
    """
    if os.path.isfile(name) or set(name) & set("./"):  # noqa: PTH113 (a long name must not raise)
        _play_files([Path(name)])
    else:
        episode = common.with_lab(lambda lab: lab.episodes.find(name))
        _play([episode.id])


@click.command()
@common.sandbox_option
def demo() -> None:
    """Give a guided tour, which a room can vote in. Needs no key, and leaves your data alone.

    With no terminal, prints the recorded episodes.
    """
    from calibtui._core.machine import bundled_folder

    if _has_terminal():
        with _scratch_database():
            open_app(tour=True, temporary=True)
    else:
        _play_files(sorted(bundled_folder("sessions").glob("[0-9]-*.calib")))


@contextmanager
def _scratch_database() -> Iterator[None]:
    import tempfile

    with tempfile.TemporaryDirectory(prefix="calibtui-") as folder:
        common.use_database(Path(folder) / "playback.db")
        yield


def _play_files(paths: Sequence[Path]) -> None:
    with _scratch_database():
        captions = common.with_lab(lambda lab: lab.episodes.add_recordings(paths))
        _play(list(captions), captions=captions, temporary=True)


def _play(episode_ids: Sequence[str], **launch: Any) -> None:
    if _has_terminal():
        open_app(playlist=tuple(episode_ids), **launch)
    else:
        captions = launch.get("captions", {})
        common.with_lab(lambda lab: _print(lab, episode_ids, captions))


async def _print(lab: Lab, episode_ids: Sequence[str], captions: dict[str, str]) -> None:
    from calibtui._core.episode import short_id
    from calibtui._core.events import steers
    from calibtui._core.text import one_line
    from calibtui._render.palette import EITHER
    from calibtui._tui.episode.transcript_builder import TranscriptBuilder

    width = common.console().width
    for episode_id in episode_ids:
        episode, events = await lab.episodes.load(episode_id)
        builder = TranscriptBuilder(episode, lambda: None)
        for event in events:
            builder.receive(event)
        labels = episode.labels(steered=any(map(steers, events)))
        heading = f"{short_id(episode.id)} {episode.solver} on {episode.task_name}"
        print(one_line(" ".join([heading, *(f"[{label}]" for label in labels)])))
        print(one_line(captions.get(episode_id, "")))
        for entry in builder.entries:
            print("\n" * entry.spaced + f"Step {entry.step}\n" * entry.numbered, end="")
            print("\n".join(line.plain.rstrip() for line in entry.lines(width, EITHER)))
        print()


def _has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()
