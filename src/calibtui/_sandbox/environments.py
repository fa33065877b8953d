"""Building a task's environment, once."""

import contextlib
import re

import msgspec

from calibtui._core.background import OnProgress, unwatched
from calibtui._core.errors import CalibError, InputError
from calibtui._files.writing import locked, write_whole
from calibtui._sandbox.base import Environment, Variables
from calibtui._sandbox.built import (
    BuildFolder,
    Built,
    build_folder,
    is_our_python,
    needs_building,
    our_interpreter,
    take_inventory,
)
from calibtui._sandbox.launcher.folders import remove_tree

_ARCHIVE = re.compile(r"\.(whl|zip|tar|tgz|tbz|txz|tlz|tar\.(gz|bz2|xz|zst|lz|lzma))$", re.I)


def is_built(environment: Environment) -> bool:
    """Return whether the environment is ready.

    Our own Python alone, and an image, need no building.
    """
    return not needs_building(environment) or build_folder(environment).read() is not None


def installed(environment: Environment) -> list[str]:
    """List the installed packages, such as "numpy==2.1.0", sorted.

    The list is empty where there is nothing to build.
    """
    return list(require_built(environment).pins) if needs_building(environment) else []


def require_built(environment: Environment) -> Built:
    if built := build_folder(environment).read():
        return built
    raise InputError(
        "The packages or the Python that these tasks need are not installed",
        "Run `calibtui tasks add SET`.",
    )


def check_requirement(text: str) -> None:
    from packaging.requirements import InvalidRequirement, Requirement

    with contextlib.suppress(InvalidRequirement):
        requirement = Requirement(text)
        is_file = _ARCHIVE.search(requirement.name)  # as an installer would take it
        if not requirement.url and not is_file and text.isprintable():
            return
    raise InputError(
        f"{text!r} is not a plain requirement",
        "Give a package's name, with a version if you like, as in numpy==2.1.0."
        " URLs, paths and pip's options are not taken.",
    )


def check_python(text: str) -> None:
    """Raise unless `text` is empty or a version from 3.6 on.

    uv would also take the path of a program, and run it.
    """
    version = re.fullmatch(r"3\.([0-9]{1,2})(\.[0-9]{1,2})?", text)
    if text and not (version and int(version[1]) >= 6):
        raise InputError(
            f"{text!r} is not a version of Python from 3.6 on", 'Give one in quotes, as in "3.10".'
        )


def check_variables(variables: Variables) -> None:
    for name, value in variables:
        if not (name.isascii() and name.isidentifier()) or "\0" in value:
            raise InputError(
                f"The variable {name!r} cannot be set",
                "Name it with letters, digits and underscores, and keep NUL out of its value.",
            )


def build(environment: Environment, on_progress: OnProgress = unwatched) -> None:
    """Build the environment unless it is built already.

    It blocks. A package with no wheel is built outside the sandbox, so ask the user first.
    """
    if is_built(environment):
        return
    check_python(environment.python)
    for text in environment.packages:
        check_requirement(text)
    place = build_folder(environment)
    waiting = "Waiting for another build of the same environment"
    try:
        with locked(place.folder.with_suffix(".lock"), lambda: on_progress(waiting)) as lock:
            if place.read() is None:
                _build(environment, place, lock, on_progress)
    except OSError as error:
        raise CalibError(
            f"Cannot build an environment in {place.folder.parent}: {error.strerror or error}",
            "Free some space, or set CALIBTUI_CACHE and UV_CACHE_DIR to other folders.",
        ) from error


def _build(
    environment: Environment, place: BuildFolder, lock: int, on_progress: OnProgress
) -> None:
    from calibtui._sandbox.installer import Installer

    remove_tree(place.folder)  # what a killed build left
    try:
        place.folder.mkdir()
        installer = Installer(place.folder, lock, on_progress)
        ours = is_our_python(environment)
        interpreter = our_interpreter() if ours else installer.find_python(environment.python)
        interpreter.make_venv(place.venv)
        # Listed even where the task pins its own, which then decides the version.
        installer.install(sorted({*environment.packages, "pytest"}), place.venv)
        installer.compile(interpreter, place.venv)
        built = take_inventory(interpreter, place.venv)
        write_whole(place.record, msgspec.json.encode(built))
    except BaseException:
        remove_tree(place.folder)
        raise
