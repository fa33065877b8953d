import pytest

from calibtui._core.errors import InputError
from calibtui._core.parsing.typed_confidence import read_typed_confidence
from calibtui._core.stopwatch import Stopwatch

READ = {
    "80": 0.8,
    " 80% ": 0.8,
    "80 %": 0.8,
    "80,5": 0.805,
    "80.5": 0.805,
    "80.": 0.8,
    "７％": 0.07,
    "0": 0,
    "0.0": 0,
    "1": 0.01,
    "100": 1,
    "100.0": 1,
    "0.8%": 0.008,
    "1.5": 0.015,
}


@pytest.mark.parametrize("typed", READ)
def test_reads(typed):
    assert read_typed_confidence(typed) == READ[typed]


@pytest.mark.parametrize(
    ("typed", "query"), [("0.8", "80% or 0.8%"), (",85", "85% or 0.85%"), ("1.0", "100% or 1%")]
)
def test_a_fraction_is_queried(typed, query):
    with pytest.raises(InputError, match=query):
        read_typed_confidence(typed)


@pytest.mark.parametrize("typed", ["", "sure", "101", "-5", "8 0", "1e2", "nan", "1,000", "70-80"])
def test_anything_else_is_asked_again(typed):
    with pytest.raises(InputError, match="from 0 to 100"):
        read_typed_confidence(typed)


def test_the_clock_leaves_out_instructions_and_pauses():
    now = 0.0
    stopwatch = Stopwatch(clock=lambda: now)
    now += 5  # reading instructions
    stopwatch.start()
    now += 2
    stopwatch.pause()
    now += 5
    assert stopwatch.resume() == 5
    now += 1
    stopwatch.stop()
    now += 9
    assert stopwatch.elapsed == 3
