"""A problem's config.yaml. Fields that do not bear on grading are passed over."""

import re
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from calibtui._core.errors import InputError
from calibtui._files.fields import Fields, brief
from calibtui._files.text import MEGABYTE, read_text, without_fence
from calibtui._tasks.folders import refuse_link

CONFIG_FILE = "config.yaml"
_MOST_ALIASES = 20  # nested, a few dozen stand for billions of values
_PLAIN_NAME = re.compile(r"\w[\w-]*", re.ASCII)


class Checkpoint(NamedTuple):
    name: str
    seconds: float  # for each test; 0 for no limit
    with_earlier_tests: bool


class Config(NamedTuple):
    fields: Fields
    entry_file: str
    checkpoints: list[Checkpoint]  # in order
    assets: dict[str, str]  # paths within the problem's folder, by name


def read_config(folder: Path) -> Config:
    top, node = _read_yaml(refuse_link(folder / CONFIG_FILE))
    entry = _inner_path(top, "entry_file", "the program's name, such as main")
    seconds = top.seconds("timeout", 0, 86_400) if "timeout" in top else 0.0
    ordered: dict[int, Checkpoint] = {}
    for place, (name, fields) in enumerate(_tables(top, node, "checkpoints").items(), 1):
        order = fields.whole_number("order", place, 1000)
        if order in ordered:
            problem = f"is {order} for both {ordered[order].name} and {name}"
            raise fields.error("order", problem, "Give each checkpoint its own.")
        earlier = fields.values.get("include_prior_tests", True)
        if not isinstance(earlier, bool):
            problem = f"cannot be {brief(earlier)}"
            raise fields.error("include_prior_tests", problem, "Write true or false.")
        own = fields.seconds("timeout", 0, 86_400) if "timeout" in fields else seconds
        ordered[order] = Checkpoint(name, own, earlier)
    if not ordered:
        raise top.error("checkpoints", "is missing or empty", "List checkpoint_1 under it.")
    assets = {
        name: _inner_path(fields, "path", "the asset's file or folder")
        for name, fields in _tables(top, node, "static_assets").items()
    }
    checkpoints = [ordered[order] for order in sorted(ordered)]
    return Config(top, f"{entry.removesuffix('.py')}.py", checkpoints, assets)


def _read_yaml(path: Path) -> tuple[Fields, Any]:
    import yaml

    text = without_fence(read_text(path, MEGABYTE))
    try:
        events = yaml.parse(text, yaml.SafeLoader) if "*" in text else ()
        if sum(isinstance(event, yaml.AliasEvent) for event in events) > _MOST_ALIASES:
            raise InputError(f"{path}: over {_MOST_ALIASES} aliases", "Write the values out.")
        loader = yaml.SafeLoader(text)
        node = loader.get_single_node()
        if not isinstance(node, yaml.MappingNode):
            raise InputError(f"{path}: it holds no fields", "Give entry_file and checkpoints.")
        _refuse_repeats(node, path)
        values = loader.construct_document(node)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{path}{f', line {mark.line + 1}' if mark else ''}: "
            f"not valid YAML ({getattr(error, 'problem', error)})",
            "Indent with spaces, and put text that holds a colon in quotes.",
        ) from None
    if not isinstance(values, dict):
        raise InputError(f"{path}: it holds no fields", "Give entry_file and checkpoints.")
    return Fields(values, path, key_lines=_key_lines(node)), node


def _refuse_repeats(node: Any, path: Path) -> None:
    """YAML readers let the last one win, which would drop a checkpoint unseen."""
    seen = set()
    for key, value in node.value if node.id == "mapping" else ():
        if key.id == "scalar" and key.value in seen:
            where = f"{path}, line {key.start_mark.line + 1}"
            raise InputError(f"{where}: {key.value!r} is given twice", "Give it once.")
        seen.add(str(key.value))
        _refuse_repeats(value, path)


def _children(node: Any) -> dict[str, tuple[int, Any]]:
    pairs = node.value if node.id == "mapping" else ()
    return {str(key.value): (key.start_mark.line + 1, value) for key, value in pairs}


def _key_lines(node: Any) -> dict[str, int]:
    return {key: line for key, (line, _) in _children(node).items()}


def _tables(top: Fields, node: Any, key: str) -> dict[str, Fields]:
    """The named groups of fields that are indented under `key`."""
    tables = top.values.get(key) or {}
    if not isinstance(tables, dict):
        raise top.error(key, f"cannot be {brief(tables)}", "Indent each one's name under it.")
    found = {}
    for name, values in tables.items():
        if not (isinstance(name, str) and _PLAIN_NAME.fullmatch(name)):
            raise top.error(key, f"cannot hold {brief(name)}", "Use letters, digits and _.")
        if not isinstance(values, dict | None):
            raise top.error(key, f"gives {name} no fields", "Indent its fields under its name.")
        line, child = _children(_children(node)[key][1])[name]
        found[name] = Fields(values or {}, top.path, line, _key_lines(child))
    return found


def _inner_path(fields: Fields, key: str, purpose: str) -> str:
    text = fields.required(key, purpose).strip()
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts or not path.parts or not text.isprintable():
        raise fields.error(key, f"cannot be {brief(text)}", "Use a relative path without '..'.")
    return str(path)
