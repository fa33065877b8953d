import sys

import pytest
from support.sandboxes import sandbox_or_skip

from calibtui._core.errors import CalibError, InputError
from calibtui._sandbox import choose, policies
from calibtui._sandbox.backend import Backend
from calibtui._sandbox.base import Limits
from calibtui._sandbox.launchers import Launcher
from calibtui._sandbox.workspace import Workspace


@pytest.fixture
def unprobed(monkeypatch):
    monkeypatch.setattr(choose, "_probe", choose._probe.__wrapped__)


@pytest.fixture
def broken_bubblewrap(unprobed, tmp_path, monkeypatch):
    fake = tmp_path / "bwrap"
    fake.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n")
    fake.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean landlock"):
        choose.choose_sandbox("landlok")


def test_the_choice_is_remembered():
    assert sandbox_or_skip() is sandbox_or_skip()


def test_a_bubblewrap_that_does_not_run_is_passed_over(broken_bubblewrap):
    sandbox_or_skip("landlock")
    assert choose.choose_sandbox().name == "landlock"
    status = choose.survey()[0]
    assert (status.name, status.works) == ("bubblewrap", False)
    assert "uid map: Permission denied" in status.note
    assert "user namespaces" in status.note


def test_with_no_sandbox_code_runs_only_when_asked_for_by_name(unprobed, monkeypatch):
    monkeypatch.setattr(choose, "_PLATFORM", {"bubblewrap": sys.platform})
    monkeypatch.setattr(choose.shutil, "which", lambda name: None)
    with pytest.raises(CalibError, match=r"Install the package bubblewrap.*--sandbox none"):
        choose.choose_sandbox()
    assert choose.choose_sandbox("none").name == "none"


async def test_a_sandbox_that_stops_starting_is_an_error_not_an_exit_status(broken_bubblewrap):
    with Workspace() as workspace, pytest.raises(CalibError, match="calibtui doctor"):
        await Backend("bubblewrap", Launcher()).run(["true"], workspace.path, Limits())


async def test_a_dead_launcher_is_replaced():
    sandbox = Backend("none", Launcher())
    with Workspace() as workspace:
        await sandbox.run(["true"], workspace.path, Limits())
        process, _ = sandbox.launcher._running
        process.kill()
        process.wait()
        assert (await sandbox.run(["echo", "hi"], workspace.path, Limits())).output == "hi\n"


def test_the_macos_profile_denies_by_default_and_quotes_paths(tmp_path):
    profile = policies.seatbelt_profile(Launcher().runtime, tmp_path / 'a "b"', tmp_path / "temp")
    assert profile.splitlines()[1] == "(deny default)"
    assert "network" not in profile
    assert r'a \"b\""' in profile
    assert profile.count("(") == profile.count(")")
