import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import brier_score_loss, log_loss
from support.frames import ask, frame_of

from calibtui._analysis.views.calibration import VIEW
from calibtui._stats.calibration import block_intervals, isotonic_blocks, smooth_ece
from calibtui._stats.sample import make_sample


def first(panel, frame, **options):
    return ask(VIEW, panel, frame, **options).values["groups"][0]


def forecasts(seed, size=200, shift=0.0):
    rng = np.random.default_rng(seed)
    p = rng.uniform(0.02, 0.98, size).round(2)
    return p, rng.random(size) < p - shift


@pytest.mark.parametrize(
    ("p", "y", "counts", "ece"),
    [
        ([0.95, 1], [1, 0], [2], 0.475),
        ([0, 0.9], [1, 1], [1, 1], 0.55),
        ([0.29, 0.3, 0.59, 0.6, 0.7], [0] * 5, [1] * 5, 0.496),
        ([1] * 10, [1] * 10, [10], 0),
        ([0.2, 0.8, 0.8], [0, 1, 0], [1, 2], 0.8 / 3),
    ],
)
def test_bins_at_the_edges(p, y, counts, ece):
    found = ask(VIEW, "Reliability", frame_of(p, y))
    assert [one["forecasts"] for one in found.values["groups"][0]["bins"]] == counts
    assert [len(row.behind) for row in found.table.rows] == list(found.figure.series[0].counts)
    assert first("ECE", frame_of(p, y))["ece"] == pytest.approx(ece)


def test_a_bin_is_not_named_by_a_forecast_that_it_cannot_hold():
    rows = ask(VIEW, "Histogram", frame_of([0.8, 0.9], True)).table.rows
    assert [row.cells[1] for row in rows] == ["80–89%", "90–100%"]


def test_equal_mass_keeps_ties_together():
    assert first("ECE", frame_of([0.9] * 10, [1, 0] * 5), equal_mass=True)["ece"] == pytest.approx(
        0.4
    )
    spread = frame_of(np.linspace(0.9, 1, 40), True)
    assert [one["n"] for one in first("Reliability", spread, equal_mass=True)["bins"]] == [4] * 10


@pytest.mark.parametrize("seed", range(3))
def test_scores_agree_with_scikit_learn_when_episodes_have_many_forecasts(seed):
    p, y = forecasts(seed, shift=0.1)
    episode = np.random.default_rng(seed).integers(40, size=len(p)) * 2 + y
    frame = frame_of(p, y, episode=episode, phase="mid")
    fit = IsotonicRegression().fit(p, y).predict(p)
    brier, best, constant = (
        brier_score_loss(y, each) for each in (p, fit, np.full(len(p), y.mean()))
    )
    found = first("Scores", frame)
    assert [found[name] for name in ("brier", "miscalibration", "discrimination")] == pytest.approx(
        [brier, brier - best, constant - best]
    )
    assert found["log_score"] == pytest.approx(log_loss(y, p))
    blocks = ask(VIEW, "Isotonic", frame, intervals=False)
    for row, block in zip(blocks.table.rows, blocks.values["groups"][0]["bins"], strict=True):
        assert fit[row.behind] == pytest.approx(block["accuracy"])
    summary = frame.summary()
    assert first("ECE", frame)["ece"] == pytest.approx(summary.ece)
    assert first("ECE", frame)["ece_floor"] == summary.ece_floor
    assert first("Leaderboard", frame)["brier_interval"] == summary.intervals["brier"]
    assert sum(first("Histogram", frame)["passed"]) == pytest.approx(summary.accuracy)


def test_smooth_ece_agrees_with_relplot():
    relplot = pytest.importorskip("relplot")
    for seed, shift in enumerate([0, 0, 0.1, 0.3]):
        p, y = forecasts(seed, 500, shift)
        assert smooth_ece(make_sample(p, y)) == pytest.approx(relplot.smECE(p, y * 1.0), abs=1e-3)


