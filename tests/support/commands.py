"""Runs the command line in this process, which is much quicker than starting it."""

import csv
import io
import json

from click.testing import CliRunner

from calibtui._cli.main import main


def cli(*words, db="a.db", status=0):
    result = CliRunner().invoke(main, [*map(str, words), "--db", db], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def records(*words, **options):
    return [json.loads(line) for line in cli(*words, "--json", **options).stdout.splitlines()]


def exported(*words, **options):
    return list(csv.DictReader(io.StringIO(cli("export", *words, **options).stdout)))
