"""The user's own wording, read from a file. Only its text goes into a condition."""

from contextlib import suppress
from pathlib import Path

from calibtui._core.condition import TEMPLATES, Condition
from calibtui._core.errors import InputError
from calibtui._files.fields import MAX_TOML_BYTES, read_toml
from calibtui._files.text import read_text, without_fence
from calibtui._files.toml import Places, Table


def read_templates(path: Path) -> dict[str, str]:
    """By field of the condition. A .toml file has them as keys, and any other is the question."""
    with suppress(RuntimeError):  # no such user
        path = path.expanduser()
    text = without_fence(read_text(path, MAX_TOML_BYTES))
    if path.suffix.lower() == ".toml":
        table = Table(read_toml(path)[0].values, Places(path, text))
        table.allow_only(TEMPLATES, "a template file")
        templates = {name: table.text(name) for name in table.values}
    else:
        table, templates = Table({}, Places(path, "")), {"question": text.strip()}
    if not any(templates.values()):
        raise InputError(f"{path}: there is no template in it", "Write the question to ask.")
    for name, template in templates.items():
        with table.blaming(name):
            Condition().with_templates({name: template}).check()
    return templates
