import csv
from collections import defaultdict

import pytest
from support.frames import rows_in
from support.shared import DATA, needs_shared_data

from calibtui._stats import summary
from calibtui._stats.calibration import Floor
from calibtui._stats.summary import summarize
from calibtui._store.readonly import read_only

pytestmark = needs_shared_data
ATLAS = DATA / "confidence/atlas"
# In the order of their names in the raw files.
DOMAINS = ["Applied", "Factual", "Formal", "Human.", "Science", "Social"]


def test_the_atlas_gives_its_authors_aurocs(importer, monkeypatch):
    monkeypatch.setattr(summary, "noise_floor", lambda *_: Floor(0, 0, 1))  # slow, and unused
    # Some are incomplete, and two are the same file.
    said = importer.run("import", *sorted(ATLAS.glob("raw/*_1[3-9].csv"))).stdout
    assert "; 598 already there." in said
    groups = defaultdict(lambda: defaultdict(list))
    for row in read_only(importer.db, rows_in):
        for domain in ("", row.domain):
            groups[row.participant][domain].append((row.probability, row.outcome == "pass"))
    ours = {
        participant: [
            summarize(*zip(*rows[domain], strict=True), intervals=False) for domain in sorted(rows)
        ]
        for participant, rows in groups.items()
    }
    # The authors shorten the models' names, so each is known by its size and accuracy.
    with (ATLAS / "atlas_summary_matrix.csv").open() as file:
        published = list(csv.DictReader(file))
    columns = ["aggregate", *DOMAINS]
    theirs = sorted(
        (int(row["n"]), round(float(row["acc"]), 9), *(float(row[name]) for name in columns))
        for row in published
    )
    found = sorted(
        (each[0].n, round(each[0].accuracy, 9), *(one.auroc for one in each))
        for each in ours.values()
    )
    assert len(found) == 6
    assert [row for row in found if pytest.approx(row, abs=1e-9, rel=0) not in theirs] == []


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("replies/boolq_valid_gpt-4o.csv", "--column correct=NAME"),
        ("battery/GLM-5prospective_regulation_results.csv", "--column confidence=NAME"),
    ],
)
def test_a_table_short_of_a_column_says_which(importer, name, words):
    assert words in importer.run("import", DATA / "confidence" / name, status=2).stderr
