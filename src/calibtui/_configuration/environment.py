"""Loads keys and settings from `.env` in the working folder, and from the configuration file."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_config_path

from calibtui._files.text import read_text
from calibtui._providers.variables import dotenv

if TYPE_CHECKING:
    from calibtui._files.toml import Section

# All that `.env` may put in the environment. The folder may be a stranger's, so none of these
# decides where a key goes or what is run, as a proxy, the configuration or the cache would.
_EXPORTED = re.compile(
    r"CALIBTUI_(DB|RETRY_WAIT|STALL_SECONDS)|HF_TOKEN|OPENAI_(ORG|PROJECT)_ID|\w+_WORKSPACE_ID"
)
# Someone who sets one of these expects an effect. Other names are taken to be another program's.
_EXPECTED = re.compile(
    r"(CALIBTUI|HF|SSL_CERT|XDG|UV|PIP)_\w+|\w+_CUSTOM_HEADERS|(?i:(HTTPS?|ALL)_PROXY)"
)


def load_settings(say: Callable[[str], None] = lambda message: None) -> Section | None:
    """Read `.env` and the configuration, which is returned. The environment wins over both.

    `say` is told of the lines in `.env` that will not do what they seem to.
    """
    written = _read_dotenv(Path(".env"))
    unexpanded = [name for name, value in written.items() if "${" in value]
    forget_dotenv()
    dotenv.update({name: value for name, value in written.items() if name not in unexpanded})
    for name in filter(_EXPORTED.fullmatch, dotenv):
        os.environ.setdefault(name, dotenv[name])
    if ignored := [name for name in filter(_EXPECTED.fullmatch, dotenv) if name not in os.environ]:
        say(f"calibtui: .env cannot set {', '.join(ignored)}. Use the environment for that.")
    configuration, path = None, configuration_path()
    if os.environ.get("CALIBTUI_CONFIG") or os.path.exists(path):  # noqa: PTH110
        from calibtui._configuration.file import apply_configuration

        configuration = apply_configuration(path)
    for name in filter(_is_read, unexpanded):
        say(f"calibtui: {name} in .env is ignored, since ${{...}} is not expanded. Write it out.")
    return configuration


def forget_dotenv() -> None:
    dotenv.clear()


def configuration_path() -> Path:
    if named := os.environ.get("CALIBTUI_CONFIG"):
        return Path(os.path.expanduser(named)).absolute()  # noqa: PTH111
    return user_config_path("calibtui") / "config.toml"


def _read_dotenv(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    from dotenv import dotenv_values

    # Expansion would let the file copy any secret in the environment into a key or an address.
    values = dotenv_values(stream=io.StringIO(read_text(path)), interpolate=False)
    stripped = {name: (value or "").strip() for name, value in values.items()}
    return {name: value for name, value in stripped.items() if value and "\0" not in value}


def _is_read(name: str) -> bool:
    from calibtui._providers.catalog import PRESETS

    used = (name in (*preset.key_variables, preset.url_variable) for preset in PRESETS.values())
    return bool(_EXPORTED.fullmatch(name)) or any(used)
