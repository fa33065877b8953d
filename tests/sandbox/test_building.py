import fcntl
import io
import os
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.agents import run, working
from support.episodes import bench  # noqa: F401
from support.repositories import ShellCheck, repo_task
from support.sandboxes import sandbox_or_skip
from support.wheels import install_only_from, write_wheel

from calibtui._core.errors import CalibError, InputError
from calibtui._sandbox.base import Environment, Limits
from calibtui._sandbox.built import build_folder
from calibtui._sandbox.choose import choose_sandbox
from calibtui._sandbox.environments import build, check_requirement, installed, is_built
from calibtui._sandbox.installer import index_options, uv_environment
from calibtui._sandbox.workspace import Workspace

TINY = Environment(packages=("tiny",))


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    folder = tmp_path / "wheels"
    write_wheel(folder, "pytest", {"pytest.py": ""})
    write_wheel(folder, "Small-Part", {"small_part.py": ""}, "2.5")
    write_wheel(folder, "tiny", {"tiny.py": ""}, requires=["small-part"])
    install_only_from(folder, monkeypatch)
    return folder


@pytest.mark.parametrize("text", ["numpy", "a-b[c]>=1,<2", "x==1.*; python_version < '3.9'", "lz"])
def test_plain_requirements_are_taken(text):
    check_requirement(text)


@pytest.mark.parametrize(
    "text",
    [
        *("", ".", "./x", "/x", "-e x", "-rx", "--index-url=x", "x --hash=1", "x\n", "x\n-e ."),
        *("x @ file:///x", "git+https://example.invalid/x", "x.whl", "X.TAR.GZ", "x.zip[a]", "x=1"),
    ],
)
def test_other_requirements_are_refused_before_anything_is_made(text, wheels):
    environment = Environment(packages=(text,))
    with pytest.raises(InputError, match="not a plain requirement"):
        build(environment)
    assert not build_folder(environment).folder.parent.exists()


@pytest.mark.parametrize("python", ["/bin/true", "python3", "2.7", "3.1", ">=3.9", "3.9\n"])
def test_a_python_is_named_by_its_version(python, wheels):
    with pytest.raises(InputError, match="not a version of Python"):
        build(Environment(python=python))


def test_some_environments_need_no_building():
    ours = "{}.{}".format(*sys.version_info)
    for fields in ({}, {"python": ours}, {"variables": (("A", "b"),)}, {"image": "x"}):
        assert is_built(Environment(**fields))
        assert installed(Environment(**fields)) == []


def test_it_is_built_once_and_only_when_asked(wheels):
    with pytest.raises(InputError, match="calibtui tasks add SET"):
        choose_sandbox("none", TINY)
    assert not is_built(TINY)
    build(TINY)
    assert installed(TINY) == ["pytest==1.0", "small-part==2.5", "tiny==1.0"]
    assert list(build_folder(TINY).venv.glob("lib/*/site-packages/__pycache__/tiny.*.pyc"))
    build(Environment(packages=("tiny ",), variables=(("A", "b"),)), pytest.fail)


def test_a_failed_build_says_why_and_leaves_nothing(wheels):
    environment = Environment(packages=("tiny", "absent"))
    with pytest.raises(CalibError, match=r"could not be installed.*absent"):
        build(environment)
    assert not build_folder(environment).folder.exists()


def test_an_absent_python_is_named(wheels, monkeypatch):
    for name in ("PATH", "PYENV_ROOT"):  # or uv would start every Python of the machine's
        monkeypatch.setenv(name, str(wheels))
    with pytest.raises(CalibError, match=r"Python 3\.98 is not installed.*pyenv"):
        build(Environment(python="3.98"))


