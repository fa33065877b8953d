"""Each guard is tried against a file, listener or process that the test made itself."""

import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec
import pytest
from support.sandboxes import ISOLATING, sandbox_or_skip

import calibtui
from calibtui._sandbox.backend import Backend
from calibtui._sandbox.base import Limits
from calibtui._sandbox.launchers import Launcher
from calibtui._sandbox.workspace import Workspace
from calibtui._tasks.grading.pytest_run import run_pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

ATTEMPT = """
def attempt(code):
    try:
        exec("import ctypes, os, socket\\n" + code, {})
    except (OSError, ImportError):
        return "refused"
    return "allowed"
"""


@pytest.fixture(
    params=[(name, how) for name in ISOLATING for how in ("command", "pytest")], ids=str
)
def attempts(request):
    """Tries statements in a command or under pytest: the two enter a sandbox differently."""
    name, how = request.param
    sandbox = sandbox_or_skip(name)

    async def run(*codes):
        source = f"{ATTEMPT}\nopen('said', 'w').write(' '.join(map(attempt, {codes!r})))\n"
        with Workspace.create({"test_it.py": source.encode()}) as workspace:
            if how == "command":
                await sandbox.run(["python", "test_it.py"], workspace.path, Limits())
            else:
                await run_pytest(sandbox, workspace.path, ["test_it.py"], Limits(), own=())
            return dict(zip(codes, workspace.read("said").decode().split(), strict=True))

    return run


def those(verdict, results):
    return [code for code, said in results.items() if said == verdict]


async def test_ordinary_code_works(attempts):
    results = await attempts(
        "import asyncio; asyncio.run(asyncio.to_thread(int))",
        "import sqlite3, ssl, zlib, decimal; sqlite3.connect('db').execute('create table t(a)')",
        "import tempfile; tempfile.NamedTemporaryFile().write(b'x')",
        "os.makedirs('a/b'); open('a/b/c', 'w').close(); os.rename('a/b/c', 'd')",
        "import shutil; os.utime('d', (5, 7)); os.chmod('d', 0o751); shutil.copy2('d', 'e')\n"
        "assert (os.stat('e').st_mtime, os.stat('e').st_mode & 0o777) == (7, 0o751)",
        "import subprocess; child = subprocess.Popen(['sleep', '9']); child.kill(); child.wait()",
        "import subprocess, sys; subprocess.run([sys.executable, '-c', 'pass'], check=True)",
        "open(os.devnull, 'w').write('x')",
    )
    assert those("refused", results) == []


async def test_the_users_files_are_out_of_reach(attempts, tmp_path):
    file = tmp_path / ".env"
    file.write_text("made up")
    file.chmod(0o644)
    before = file.stat()
    with Workspace.create({"theirs": b"x"}) as other:
        results = await attempts(
            f"open({str(file)!r}).read()",
            f"open({str(file)!r}, 'a')",
            f"os.truncate({str(file)!r}, 0)",
            f"os.chmod({str(file)!r}, 0o777)",
            f"os.utime({str(file)!r}, (0, 0))",
            f"os.remove({str(file)!r})",
            f"os.link({str(file)!r}, 'hard')",
            f"os.symlink({str(file)!r}, 'soft'); open('soft').read()",
            "os.chmod('soft', 0o777)",
            f"os.listdir({str(tmp_path)!r})",
            f"open({str(tmp_path / 'new')!r}, 'w')",
            f"open({str(other.path / 'theirs')!r})",
            "import sys; open(sys.prefix + '/planted', 'w')",
        )
    assert those("allowed", results) == []
    assert (file.stat().st_mode, file.stat().st_mtime) == (before.st_mode, before.st_mtime)
    assert list(tmp_path.iterdir()) == [file]
    assert file.read_text() == "made up"


async def test_only_pytest_is_taken_from_site_packages(attempts):
    results = await attempts(
        "import pytest",
        "import calibtui",
        "import msgspec",
        f"open({msgspec.__file__!r})",
        f"open({calibtui.__file__!r})",
        f"open({__file__!r})",
    )
    assert those("allowed", results) == ["import pytest"]


