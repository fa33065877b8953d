"""The user's own wording, read from a file. Only its text goes into a condition."""

from contextlib import suppress
from pathlib import Path

from calibtui._core.condition import TEMPLATES, Condition
from calibtui._core.errors import InputError
from calibtui._files.text import read_text
from calibtui._files.toml import MAX_TOML_BYTES, Section, read_toml


def read_templates(path: Path) -> dict[str, str]:
    """Read templates by field of the condition. Any file but a .toml one is the question."""
    with suppress(RuntimeError):  # no such user
        path = path.expanduser()
    if path.suffix.lower() == ".toml":
        table = read_toml(path)
        table.allow_only(TEMPLATES, "a template file")
    else:
        table = Section({"question": read_text(path, MAX_TOML_BYTES)}, path)
    templates = table.given(dict.fromkeys(TEMPLATES, str))
    if not any(templates.values()):
        raise InputError(f"{path}: there is no template in it", "Write the question to ask.")
    for name, template in templates.items():
        with table.blaming(name):
            Condition().with_templates({name: template}).check()
    return templates
