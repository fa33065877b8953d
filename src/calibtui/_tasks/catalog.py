"""Finds task sets, by name or by path, and tasks within them."""

import json
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from msgspec.structs import replace
from platformdirs import user_data_path

from calibtui._core.errors import CalibError, InputError, did_you_mean
from calibtui._core.machine import bundled_folder
from calibtui._files.text import stem_of, unreadable
from calibtui._files.writing import locked, write_whole
from calibtui._tasks.benchmarks import BENCHMARKS, is_downloaded, path_of
from calibtui._tasks.formats.native import load_native
from calibtui._tasks.generators.sets import GENERATORS, generated_set, task_by_id
from calibtui._tasks.options import Options
from calibtui._tasks.reading import read_set
from calibtui._tasks.task import SOLUTION_FILE, Task, TaskSet


def added_sets() -> dict[str, str]:
    """Return the sets named by `calibtui tasks add`: absolute paths, with any options."""
    try:
        return _read()
    except (OSError, ValueError):
        return {}


def remember(name: str, source: str) -> None:
    _change(lambda sets: {**sets, name: source})


def forget(name: str) -> None:
    _change(lambda sets: {other: source for other, source in sets.items() if other != name})


def _read() -> dict[str, str]:
    path = _path()
    found = json.loads(path.read_bytes()) if path.exists() else {}
    if not (isinstance(found, dict) and all(isinstance(one, str) for one in found.values())):
        raise ValueError("it must give a path for each name")
    return found


def _change(changed: Callable[[dict[str, str]], dict[str, str]]) -> None:
    path = _path()
    try:
        with locked(path.with_suffix(".lock"), lambda: None):
            write_whole(path, json.dumps(changed(_read()), indent=1).encode())
    except ValueError as error:  # writing over it would lose every other name
        raise InputError(f"{path} cannot be read: {error}", "Fix it, or delete it.") from None
    except OSError as error:
        raise CalibError(
            f"Cannot write {path}: {error.strerror}", "Give the set's path to --tasks instead."
        ) from None


def _path() -> Path:
    return user_data_path("calibtui") / "tasksets.json"


_WHERE = f"Write your solution in `{SOLUTION_FILE}`, which holds a stub. The tests use that file."


def as_repo_task(task: Task) -> Task:
    """Make a code task a repo task. Its set gets a new name, so its episodes are kept apart."""
    if task.kind != "code":
        raise InputError(
            f"{task.name} is a {task.kind} task, and only a code task can be made a repo task",
            "Leave out the option repo.",
        )
    prompt = f"{task.prompt.rstrip()}\n\n{_WHERE}"
    return replace(task, set=f"{task.set}-repo", kind="repo", prompt=prompt)


_BUNDLED = ("everyday", "prints", "easy", "medium", "hard", "repo", "frontier")


def bundled_names() -> list[str]:
    """List the sets that ship with the package, easiest first."""
    return list(_BUNDLED)


def load_tasks(source: str) -> TaskSet:
    """Load a set by name, or else a file or folder. None of its code is run."""
    where, written = _behind_added_name(*split_source(source))
    options = Options.parse(written)
    task_set = _with_decoys(_load(where, options))
    as_repo = options.flag("repo")
    task_set = _narrowed(task_set, options)
    if as_repo and any(task.kind != "repo" for task in task_set.tasks):
        tasks = tuple(map(as_repo_task, task_set.tasks))
        task_set = replace(task_set, name=tasks[0].set, tasks=tasks)
    written = options.with_full_paths(written)
    return replace(task_set, source=f"{task_set.source}:{written}" if written else task_set.source)


def choose_tasks(task_set: TaskSet, wanted: Sequence[str], limit: int | None) -> list[Task]:
    """Choose the tasks that are named, or else all, up to a limit."""
    named = {task.id: task for task in (find_task(task_set, one) for one in wanted)}
    return list(named.values() or task_set.tasks)[:limit]


def split_source(source: str) -> tuple[str, str]:
    """Split a name or path from the options after it. A path may hold a colon of its own."""
    if ":" in source and not exists(source):
        for colon in re.finditer(":", source):
            where = source[: colon.start()]
            if exists(where) or could_be_name(where):
                return where, source[colon.end() :].strip()
    return source, ""


def could_be_name(text: str) -> bool:
    return re.fullmatch(r"[\w -]+", text) is not None


def exists(path: str) -> bool:
    try:
        return Path(path).expanduser().exists()
    except (OSError, ValueError, RuntimeError):
        return False


