"""Copied as `sitecustomize.py`, to start `command_watch` and otherwise leave no trace.

Any Python 3 may load it, and the oldest are left unwatched.
"""

import os
import sys


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    theirs = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    path, loaded = [each for each in sys.path if each != here], set(sys.modules)
    # The workspace may have its own ast.py or token.py. We must not get it, nor keep it from them.
    sys.path[:] = [here] + [each for each in path if each not in theirs]
    quiet, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    try:
        if sys.version_info >= (3, 6):  # noqa: UP036
            __import__("_calibtui.command_watch").command_watch.CommandWatch().start()
    finally:
        sys.path[:], sys.dont_write_bytecode = path, quiet
    folders = [*theirs, os.getcwd(), os.path.dirname(getattr(sys, "argv", [""])[0])]
    for name in set(sys.modules) - loaded:
        tops = [os.path.join(folder, name.partition(".")[0]) for folder in folders]
        if any(os.path.exists(top + end) for top in tops for end in (".py", "/__init__.py")):
            del sys.modules[name]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)  # the one that this stands in front of
    except ImportError:
        sys.modules[__name__] = ours


if __name__ == "sitecustomize":
    _start()
