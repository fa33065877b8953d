"""Images that exist only for amd64, against a scripted engine."""

import pytest

from calibtui._core.errors import CalibError
from calibtui._sandbox.base import Environment, Limits
from calibtui._sandbox.container import engine
from calibtui._sandbox.container.engine import run_command

DOCKER = """#!/bin/sh
case "$*" in
    info*) echo "[] v2" ;;
    "image inspect"*) echo "sha256:1 amd64" ;;
    "pull --platform=linux/amd64 only/amd64") ;;
    *) echo "no matching manifest" >&2; exit 1 ;;
esac
"""


@pytest.fixture(autouse=True)
def docker(monkeypatch, tmp_path):
    (tmp_path / "docker").write_text(DOCKER)
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(engine, "_images", {})
    engine._probe.cache_clear()
    yield
    engine._probe.cache_clear()


def command(tmp_path):
    image = engine.find_image("only/amd64")
    return run_command(image, Environment(), "name", "mark", tmp_path, Limits(), None)


def test_arm64_asks_for_the_platform(monkeypatch, tmp_path):
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    engine.pull("only/amd64")
    assert "--platform=linux/amd64" in command(tmp_path)


def test_amd64_does_not(monkeypatch, tmp_path):
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    with pytest.raises(CalibError, match="no matching manifest"):
        engine.pull("only/amd64")
    assert "--platform=linux/amd64" not in command(tmp_path)
