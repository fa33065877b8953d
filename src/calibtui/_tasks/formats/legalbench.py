"""LegalBench: a folder for each task, with base_prompt.txt and its rows in TSV files."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from string import ascii_uppercase

from calibtui._core.errors import InputError
from calibtui._files.fields import Fields
from calibtui._files.text import MEGABYTE, read_text
from calibtui._tasks.formats.base import BuiltInFormat, TaskFile, unique
from calibtui._tasks.formats.cells import cell, title_of
from calibtui._tasks.formats.folders import entries, refuse_link
from calibtui._tasks.task import Task

_FIELD = re.compile(r"\{\{(.+?)\}\}")
_SHORTEST = 8  # words; fewer could be in any text by chance
_REWORDED = 0.5  # of its runs of three words


class FewShotPrompt:
    """A prompt with worked examples and {{fields}}, filled so that no example is the question."""

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        self.names = list(dict.fromkeys(_FIELD.findall(text)))
        # The examples open as the question does, with "Q:" or "Clause:".
        start = self.text.partition("{{")[0].rfind("\n") + 1
        before, asking = self.text[:start], self.text[start:]
        opening = asking.partition("{{")[0].strip()
        parts = re.split(f"(?m)^(?={re.escape(opening)})", before) if opening else [before]
        self._instructions, self._examples = parts[0], parts[1:]
        self._words = [_words(part) for part in parts]
        # A last "A:" is for a model that completes text, and would stand before our choices.
        body, _, cue = asking.rpartition("\n")
        is_cue = bool(body) and re.fullmatch(r"[\w ]{1,20}:", cue) is not None
        self._asking = body if is_cue else asking
        answered = re.findall(f"(?m)^{re.escape(cue)} *(.+)", before) if is_cue else []
        self.labels = [label.strip() for label in answered]

    def filled(self, values: Mapping[str, str], *, may_be_reworded: bool) -> str | None:
        """Fill in the fields.

        None if the question is in the prompt, but not as a removable example.
        """
        asked = [words for value in values.values() if (words := _words(value)).strip()]
        repeats = [all(one in words for one in asked) for words in self._words]
        if repeats[0] and "".join(asked).count(" ") > _SHORTEST:
            return None
        if may_be_reworded and self._examples and not any(repeats[1:]):
            shares = [_share(asked, words) for words in self._words[1:]]
            repeats[1:] = [share >= min(_REWORDED, max(shares)) > 0 for share in shares]
        kept = [one for one, repeat in zip(self._examples, repeats[1:], strict=True) if not repeat]
        asking = _FIELD.sub(lambda found: values[found[1]], self._asking)
        return "".join([self._instructions, *kept, asking]).strip()


def _words(text: str) -> str:
    return " " + " ".join(re.findall(r"\w+", text.casefold())) + " "


def _share(asked: list[str], example: str) -> float:
    words = " ".join(asked).split()
    runs = [" ".join(words[at : at + 3]) for at in range(max(1, len(words) - 2))]
    return sum(f" {run} " in example for run in runs) / len(runs)


_SET = "legalbench"  # however it is reached, so that a question keeps its name
_PROMPT = "base_prompt.txt"
_TEST, _TRAIN = "test.tsv", "train.tsv"
# The authors score these by hand, by F1, or within a tolerance.
_OPEN_ENDED = re.compile(
    r"rule_qa|citation_prediction_open|definition_extraction|sara_numeric|ssla_.*"
    r"|successor_liability"
)
_LONGEST_LABEL = 60
_PAIRS = (
    ("Yes", "No"),
    ("Correct", "Incorrect"),
    ("Relevant", "Irrelevant"),
    ("Entailment", "Contradiction"),
    ("UCC", "Common Law"),
)
_LETTERED = re.compile(r"^Option ([A-Z]): *(.+)|(?:\[|; )([A-Z]): ([^;\]\n]+)(?=[;\]])", re.M)


class _Unusable(InputError):
    """Refused when asked for alone, and left out of a folder of tasks."""


def _recognises(file: TaskFile) -> bool:
    path = file.path
    with suppress(OSError):
        if path.is_dir():
            return bool(_task_folders(path))
        return path.suffix.lower() == ".tsv" and _is_task(path.parent)
    return False


def _load(file: TaskFile) -> list[Task]:
    path, prompts = file.path, file.options.path("prompts")
    if not path.is_dir():
        return _tasks(file, path.parent, path, prompts)
    if _is_task(path):
        return _tasks(file, path, None, prompts)
    tasks: list[Task] = []
    left_out: dict[str, _Unusable] = {}
    for folder in _task_folders(path):
        try:
            tasks += _tasks(file, refuse_link(folder), None, prompts)
        except _Unusable as error:
            left_out[folder.name] = error
    if left_out and not tasks:
        raise next(iter(left_out.values()))
    if left_out:
        file.notes.append(f"Left out, as open-ended or without rows: {', '.join(left_out)}.")
    return tasks


FORMAT = BuiltInFormat("LegalBench", _load, test=_recognises)


def _is_task(folder: Path) -> bool:
    """Whether a folder holds a task. Hugging Face's copy has the rows without the prompts."""
    has_rows = any((folder / name).is_file() for name in (_TEST, _TRAIN))
    is_within = any("legalbench" in name.lower() for name in folder.parts[-3:-1])
    return (folder / _PROMPT).is_file() or (has_rows and is_within)


