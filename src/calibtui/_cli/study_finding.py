"""Listing studies, and finding one by its file or its name."""

from pathlib import Path

from calibtui._cli import common
from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.text import one_line
from calibtui._experiments.studies import ready_made
from calibtui._experiments.studies.design import Design
from calibtui._store import studies
from calibtui._tasks.catalog import exists


def find_design(source: str, name: str | None, *, original: bool) -> Design:
    """A file comes first, then a ready-made study, then one in the database."""
    is_file = exists(source) and not Path(source).expanduser().is_dir()
    if is_file or source.endswith(".toml") or "/" in source:
        return ready_made.design_named(Path(source).expanduser(), name or "", original=original)
    file = ready_made.ready_file(source)
    if file is None:
        stored = {one.name: one.file for one in _stored()}
        if source not in stored:
            known = ready_made.ready_names()
            raise InputError(
                f"There is no study or file called {source!r}",
                f"{did_you_mean(source, [*known, *stored])}Give a TOML file, or one of "
                f"{', '.join(known)}.",
            )
        file = ready_made.stored_file(stored[source])
    original = original or ready_made.design_named(file, source).on_original
    return ready_made.design_named(file, name or source, original=original)


def copy_study(source: str, destination: str) -> None:
    if (file := ready_made.ready_file(source)) is None:
        known = ready_made.ready_names()
        raise InputError(
            f"There is no ready-made study called {source!r} to copy",
            f"{did_you_mean(source, known)}Choose from {', '.join(known)}.",
        )
    ready_made.copy_ready(file, Path(destination).expanduser())
    common.note(f"Wrote {destination}. Run it with `calibtui study {destination} --model MODEL`.")


def list_studies(as_json: bool) -> None:
    ready, stored = ready_made.ready_made(), _stored()
    if as_json:
        records = [{"name": d.name, "about": d.about, "original": d.original} for d in ready]
        common.print_json({"ready_made": records, "stored": [one._asdict() for one in stored]})
        return
    names = [one_line(name) for name in (*ready_made.ready_names(), *(s.name for s in stored))]
    width = max(map(len, names))
    print("Ready-made")
    for design in ready:
        print(f"  {design.name:{width}}  {design.about}")
        print(f"  {'':{width}}  --original: {', '.join(design.original)}")
    if stored:
        print("In this database")
    files = {design.file: f"ready-made: {design.name}" for design in ready}
    for one in stored:
        file = one_line(files.get(ready_made.stored_file(one.file), one.file), 500)
        print(f"  {one_line(one.name):{width}}  {one.done:,} of {one.jobs:,} done; {file}")
    common.note("Run one with `calibtui study NAME --model PROVIDER/ID`, or --copy it to edit.")


def _stored() -> list[studies.StudyListing]:
    return common.with_runner("study", lambda runner: runner.store.read(studies.list_studies))
