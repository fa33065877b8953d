"""SlopCodeBench: a problem's folder, or a folder of them. Each checkpoint is a task."""

import re
from pathlib import Path

from calibtui._core.errors import InputError
from calibtui._files.text import MEGABYTE, read_text
from calibtui._sandbox.base import Environment
from calibtui._sandbox.snapshots import MAX_FILE_BYTES
from calibtui._tasks.checkpoints.config import CONFIG_FILE, Checkpoint, Config, read_config
from calibtui._tasks.checkpoints.grader import TESTS_FOLDER, CheckpointGrader
from calibtui._tasks.checkpoints.problem import ProblemFolder
from calibtui._tasks.folders import entries, refuse_link
from calibtui._tasks.formats.base import PathFormat
from calibtui._tasks.options import Options
from calibtui._tasks.task import Task

MAX_STEPS = 100
_SECONDS_FOR_OWN_TESTS = 120.0
_CANARY = re.compile(r"\A\s*<!--.*?-->", re.DOTALL)
# A solution's own tests may repeat the hidden ones.
_SOLUTIONS_TEST = re.compile(r"tests/.*|test_[^/]*\.py|conftest\.py")


def _is_problem(path: Path) -> bool:
    return (path / CONFIG_FILE).is_file() and any(path.glob("checkpoint_*.md"))


def _problems(path: Path) -> list[Path]:
    if path.name == CONFIG_FILE:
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


def load(path: Path, name: str, options: Options) -> list[Task]:
    name = path.parent.name if path.name == CONFIG_FILE else name
    return [
        task
        for folder in _problems(path)
        for task in _tasks_of(ProblemFolder(refuse_link(folder)), name)
    ]


def _tasks_of(problem: ProblemFolder, set_name: str) -> list[Task]:
    config = read_config(problem.path)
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
                max_steps=MAX_STEPS,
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


def _specification(problem: ProblemFolder, config: Config, checkpoint: Checkpoint) -> str:
    path = problem.locate(f"{checkpoint.name}.md")
    text = _CANARY.sub("", read_text(path, MEGABYTE)).strip()
    if not text:
        raise InputError(f"{path}: the specification is empty", "Check that it was saved in full.")
    text = text.replace("%%%ENTRYPOINT:entry_file%%%", config.entry_file)
    return text.replace("%%%ENTRYPOINT:entry_command%%%", f"python {config.entry_file}")


def _notes(
    config: Config,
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


FORMAT = PathFormat("SlopCodeBench", lambda path: bool(_problems(path)), load)
