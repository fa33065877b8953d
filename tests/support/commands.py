"""Runs the command line in this process, which is much quicker than starting it."""

import asyncio
import csv
import io
import json
from unittest.mock import patch

from click.testing import CliRunner

from calibtui._cli.main import main


def cli(*words, db="a.db", status=0):
    # Signals can be handled only on the main thread, and an async test calls this on another.
    with patch.object(asyncio.SelectorEventLoop, "add_signal_handler"):
        result = CliRunner().invoke(main, [*map(str, words), "--db", db], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def records(*words, **options):
    return [json.loads(line) for line in cli(*words, "--json", **options).stdout.splitlines()]


def exported(*words, **options):
    return list(csv.DictReader(io.StringIO(cli("export", *words, **options).stdout)))
