"""Run the hedging-words classifier on a study's raw replies.

The folder is from github.com/NoamMichael/Comparing-Confidence-in-LLMs: a CSV file named
SET_MODEL.csv for each run, with the columns `content` and `Question ID`, and
llm-confidence-correct.csv, which holds the stated confidences and the outcomes.
"""

import argparse
import csv
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from calibtui._stats.hedging import FEATURES, ValueWithError, features, hedging
from calibtui._stats.intervals import Z

OUTCOMES = "llm-confidence-correct.csv"


def read(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def runs(folder: Path) -> dict[str, list[tuple[str, float, bool, str]]]:
    """Each run's (reply, stated confidence, outcome, question), where all four are known."""
    graded = defaultdict(dict)
    for row in read(folder / OUTCOMES):
        if row["stated_confidence"] != "NA" and row["correct"] in ("TRUE", "FALSE"):
            graded[f"{row['qset']}_{row['llm']}"][row["question_id"]] = row
    found = {}
    for name, outcomes in sorted(graded.items()):
        if (path := folder / f"{name}.csv").exists():
            found[name] = [
                (
                    # One model echoes its prompt, which is not its own wording.
                    row["content"].rpartition("\nResponse:")[2],
                    float(outcome["stated_confidence"]),
                    outcome["correct"] == "TRUE",
                    # HaluEval asks each question twice, as ID_r and ID_h: one fold for both.
                    row["Question ID"].partition("_")[0],
                )
                for row in read(path)
                if (outcome := outcomes.get(row["Question ID"]))
            ]
    return found


def shown(figure: ValueWithError) -> str:
    return f"{figure.value:.3f} ± {Z * figure.error:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of CSV files")
    folder = parser.parse_args().folder
    if not (folder / OUTCOMES).is_file():
        parser.error(f"{folder} has no {OUTCOMES}: give the study's results folder")
    for name, rows in runs(folder).items():
        began = time.perf_counter()
        replies, stated, passed, questions = zip(*rows, strict=True)
        counts, task = features(replies), np.unique(questions, return_inverse=True)[1]
        rng = np.random.default_rng(0)
        found = hedging(counts, np.array(stated), np.array(passed) * 1.0, task, rng)
        print(
            f"{name}: {len(rows):,} replies, median {np.median(counts[:, 0]):.0f} words, "
            f"{time.perf_counter() - began:.1f} s"
        )
        if found is None:
            print("  too few passes or failures")
            continue
        print(
            f"  AUROC stated {shown(found.stated)}, words {shown(found.words)}, "
            f"both {shown(found.both)}, gain {shown(found.gain)}"
        )
        weights = zip(FEATURES, found.weights, strict=True)
        print("  " + ", ".join(f"{feature} {weight:+.2f}" for feature, weight in weights))


if __name__ == "__main__":
    main()
