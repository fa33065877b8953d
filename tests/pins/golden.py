"""Compare what calibtui prints, sends and shows with the golden files in `golden/`.

After a change that is meant to alter them, rewrite the files and read their diff:

    REWRITE_PINS=1 pytest tests/pins

Ids, times and the working folder are replaced before comparing, and floats may differ slightly.
"""

import json
import math
import os
import random
import re
import shutil
import sys
from difflib import unified_diff
from itertools import islice
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from calibtui._cli.main import main

GOLDEN = Path(__file__).parent / "golden"
RELEASE = Path(__file__).parents[1] / "releases" / "v1"
DATABASE = "pins.db"
_ID = re.compile(r"\b[0-9a-f]{24}\b")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[\d.]*(\+00:00|Z)")
_PORT = re.compile(r"(?<=127\.0\.0\.1:)\d+")
_WIDTH = 200
_PASSAGES = "".join(
    f'[[task]]\nid = "p{n}"\nprompt = "How many are in box {n}?"\nanswer = "42"\n'
    f'context = "Box {n} holds 42."\n'
    for n in (1, 2)
)


def write_inputs():
    """Write the release's toy task set, study and protocols, and two questions with passages."""
    Path("passages.toml").write_text(_PASSAGES)
    for name, text in json.loads((RELEASE / "expected.json").read_text())["files"].items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def copy_release():
    """Start from the first release's database, all of which is simulated."""
    write_inputs()
    shutil.copyfile(RELEASE / "simulated.db", DATABASE)


def seeded(seed):
    """Give every generator that calibtui leaves unseeded the same seed.

    So a simulation's draws depend neither on the order of episodes nor on other generators.
    """
    usual = random.Random.__init__

    def init(self, x=None):
        ours = sys._getframe(1).f_globals["__name__"].startswith("calibtui")
        usual(self, seed if x is None and ours else x)

    return mock.patch.object(random.Random, "__init__", init)


def printed(command, *more, seed=1):
    """Run a command and return its output. No sandbox is used, since machines differ in theirs."""
    words = [*command.split(), *more]
    if words[0] in {"run", "fork", "ask", "game", "study", "tasks", "correct"}:
        words += "--sandbox", "none"
    with mock.patch.dict(os.environ, CALIBTUI_DB=DATABASE), seeded(seed):
        result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def json_lines(command, *more, **options):
    """Run a command with --json, and return each line's value."""
    return [json.loads(line) for line in printed(command, *more, "--json", **options).splitlines()]


def outputs(*commands, **options):
    """Run the commands in turn, and return the JSON of each under the command."""
    assert len(set(commands)) == len(commands)
    return {command: json_lines(command, **options) for command in commands}


def pin(name, value):
    """Assert that `value` is what `golden/NAME.json` holds."""
    text, ids = json.dumps(value), {}
    text = _ID.sub(lambda found: ids.setdefault(found[0], f"<id {len(ids) + 1}>"), text)
    text = _PORT.sub("<port>", _TIME.sub("<time>", text)).replace(str(Path.cwd()), "<cwd>")
    value = json.loads(text, parse_float=lambda digits: float(f"{float(digits):.9g}"))
    value = _without_repeats(value, "", {})
    path = GOLDEN / f"{name}.json"
    _compare(path, _laid_out(value) + "\n", lambda held: _same(json.loads(held), value))


def pin_text(name, text):
    """Assert that `text` is what `golden/NAME.txt` holds."""
    _compare(GOLDEN / f"{name}.txt", text, text.__eq__)


def held_text(name):
    return _held(GOLDEN / f"{name}.txt")


def rewriting():
    return bool(os.environ.get("REWRITE_PINS"))


def _held(path):
    return path.read_text(encoding="utf-8") if path.exists() else ""


def _compare(path, text, matches):
    held = _held(path)
    if held and matches(held):
        return
    if rewriting():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return
    diff = unified_diff(held.splitlines(), text.splitlines(), "golden", "now", n=2, lineterm="")
    shown = "\n".join(islice(diff, 60))
    raise AssertionError(f"{path.name} differs. If that is meant, set REWRITE_PINS=1.\n{shown}")


def _same(held, value, key=""):
    if type(held) is not type(value):
        return False
    if isinstance(held, dict):
        order = list if key == "properties" else sorted  # a model fills a schema in its order
        return order(held) == order(value) and all(_same(held[k], value[k], k) for k in held)
    if isinstance(held, list):
        return len(held) == len(value) and all(map(_same, held, value))
    if isinstance(held, float):
        return math.isclose(held, value, rel_tol=1e-5, abs_tol=1e-8)
    return held == value


def _without_repeats(value, path, seen):
    """Replace each long value that came earlier by where it came.

    Not those with computed floats, which may be equal on one machine and not on the next.
    """
    text = json.dumps(value, sort_keys=True)
    if len(text) > 80 and (isinstance(value, str) or not re.search(r"\.\d{5}|\de-\d", text)):
        first = seen.setdefault(text, path)
        if first != path and len(first) + 10 < len(text):
            return f"<as {first}>"
    if isinstance(value, dict):
        keys = sorted(value) if path else value  # so that the order of fields does not matter
        inner = {k: _without_repeats(value[k], f"{path}/{k}".lstrip("/"), seen) for k in keys}
        return {key: inner[key] for key in value}
    if isinstance(value, list):
        return [_without_repeats(one, f"{path}/{i}", seen) for i, one in enumerate(value)]
    return value


def _laid_out(value, indent=""):
    """Write JSON with each short or flat value on one line."""
    line = json.dumps(value, ensure_ascii=False)
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    flat = not any(isinstance(one, dict | list) and one for one in parts)
    if not parts or len(line) <= _WIDTH or (flat and len(line) <= 4 * _WIDTH):
        return line
    lines = [_laid_out(one, indent + " ") for one in parts]
    if isinstance(value, dict):
        lines = [f"{json.dumps(key)}: {one}" for key, one in zip(value, lines, strict=True)]
    return f"{line[0]}\n{indent} " + f",\n{indent} ".join(lines) + f"\n{indent}{line[-1]}"
