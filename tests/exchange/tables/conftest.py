import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import calibtui
from calibtui._cli.main import main


class Importer:
    """A database, and the command line pointed at it."""

    def __init__(self, db):
        self.db = Path(db)

    def run(self, *arguments, status=0):
        words = [*map(str, arguments), "--db", str(self.db)]
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def save(self, content, name="table.csv"):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def add(self, content, *options, name="table.csv"):
        """The report on the one file."""
        result = self.run("import", self.save(content, name), *options, "--json")
        return json.loads(result.stdout)["files"][0]

    def refusal(self, content, *options, name="table.csv"):
        result = self.run("import", self.save(content, name), *options, status=2)
        assert not self.db.exists()
        assert result.stderr.count("\n") == 1
        return result.stderr

    def rows(self, *columns):
        rows = calibtui.load(self.db).forecasts()
        return [tuple(row[name] for name in columns) for row in rows]


@pytest.fixture
def importer(private_environment):
    return Importer("here.db")


@pytest.fixture
def other(private_environment):
    return Importer("there.db")
