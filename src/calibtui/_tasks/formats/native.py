"""Our own format: a TOML file, or a folder of them. docs/guides/tasks.md describes it."""

import ast
import re
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.text import lettered
from calibtui._files.fields import Label, Verbatim, brief, types_of
from calibtui._files.text import stem_of
from calibtui._files.toml import Section, read_toml
from calibtui._sandbox.base import Environment
from calibtui._sandbox.environments import check_python, check_requirement
from calibtui._tasks.formats.base import TEST_FILE, BuiltInFormat, TaskFile, unique
from calibtui._tasks.formats.folders import entries, refuse_link
from calibtui._tasks.formats.native_repos import (
    OWN_KEYS,
    REPO_FOLDERS,
    TASK_FILE,
    RepoKeys,
    repo_task,
)
from calibtui._tasks.grading.answers import MATCHINGS
from calibtui._tasks.grading.matchings import stated_number
from calibtui._tasks.python_source import fenced, has_a_test, parse_field
from calibtui._tasks.task import SOLUTION_FILE, Kind, Task, TaskSet

SET_FILE = "set.toml"

_TABLE_SUFFIXES = {".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".parquet"}
_IMAGE = re.compile(r"[A-Za-z0-9][\w.:/@-]*", re.ASCII)
_WORKDIR = re.compile(r"(/(?!\.\.?(/|$))[\w.+@-]+)+/?")


class _CommonKeys(Struct):
    kind: Kind = "code"
    prompt: str = ""
    tier: Label = ""
    domain: str = ""
    max_steps: Annotated[int, Meta(ge=1, le=10_000)] = 10
    timeout: Annotated[float, Meta(gt=0, le=3600)] = 10.0


class _EnvironmentKeys(Struct):
    python: str = ""  # never a number: 3.10 would be 3.1
    packages: tuple[str, ...] = ()
    image: str = ""


class _CodeKeys(Struct):
    entry_point: str = ""
    stub: Verbatim = ""
    reference: Verbatim = ""
    tests: Verbatim = ""


class _QuestionKeys(Struct):
    answer: Label = ""
    choices: tuple[str, ...] = ()
    program: Verbatim = ""
    context: str = ""
    also_right: tuple[Label, ...] = ()
    matching: str = ""


_KEYS_OF: dict[Kind, dict[str, object]] = {
    "code": types_of(_CodeKeys),
    "repo": types_of(RepoKeys),
    "question": types_of(_QuestionKeys),
}
# What a set may give for all of its tasks.
_HANDED_DOWN = (
    types_of(_CommonKeys)
    | types_of(_EnvironmentKeys)
    | types_of(RepoKeys, but=OWN_KEYS)
    | {"matching": str}
)


def _recognises(file: TaskFile) -> bool:
    suffixes = {suffix.lower() for suffix in file.path.suffixes}
    if file.path.is_dir() or ".toml" in suffixes:
        return True
    if suffixes & _TABLE_SUFFIXES:
        return False
    with suppress(InputError):  # it may yet be a workbook, or a table in Windows-1252
        return re.match(r"(?:\s|#.*)*+(\[\[\s*task|(?!sep=)[\w-]+\s*=)", file.text) is not None
    return False


def _load(file: TaskFile) -> list[Task]:
    task_set = load_native(file.path)
    file.description = task_set.description
    return list(task_set.tasks)


FORMAT = BuiltInFormat("calibtui", _load, test=_recognises)


def has_main_file(folder: Path) -> bool:
    return any((folder / name).exists() for name in (SET_FILE, TASK_FILE))


def load_native(path: Path) -> TaskSet:
    """Load a set, or one task alone, from an absolute path to its file or folder."""
    file = _main_file(path) if path.is_dir() else path
    top = read_toml(file)
    if file.name == SET_FILE:
        return _load_set(
            path, top, [*top.tables("task"), *_tasks_in(file.parent)], file.parent.name
        )
    is_set = not top.values or any(key in top for key in ("task", "tasks", "description"))
    if is_set and file.name != TASK_FILE:
        return _load_set(path, top, top.tables("task"), stem_of(file))
    # One task keeps the name and defaults of the set that it lies in, so that it is the same task.
    home = file.parent if file.name == TASK_FILE else file
    set_file = home.parent / SET_FILE
    if set_file.is_file():
        return _load_set(path, read_toml(refuse_link(set_file)), [top], home.parent.name)
    return _load_set(path, Section({}, file), [top], _implied_id(file))


def _main_file(folder: Path) -> Path:
    for name in (SET_FILE, TASK_FILE):
        if refuse_link(folder / name).exists():
            return folder / name
    raise InputError(
        f"{folder}: the folder has no {SET_FILE} or {TASK_FILE}",
        f"Add a {SET_FILE} with a description, or give the path of a file in it.",
    )


def _tasks_in(folder: Path) -> list[Section]:
    files = []
    for path in entries(folder):
        if path.name.startswith(".") or path.name == SET_FILE:
            continue
        if refuse_link(path).is_dir():
            if refuse_link(path / TASK_FILE).exists():
                files.append(path / TASK_FILE)
            elif any((path / name).is_dir() for name in REPO_FOLDERS):
                raise InputError(f"{path}: {TASK_FILE} is missing", "Add one, with a prompt.")
        elif path.name == TASK_FILE:
            raise InputError(f"{path}: lies beside {SET_FILE}", "Rename it after the task's id.")
        elif path.suffix.lower() == ".toml":
            files.append(path)
    return [read_toml(file) for file in files]


def _load_set(source: Path, top: Section, tables: list[Section], implied_name: str) -> TaskSet:
    top.allow_only(("name", "description", *_HANDED_DOWN, "task"), "a task set")
    top.given(_HANDED_DOWN)  # a bad value is refused even if every task overrides it
    name = top.name("name", top.text("name").strip() or implied_name)
    if not tables:
        raise InputError(f"{top.path}: the set has no tasks", "Add a [[task]] table.")
    tasks = unique([_load_task(table, top, name) for table in tables], tables, "id")
    description = top.text("description").strip()
    return TaskSet(name=name, source=str(source), description=description, tasks=tuple(tasks))


def _load_task(own: Section, top: Section, set_name: str) -> Task:
    kind = own.get("kind", Kind, None) or top.get("kind", Kind, None) or _implied_kind(own, top)
    keys = [*types_of(_CommonKeys), *_KEYS_OF[kind]]
    keys += () if kind == "question" else types_of(_EnvironmentKeys)
    own.allow_only(("id", "title", *keys), f"a {kind} task")
    table = own.inheriting(_not_overridden(top, own), keys)
    table.required("prompt", "what the solver is told")
    if "id" in table or table.trail:
        task_id = table.label("id", "the task a short name")
    else:
        task_id = _implied_id(table.path)
    task = Task(
        set=set_name,
        id=table.name("id", task_id),
        title=" ".join(table.text("title").split()) or task_id,
        **asdict(replace(table.convert(_CommonKeys), kind=kind)),
    )
    if kind == "question":
        return _question(task, table)
    task = replace(task, environment=_environment(table))
    return _code(task, table) if kind == "code" else repo_task(task, table)


def _not_overridden(top: Section, own: Section) -> Section:
    """Drop the set's image for a task that names packages, and the other way round."""
    if "python" in own or "packages" in own:
        return top.without("image", "workdir")
    return top.without("python", "packages") if "image" in own else top


def _implied_id(file: Path) -> str:
    return file.parent.name if file.name == TASK_FILE else stem_of(file)


def _implied_kind(own: Section, top: Section) -> Kind:
    given = [kind for kind, keys in _KEYS_OF.items() if any(key in own for key in keys)]
    if "repository" in own or "test_command" in own:
        return "repo"  # so that `tests` or `reference` gets the hint that fits
    if given:
        return given[0]
    if get_close_matches("answer", list(own.values), cutoff=0.8):
        return "question"  # so that the misspelling gets its hint
    return "repo" if own.path.name == TASK_FILE or "test_command" in top else "code"


def _environment(table: Section) -> Environment:
    keys, workdir = table.convert(_EnvironmentKeys), table.text("workdir").strip()
    if "image" not in table:
        if "workdir" in table:
            hint = "Name the image too, or remove it."
            raise table.error("workdir", "is a folder of an image", hint)
        with table.using("python"):
            check_python(keys.python)
        with table.using("packages"):
            for package in keys.packages:
                check_requirement(package)
        return Environment(python=keys.python, packages=tuple(sorted(set(keys.packages))))
    for key in ("python", "packages"):
        if key in table:
            raise table.error(key, "cannot go with an image", "Install it in the image.")
    if not _IMAGE.fullmatch(keys.image):
        hint = "Give a name such as mine:1.0."
        raise table.error("image", f"cannot be {brief(keys.image)}", hint)
    if "workdir" in table and not _WORKDIR.fullmatch(workdir):
        hint = "Give a folder's full path in the image, such as /app."
        raise table.error("workdir", f"cannot be {brief(workdir)}", hint)
    return Environment(image=keys.image, workdir=workdir.rstrip("/"))


def _code(task: Task, table: Section) -> Task:
    keys = table.convert(_CodeKeys)
    table.required("entry_point", "the name that a solution must define")
    table.required("stub", "the signature that the solver starts from")
    table.required("tests", "pytest tests that import from solution")
    defined = _top_level_names(parse_field(table, "stub", keys.stub))
    if keys.entry_point not in defined:
        hint = f"{did_you_mean(keys.entry_point, defined)}Use the same name in both."
        raise table.error("entry_point", f"is {keys.entry_point!r}, which the stub lacks", hint)
    parse_field(table, "reference", keys.reference)
    if not has_a_test(parse_field(table, "tests", keys.tests)):
        raise table.error("tests", "holds no test", "Put the checks in functions named test_*.")
    return replace(
        task,
        prompt=f"{task.prompt}\n\n{fenced(keys.stub)}",
        entry_point=keys.entry_point,
        files={SOLUTION_FILE: keys.stub.encode()},
        hidden={TEST_FILE: keys.tests.encode()},
        reference={SOLUTION_FILE: keys.reference.encode()} if keys.reference.strip() else {},
    )


def _top_level_names(module: ast.Module) -> list[str]:
    names = []
    for node in module.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names += [target.id for target in targets if isinstance(target, ast.Name)]
    return names


def _question(task: Task, table: Section) -> Task:
    keys = table.convert(_QuestionKeys)
    answer, also_right = table.label("answer", "the right answer"), keys.also_right
    if not all(also_right):
        raise table.error("also_right", "holds an empty answer", "Remove it.")
    choices, matching = keys.choices, keys.matching.lower()
    if matching not in MATCHINGS:
        hint = f"{did_you_mean(matching, MATCHINGS)}Use {', '.join(filter(None, MATCHINGS))}."
        raise table.error("matching", f"cannot be {brief(matching)}", hint)
    is_prose = matching in ("", "text") and not (choices or keys.program.strip())
    matching = "" if matching == "exact" else matching  # one digest for both
    if "choices" in table:
        if not 2 <= len(set(choices)) == len(choices) <= 26 or not all(choices):
            raise table.error("choices", "cannot be used", "Give 2 to 26 different choices.")
        if matching and "matching" not in table.sources:
            raise table.error("matching", "does not apply to choices", "Remove it.")
        matching = ""
        answer = _letter_of(answer, choices, table, "answer")
        also_right = tuple(_letter_of(key, choices, table, "also_right") for key in also_right)
    for key in (answer, *also_right) if matching == "number" else ():
        if stated_number(key) is None:  # no reply could ever match it
            problem = f"is {brief(key)}, which is not a number"
            name = "answer" if key == answer else "also_right"
            raise table.error(name, problem, "Give a number, or another matching.")
    return replace(
        task,
        prompt=f"{task.prompt}\n\n{fenced(keys.program)}" if keys.program.strip() else task.prompt,
        context=keys.context,
        answer=answer,
        also_right=tuple(key for key in dict.fromkeys(also_right) if key != answer),
        choices=choices,
        matching=matching,
        review_near_misses=is_prose,
    )


def _letter_of(answer: str, choices: tuple[str, ...], table: Section, key: str) -> str:
    letters = list(lettered(choices))
    readings = {
        letter
        for letter, choice in lettered(choices).items()
        if letter == answer.upper() or choice == answer
    }
    if len(readings) > 1:
        raise table.error(
            key,
            f"is {brief(answer)}, the letter of one choice and the text of another",
            "Reorder or reword the choices.",
        )
    if not readings:
        hint = f"Give a letter from A to {letters[-1]}, or a choice's exact text."
        raise table.error(key, f"is {brief(answer)}, which is not a choice", hint)
    return readings.pop()
