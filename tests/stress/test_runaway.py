"""A priced model that never submits, on the longest bundled tasks, with default settings."""

import json
import re

from click.testing import CliRunner
from support.billing import SONNET
from support.sandboxes import sandbox_or_skip
from support.server import Server, Turn, last_text

from calibtui._cli.main import main


class Rambler:
    def __init__(self):
        self.dollars, self.steps = 0.0, 0

    def __call__(self, body):
        read, asked = len(json.dumps(body)) // 4, "How likely" in last_text(body)
        written = 20 if asked else 8000
        self.dollars += 2e-6 * read + 10e-6 * written
        if asked:
            return Turn("Confidence: 80%", usage=(read, written))
        self.steps += 1
        return Turn("Let me look. " * 2400, calls=[("list_files", {})], usage=(read, written))


def test_the_default_cap_stops_it_and_the_total_is_the_servers(monkeypatch):
    sandbox_or_skip()
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-key")
    with Server(model := Rambler()) as server:
        command = ["run", "--model", SONNET, "--tasks", "frontier", "--base-url", server.url]
        command += ["--concurrency", "3", "--db", "a.db"]
        stopped = CliRunner().invoke(main, command)
        cap = float(re.search(r"About \$.* The default cap is \$(\d+)", stopped.stderr)[1])
        assert stopped.exit_code == 1 and cap / 2 < model.dollars <= cap < 28
        assert f"Spent ${model.dollars:.2f} " in stopped.stderr
        assert stopped.stderr.count("so far: ") > 5

        resumed = CliRunner().invoke(main, [*command, "--resume", "--max-cost", "none"])
    assert resumed.exit_code == 0 and "3 fail" in resumed.stderr
    assert model.steps == 3 * 40
