# ruff: noqa: F811
import pytest
from msgspec.structs import replace
from rich.console import Console
from support.cohort import CHECK, Person, laptop, study  # noqa: F401

from calibtui._core.errors import InputError
from calibtui._experiments.people.progress import progress
from calibtui._render.palette import EITHER
from calibtui._render.people import progress_table

ARMS = '[[condition]]\nname = "plain"\n[[condition]]\nname = "humble"\nvariant = "humility"\n'


async def test_it_says_who_has_got_how_far(laptop):
    here = laptop()
    plan = study(ARMS + CHECK, practice=1, design="between", assign="number")
    await here.sit(plan, "p1", Person(attentive=False))
    await here.sit(plan, "p2", Person(quit_at=10))
    await here.sit(study(name="trade", role="contractor", contracts=2), "p3")

    rows = await progress(here.store)

    assert [
        (r.conditions, r.done, r.total, r.checks_passed, r.checks_failed, r.working_seconds)
        for r in rows
    ] == [(("plain",), 3, 3, 0, 1, 9), (("humble",), 1, 3, 0, 0, 3), ((), 2, 2, 0, 0, 4)]
    assert [row.finished for row in rows] == [True, False, True]
    assert rows[0].last_seen <= rows[1].last_seen <= rows[2].last_seen
    with pytest.raises(InputError, match="Did you mean pilot"):
        await progress(here.store, "pilto")

    long = replace(
        rows[0], person="human/" + "x" * 40, conditions=("[b]" * 9,), done=100, total=100
    )
    console = Console(width=500, record=True)
    console.print(progress_table([replace(long, working_seconds=36_000), *rows], EITHER))
    shown = console.export_text()
    assert max(map(len, shown.splitlines())) <= 76
    assert all(part in shown for part in ("[b][b]", "✔ 3/3", "✘ 0/1", "0m09s"))
    assert "\ntrade · contractors · 1 of 1 finished\nperson " in shown
