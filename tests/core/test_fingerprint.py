from collections import namedtuple

import msgspec

from calibtui._core.condition import Condition, parse_phases
from calibtui._core.fingerprint import fingerprint
from calibtui._store.predictions import Prediction, Seal
from calibtui._tasks.task import Task


def test_a_default_that_was_typed_is_the_default():
    typed = Condition(parse_phases("pre,mid,post"), variant="NEUTRAL".lower())
    assert typed.id == Condition().id == "44136fa355b3678a"  # stored data holds this value
    assert Condition(mid_every=1).id != typed.id


def test_a_task_is_known_by_its_substance():
    task = {"set": "s", "id": "t", "kind": "question", "title": "T", "prompt": "?", "answer": "1"}
    plain = Task(**task).digest()
    assert Task(**task | {"title": "Renamed"}, timeout=float("10")).digest() == plain
    assert Task(**task | {"answer": "2"}).digest() != plain


def test_a_new_field_with_a_default_changes_nothing_at_any_depth():
    def version(*added):
        inner = msgspec.defstruct("Inner", [("command", str), *added], tag=True)
        outer = msgspec.defstruct("Outer", [("parts", tuple), *added])
        return lambda **given: outer((inner("make", **given),), **given)

    old, new = version(), version(("weight", float, 0.5))
    assert fingerprint(old()) == fingerprint(new()) == fingerprint(new(weight=float("0.5")))
    assert fingerprint(new(weight=1)) == fingerprint(new(weight=1.0)) != fingerprint(old())


def test_graders_that_differ_only_in_kind_differ():
    one, other = (msgspec.defstruct(name, [], tag=True)() for name in ("One", "Other"))
    assert fingerprint(one) != fingerprint(other)


def test_a_seal_holds_after_predictions_gain_a_field():
    defaults = [*Prediction._field_defaults.values(), ""]
    later = namedtuple("Later", [*Prediction._fields, "domain"], defaults=defaults)

    def digest(prediction):
        return Seal(prediction, "", "2026-01-01", False, 0).digest_in("study")

    sealed = digest(Prediction("sim/expert", pass_rate=0.0))
    assert digest(later("sim/expert", pass_rate=0.0)) == sealed
    assert digest(later("sim/expert", pass_rate=0.0, domain="law")) != sealed
    assert digest(Prediction("sim/expert", confidence=0.0)) != sealed
