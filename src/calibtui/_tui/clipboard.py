"""Copying on terminals that lack OSC 52, such as Apple's."""

import shutil
import subprocess
from contextlib import suppress

from calibtui._lab.models import environment_without_keys

_COPIERS = (["pbcopy"], ["wl-copy"], ["xclip", "-selection", "clipboard"])


def copy_with_system_tool(text: str) -> None:
    command = next((command for command in _COPIERS if shutil.which(command[0])), None)
    if command:
        with suppress(OSError, subprocess.SubprocessError):
            quiet = subprocess.DEVNULL
            subprocess.run(
                command,
                input=text.encode(),
                stdout=quiet,
                stderr=quiet,
                timeout=2,
                env=environment_without_keys(),
            )
