"""The studies that ship with the package, and finding a study by its name."""

from dataclasses import replace
from pathlib import Path

from calibtui._core.errors import InputError
from calibtui._core.machine import bundled_folder
from calibtui._experiments.studies.design import ORIGINAL, Design
from calibtui._experiments.studies.file import read_design
from calibtui._files.writing import write_new


def ready_made() -> list[Design]:
    return [read_design(path) for path in _files().values()]


def ready_names() -> list[str]:
    return list(_files())


def ready_file(name: str) -> Path | None:
    return _files().get(name.removesuffix(ORIGINAL))


def is_ready_made(file: Path) -> bool:
    return file.resolve() in (one.resolve() for one in _files().values())


def stored_file(file: str) -> Path:
    """Return a stored study's file, finding a ready-made one even if the package has moved."""
    path = Path(file)
    same = [one for one in _files().values() if one.parts[-2:] == path.parts[-2:]]
    return same[0] if same and "_bundled" in path.parts else path


def design_named(file: Path, name: str = "", *, original: bool = False) -> Design:
    """Read a study, to be kept under `name` if given. The ending -original selects those tasks."""
    design = read_design(file)
    if original or (design.original and name.endswith(ORIGINAL)):
        design = read_design(file, original=True)
        name = name and name.removesuffix(ORIGINAL) + ORIGINAL
    return replace(design, name=name or design.name)


def copy_ready(file: Path, destination: Path) -> None:
    """Copy a study to a new file, under a name of its own so that its results are kept apart."""
    name = read_design(file).name
    own = "".join(one if one.isalnum() else "-" for one in destination.stem).strip("-") or name
    own = f"my-{own}" if ready_file(own) else own
    text = file.read_text(encoding="utf-8").replace(f'name = "{name}"', f'name = "{own}"', 1)
    try:
        write_new(destination, text)
    except OSError as error:
        raise InputError(
            f"Cannot write {destination}: {error.strerror}", "Choose another name."
        ) from None


def _files() -> dict[str, Path]:
    """Return the ready-made studies' files by name. Each is called NUMBER-NAME.toml."""
    paths = sorted(bundled_folder("studies").glob("*.toml"))
    return {path.stem.partition("-")[2]: path for path in paths}
