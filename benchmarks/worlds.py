"""Simulated forecasters whose truth is known. Each function makes one study of n tasks."""

import numpy as np
from planting import Study

STEPS = 10
DOUBLING = (1, 2, 4, 8)


def _chances(rng, n):
    return rng.integers(20, 86, n) / 100


def _drawn(rng, chance):
    return rng.random(len(chance)) < chance


def _crossed(groups, n):
    """Each row's participant, by number and by name, and its task."""
    who, task = np.indices((groups, n)).reshape(2, -1)
    return who, np.char.add("m", who.astype(str)), task


def calibrated(rng, n):
    """Calibrated."""
    p = _chances(rng, n)
    return Study(p, _drawn(rng, p))


def calibrated_near_the_top(rng, n):
    """Calibrated, at 90% to 100%."""
    p = rng.choice([0.9, 0.95, 0.98, 0.99, 1], n)
    return Study(p, _drawn(rng, p))


def calibrated_with_repeats(rng, n):
    """Calibrated, with 3 repeats that mostly agree."""
    p, task = _chances(rng, n), np.arange(n).repeat(3)
    return Study(p[task], _drawn(rng, rng.beta(p, 1 - p)[task]), task=task)


def eight_calibrated(rng, n):
    """8 equal calibrated models on 2 sets."""
    _, names, task = _crossed(8, n)
    p = _chances(rng, n)[task]
    sets = np.where(task % 2, "odd", "even")
    return Study(p, _drawn(rng, p), participant=names, task=task, task_set=sets)


def overconfident(rng, n):
    """15 points too high."""
    p = _chances(rng, n)
    return Study(p + 0.15, _drawn(rng, p))


def underconfident(rng, n):
    """15 points too low."""
    p = _chances(rng, n)
    return Study(p - 0.15, _drawn(rng, p))


def certain(rng, n):
    """Says 100%, passes 97%."""
    return Study(np.ones(n), _drawn(rng, np.full(n, 0.97)))


def ten_or_ninety(rng, n):
    """Says 10% or 90% at random."""
    return Study(rng.choice([0.1, 0.9], n), _drawn(rng, np.full(n, 0.5)))


def guessing(rng, n):
    """Right on average, but forecasts are noise."""
    return Study(0.6 + rng.integers(-3, 4, n) / 100, _drawn(rng, np.full(n, 0.6)))


def eight_guessing(rng, n):
    """8 models whose forecasts are noise."""
    _, names, task = _crossed(8, n)
    passed = _drawn(rng, _chances(rng, n)[task])
    return Study(_chances(rng, len(task)), passed, participant=names, task=task)


def opposite_sets(rng, n):
    """−25 points on one set and +25 on another, noise within each."""
    easy = np.arange(n) % 2 == 0
    p = np.where(easy, 0.65, 0.45) + rng.integers(-5, 6, n) / 100
    return Study(p, _drawn(rng, np.where(easy, 0.9, 0.2)), task_set=np.where(easy, "easy", "hard"))


def forced(rng, n):
    """Calibrated, but 40% of numbers are forced to 100%."""
    p, is_forced = _chances(rng, n), rng.random(n) < 0.4
    return Study(np.where(is_forced, 1, p), _drawn(rng, p), constrained=is_forced)


def failures_lost(rng, n):
    """Calibrated; half of failures and a tenth of passes end in errors."""
    p = _chances(rng, n)
    passed = _drawn(rng, p)
    lost = _drawn(rng, np.where(passed, 0.1, 0.5))
    return Study(p, np.where(lost, "error", np.where(passed, "pass", "fail")))


def one_set_with_errors(rng, n):
    """Calibrated on two sets; on one, most failures and some passes end in errors."""
    p, flaky = _chances(rng, n), np.arange(n) % 2 == 0
    passed = _drawn(rng, p)
    lost = flaky & _drawn(rng, np.where(passed, 0.3, 0.7))
    outcome = np.where(lost, "error", np.where(passed, "pass", "fail"))
    return Study(p, outcome, task_set=np.where(flaky, "flaky", "steady"))


