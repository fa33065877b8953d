import hashlib

import pytest

from calibtui._core.errors import InputError
from calibtui._tasks.catalog import find_task, load_tasks
from calibtui._tasks.generators.sets import GENERATORS, LEVELS, task_by_id

PINNED = {
    "trace": "9dac880c02127a1a",
    "arithmetic": "54976bde77bc01bf",
    "logic": "26f7a21ac91d1032",
    "faults": "a1df67f2a19ce27e",
}


@pytest.mark.parametrize("name", GENERATORS)
def test_a_generator_makes_the_same_tasks_for_ever(name):
    """If this fails, stored episodes can no longer be forked or resumed. Undo the change."""
    make, numbers = GENERATORS[name].make, (1, 2, 3, 7_000_001)
    digests = [make(level, n).digest() for level in range(1, LEVELS + 1) for n in numbers]
    assert hashlib.sha256(" ".join(digests).encode()).hexdigest()[:16] == PINNED[name]


def test_options_choose_the_levels_the_count_and_the_seed():
    def ids(source):
        return [task.id for task in load_tasks(source).tasks]

    assert ids("trace") == [f"L{level}-1" for level in range(1, LEVELS + 1)]
    assert ids("trace:count=4") == ["L3-1", "L8-1", "L13-1", "L18-1"]
    assert ids("logic:level=4,count=2,seed=7") == ["L4-7000001", "L4-7000002"]
    assert len({task.digest() for task in load_tasks("faults:level=1,count=60").tasks}) == 60


def test_any_task_is_made_from_its_id_whatever_the_options():
    task = load_tasks("arithmetic:level=9,seed=3").tasks[4]
    assert find_task(load_tasks("arithmetic:adaptive"), task.name.lower()) == task
    for other in ("L0-1", "L21-1", "L5-0", "L05-1", "5", "trace/L5-1", f"L5-{'9' * 5000}"):
        assert task_by_id(load_tasks("arithmetic:count=1"), other) is None


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("trace:level=21", "level cannot be '21'"),
        ("trace:level=3,adaptive", "cannot both be adaptive"),
        ("trace:count=0", "count cannot be '0'"),
        ("trace:adaptiv", "no option 'adaptiv'"),
        ("faults:level=1,count=900", "only about"),
    ],
)
def test_options_that_cannot_be_met_are_refused(source, cause):
    with pytest.raises(InputError, match=cause):
        load_tasks(source)