def _behind_added_name(where: str, written: str) -> tuple[str, str]:
    """Replace an added name with its path, which episodes store since names can be reused."""
    source = added_sets().get(where.lower()) if could_be_name(where) else None
    if source is None or where in _BUNDLED or where in GENERATORS:
        return where, written
    path, implied = split_source(source)
    if not exists(path):
        raise InputError(
            f"The set {where} was at {path}, which is gone",
            f"Put it back, or run `calibtui tasks remove {where}`.",
        )
    return path, ",".join(filter(None, [implied, written]))


@cache
def _bundled(name: str) -> TaskSet:
    return replace(load_native(bundled_folder("tasksets") / name), source=name)


def _load(where: str, options: Options) -> TaskSet:
    if where in _BUNDLED:
        return _bundled(where)
    if where in GENERATORS:
        return generated_set(where, options)
    benchmark = BENCHMARKS.get(where.lower())
    if benchmark and is_downloaded(benchmark):
        task_set = read_set(path_of(benchmark), benchmark.name, options)
        about = f"{benchmark.title}, by {benchmark.credit}. Licence: {benchmark.licence}."
        return replace(task_set, source=benchmark.name, description=about)
    if benchmark and not exists(where):
        raise InputError(
            f"{benchmark.title} has not been downloaded",
            f"Run `calibtui tasks add {benchmark.name}`, or give the path of your own copy.",
        )
    path = _existing_path(where)
    return read_set(path, stem_of(path), options)


def _with_decoys(task_set: TaskSet) -> TaskSet:
    """Lend each question whose key is words the keys of its neighbours."""
    tasks = list(task_set.tasks)
    worded = [
        at
        for at, task in enumerate(tasks)
        if task.answer and not (task.choices or re.search(r"\d", task.answer))
    ]
    for place, at in enumerate(worded):
        near = worded[max(place - 2, 0) : place] + worded[place + 1 : place + 3]
        tasks[at] = replace(tasks[at], decoys=tuple(tasks[other].answer for other in near))
    return replace(task_set, tasks=tuple(tasks))


def _narrowed(task_set: TaskSet, options: Options) -> TaskSet:
    """Keep only the tasks of any tier or domain that is given as an option."""
    tiers = sorted({task.tier.lower() for task in task_set.tasks} - {""})
    domains = sorted({task.domain.lower() for task in task_set.tasks} - {""})
    options.refuse_the_rest(task_set.name, [*tiers, *domains])
    words = set(options.untaken_words())
    wanted_tiers, wanted_domains = words.intersection(tiers), words.difference(tiers)
    tasks = tuple(
        task
        for task in task_set.tasks
        if (not wanted_tiers or task.tier.lower() in wanted_tiers)
        and (not wanted_domains or task.domain.lower() in wanted_domains)
    )
    if not tasks:
        raise InputError(
            f"No task of {task_set.name} is {' and '.join(sorted(words))}", "Leave one of them out."
        )
    return replace(task_set, tasks=tasks)


def find_task(task_set: TaskSet, wanted: str) -> Task:
    """Find the task with this id or name, or failing that the one whose id ends in /wanted."""
    key = wanted.strip().casefold()
    tasks = task_set.tasks
    found = (
        [task for task in tasks if wanted == task.id]
        or [task for task in tasks if key in (task.id.casefold(), task.name.casefold())]
        or [task for task in tasks if task.id.casefold().endswith(f"/{key}")]
    )
    if len(found) == 1:
        return found[0]
    if made := task_by_id(task_set, wanted):
        return made
    if found:
        raise InputError(
            f"{wanted!r} could be {found[0].id} or {found[1].id}", "Give the whole id."
        )
    ids = [task.id for task in tasks]
    some = ", ".join(ids[:3]) + (f" and {len(ids) - 3} more" if len(ids) > 3 else "")
    raise InputError(
        f"{task_set.name} has no task {wanted!r}", f"{did_you_mean(wanted, ids)}It has {some}."
    )


def _existing_path(source: str) -> Path:
    siblings: list[str] = []
    try:
        path = Path(source).expanduser().resolve()
        if source.strip() and path.exists():
            return path
        siblings = [str(Path(source).parent / entry.name) for entry in path.parent.glob("*")]
    except PermissionError as error:
        raise unreadable(Path(source), error) from None
    except (OSError, ValueError, RuntimeError):
        pass  # not a possible path: too long, a NUL, a loop of links, an unknown ~user
    names = [*bundled_names(), *GENERATORS, *added_sets(), *BENCHMARKS]
    set_name, _, task_id = source.partition("/")
    if set_name in names and task_id:
        raise InputError(
            f"{source!r} is not a set", f"Give the set {set_name}, and choose {task_id} in it."
        )
    hint = did_you_mean(source.lower(), names) or did_you_mean(source, siblings)
    raise InputError(
        f"There is no task set or file {source!r}",
        f"{hint}Give a path, or a name from `calibtui tasks list`, such as {names[0]}.",
    )
