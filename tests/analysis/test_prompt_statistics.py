"""Run as a script for a longer simulation of coverage and false positives."""

import numpy as np
import pytest

from calibtui._stats import influence, regression
from calibtui._stats.discrimination import auroc, gamma
from calibtui._stats.influence import Finding, Units
from calibtui._stats.summary import summarize
from calibtui._stats.verdicts import directions, holm


def alone(task):
    return Units(np.ones(len(task)), task)


def prompted(rng, tasks, shift=0.0, spread=1.0, repeats=1):
    """Two prompts on shared tasks: (forecasts, outcomes) for each, and the task of each row."""
    task = np.repeat(np.arange(tasks), repeats)
    ease = rng.normal(0.8, 1.2, tasks)[task]
    luck = rng.random(tasks)[task]
    sides = []
    for lift, scale in ((0.0, 1.0), (shift, spread)):
        logit = scale * (ease + rng.normal(0, 0.6, len(task))) + 0.5 + lift
        draw = np.where(rng.random(len(task)) < 0.7, luck, rng.random(len(task)))
        sides.append((np.round(20 / (1 + np.exp(-logit))) / 20, draw < 1 / (1 + np.exp(-ease))))
    return sides, task


FIGURES = {
    "confidence": lambda p, y, units: influence.mean(p, units),
    "gap": lambda p, y, units: influence.mean(p - y, units, 1.0),
    "ece": influence.ece,
    "gamma": gamma,
    "auroc": auroc,
}


def contrasts(sides, task):
    for name, figure in FIGURES.items():
        before, after = (figure(p, y, alone(task)) for p, y in sides)
        if before and after:
            yield name, after.minus(before).finding()


def coverage(studies, tasks, **design):
    rng = np.random.default_rng(1)
    truth = dict(contrasts(*prompted(rng, 200_000 if studies > 200 else 30_000, **design)))
    held = {name: [] for name in FIGURES}
    for _ in range(studies):
        for name, found in contrasts(*prompted(rng, tasks, **design)):
            if found.interval:
                held[name].append(found.interval[0] <= truth[name].value <= found.interval[1])
    return {name: round(float(np.mean(each)), 3) for name, each in held.items()}


