"""Writes a new set to start from, with one working task of each kind."""

from pathlib import Path

from calibtui._core.errors import InputError
from calibtui._files.writing import write_new

_FILES = {
    "set.toml": """\
description = "Say in a line what these tasks ask."
# What the tests need. `calibtui tasks add` installs it, once you agree.
# python = "3.12"
# packages = ["numpy==2.2.6"]

[[task]]
id = "capital"
prompt = "Which city is the capital of Australia?"
choices = ["Sydney", "Canberra", "Melbourne"]
answer = "Canberra"
""",
    "double.toml": """\
title = "Double it"
prompt = "Return twice `n`."
entry_point = "double"
stub = '''
def double(n: int) -> int:
    raise NotImplementedError
'''
reference = '''
def double(n: int) -> int:
    return 2 * n
'''
tests = '''
from solution import double

def test_negative():
    assert double(-4) == -8
'''
""",
    "greeting/task.toml": """\
# The solver starts with workspace/. hidden/ grades it, and reference/ solves it.
title = "Fix the greeting"
prompt = "`greet` should end with an exclamation mark."
""",
    "greeting/workspace/hello.py": 'def greet(name):\n    return f"Hello, {name}"\n',
    "greeting/reference/hello.py": 'def greet(name):\n    return f"Hello, {name}!"\n',
    "greeting/hidden/test_hello.py": (
        'from hello import greet\n\n\ndef test_greet():\n    assert greet("Ada") == "Hello, Ada!"\n'
    ),
}


def scaffold(folder: Path) -> list[Path]:
    """Write a starter set, and list its files. Nothing is ever overwritten."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} is already there", "Name a new or empty folder.")
        for name, text in _FILES.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_new(folder / name, text)
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}", "Name a folder that you may write to."
        ) from None
    return [folder / name for name in _FILES]