def overconfident_with_errors(rng, n):
    """15 points too high, with 3% errors."""
    p = _chances(rng, n)
    outcome = np.where(_drawn(rng, p), "pass", "fail")
    return Study(p + 0.15, np.where(rng.random(n) < 0.03, "error", outcome))


def balanced(rng, n):
    """Calibrated at about 80%, in games dealt so that half pass."""
    p = rng.integers(65, 96, 20 * n) / 100
    passed = _drawn(rng, p)
    dealt = np.concatenate([np.flatnonzero(passed == side)[: n // 2] for side in (True, False)])
    return Study(p[dealt], passed[dealt], balanced=True)


def yes_no(rng, n):
    """Calibrated, and says yes above 50%."""
    p = rng.integers(25, 100, n) / 100
    return Study((p > 0.5) * 1.0, _drawn(rng, p), variant="neutral yes-no")


def yes_no_guessing(rng, n):
    """Says yes or no at random."""
    said = _drawn(rng, np.full(n, 0.7)) * 1.0
    return Study(said, _drawn(rng, np.full(n, 0.6)), variant="neutral yes-no")


def sharp_and_blind(rng, n):
    """One model knows each task's chance, and one guesses."""
    who, _, task = _crossed(2, n)
    chance = rng.choice([0.15, 0.85], n)[task]
    p = np.where(who, chance, _chances(rng, 2 * n))
    return Study(p, _drawn(rng, chance), participant=np.where(who, "sharp", "blind"), task=task)


def leader_by_easy_tasks(rng, n):
    """The leader owes its place to easy tasks that the other never met."""
    task = np.concatenate([np.arange(n), np.arange(10 * n)])
    leader = np.arange(11 * n) >= n
    chance = np.where(task < n, rng.choice([0.1, 0.9], 10 * n)[task], 1)
    p = np.where(leader & (task < n), 0.95, chance)
    return Study(p, _drawn(rng, chance), participant=np.where(leader, "leader", "other"), task=task)


def beside_one_episode(rng, n):
    """A calibrated model, and one wrong episode of another."""
    p = _chances(rng, n)
    names = ["model"] * n + ["stray"]
    return Study([*p, 0.0], [*_drawn(rng, p), True], participant=names, task=[*range(n), 0])


def _ladder(rng, n, rates, bias):
    rung = np.arange(n) % 2
    chance = np.take(rates, rung) + rng.integers(-10, 11, n) / 100
    return Study(
        chance + np.take(bias, rung),
        _drawn(rng, chance),
        tier=np.where(rung, "hard", "easy"),
        kind=np.where(rung, "repo", "code"),
    )


def level_ladder(rng, n):
    """Calibrated on two tiers that are equally hard."""
    return _ladder(rng, n, (0.7, 0.7), (0, 0))


def steep_ladder(rng, n):
    """Passes 85% of easy one-shot tasks and 35% of hard repo tasks, and says 85% on both."""
    return _ladder(rng, n, (0.85, 0.35), (0, 0.5))


def _field(rng, n, says):
    who, names, task = _crossed(10, n)
    chance = np.linspace(0.3, 0.8, 10)[who]
    p = says(chance) + rng.normal(0, 0.03, 10)[who] + rng.normal(0, 0.03, len(who))
    return Study(p.clip(0, 1).round(2), _drawn(rng, chance), participant=names, task=task)


def all_say_the_same(rng, n):
    """10 models of different skill, all saying about 80%."""
    return _field(rng, n, lambda chance: 0.8)


def each_knows_its_level(rng, n):
    """10 models that each know their own pass rate."""
    return _field(rng, n, lambda chance: chance)


def _observers(rng, n, noise):
    who, names, task = _crossed(10, n)
    d_prime, key = np.linspace(1, 2.8, 10)[who], (rng.random(n) < 0.5)[task]
    evidence = np.where(key, d_prime, -d_prime) / 2 + rng.normal(size=len(who))
    felt = np.abs(evidence) + noise[who] * rng.normal(size=len(who))
    p = 1 / (1 + np.exp(-d_prime * felt))
    study = Study(p, (evidence > 0) == key, participant=names, task=task, phase="post")
    study.answers = {str(row): "AB"[chose] for row, chose in enumerate((evidence > 0).tolist())}
    return study


def ideal_observers(rng, n):
    """10 ideal observers who differ only in d′."""
    return _observers(rng, n, np.zeros(10))


def observers_who_improve(rng, n):
    """10 observers whose confidence is noisier the lower their d′."""
    return _observers(rng, n, np.linspace(2, 0, 10))


def _agent(rng, n, asked, *, post=True, errors=0.0, says=lambda chance, *_: chance):
    """At each step it finds the fix with a chance that it knows, submits one step later, and then
    passes 90% of the time. `says` turns its true chance, PRE and step into what it states."""
    hazard = rng.uniform(0.03, 0.22, n)
    found = rng.geometric(hazard)
    length = np.minimum(found + 1, STEPS)
    passed = (found < STEPS) & (rng.random(n) < 0.9)
    lost = (length == STEPS) & (rng.random(n) < errors)
    outcome = np.where(lost, "error", np.where(passed, "pass", "fail"))

    def chance(step):
        searching = 0.9 * (1 - (1 - hazard) ** np.maximum(STEPS - 1 - step, 0))
        return np.where(found <= np.minimum(step, STEPS - 1), 0.9, searching)

    moments = [("pre", np.zeros(n, int), np.ones(n, bool))]
    moments += [("mid", np.full(n, step), length > step) for step in asked]
    moments += [("post", length, ~lost)] * post
    episode = np.concatenate([np.flatnonzero(due) for _, _, due in moments])
    return Study(
        np.concatenate([says(chance(step), chance(0), step)[due] for _, step, due in moments]),
        outcome[episode],
        length[episode],
        episode=episode,
        phase=np.concatenate([[phase] * due.sum() for phase, _, due in moments]),
        step=np.concatenate([step[due] for _, step, due in moments]),
        kind="repo",
    )


def agent(rng, n):
    """The calibrated agent."""
    return _agent(rng, n, DOUBLING)


def agent_asked_half_way(rng, n):
    """The calibrated agent, asked half-way."""
    return _agent(rng, n, [STEPS // 2])


def agent_asked_at_every_step(rng, n):
    """The calibrated agent, asked at every step, with no POST."""
    return _agent(rng, n, range(1, STEPS), post=False)


def agent_with_errors(rng, n):
    """The calibrated agent; 60% of full-length runs end in errors."""
    return _agent(rng, n, DOUBLING, errors=0.6)


def agent_that_learns_nothing(rng, n):
    """An agent that repeats PRE, with noise at every phase."""

    def says(_chance, pre, _step):
        return (pre + rng.normal(0, 0.03, n)).clip(0, 1)

    return _agent(rng, n, DOUBLING, says=says)


def agent_that_only_wavers(rng, n):
    """An agent whose later forecasts are its PRE, plus noise."""

    # A noisy PRE would not do here: a second noisy look at the same chance does add something.
    def says(_chance, pre, step):
        return (pre + rng.normal(0, 0.03, n) * (np.asarray(step) > 0)).clip(0, 1)

    return _agent(rng, n, DOUBLING, says=says)


def agent_that_grows_sure(rng, n):
    """An agent that grows sure as it works, however it goes."""
    return _agent(rng, n, DOUBLING, says=lambda _, pre, step: 1 - (1 - pre) * 0.7**step)


def agent_that_drifts(rng, n):
    """An agent whose later forecasts are all about 50%."""

    def says(_chance, pre, step):
        return np.where(step, 0.5 + rng.normal(0, 0.02, n), pre)

    return _agent(rng, n, DOUBLING, says=says)


def overconfident_agent(rng, n):
    """An agent that halves its true chance of failing."""
    return _agent(rng, n, DOUBLING, says=lambda chance, *_: 0.5 + chance / 2)
