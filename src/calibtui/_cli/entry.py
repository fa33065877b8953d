"""Where the `calibtui` program starts."""

import atexit
import gc
import sys

from calibtui._cli.main import main

# Imported wherever they can be: by sqlite-utils, for a second and 40 MB, and for httpx's command.
_UNUSED = ("pandas", "httpx._main")


class _WithoutUnused:
    def find_spec(self, fullname: str, path: object = None, target: object = None) -> None:
        if fullname in _UNUSED:
            raise ModuleNotFoundError(f"calibtui does not use {fullname}", name=fullname)


def leave_out_unused() -> None:
    sys.meta_path.insert(0, _WithoutUnused())


def start() -> None:
    """Only for a process that is ours alone, never for a notebook."""
    leave_out_unused()
    # Imports make no garbage worth looking for, and neither does the way out.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    main()
