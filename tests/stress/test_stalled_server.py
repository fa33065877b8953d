"""A server that keeps the connection alive and never replies."""

import pytest
from support.machine import write_questions
from support.server import Server, Turn


@pytest.mark.parametrize("api", ["compat", "anthropic", "openai"])
def test_the_wait_is_shown_and_the_run_stops(machine, api):
    machine.environment |= {"CALIBTUI_STALL_SECONDS": "2", f"{api.upper()}_API_KEY": "made-up"}
    with Server(lambda _: Turn(hang=True, pings=True)) as server:
        where = ("--model", f"{api}/scripted", "--base-url", server.url)
        said = machine.run("run", *where, "--tasks", write_questions(20), status=1)
    assert "Waiting for scripted" in said
    assert "has stalled" in said
    assert set(machine.outcomes()) == {"error"}
    assert len(server.bodies) < 10
    machine.assert_whole()
