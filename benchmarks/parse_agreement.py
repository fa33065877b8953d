"""Compare parse_confidence with the values that a study's authors parsed from raw replies.

The replies are CSV files from github.com/NoamMichael/Comparing-Confidence-in-LLMs, with the
columns `content`, `Confidence` and `coerce` (false where the authors' parser failed).
"""

import argparse
import csv
from collections import Counter
from pathlib import Path

from calibtui._core.parsing.confidence import parse_confidence


def read_replies(folder: Path) -> list[tuple[str, float | None]]:
    """Each reply with the authors' value, or None where their parser failed."""
    replies = []
    for path in sorted(folder.glob("*.csv")):
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.DictReader(file)
            if {"content", "Confidence", "coerce"} <= set(rows.fieldnames or ()):
                replies += [
                    (row["content"], float(row["Confidence"]) if row["coerce"] == "True" else None)
                    for row in rows
                ]
    return replies


def tally(replies: list[tuple[str, float | None]], scale: float) -> Counter[str]:
    counts: Counter[str] = Counter()
    for text, theirs in replies:
        ours = parse_confidence(text, scale)
        if theirs is None:
            counts["neither" if ours is None else "recovered"] += 1
        else:
            counts["unread" if ours is None else "agree" if ours == theirs else "differ"] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of CSV files")
    folder = parser.parse_args().folder
    replies = read_replies(folder)
    parsed = sum(theirs is not None for _, theirs in replies)
    if not parsed:
        parser.error(f"no CSV in {folder} has parsed replies: give the study's results folder")
    for scale in (1, 100):
        counts = tally(replies, scale)
        print(
            f"scale {scale}: agrees on {counts['agree']:,} of {parsed:,} "
            f"({counts['agree'] / parsed:.2%}), differs on {counts['differ']:,}, "
            f"leaves {counts['unread']:,} unread; reads {counts['recovered']:,} of the "
            f"{len(replies) - parsed:,} that the authors could not"
        )


if __name__ == "__main__":
    main()
