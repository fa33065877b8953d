"""The sets that have a name: bundled, generated, downloaded and added."""

import shutil
from typing import Literal, NamedTuple

from calibtui._core.errors import CalibError, InputError, did_you_mean
from calibtui._core.text import counted
from calibtui._tasks import catalog
from calibtui._tasks.benchmarks import BENCHMARKS, Benchmark, folder_of, is_downloaded
from calibtui._tasks.generators.sets import GENERATORS
from calibtui._tasks.task import TaskSet


class NamedSet(NamedTuple):
    name: str
    kind: str
    status: Literal["bundled", "generated", "added", "downloaded", "not downloaded"]
    about: str


def named_sets() -> list[NamedSet]:
    entries = []
    for name in catalog.bundled_names():
        task_set = catalog.load_tasks(name)
        about = f"{counted(len(task_set.tasks), 'task')}. {task_set.description}"
        entries.append(NamedSet(name, task_set.tasks[0].kind, "bundled", about))
    entries += [
        NamedSet(one.name, one.kind, "generated", one.description) for one in GENERATORS.values()
    ]
    paths = catalog.added_sets()
    entries += [NamedSet(name, "", "added", source) for name, source in paths.items()]
    for name, benchmark in BENCHMARKS.items():
        if name not in paths:
            about = f"{benchmark.title}: {benchmark.size}; {benchmark.licence}"
            here = is_downloaded(benchmark)
            entries.append(
                NamedSet(name, benchmark.kind, "downloaded" if here else "not downloaded", about)
            )
    return entries


def all_names() -> list[str]:
    return [*catalog.bundled_names(), *GENERATORS, *catalog.added_sets(), *BENCHMARKS]


def local_names() -> list[str]:
    """List the sets that the user has added or downloaded."""
    downloaded = [name for name, benchmark in BENCHMARKS.items() if is_downloaded(benchmark)]
    return list(dict.fromkeys([*catalog.added_sets(), *downloaded]))


def benchmark_to_get(source: str) -> Benchmark | None:
    """Return the benchmark that must be downloaded before this source can be loaded, if any."""
    name = catalog.split_source(source)[0]
    benchmark = BENCHMARKS.get(name.lower())
    if benchmark is None or name.lower() in catalog.added_sets() or is_downloaded(benchmark):
        return None
    return benchmark


def terms_of(benchmark: Benchmark) -> list[str]:
    return [
        f"{benchmark.title}: {benchmark.size}. Version {benchmark.version}.",
        f"Licence: {benchmark.licence}. By {benchmark.credit}.",
        benchmark.homepage,
        *filter(None, [benchmark.note]),
    ]


def name_for(task_set: TaskSet) -> str:
    """Name a path after its set, unless that would mislead, and return what now loads it."""
    where = catalog.split_source(task_set.source)[0]
    name = task_set.name.lower()
    taken = name in (*catalog.bundled_names(), *GENERATORS) or (
        name in BENCHMARKS and is_downloaded(BENCHMARKS[name])
    )
    if "/" not in where or taken or not catalog.could_be_name(name):
        return task_set.source
    earlier = catalog.added_sets().get(name, task_set.source)
    if earlier != task_set.source and catalog.exists(catalog.split_source(earlier)[0]):
        return task_set.source
    catalog.remember(name, task_set.source)
    return name


def remove(name: str) -> str:
    """Forget an added name or delete a download, and say what was done."""
    name, paths = name.lower(), catalog.added_sets()
    if name in paths:
        catalog.forget(name)
        return f"Forgot the name {name}. {paths[name]} is untouched."
    if name not in local_names():
        raise InputError(
            f"No set called {name!r} has been downloaded or added",
            f"{did_you_mean(name, local_names())}`calibtui tasks list` shows them.",
        )
    folder = folder_of(BENCHMARKS[name])
    try:
        shutil.rmtree(folder)
    except OSError as error:
        raise CalibError(
            f"Cannot delete {folder}: {error.strerror}", "Delete it by hand."
        ) from None
    return f"Deleted {folder}."
