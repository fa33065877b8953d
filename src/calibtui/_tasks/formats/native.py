"""Our own format: a TOML file, or a folder of them. docs/guides/tasks.md describes it."""

import ast
import re
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from string import ascii_uppercase
from typing import cast, get_args

from msgspec.structs import replace

from calibtui._core.errors import InputError, did_you_mean
from calibtui._files.fields import Fields, brief, fenced, has_a_test, read_toml, stem_of
from calibtui._sandbox.base import Environment
from calibtui._sandbox.environments import check_python, check_requirement
from calibtui._tasks.formats.folders import entries, refuse_link
from calibtui._tasks.formats.native_repos import (
    COMMAND_FIELDS,
    REFERENCE_FIELDS,
    REPO_FOLDERS,
    repo_task,
)
from calibtui._tasks.formats.native_repos import TASK_FILE as TASK_FILE
from calibtui._tasks.grading.answers import MATCHINGS
from calibtui._tasks.grading.matchings import stated_number
from calibtui._tasks.task import SOLUTION_FILE, Kind, Task, TaskSet

ENVIRONMENT_FIELDS = ("python", "packages", "image")

_IMAGE = re.compile(r"[A-Za-z0-9][\w.:/@-]*", re.ASCII)
_WORKDIR = re.compile(r"(/(?!\.\.?(/|$))[\w.+@-]+)+/?")


def environment_of(fields: Fields, top: Fields, *, with_workdir: bool) -> Environment:
    """A task's image takes the place of its set's packages, and the other way round."""
    for level in (top, fields):
        for key in ("python", "packages"):
            if key in level and "image" in level:
                raise level.error(key, "cannot go with an image", "Install it in the image.")
    has_packages = "python" in fields or "packages" in fields
    if not has_packages and "image" in (owner := fields.or_else(top, "image")):
        workdir = _workdir(fields.or_else(top, "workdir")) if with_workdir else ""
        return Environment(image=_image(owner), workdir=workdir)
    for level in (fields, top):
        if "workdir" in level and "image" not in level:
            hint = "Name the image too, or remove it."
            raise level.error("workdir", "is a folder of an image", hint)
    return Environment(
        python=_python(fields.or_else(top, "python")),
        packages=_packages(fields.or_else(top, "packages")),
    )


def _python(fields: Fields) -> str:
    version = fields.text("python").strip()  # never a number: 3.10 would be 3.1
    _check(check_python, version, fields, "python")
    return version


def _packages(fields: Fields) -> tuple[str, ...]:
    packages = sorted({package.strip() for package in fields.texts("packages")})
    for package in packages:
        _check(check_requirement, package, fields, "packages")
    return tuple(packages)


def _check(check: Callable[[str], None], text: str, fields: Fields, key: str) -> None:
    try:
        check(text)
    except InputError as error:
        raise fields.error(key, f"cannot be used: {error.cause}", error.hint) from None


def _image(fields: Fields) -> str:
    image = fields.required("image", "a container image's name").strip()
    if not _IMAGE.fullmatch(image):
        raise fields.error("image", f"cannot be {brief(image)}", "Give a name such as mine:1.0.")
    return image


def _workdir(fields: Fields) -> str:
    workdir = fields.text("workdir").strip()
    if "workdir" in fields and not _WORKDIR.fullmatch(workdir):
        hint = "Give a folder's full path in the image, such as /app."
        raise fields.error("workdir", f"cannot be {brief(workdir)}", hint)
    return workdir.rstrip("/")


SET_FILE = "set.toml"
TEST_FILE = "test_solution.py"
MAX_STEPS = 10_000
MAX_TIMEOUT = 3600

_INHERITED = ("kind", "prompt", "tier", "domain", "max_steps", "timeout")
_HANDED_DOWN = (*_INHERITED, *ENVIRONMENT_FIELDS, "workdir", *COMMAND_FIELDS, "matching")
_SET_FIELDS = ("name", "description", *_HANDED_DOWN, "task")
_TASK_FIELDS = ("id", "title", *_INHERITED)
_KIND_FIELDS: dict[Kind, tuple[str, ...]] = {
    "code": ("entry_point", "stub", "reference", "tests"),
    "repo": ("delete", "workdir", *COMMAND_FIELDS, *REFERENCE_FIELDS),
    "question": ("answer", "choices", "program", "context", "also_right", "matching"),
}


