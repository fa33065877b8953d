"""Grade published replies to MMLU-Pro, to see how many right answers the reader misses.

The replies are zip files from `eval_results` in github.com/TIGER-AI-Lab/MMLU-Pro. A reply "ends on
the key" by a rule that shares nothing with our reader: once everything but letters and digits is
dropped, its last words are "answer is" and the key's letter.
"""

import argparse
import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from calibtui._tasks.formats.cells import twins_of
from calibtui._tasks.grading.answers import grade_question
from calibtui._tasks.task import Task

_LATEX_COMMAND = re.compile(r"\\[a-z]+")


class Published(NamedTuple):
    task: Task
    text: str
    authors_passed: bool


def read_replies(path: Path) -> Iterator[Published]:
    with zipfile.ZipFile(path) as archive:
        name = next(one for one in archive.namelist() if re.fullmatch(r"[^_].*\.json", one))
        records = json.loads(archive.read(name))
    for record in (one for one in records if isinstance(one, dict)):
        key, choices = record["answer"], tuple(record["options"])
        task = Task(
            set="mmlu_pro",
            id=str(record["question_id"]),
            kind="question",
            title="",
            prompt=record["question"],
            choices=choices,
            answer=key,
            also_right=twins_of(key, choices),
        )
        text = record.get("model_outputs") or record.get("generated_text") or ""
        yield Published(task, text, record["pred"] == key)


def final_letter(text: str) -> str | None:
    words = re.findall(r"[A-Za-z0-9]+", _LATEX_COMMAND.sub(" ", text[-200:]))
    ending = re.search(r"(?i:answer is) ([A-J])$", " ".join(words))
    return ending[1] if ending else None


def tally(replies: Iterator[Published]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for task, text, authors_passed in replies:
        grade, letter = grade_question(task, text, cut_short=False), final_letter(text)
        passed = grade is not None and grade.outcome == "pass"
        on_key = letter in (task.answer, *task.also_right)
        counts.update(
            {
                "replies": 1,
                "unread": grade is None,
                "end on the key": on_key,
                "of which pass": on_key and passed,
                "end on another letter": bool(letter) and not on_key,
                "of those pass": bool(letter) and not on_key and passed,
                "pass for us alone": passed and not authors_passed,
                "pass for the authors alone": authors_passed and not passed,
            }
        )
    return counts


def report(name: str, counts: Counter[str]) -> None:
    share = counts["of which pass"] / max(counts["end on the key"], 1)
    print(f"{name}: {share:.3%}; " + ", ".join(f"{n:,} {what}" for what, n in counts.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of zip files")
    total: Counter[str] = Counter()
    for path in sorted(parser.parse_args().folder.glob("*.zip")):
        counts = tally(read_replies(path))
        report(path.stem, counts)
        total.update(counts)
    report("All", total)


if __name__ == "__main__":
    main()