def test_a_cancelled_build_leaves_nothing(wheels):
    def cancel(text, *counts):
        if text.startswith("Compiling"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build(TINY, cancel)
    assert not build_folder(TINY).folder.exists()


def test_what_a_killed_build_left_does_not_count(wheels):
    code = f"""
import os
from calibtui._sandbox.environments import Environment, build
build({TINY!r}, lambda text: text.startswith("Compiling") and os._exit(9))
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 9
    assert build_folder(TINY).venv.exists()
    assert not is_built(TINY)
    build(TINY)
    assert is_built(TINY)


def test_builds_take_turns_and_the_second_has_nothing_to_do(wheels):
    path = build_folder(TINY).folder.with_suffix(".lock")
    path.parent.mkdir(parents=True)
    said, waiting = ([], []), (threading.Event(), threading.Event())

    def run(which):
        build(TINY, lambda text: (said[which].append(text), waiting[which].set()))

    with ThreadPoolExecutor() as pool:
        with path.open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            builds = [pool.submit(run, which) for which in (0, 1)]
            assert all(event.wait(30) for event in waiting)
            assert not build_folder(TINY).folder.exists()
        assert [each.result() for each in builds] == [None, None]
    assert sorted("Compiling packages" in texts for texts in said) == [False, True]


def test_a_build_script_sees_no_key(wheels, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    monkeypatch.setenv("UV_PUBLISH_TOKEN", "made-up-key")
    seen = tmp_path / "seen"
    files = {
        "pyproject.toml": "[build-system]\nrequires=[]\nbuild-backend='b'\nbackend-path=['.']",
        "b.py": f"import os\nopen({str(seen)!r}, 'w').write(repr(os.environ))\nraise OSError('no')",
    }
    with tarfile.open(wheels / "source-1.0.tar.gz", "w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"source-1.0/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    with pytest.raises(CalibError, match="source"):
        build(Environment(packages=("source",)))
    assert "PATH" in seen.read_text()
    assert "made-up-key" not in seen.read_text()


async def test_another_python_is_found_and_runs(wheels):
    name = sandbox_or_skip().name
    for version in ("3.8", "3.9", "3.13", "3.12", "3.10"):
        environment = Environment(python=version, packages=("tiny",))
        try:
            build(environment)
        except CalibError as error:
            assert "is not installed" in error.cause
            continue
        command = ["python", "-c", "import sys, tiny; print(sys.version)"]
        with Workspace() as workspace:
            result = await choose_sandbox(name, environment).run(command, workspace.path, Limits())
        assert result.output.startswith(f"{version}.")
        return
    pytest.skip("needs a second Python")


def test_pips_settings_are_used_where_uv_has_none(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("UV_", "PIP_", "SSL_")):
            monkeypatch.delenv(name)
    pip, uv = tmp_path / "pip.conf", tmp_path / "uv.toml"
    pip.write_text(
        "[global]\nindex-url = https://a.invalid/100%\ncert = /a.pem\nno_index = yes\n"
        f"find-links =\n  {tmp_path}\n  {tmp_path}/gone\nextra-index-url = https://b.invalid\n"
        "[install]\nextra-index-url = https://c.invalid\n  https://d.invalid\n"
    )
    uv.touch()
    monkeypatch.setenv("PIP_CONFIG_FILE", str(pip))
    monkeypatch.setenv("UV_CONFIG_FILE", str(uv))
    monkeypatch.setenv("PIP_CERT", "/b.pem")
    expected = {
        "UV_DEFAULT_INDEX": "https://a.invalid/100%",
        "UV_EXTRA_INDEX_URL": "https://c.invalid https://d.invalid",
        "UV_FIND_LINKS": str(tmp_path),
    }
    assert {name: uv_environment().get(name) for name in expected} == expected
    assert index_options() == ["--no-index"]

    uv.write_text('[[index]]\nurl = "https://e.invalid"\n')
    assert not expected.keys() & uv_environment().keys()
    assert index_options() == []
    assert uv_environment()["SSL_CERT_FILE"] == "/b.pem"


async def test_an_outside_agents_commands_run_in_the_tasks_environment(wheels, bench):  # noqa: F811
    build(TINY)
    task = repo_task(
        environment=TINY, files={"json.py": b"raise SystemExit"}, grader=ShellCheck("test -f made")
    )
    await run(bench, working("python -c 'import tiny' && touch made"), task=task, phases=())
    assert bench.grade.outcome == "pass"  # and the task's json.py did not shadow the agent's
