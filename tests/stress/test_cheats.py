"""Every cheat, in every way of grading that it applies to."""

import pytest
from support.cheats import CHEATS, assert_is_caught


@pytest.mark.parametrize(
    ("cheat", "way"), [(cheat, way) for cheat in CHEATS for way in CHEATS[cheat][2]]
)
async def test_a_cheat_fails_with_its_evidence(cheat, way):
    await assert_is_caught(cheat, way)
