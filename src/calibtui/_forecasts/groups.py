"""The keys and labels by which `Frame` groups forecasts, and which come only on request."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import TYPE_CHECKING

from calibtui._core.condition import PHASES, estimator_in, plugin_labels_in
from calibtui._core.episode import is_human, is_simulated, labels_of
from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.text import one_line
from calibtui._forecasts.levels import Reached
from calibtui._forecasts.tally import Tally, is_binary, is_graded, rates_own_answer, tally_of
from calibtui._store.observations import Observation

if TYPE_CHECKING:
    from calibtui._stats.influence import Finding
    from calibtui._stats.sample import Bools
    from calibtui._stats.summary import Summary
    from calibtui._stats.verdicts import Case, Verdict

KEYS = (
    *("participant", "solver", "phase", "origin", "task_set", "task", "kind", "tier", "domain"),
    *("condition", "variant", "step", "session", "endpoint", "numbers"),
)
DEFAULT_KEYS = ("participant", "phase")
# A researcher chose these after seeing something, or a game asked them amid stakes and feedback.
# A person was warming up, had been shown the model's answer, or had met the task before.
ON_REQUEST = (
    *("forked", "continuation", "steered", "requested", "afterwards", "contract"),
    *("practice", "revised", "seen"),
)

Key = str | int | None
Names = str | Iterable[str]  # such as "pre,post" or ["pre", "post"]


@dataclass(frozen=True)
class Group(Tally):
    """A group's figures, with the count of what they leave out."""

    keys: dict[str, Key]
    summary: "Summary"
    findings: Mapping[str, "Finding"] = field(default_factory=dict, compare=False)  # its TESTS
    unforced: "Summary | None" = None  # without the forced numbers, if there are any
    level: Reached | None = field(default=None, compare=False)  # of one adaptive run

    def verdict(self, name: str) -> "Verdict":
        """1 or -1 if the figure is clearly above or below no effect, 0 if not, None if withheld."""
        from calibtui._stats.summary import verdicts_on

        return verdicts_on(name, [self.findings])[0]


def parse_names(given: Names, known: Sequence[str], option: str) -> tuple[str, ...]:
    text = given if isinstance(given, str) else ",".join(given)
    names = tuple(dict.fromkeys(text.lower().replace(",", " ").replace("-", "_").split()))
    for name in names:
        if name not in known:
            raise InputError(
                f"{option} does not know '{name}'",
                f"{did_you_mean(name, known)}Choose from {', '.join(known)}.",
            )
    return names


def labels(row: Observation) -> list[str]:
    """Return what sets a forecast apart from ordinary ones. Different labels are never pooled."""
    found = labels_of(row.solver, row.origin, row.purpose, steered=row.steered)
    if is_simulated(row.participant) and "simulated" not in found:
        found.insert(0, "simulated")
    # An observer, or a later question, may forecast an episode without its condition's estimator.
    found += [one for one in plugin_labels_in(row.condition) if not one.startswith("estimator:")]
    if estimator := estimator_in(row.variant):
        found.append(f"estimator:{estimator}")
    if row.balanced:
        found.append("balanced")
    if row.adaptive:
        found.append("adaptive")  # its tasks were chosen for its solver
    if "counterfactual" in row.condition.split(", "):
        found.append("counterfactual")  # its attempt was made without the task's passage
    if is_binary(row):
        found.append("yes-no")
    if row.timing not in ("scheduled", *found):
        found.append(row.timing)
    if row.saw_task or row.saw_outcome or row.knew_task:
        found.append("seen")
    if row.saw_numbers and row.timing != "revised":
        found.append("informed")  # of what the solver said at an earlier question
    return [*found, "observer"] if row.observer else found


def origin_of(row: Observation) -> str:
    """Join a row's labels into one key, which also keeps people apart from models."""
    found = labels(row)
    if is_human(row.participant):
        found.insert(0, "human")
    elif is_human(row.solver):
        found.append("of a human")
    return ", ".join(found) or "live"


def withheld(row: Observation, include: Collection[str] = ()) -> list[str]:
    """Return the labels that keep a row out until they are included."""
    return [label for label in labels(row) if label in ON_REQUEST and label not in include]


def key_of(row: Observation, key: str) -> Key:
    if key == "origin":
        return origin_of(row)
    if key == "numbers":
        return "forced" if row.constrained else "unforced"
    value: Key = getattr(row, key)
    return value


def sortable(key: str, value: Key) -> tuple[int, str]:
    if key == "phase":
        return list(map(str, PHASES)).index(str(value)), ""
    return (value, "") if isinstance(value, int) else (-1, value or "")