def crossed(rng, tasks, models=2, domains=3, effect=0.0):
    task, model, prompt = np.indices((tasks, models, 3)).reshape(3, -1)
    domain = np.minimum(task * (domains + 1) // tasks, domains - 1)  # the last is twice the size
    chance = rng.beta(4, 1, tasks)[task]
    luck = np.where(rng.random(len(task)) < 0.7, rng.random(tasks)[task], rng.random(len(task)))
    stated = 0.8 + rng.normal(0, 0.05, len(task)) - 0.05 * prompt + effect * domain * prompt
    return regression.RegressionData(
        stated - (luck < chance), np.ones(len(task)), task, prompt, model
    ), domain


def false_positives(studies, tasks, **design):
    rng = np.random.default_rng(2)
    ps = {"domain": [], "model": []}
    for _ in range(studies):
        data, domain = crossed(rng, tasks, **design)
        ps["domain"].append(regression.interaction(data, domain).p)
        ps["model"].append(regression.interaction(data, data.model).p)
    return {
        name: round(float(np.mean([p is not None and p < 0.05 for p in each])), 3)
        for name, each in ps.items()
    }


@pytest.mark.parametrize("seed", range(5))
def test_values_agree_with_the_summary(seed):
    rng = np.random.default_rng(seed)
    episode = rng.integers(40, size=150)
    p, y = rng.integers(11, size=150) / 10, (rng.random(40) < 0.6)[episode]
    units = Units(np.ones(150), episode // 2)
    summary = summarize(p, y, episodes=episode.tolist(), intervals=False)
    for name in ("ece", "gamma", "auroc"):
        assert FIGURES[name](p, y, units).value == pytest.approx(getattr(summary, name))


@pytest.mark.parametrize("name", ["gap", "gamma", "auroc"])
def test_an_influence_is_the_derivative_by_that_rows_weight(name):
    [(p, y), _], task = prompted(np.random.default_rng(0), 30)
    found = FIGURES[name](p, y, alone(task))
    for row in range(30):
        nudged = FIGURES[name](p, y, Units(1 + 1e-6 * (task == row), task))
        assert (nudged.value - found.value) / 1e-6 == pytest.approx(found.influence[row], abs=1e-5)


def test_a_contrast_of_means_is_the_paired_t_test():
    stats = pytest.importorskip("scipy.stats")
    sides, task = prompted(np.random.default_rng(0), 25, shift=-0.3)
    found, expected = dict(contrasts(sides, task)), stats.ttest_rel(sides[1][0], sides[0][0])
    assert found["confidence"].p == pytest.approx(expected.pvalue)
    assert found["confidence"].interval == pytest.approx(tuple(expected.confidence_interval()))


def test_pooled_people_widen_an_interval():
    task, person = np.indices((30, 5)).reshape(2, -1)
    values = person / 5 + np.random.default_rng(0).normal(0, 0.05, 150)
    fixed, pooled = (
        influence.mean(values, Units(np.ones(150), task, each)).finding().interval
        for each in (None, person)
    )
    assert np.ptp(pooled) > 10 * np.ptp(fixed)


def test_holm_matches_statsmodels():
    multitest = pytest.importorskip("statsmodels.stats.multitest")
    ps = [0.01, 0.04, 0.03, 0.005, 0.5]
    expected = multitest.multipletests(ps, method="holm")[1]
    assert holm([None, *ps])[1:] == pytest.approx(expected)
    assert directions([Finding(-1, None, p) for p in ps]) == [-1, 0, 0, -1, 0]


def test_regression_and_interactions_match_statsmodels():
    linear = pytest.importorskip("statsmodels.regression.linear_model")
    rng = np.random.default_rng(3)
    whole, domain = crossed(rng, 60, effect=0.02)
    keep = rng.random(len(domain)) < 0.9
    weight = rng.choice([0.5, 1.0], keep.sum())
    data = regression.RegressionData(
        whole.value[keep], weight, whole.task[keep], whole.prompt[keep], whole.model[keep]
    )
    domain, prompts = domain[keep], [data.prompt == 1, data.prompt == 2]

    def fit(*columns):
        design = np.column_stack([np.ones(len(domain)), data.model, *columns]).astype(float)
        model = linear.WLS(data.value, design, weights=weight)
        return model.fit(cov_type="cluster", cov_kwds={"groups": data.task}, use_t=True)

    expected, effects = fit(*prompts), regression.prompt_effects(data)
    assert [each.finding.value for each in effects] == pytest.approx(expected.params[-2:])
    assert [each.error for each in effects] == pytest.approx(expected.bse[-2:])
    assert [each.finding.p for each in effects] == pytest.approx(expected.pvalues[-2:])
    domains = [domain == 1, domain == 2]
    for factor, own, levels in ((domain, domains, domains), (data.model, [], [data.model == 1])):
        products = [a & b for a in prompts for b in levels]
        full = fit(*own, *prompts, *products)
        tested = np.eye(len(full.params))[-len(products) :]
        found = regression.interaction(data, factor)
        assert found.degrees == len(products)
        assert found.chi2 == pytest.approx(
            full.wald_test(tested, use_f=False, scalar=True).statistic
        )


def test_an_interaction_is_found_or_declined():
    data, domain = crossed(np.random.default_rng(0), 90, effect=0.2)
    assert regression.interaction(data, domain).p < 0.001
    assert regression.interaction(data, data.prompt).untested == "not crossed"
    assert regression.interaction(data, data.task).untested == "too few tasks"


def test_contrasts_cover_the_truth():
    assert min(coverage(120, 40, shift=-0.6, repeats=2).values()) >= 0.9


def test_interactions_keep_their_size():
    assert max(false_positives(120, 40).values()) <= 0.09


if __name__ == "__main__":
    for tasks in (12, 90, 600):
        for design in ({}, {"shift": -0.6, "repeats": 3}, {"shift": -0.5, "spread": 0.1}):
            print(tasks, design, coverage(1000, tasks, **design))
    for tasks, design in ((24, {}), (90, {}), (90, {"models": 10, "domains": 6}), (400, {})):
        print(tasks, design, false_positives(1000, tasks, **design))
