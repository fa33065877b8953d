"""SlopCodeBench: a problem's folder, or a folder of them. Each checkpoint is a task."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from calibtui._core.errors import InputError
from calibtui._files.fields import Fields, brief
from calibtui._files.text import MEGABYTE, read_bytes, read_text
from calibtui._files.toml import Section, Trail
from calibtui._sandbox.base import Environment
from calibtui._sandbox.environments import check_requirement
from calibtui._sandbox.snapshots import MAX_FILE_BYTES
from calibtui._tasks.formats.base import BuiltInFormat, TaskFile
from calibtui._tasks.formats.folders import entries, refuse_link
from calibtui._tasks.grading.checkpoints import TESTS_FOLDER, CheckpointGrader
from calibtui._tasks.task import Task

_CONFIG_FILE = "config.yaml"
_Seconds = Annotated[float, Meta(gt=0, le=86_400)]
_MOST_ALIASES = 20  # nested, a few dozen stand for billions of values
_PLAIN_NAME = re.compile(r"\w[\w-]*", re.ASCII)


class Checkpoint(NamedTuple):
    name: str
    seconds: float  # for each test; 0 for no limit
    with_earlier_tests: bool


class ProblemConfig(NamedTuple):
    fields: Fields
    entry_file: str
    checkpoints: list[Checkpoint]  # in order
    assets: dict[str, str]  # paths within the problem's folder, by name


def _read_config(folder: Path) -> ProblemConfig:
    top = _read_yaml(refuse_link(folder / _CONFIG_FILE))
    entry = _inner_path(top, "entry_file", "the program's name, such as main")
    seconds = top.get("timeout", _Seconds, 0.0)
    ordered: dict[int, Checkpoint] = {}
    for place, (name, fields) in enumerate(_tables(top, "checkpoints").items(), 1):
        order = fields.get("order", Annotated[int, Meta(ge=1, le=1000)], place)
        if order in ordered:
            problem = f"is {order} for both {ordered[order].name} and {name}"
            raise fields.error("order", problem, "Give each checkpoint its own.")
        earlier = fields.get("include_prior_tests", bool, True)
        ordered[order] = Checkpoint(name, fields.get("timeout", _Seconds, seconds), earlier)
    if not ordered:
        raise top.error("checkpoints", "is missing or empty", "List checkpoint_1 under it.")
    assets = {
        name: _inner_path(fields, "path", "the asset's file or folder")
        for name, fields in _tables(top, "static_assets").items()
    }
    checkpoints = [ordered[order] for order in sorted(ordered)]
    return ProblemConfig(top, f"{entry.removesuffix('.py')}.py", checkpoints, assets)


def _read_yaml(path: Path) -> Section:
    import yaml

    text = read_text(path, MEGABYTE)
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
    return Section(values, path, lines=lambda: dict(_lines_of(node)))


def _refuse_repeats(node: Any, path: Path) -> None:
    """Refuse a repeated key. YAML lets the last one win, which would drop a checkpoint unseen."""
    seen = set()
    for key, value in node.value if node.id == "mapping" else ():
        if key.id == "scalar" and key.value in seen:
            where = f"{path}, line {key.start_mark.line + 1}"
            raise InputError(f"{where}: {key.value!r} is given twice", "Give it once.")
        seen.add(str(key.value))
        _refuse_repeats(value, path)


def _lines_of(node: Any, trail: Trail = ()) -> Iterator[tuple[Trail, int]]:
    for key, value in node.value if node.id == "mapping" else ():
        yield (*trail, str(key.value)), key.start_mark.line + 1
        yield from _lines_of(value, (*trail, str(key.value)))


def _tables(top: Section, key: str) -> dict[str, Section]:
    """Return the named groups of fields that are indented under `key`."""
    tables = top.values.get(key) or {}
    if not isinstance(tables, dict):
        raise top.error(key, f"cannot be {brief(tables)}", "Indent each one's name under it.")
    for name, values in tables.items():
        if not (isinstance(name, str) and _PLAIN_NAME.fullmatch(name)):
            raise top.error(key, f"cannot hold {brief(name)}", "Use letters, digits and _.")
        if not isinstance(values, dict | None):
            raise top.error(key, f"gives {name} no fields", "Indent its fields under its name.")
    return {name: top.table(key).table(name) for name in tables}


def _inner_path(fields: Fields, key: str, purpose: str) -> str:
    text = fields.required(key, purpose).strip()
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts or not path.parts or not text.isprintable():
        raise fields.error(key, f"cannot be {brief(text)}", "Use a relative path without '..'.")
    return str(path)


_MAX_PROBLEM_BYTES = 150 * MEGABYTE
_PYTHON = "3.12"  # the benchmark's own
# What its harness gives to every problem's tests.
_ALWAYS = ("pytest-timeout", "jsonschema", "deepdiff")
# Less is passed over than in our own sets: a test's data may be called .gitkeep or notes~.
_LITTER = re.compile(r"__pycache__|__MACOSX|\.DS_Store|\._.*|\.(git|venv|pytest_cache|ruff_cache)")


class ProblemFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._room = _MAX_PROBLEM_BYTES
        self._contents: dict[bytes, bytes] = {}  # checkpoints repeat most of their files

    def locate(self, relative: str) -> Path:
        path = self.path
        for part in relative.split("/"):
            path = refuse_link(path / part)
        return path

    def tree(self, relative: str, put_at: str = "") -> dict[str, bytes]:
        """Read the file, or the files under the folder, with `put_at` in place of its path."""
        files = {}
        pending = [(self.locate(relative), put_at)]
        while pending:
            path, name = pending.pop()
            if not path.is_dir():
                files[name] = self._read(path)
                continue
            with os.scandir(path) as entries:
                for entry in entries:
                    if _LITTER.fullmatch(entry.name):
                        continue
                    if not entry.name.isprintable():
                        raise InputError(f"{entry.path!r}: not a portable file name", "Rename it.")
                    child = refuse_link(Path(entry)) if entry.is_symlink() else Path(entry)
                    pending.append((child, f"{name}/{entry.name}" if name else entry.name))
        return dict(sorted(files.items()))

    def _read(self, path: Path) -> bytes:
        size = path.stat().st_size
        self._room -= size
        if self._room < 0:
            raise InputError(
                f"{self.path}: over the limit of {_MAX_PROBLEM_BYTES // MEGABYTE} MB",
                "Remove what the problem does not need.",
            )
        content = read_bytes(path, size)
        return self._contents.setdefault(content, content)

    def environment(self, config: ProblemConfig) -> Environment:
        """Make one environment for all checkpoints. Of two pins of a package, the later wins."""
        wanted = [(text, "") for text in _ALWAYS]
        if "test_dependencies" in config.fields:
            where = config.fields.where("test_dependencies")
            wanted += [(text, where) for text in config.fields.texts("test_dependencies")]
        for checkpoint in config.checkpoints:
            path = self.locate(f"solutions/{checkpoint.name}/requirements.txt")
            lines = read_text(path, MEGABYTE).split("\n") if path.exists() else []
            for number, line in enumerate(lines, 1):
                if text := line.partition("#")[0].strip():
                    wanted.append((text, f"{path}, line {number}"))
        packages = {}
        for text, where in wanted:
            try:
                check_requirement(text)
            except InputError as error:
                raise InputError(f"{where}: {error.cause}", error.hint) from None
            name = re.split(r"[^\w.-]", text.strip())[0]
            packages[re.sub(r"[_.-]+", "-", name.lower())] = text.strip().lower()
        packages.pop("pytest", None)  # a pin is for the solution's own tests, which are not run
        return Environment(python=_PYTHON, packages=tuple(sorted(packages.values())))


_MAX_STEPS = 100
_SECONDS_FOR_OWN_TESTS = 120.0
_CANARY = re.compile(r"\A\s*<!--.*?-->", re.DOTALL)
# A solution's own tests may repeat the hidden ones.
_SOLUTIONS_TEST = re.compile(r"tests/.*|test_[^/]*\.py|conftest\.py")


def _is_problem(path: Path) -> bool:
    return (path / _CONFIG_FILE).is_file() and any(path.glob("checkpoint_*.md"))


def _problems(path: Path) -> list[Path]:
    if path.name == _CONFIG_FILE:
        path = path.parent
    if _is_problem(path):
        return [path]
    try:
        inside = entries(path) if path.is_dir() else []
        if not any(map(_is_problem, inside)):
            return []
    except OSError:
        return []
    # One that has lost its config or its specifications gets an error, and is not passed over.
    return [
        folder
        for folder in inside
        if any(folder.glob("checkpoint_*.md")) or any(folder.glob("tests/test_checkpoint_*.py"))
    ]


def _load(file: TaskFile) -> list[Task]:
    name = file.path.parent.name if file.path.name == _CONFIG_FILE else file.set_name
    return [
        task
        for folder in _problems(file.path)
        for task in _tasks_of(ProblemFolder(refuse_link(folder)), name)
    ]


def _tasks_of(problem: ProblemFolder, set_name: str) -> list[Task]:
    config = _read_config(problem.path)
    name = config.fields.name("name", problem.path.name)
    environment = problem.environment(config)
    assets: dict[str, bytes] = {}
    for asset, path in config.assets.items():
        assets |= problem.tree(path, f"assets/{asset}")
    tests = problem.tree("tests") | assets
    shown = {path: data for path, data in assets.items() if len(data) <= MAX_FILE_BYTES}
    test_files = [f"test_{checkpoint.name}.py" for checkpoint in config.checkpoints]
    tasks, specifications = [], []
    before: dict[str, bytes] = {}
    for number, checkpoint in enumerate(config.checkpoints, 1):
        if test_files[number - 1] not in tests:
            missing = problem.path / "tests" / test_files[number - 1]
            raise InputError(f"{missing}: the file is missing", "Give each checkpoint its tests.")
        specifications.append(_specification(problem, config, checkpoint))
        solution = _solution(problem, checkpoint)
        removed = dict.fromkeys(before) if solution else {}
        first = 0 if checkpoint.with_earlier_tests else number - 1
        notes = _notes(config, checkpoint, environment, number, bool(before), bool(shown))
        tasks.append(
            Task(
                set=set_name,
                id=f"{name}/{number}",
                kind="repo",
                title=f"{name}, checkpoint {number} of {len(test_files)}",
                prompt=_prompt(notes, specifications),
                tier="frontier",
                domain=name,
                max_steps=_MAX_STEPS,
                timeout=_SECONDS_FOR_OWN_TESTS,
                files=shown | before,
                hidden={
                    f"{TESTS_FOLDER}/{path}": data
                    for path, data in tests.items()
                    if path not in test_files[number:]
                },
                reference={**removed, **solution},
                environment=environment,
                grader=CheckpointGrader(
                    checkpoint=checkpoint.name,
                    entry_file=config.entry_file,
                    test_files=tuple(test_files[first:number]),
                    seconds=checkpoint.seconds,
                    assets=tuple(config.assets),
                ),
            )
        )
        before = solution
    return tasks


def _solution(problem: ProblemFolder, checkpoint: Checkpoint) -> dict[str, bytes]:
    folder = f"solutions/{checkpoint.name}"
    files = problem.tree(folder) if problem.locate(folder).is_dir() else {}
    return {path: data for path, data in files.items() if not _SOLUTIONS_TEST.fullmatch(path)}


def _specification(problem: ProblemFolder, config: ProblemConfig, checkpoint: Checkpoint) -> str:
    path = problem.locate(f"{checkpoint.name}.md")
    text = _CANARY.sub("", read_text(path, MEGABYTE)).strip()
    if not text:
        raise InputError(f"{path}: the specification is empty", "Check that it was saved in full.")
    text = text.replace("%%%ENTRYPOINT:entry_file%%%", config.entry_file)
    return text.replace("%%%ENTRYPOINT:entry_command%%%", f"python {config.entry_file}")


def _notes(
    config: ProblemConfig,
    checkpoint: Checkpoint,
    environment: Environment,
    number: int,
    has_program: bool,
    has_assets: bool,
) -> str:
    if has_program:
        goal = (
            "The workspace holds a program that meets the specification below up to part "
            f"{number - 1}. Extend it to meet part {number}."
        )
    else:
        goal = "Write a program that meets the specification below."
    if number == 1:
        tested = "All must pass."
    elif checkpoint.with_earlier_tests:
        tested = "They cover every part, and all must pass. A later part overrides an earlier one."
    else:
        tested = f"All those for part {number} must pass. A later part overrides an earlier one."
    notes = [
        goal,
        f"Hidden tests start it as `python {config.entry_file}`. {tested}",
        f"It runs on Python {environment.python}, with no internet. Nothing can be installed; "
        f"these packages are there: {', '.join(f'`{text}`' for text in environment.packages)}.",
    ]
    if has_assets:
        notes.append("`assets/` holds data that the tests use. They bring their own copy.")
    return "\n\n".join(notes)


def _prompt(notes: str, specifications: list[str]) -> str:
    parts = [f"# Specification, part {at}\n\n{text}" for at, text in enumerate(specifications, 1)]
    return "\n\n---\n\n".join([notes, *parts]) + "\n"


FORMAT = BuiltInFormat("SlopCodeBench", _load, test=lambda file: bool(_problems(file.path)))
