from pathlib import Path

import pytest

from calibtui._core.errors import InputError
from calibtui._experiments.studies.file import read_design
from calibtui._experiments.studies.writing import add_prediction
from calibtui._store.predictions import Prediction

STUDY = '# Zoë\'s\nname = "s"\ntasks = ["prints"]\n[original]\ntasks = ["easy"]  # last'
EARLIER = '\n[[predictions]]\nmodel = "sim/novice"\nconfidence = 0.5'
NEW = Prediction("sim/expert", tier="hard", pass_rate=0.0)
FILE = Path("study.toml")


def filed(*, original=False):
    return [one.prediction for one in read_design(FILE, original=original).predictions]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_prediction_is_added_to_a_file_however_it_was_saved(encoding, line_end):
    FILE.write_bytes(STUDY.replace("\n", line_end).encode(encoding))
    add_prediction(FILE, NEW, on_original=False)
    assert filed() == [NEW]
    assert FILE.read_text("utf-8").startswith(STUDY)


def test_one_about_the_original_benchmarks_stays_with_them():
    FILE.write_text(STUDY)
    add_prediction(FILE, NEW, on_original=True)
    assert (filed(), filed(original=True)) == ([], [NEW])


def test_one_about_the_original_benchmarks_displaces_none_that_they_share():
    FILE.write_text(STUDY + EARLIER)
    add_prediction(FILE, NEW, on_original=True)
    assert [one.model for one in filed(original=True)] == ["sim/novice", "sim/expert"]


def test_a_file_with_predictions_in_one_line_is_left_as_it_is():
    text = 'predictions = [{ model = "sim/novice", confidence = 0.5 }]\n' + STUDY
    FILE.write_text(text)
    with pytest.raises(InputError, match="Begin each"):
        add_prediction(FILE, NEW, on_original=False)
    assert FILE.read_text() == text
