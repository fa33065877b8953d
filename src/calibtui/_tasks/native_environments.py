"""The fields of our own format that say what a task's code runs in."""

import re
from collections.abc import Callable

from calibtui._core.errors import InputError
from calibtui._files.fields import Fields, brief
from calibtui._sandbox.base import Environment
from calibtui._sandbox.environments import check_python, check_requirement

ENVIRONMENT_FIELDS = ("python", "packages", "image")

_IMAGE = re.compile(r"[A-Za-z0-9][\w.:/@-]*", re.ASCII)
_WORKDIR = re.compile(r"(/(?!\.\.?(/|$))[\w.+@-]+)+/?")


def environment_of(fields: Fields, top: Fields, *, with_workdir: bool) -> Environment:
    """A task's image takes the place of its set's packages, and the other way round."""
    for level in (top, fields):
        for key in ("python", "packages"):
            if key in level and "image" in level:
                raise level.error(key, "cannot go with an image", "Install it in the image.")
    has_packages = "python" in fields or "packages" in fields
    if not has_packages and "image" in (owner := fields.or_else(top, "image")):
        workdir = _workdir(fields.or_else(top, "workdir")) if with_workdir else ""
        return Environment(image=_image(owner), workdir=workdir)
    for level in (fields, top):
        if "workdir" in level and "image" not in level:
            hint = "Name the image too, or remove it."
            raise level.error("workdir", "is a folder of an image", hint)
    return Environment(
        python=_python(fields.or_else(top, "python")),
        packages=_packages(fields.or_else(top, "packages")),
    )


def _python(fields: Fields) -> str:
    version = fields.text("python").strip()  # never a number: 3.10 would be 3.1
    _check(check_python, version, fields, "python")
    return version


def _packages(fields: Fields) -> tuple[str, ...]:
    packages = sorted({package.strip() for package in fields.texts("packages")})
    for package in packages:
        _check(check_requirement, package, fields, "packages")
    return tuple(packages)


def _check(check: Callable[[str], None], text: str, fields: Fields, key: str) -> None:
    try:
        check(text)
    except InputError as error:
        raise fields.error(key, f"cannot be used: {error.cause}", error.hint) from None


def _image(fields: Fields) -> str:
    image = fields.required("image", "a container image's name").strip()
    if not _IMAGE.fullmatch(image):
        raise fields.error("image", f"cannot be {brief(image)}", "Give a name such as mine:1.0.")
    return image


def _workdir(fields: Fields) -> str:
    workdir = fields.text("workdir").strip()
    if "workdir" in fields and not _WORKDIR.fullmatch(workdir):
        hint = "Give a folder's full path in the image, such as /app."
        raise fields.error("workdir", f"cannot be {brief(workdir)}", hint)
    return workdir.rstrip("/")
