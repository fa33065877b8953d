"""Plants truths in simulated studies and counts the false verdicts. See false_verdicts.py."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from calibtui._analysis.catalog import view_named
from calibtui._analysis.panel import Options
from calibtui._analysis.selection import Selection, answer
from calibtui._forecasts.frame import Frame
from calibtui._store.columns import columns_from
from calibtui._store.observations import Observation, Rollouts
from calibtui._store.scopes import Background

SIZES = (10, 30, 100, 500)
_LARGEST_COST = 4  # studies of 500 take as long as all the rest, so there are fewer

World = Callable[[np.random.Generator, int], Any]  # makes one study of size n
Reader = str | Callable[[str, Any], bool]  # a regular expression, or a test of sentence and study


@dataclass(frozen=True)
class Truth:
    """What one sentence may and may not say in one world."""

    subject: str  # "view/Panel", or the name of another place that gives verdicts
    world: World  # its docstring's first line names it in the table
    says: Callable[[Any], str]  # the product's own sentence on a study
    false: Reader | None = None  # matches a verdict that is false in this world
    found: Reader | None = None  # matches the real effect, if there is one
    sizes: Sequence[int] = SIZES
    cost: int = 1  # a slow sentence gets this many times fewer studies


@dataclass
class Count:
    studies: int = 0
    false: int = 0
    found: int = 0
    example: str = ""  # of a false verdict
    sentences: Counter[str] = field(default_factory=Counter)


_USUAL = Observation(
    *("", "model", "model", "pre", 0, None, True, "scheduled", False, "neutral", False, False),
    *(None, "", "set", "", "question", "", "", "default", "session", "", "live", "probe", False),
)


class Study:
    """Forecasts held in memory, as rows for `stats` and as a frame for the views."""

    def __init__(self, probability: Any, outcome: Any, steps: Any = None, **columns: Any) -> None:
        """Takes any field of `Observation`, as one value or as one for each row.

        `outcome` holds truths, or words such as "error". A NaN forecast is missing. Unless told,
        each row is an episode on a task of its own, solved by its participant.
        """
        size = len(probability)
        given = {"episode": np.arange(size), "participant": "model"} | columns
        given = {"task": given["episode"], "solver": given["participant"]} | given
        spread = {name: np.broadcast_to(value, size).tolist() for name, value in given.items()}
        for name in ("episode", "task"):
            spread[name] = list(map(str, spread[name]))
        words = {True: "pass", False: "fail"}
        spread["outcome"] = [words.get(each, each) for each in np.asarray(outcome).tolist()]
        spread["probability"] = [None if p != p else p for p in np.asarray(probability).tolist()]
        every = [spread.get(name) or [usual] * size for name, usual in _USUAL._asdict().items()]
        self.rows = list(map(Observation._make, zip(*every, strict=True)))
        self.steps, self.background = steps, Background()
        self.replies: Sequence[str] = [""] * size
        self.rollouts: dict[tuple[str, int], Rollouts] = {}  # by episode and step
        self.answers: dict[str, str] = {}  # the option that each episode chose

    @cached_property
    def frame(self) -> Frame:
        data = replace(columns_from(self.rows), rollouts=self.rollouts)
        if self.steps is not None:
            data = replace(data, steps=np.asarray(self.steps, dtype=np.intp))
        return Frame.of(
            data,
            lambda index: [self.replies[row] for row in index],
            self.background,
            lambda: self.answers,
        )


def of_panel(
    subject: str,
    world: World,
    phase: str | None = None,
    options: Options | None = None,
    about: str = "",
    **more: Any,
) -> Truth:
    """A truth about the sentence of a panel, named as "view/Panel", in a world of `Study`."""
    view, name = subject.split("/")
    (panel,) = [each for each in view_named(view).panels if each.name == name]

    def says(study: Study) -> str:
        return answer(panel, study.frame, Selection(phase=phase), options or Options())[0].sentence

    about = about or (phase or "").upper()
    return Truth(f"{subject} ({about})" if about else subject, world, says, **more)


def count(
    truths: Iterable[Truth], studies: int, sizes: Sequence[int] = SIZES
) -> Iterator[tuple[Truth, dict[int, Count]]]:
    """Each truth's counts by size. Truths of one world share its studies, which are seeded."""
    by_world: dict[World, list[Truth]] = defaultdict(list)
    for truth in truths:
        by_world[truth.world].append(truth)
    for world, own in by_world.items():
        counts = [{n: Count() for n in sizes if n in truth.sizes} for truth in own]
        for n in sizes:
            for number in range(studies):
                due = [
                    (truth, by_size[n])
                    for truth, by_size in zip(own, counts, strict=True)
                    if n in by_size
                    and number % max(truth.cost, _LARGEST_COST if n > 100 else 1) == 0
                ]
                seed = zlib.crc32(name_of(world).encode()), n, number
                study = world(np.random.default_rng(seed), n) if due else None
                for truth, tally in due:
                    _read(truth, study, tally)
        yield from zip(own, counts, strict=True)


def name_of(world: World) -> str:
    return (world.__doc__ or world.__name__).splitlines()[0].rstrip(".")


def _read(truth: Truth, study: Any, tally: Count) -> None:
    sentence = truth.says(study)

    def matches(reader: Reader | None) -> bool:
        if isinstance(reader, str):
            return bool(re.search(reader, sentence))
        return bool(reader and reader(sentence, study))

    tally.studies += 1
    tally.sentences[sentence] += 1
    tally.found += matches(truth.found)
    if matches(truth.false):
        tally.false, tally.example = tally.false + 1, sentence