def _task_folders(path: Path) -> list[Path]:
    if _is_task(path):
        return [path]
    for root in (path, path / "tasks", path / "data"):
        if root.is_dir() and (found := [one for one in entries(root) if _is_task(one)]):
            return found
    return []


def _tasks(source: TaskFile, folder: Path, file: Path | None, prompts: Path | None) -> list[Task]:
    if _OPEN_ENDED.fullmatch(folder.name):
        raise _open_ended(folder)
    files = [one for one in (folder / _TEST, folder / _TRAIN) if refuse_link(one).is_file()]
    file = file or next(iter(files), None)
    tables = {one: source.read_records(one) for one in {*files, file} if one}
    if file is None or not tables[file]:
        raise _Unusable(f"{file or folder}: there are no rows", f"Add the task's {_TEST}.")
    template = _template(prompts / folder.name if prompts else folder)
    labels = _labels([row for rows in tables.values() for row in rows], template, folder)
    prefix = f"{folder.name}/" if file.name == _TEST else f"{folder.name}/{file.stem}-"
    tasks = []
    for number, fields in enumerate(tables[file]):
        index = cell(fields, "index") or str(number)
        values = {name: cell(fields, name) for name in template.names if name in fields}
        for name in template.names:
            if name not in values:
                raise fields.error(name, "is missing", f"{_PROMPT} needs it. Add the column.")
        prompt = template.filled(values, may_be_reworded=file.name == _TRAIN)
        if prompt is None:
            raise fields.error(
                template.names[0],
                f"is also in {_PROMPT}, where it cannot be told from the instructions",
                "Remove it from one of them.",
            )
        tasks.append(
            Task(
                set=_SET,
                id=fields.name("index", prefix + index),
                kind="question",
                title=title_of(values[template.names[0]]) or folder.name,
                prompt=prompt,
                domain=folder.name.replace(",", ""),  # an option cannot hold one
                choices=tuple(labels.values()),
                answer=ascii_uppercase[list(labels).index(cell(fields, "answer").casefold())],
            )
        )
    return unique(tasks, tables[file], "index")


def _template(folder: Path) -> FewShotPrompt:
    file = refuse_link(folder / _PROMPT)
    if not file.is_file():
        raise InputError(
            f"{file}: missing, and the rows alone ask nothing",
            "Copy it from LegalBench's repository, or name that one's tasks folder with "
            "the option prompts=FOLDER.",
        )
    template = FewShotPrompt(read_text(file, MEGABYTE))
    if not template.names or "answer" in template.names:
        raise InputError(f"{file}: not a usable prompt", "Mark the question's place with {{text}}.")
    return template


def _labels(rows: Sequence[Fields], template: FewShotPrompt, folder: Path) -> dict[str, str]:
    """Return each choice's text by its label in lower case, whatever the order of the rows."""
    seen = {
        label.casefold(): label
        for label in sorted({row.label("answer", "the row's label") for row in rows})
    }
    lettered = {
        (a or b).lower(): (x or y).strip() for a, x, b, y in _LETTERED.findall(template.text)
    }
    numbered = {name[7:]: name[7:] for name in template.names if re.fullmatch(r"choice_\d", name)}
    pairs = [{label.casefold(): label for label in pair} for pair in _PAIRS]
    for known in (dict(sorted(lettered.items())), numbered, *pairs):
        if seen.keys() <= known.keys():
            return known
    seen = {label.casefold(): label for label in template.labels} | seen
    if not 2 <= len(seen) <= len(ascii_uppercase) or max(map(len, seen)) > _LONGEST_LABEL:
        raise _open_ended(folder)
    return dict(sorted(seen.items()))


def _open_ended(folder: Path) -> InputError:
    return _Unusable(
        f"{folder}: its answers are not a fixed set of labels, so matching cannot grade them",
        "Choose one of LegalBench's classification tasks.",
    )