def load_native(path: Path) -> TaskSet:
    """A set, or one task alone, from an absolute path to its file or folder."""
    file = _main_file(path) if path.is_dir() else path
    top, tables = read_toml(file)
    if file.name == SET_FILE:
        return _load_set(path, top, [*tables, *_tasks_in(file.parent)], file.parent.name)
    if file.name != TASK_FILE and _is_a_set(top):
        return _load_set(path, top, tables, stem_of(file))
    # One task keeps the name and defaults of the set that it lies in, so that it is the same task.
    home = file.parent if file.name == TASK_FILE else file
    set_file = home.parent / SET_FILE
    if set_file.is_file():
        return _load_set(path, read_toml(refuse_link(set_file))[0], [top], home.parent.name)
    return _load_set(path, Fields({}, file), [top], _implied_id(file))


def _is_a_set(top: Fields) -> bool:
    return not top.values or any(key in top for key in ("task", "tasks", "description"))


def _main_file(folder: Path) -> Path:
    for name in (SET_FILE, TASK_FILE):
        if refuse_link(folder / name).exists():
            return folder / name
    raise InputError(
        f"{folder}: the folder has no {SET_FILE} or {TASK_FILE}",
        f"Add a {SET_FILE} with a description, or give the path of a file in it.",
    )


def _tasks_in(folder: Path) -> list[Fields]:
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
    return [read_toml(file)[0] for file in files]


def _load_set(source: Path, top: Fields, tables: list[Fields], implied_name: str) -> TaskSet:
    top.allow_only(_SET_FIELDS, "a task set")
    name = top.name("name", top.text("name").strip() or implied_name)
    description = top.text("description").strip()
    defaults = _with_settings(Task(set=name, id="", kind="code", title="", prompt=""), top)
    if not tables:
        raise InputError(f"{top.path}: the set has no tasks", "Add a [[task]] table.")
    tasks = [_load_task(fields, top, defaults) for fields in tables]
    refuse_duplicates(tasks, tables, "id")
    return TaskSet(name=name, source=str(source), description=description, tasks=tuple(tasks))


def refuse_duplicates(tasks: list[Task], origins: list[Fields], key: str) -> None:
    first: dict[str, Fields] = {}
    for task, fields in zip(tasks, origins, strict=True):
        earlier = first.setdefault(task.name.casefold(), fields)
        if earlier is not fields:
            problem = f"repeats {task.id!r} from {earlier.where(key)}"
            raise fields.error(key, problem, "Give each task its own id.")


def _with_settings(task: Task, fields: Fields) -> Task:
    """Apply the fields that a set hands down and a task may override."""
    kind = fields.text("kind", task.kind).strip().lower()
    if kind not in get_args(Kind):
        hint = f"{did_you_mean(kind, get_args(Kind))}Use code, repo or question."
        raise fields.error("kind", f"cannot be {brief(kind)}", hint)
    return replace(
        task,
        kind=cast(Kind, kind),
        prompt=fields.text("prompt", task.prompt).strip(),
        tier=fields.label("tier", "a name") if "tier" in fields else task.tier,
        domain=fields.text("domain", task.domain).strip(),
        max_steps=fields.whole_number("max_steps", task.max_steps, MAX_STEPS),
        timeout=fields.seconds("timeout", task.timeout, MAX_TIMEOUT),
    )


def _load_task(fields: Fields, top: Fields, defaults: Task) -> Task:
    if "kind" not in top:
        defaults = replace(defaults, kind=_implied_kind(fields, top))
    task = _with_settings(defaults, fields)
    of_code = () if task.kind == "question" else ENVIRONMENT_FIELDS
    fields.allow_only((*_TASK_FIELDS, *_KIND_FIELDS[task.kind], *of_code), f"a {task.kind} task")
    if not task.prompt:
        fields.required("prompt", "what the solver is told")
    if "id" in fields or fields.nested:
        task_id = fields.label("id", "the task a short name")
    else:
        task_id = _implied_id(fields.path)
    title = " ".join(fields.text("title").split()) or task_id
    task = replace(task, id=fields.name("id", task_id), title=title)
    if task.kind == "question":
        return _question(task, fields, top)
    task = replace(task, environment=environment_of(fields, top, with_workdir=task.kind == "repo"))
    return _code(task, fields) if task.kind == "code" else repo_task(task, fields, top)


def _implied_id(file: Path) -> str:
    return file.parent.name if file.name == TASK_FILE else stem_of(file)


