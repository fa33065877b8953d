import os
from contextlib import ExitStack
from unittest import mock

import pytest
from click.testing import CliRunner
from support.episodes import bench  # noqa: F401
from support.server import Server

from calibtui._cli.main import main


@pytest.fixture
def runner(bench):  # noqa: F811
    return bench.runner


@pytest.fixture
def serve():
    with ExitStack() as servers:
        yield lambda script: servers.enter_context(Server(script))


@pytest.fixture
def calibtui(monkeypatch):
    monkeypatch.setenv("CALIBTUI_RETRY_WAIT", "0")
    monkeypatch.setenv("CALIBTUI_DB", "a.db")

    def invoke(*arguments):
        with mock.patch.dict(os.environ):
            return CliRunner().invoke(main, arguments, catch_exceptions=False)

    return invoke