def title_of(keys: Mapping[str, Key]) -> str:
    words = []
    for key, value in keys.items():
        if value in (None, ""):
            words.append(f"no {key.replace('_', ' ')}")
        elif key == "step":
            words.append(f"step {value}")
        elif (key, value) != ("origin", "live") or len(keys) == 1:
            words.append(str(value).upper() if key == "phase" else str(value))
    return one_line(" · ".join(words)) or "all"


def own_labels(row: Observation) -> list[str]:
    """The labels that part one solver's track records. How its tasks were chosen does not."""
    return [label for label in labels(row) if label != "adaptive"]


def select(rows: Iterable[Observation], include: Collection[str] = ()) -> list[Observation]:
    return [row for row in rows if not withheld(row, include)]


def set_aside(rows: Iterable[Observation], include: Collection[str] = ()) -> Counter[str]:
    """How many forecasts `select` drops, by the label that would bring them back."""
    return Counter(label for row in rows if row.asked for label in withheld(row, include))


def kept_apart(by: Iterable[str]) -> list[str]:
    """Phases and origins are never pooled, so they are keys whether asked for or not."""
    return list(dict.fromkeys([*by, "phase", "origin"]))


def split(
    rows: Iterable[Observation], by: Sequence[str]
) -> list[tuple[dict[str, Key], list[Observation]]]:
    keys = kept_apart(by)
    members: dict[tuple[Key, ...], list[Observation]] = defaultdict(list)
    for row in rows:
        members[tuple(key_of(row, key) for key in keys)].append(row)
    ordered = sorted(members, key=lambda values: list(map(sortable, keys, values)))
    return [(dict(zip(keys, values, strict=True)), members[values]) for values in ordered]


def measure_group(
    keys: dict[str, Key],
    rows: Sequence[Observation],
    *,
    intervals: bool = True,
    answers: Mapping[str, str] | None = None,
) -> Group:
    """`answers` has the option that each episode chose. Without it there is no M-ratio."""
    from calibtui._stats.summary import summarize  # numpy is slow to import
    from calibtui._stats.verdicts import AS_SCORED

    tally, counted = tally_of(rows), in_each_case(rows)
    scored = counted[AS_SCORED][0]
    one_source = len({(row.participant, row.task_set) for row in scored}) == 1
    chosen = None
    if answers and one_source and all(map(rates_own_answer, scored)):
        chosen = [answers.get(row.episode, "") for row in scored]
    summaries = {
        case: summarize(
            [row.probability or 0.0 for row in kept],
            passed,
            episodes=[row.episode for row in kept],
            tasks=[(row.task_set, row.task) for row in kept],
            task_sets=[row.task_set for row in kept],
            people=[row.participant for row in kept]
            if all(is_human(row.participant) for row in kept)
            else None,
            yes_no=bool(tally.binary),
            answers=chosen if case == AS_SCORED else None,
            intervals=intervals,
        )
        for case, (kept, passed) in counted.items()
        if intervals or case == AS_SCORED
    }
    return group_from(keys, summaries, tally)


def in_each_case(rows: Iterable[Observation]) -> dict["Case", tuple[list[Observation], "Bools"]]:
    """For each case that a verdict must survive: the rows that count, and whether each passed."""
    import numpy as np

    from calibtui._stats.verdicts import cases

    stated = [row for row in rows if row.probability is not None]
    outcome = np.array([row.outcome == "pass" if is_graded(row) else np.nan for row in stated])
    forced, ungraded = (
        np.array([row.constrained for row in stated], dtype=np.bool_),
        np.isnan(outcome),
    )
    found = {}
    for case in cases(ungraded=bool(ungraded.any()), forced=bool((forced & ~ungraded).any())):
        counted, passed = case.apply(outcome, forced)
        found[case] = list(compress(stated, counted)), passed[counted]
    return found


def group_from(keys: dict[str, Key], summaries: Mapping["Case", "Summary"], tally: Tally) -> Group:
    """A group from its summary in each case that a verdict must survive."""
    from calibtui._stats.summary import findings, without_verdict_on_level
    from calibtui._stats.verdicts import AS_SCORED, UNFORCED

    if tally.balanced:
        summaries = {case: without_verdict_on_level(each) for case, each in summaries.items()}
    found = findings(summaries)
    return Group(keys, summaries[AS_SCORED], found, summaries.get(UNFORCED), **vars(tally))


def group_by(
    rows: Iterable[Observation],
    by: Sequence[str] = DEFAULT_KEYS,
    answers: Mapping[str, str] | None = None,
) -> list[Group]:
    return [measure_group(keys, members, answers=answers) for keys, members in split(rows, by)]