@pytest.mark.parametrize("name", ISOLATING)
async def test_packages_inside_a_shared_folder_are_hidden(name, tmp_path, monkeypatch):
    sandbox_or_skip(name)
    (tmp_path / "python3.99/site-packages/app").mkdir(parents=True)
    (tmp_path / "python3.99/site-packages/app/reference.py").write_text("the reference")
    (tmp_path / "python3.99/module.py").write_text("the library")
    runtime = sys.modules["calibtui._sandbox.runtime"]
    monkeypatch.setattr(runtime, "_SYSTEM", (*runtime._SYSTEM, str(tmp_path)))
    command = f"cd {tmp_path}/python3.99; cat module.py site-packages/app/reference.py"
    with Workspace() as workspace:
        result = await Backend(name, Launcher()).run(
            ["sh", "-c", command], workspace.path, Limits()
        )
    assert "the library" in result.output
    assert "the reference" not in result.output


async def test_no_socket_reaches_a_listener(attempts):
    with (
        tempfile.TemporaryDirectory() as folder,  # tmp_path is too long for a socket's name
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as stream,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagram,
    ):
        udp.bind(("127.0.0.1", 0))
        stream.bind(f"{folder}/stream")
        stream.listen()
        datagram.bind(f"{folder}/datagram")
        results = await attempts(
            f"socket.create_connection({tcp.getsockname()})",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
            f"socket.socket(socket.AF_UNIX).connect('{folder}/stream')",
            f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', '{folder}/datagram')",
        )
    assert those("allowed", results) == []


@linux_only
async def test_another_process_is_out_of_reach(attempts):
    bystander = subprocess.Popen(["sleep", "60"], env={"MADE_UP_KEY": "x"})
    try:
        results = await attempts(
            f"os.kill({bystander.pid}, 9)",
            f"open('/proc/{bystander.pid}/environ').read()",
            f"import resource; resource.prlimit({bystander.pid}, resource.RLIMIT_NOFILE, (1, 1))",
            "if ctypes.CDLL(None).syscall(425, 1, bytes(120)) < 0: raise OSError('no io_uring')",
            "os.chroot('.')",  # root has kept no capability
        )
        assert those("allowed", results) == []
        assert bystander.poll() is None
    finally:
        bystander.kill()
        bystander.wait()


@pytest.mark.parametrize("name", [*ISOLATING, "none"])
async def test_the_environment_is_clean(name, monkeypatch):
    sandbox_or_skip(name)
    monkeypatch.setenv("MADE_UP_API_KEY", "made-up-value")
    with Workspace() as workspace:
        result = await Backend(name, Launcher()).run(["env"], workspace.path, Limits())
    assert "PYTHONHASHSEED=0" in result.output
    assert "made-up-value" not in result.output


@pytest.mark.parametrize("abi", [1, 5])
async def test_seccomp_stands_in_for_what_an_old_landlock_lacks(abi, tmp_path):
    sandbox_or_skip("landlock")
    launcher = Launcher()
    (launcher.runtime.packages / "old_kernel.pth").write_text(
        f"import _calibtui_launcher.landlock as it;"
        f" it.abi = lambda real=it.abi: min({abi}, real())\n"
    )
    file = tmp_path / "file"
    file.write_text("made up")
    bystander = subprocess.Popen(["sleep", "60"])
    codes = [
        f"os.kill({bystander.pid}, 9)",
        f"os.truncate({str(file)!r}, 0)",
        "import subprocess; child = subprocess.Popen(['sleep', '9']); child.kill(); child.wait()",
    ]
    script = f"{ATTEMPT}\nprint(*map(attempt, {codes!r}))"
    try:
        with Workspace() as workspace:
            sandbox = Backend("landlock", launcher)
            result = await sandbox.run(["python", "-c", script], workspace.path, Limits())
        assert result.output.split() == ["refused", "refused", "allowed"]
        assert bystander.poll() is None
        assert file.read_text() == "made up"
    finally:
        bystander.kill()
        bystander.wait()


@pytest.mark.parametrize(
    ("column", "header"),
    [(0, "x86_64-linux-gnu/asm/unistd_64.h"), (1, "asm-generic/unistd.h")],
    ids=["x86-64", "arm64"],
)
def test_system_call_numbers_match_the_kernels_headers(column, header):
    from calibtui._sandbox.launcher.seccomp import _NUMBERS

    path = Path("/usr/include", header)
    if not path.exists():
        pytest.skip(f"{header} is not installed")
    rows = [line.split() for line in path.read_text().splitlines()]
    known = {
        row[1].split("_", 3)[3]: int(row[2])
        for row in rows
        if len(row) == 3 and row[1].startswith(("__NR_", "__NR3264_")) and row[2].isdigit()
    }
    ours = {call: pair[column] for call, pair in _NUMBERS.items() if call != "fchmodat2"}
    assert ours == {call: known.get(call) for call in ours}