def test_smooth_ece_gives_certainty_its_full_weight():
    # Every error has one sign, so smoothing cancels nothing and the mean error must come back.
    assert smooth_ece(make_sample([1, 1, 0.5, 0.5], [0] * 4)) == pytest.approx(0.75)


def test_a_wrong_certainty_is_never_clipped_silently():
    found = ask(VIEW, "Scores", frame_of([1, 0, 1], [0, 0, 1]))
    (group,) = found.values["groups"]
    assert (group["log_score"], group["certain_and_wrong"]) == (None, 1)
    assert group["log_score_clipped"] == pytest.approx(-np.log([0.01, 0.99, 0.99]).mean())
    assert "∞" in found.table.rows[0].cells
    assert "∞: 1 forecast of 0% or 100% proved wrong." in found.notes


def width(frame, **options):
    return np.ptp(first("Reliability", frame, **options)["bins"][0]["interval"])


def test_intervals_over_seeds_ignore_differences_between_tasks():
    task = np.tile(np.arange(10), 8)
    frame = frame_of([0.5] * 80, task < 5, task=task)
    assert width(frame, resample="seeds") < width(frame) / 2
    once = ask(VIEW, "Reliability", frame_of([0.5] * 4, True), resample="seeds")
    assert "Only one seed, so intervals are over tasks: model." in once.notes


def test_pooled_people_widen_an_interval_and_pooled_models_do_not():
    who, task = np.divmod(np.arange(180), 30)

    def pooled(prefix):
        names = [f"{prefix}{n}" for n in who]
        return width(frame_of([0.5] * 180, who < 3, participant=names, task=task), by=())

    assert pooled("human/") > 3 * pooled("model-")


def test_sentences_claim_a_bias_only_when_it_is_clear():
    def sentence(p, y, **columns):
        return ask(VIEW, "Reliability", frame_of(p, y, **columns)).sentence

    assert sentence(*forecasts(0, shift=0.3)).endswith(". Overconfident on average.")
    assert sentence(*forecasts(0)).endswith(". No clear bias either way.")
    assert sentence([0.9] * 3, False).endswith("too few to judge calibration.")
    assert "forced by a schema" in sentence(*forecasts(0), constrained=True)
    many = sentence(*forecasts(1, 3000), participant=[f"m{n % 60}" for n in range(3000)])
    assert many.endswith("No group shows a clear bias.")


def test_the_leaderboard_compares_on_shared_tasks_and_warns_of_others():
    p, y = forecasts(0)

    def board(offset):
        tasks = [*range(200), *range(offset, offset + 200)]
        names = ["backwards"] * 200 + ["right"] * 200
        return ask(
            VIEW, "Leaderboard", frame_of([*1 - p, *p], [*y, *y], participant=names, task=tasks)
        )

    same, apart = board(0), board(200)
    assert [row.cells[0] for row in same.table.rows] == ["1 right", "2 backwards"]
    assert same.sentence.endswith("it is clearly ahead of backwards.")
    assert "is clearly ahead" not in apart.sentence
    assert "different tasks (0 of 400 are common to all)" in apart.sentence


def isotonic_coverage(size, trials, shift=0.0):
    held = []
    for seed in range(trials):
        sample = make_sample(*forecasts(seed, size, shift))
        blocks = isotonic_blocks(sample)
        intervals = block_intervals(sample, blocks, np.random.default_rng(seed))
        truths = [max(0, block.confidence - shift) for block in blocks]
        held += [low <= t <= high for t, (low, high) in zip(truths, intervals, strict=True)]
    return float(np.mean(held))


def test_isotonic_intervals_hold_the_truth():
    assert isotonic_coverage(150, 20) >= 0.92


if __name__ == "__main__":
    for size in (20, 100, 1000):
        print(size, [round(isotonic_coverage(size, 150, shift), 3) for shift in (0, 0.2)])