def _implied_kind(fields: Fields, top: Fields) -> Kind:
    given = [kind for kind, keys in _KIND_FIELDS.items() if any(key in fields for key in keys)]
    if "repository" in fields or "test_command" in fields:
        return "repo"  # so that `tests` or `reference` gets the hint that fits
    if given:
        return given[0]
    if get_close_matches("answer", list(fields.values), cutoff=0.8):
        return "question"  # so that the misspelling gets its hint
    return "repo" if fields.path.name == TASK_FILE or "test_command" in top else "code"


def _code(task: Task, fields: Fields) -> Task:
    entry_point = fields.required("entry_point", "the name that a solution must define").strip()
    stub = fields.required("stub", "the signature that the solver starts from")
    tests = fields.required("tests", "pytest tests that import from solution")
    reference = fields.text("reference")
    defined = _top_level_names(fields.python("stub", stub))
    if entry_point not in defined:
        hint = f"{did_you_mean(entry_point, defined)}Use the same name in both."
        raise fields.error("entry_point", f"is {entry_point!r}, which the stub lacks", hint)
    fields.python("reference", reference)
    if not has_a_test(fields.python("tests", tests)):
        raise fields.error("tests", "holds no test", "Put the checks in functions named test_*.")
    return replace(
        task,
        prompt=f"{task.prompt}\n\n{fenced(stub)}",
        entry_point=entry_point,
        files={SOLUTION_FILE: stub.encode()},
        hidden={TEST_FILE: tests.encode()},
        reference={SOLUTION_FILE: reference.encode()} if reference.strip() else {},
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


def _question(task: Task, fields: Fields, top: Fields) -> Task:
    answer = fields.label("answer", "the right answer")
    also_right = _further_keys(fields)
    choices = tuple(choice.strip() for choice in fields.texts("choices"))
    matching = _matching(fields.or_else(top, "matching"))
    if "choices" in fields:
        if not 2 <= len(set(choices)) == len(choices) <= 26 or not all(choices):
            raise fields.error("choices", "cannot be used", "Give 2 to 26 different choices.")
        if matching and "matching" in fields:
            raise fields.error("matching", "does not apply to choices", "Remove it.")
        matching = ""
        answer = _letter_of(answer, choices, fields, "answer")
        also_right = [_letter_of(key, choices, fields, "also_right") for key in also_right]
    for key in (answer, *also_right) if matching == "number" else ():
        if stated_number(key) is None:  # no reply could ever match it
            problem = f"is {brief(key)}, which is not a number"
            name = "answer" if key == answer else "also_right"
            raise fields.error(name, problem, "Give a number, or another matching.")
    program = fields.text("program")
    is_prose = fields.or_else(top, "matching").text("matching").strip().lower() in ("", "text")
    return replace(
        task,
        prompt=f"{task.prompt}\n\n{fenced(program)}" if program.strip() else task.prompt,
        context=fields.text("context").strip(),
        answer=answer,
        also_right=tuple(key for key in dict.fromkeys(also_right) if key != answer),
        choices=choices,
        matching=matching,
        review_near_misses=is_prose and not (choices or program.strip()),
    )


def _further_keys(fields: Fields) -> list[str]:
    keys = fields.values.get("also_right", [])
    if not isinstance(keys, list) or not all(
        type(key) in (str, int) and str(key).strip() for key in keys
    ):
        problem = f"must be a list of answers, not {brief(keys)}"
        raise fields.error("also_right", problem, 'Write also_right = ["a", "b"].')
    return [str(key).strip() for key in keys]


def _matching(fields: Fields) -> str:
    matching = fields.text("matching").strip().lower()
    if matching not in MATCHINGS:
        hint = f"{did_you_mean(matching, MATCHINGS)}Use {', '.join(filter(None, MATCHINGS))}."
        raise fields.error("matching", f"cannot be {brief(matching)}", hint)
    return "" if matching == "exact" else matching  # one digest for both


def _letter_of(answer: str, choices: tuple[str, ...], fields: Fields, key: str) -> str:
    letters = list(ascii_uppercase[: len(choices)])
    readings = {
        letter
        for letter, choice in zip(letters, choices, strict=True)
        if letter == answer.upper() or choice == answer
    }
    if len(readings) > 1:
        raise fields.error(
            key,
            f"is {brief(answer)}, the letter of one choice and the text of another",
            "Reorder or reword the choices.",
        )
    if not readings:
        hint = f"Give a letter from A to {letters[-1]}, or a choice's exact text."
        raise fields.error(key, f"is {brief(answer)}, which is not a choice", hint)
    return readings.pop()
