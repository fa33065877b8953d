import numpy as np
import pytest

from calibtui._analysis.views.episode_chance import loss_marks, loss_sentence
from calibtui._core.events import Acted, Finished, Started
from calibtui._core.grades import Grade
from calibtui._core.messages import Message, Reply
from calibtui._runs.measured_chance import Measured
from calibtui._runs.turning_point import find_loss


def reading(points):
    steps = len(points)
    events = [
        Started(system="", prompt="", budget=steps),
        Acted(step=steps, reply=Reply(Message("assistant", ""))),
        Finished(step=steps, grade=Grade("fail")),
    ]
    loss = find_loss(events, points)
    sentence = loss_sentence(events, points, loss)
    assert bool(loss_marks(loss)) == sentence.startswith("Lost")
    return sentence


def share(words, chances, runs=60):
    draws = np.random.default_rng(0).binomial(10, chances, (runs, len(chances))).tolist()
    runs = [[Measured(step, won, 10) for step, won in enumerate(run)] for run in draws]
    return np.mean([words in reading(points) for points in runs])


@pytest.mark.parametrize("chance", [0.1, 0.4, 0.7])
def test_a_flat_chance_is_seldom_said_to_be_lost(chance):
    assert share("Lost", [chance] * 70, runs=200) <= 0.05


def test_a_steady_decline_is_gradual():
    assert share("gradual", np.linspace(0.9, 0.05, 30)) > 0.9
    assert share("Lost", np.linspace(0.9, 0.05, 10)) <= 0.05


def test_a_drop_is_found_where_it_is():
    assert share("Lost at step 12:", [0.9] * 12 + [0.05] * 18) > 0.85


def test_a_drop_that_errors_could_explain_is_not_claimed():
    high = [Measured(step, 9, 10) for step in range(5)]
    assert reading(high + [Measured(step, 0, 10, 1) for step in range(5, 10)]).startswith("Lost")
    said = reading(high + [Measured(step, 0, 3, 7) for step in range(5, 10)])
    assert "Lost" not in said
    assert "35 continuations left out" in said
