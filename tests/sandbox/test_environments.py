"""Running in a built environment. Its "numpy" is a stand-in of a few lines."""

import socket
import sys

import msgspec
import pytest
from support.sandboxes import ISOLATING, sandbox_or_skip
from support.wheels import install_only_from, write_pytest_wheel, write_wheel

from calibtui._core.errors import InputError
from calibtui._sandbox.base import Environment, Limits
from calibtui._sandbox.built import build_folder
from calibtui._sandbox.choose import choose_sandbox
from calibtui._sandbox.environments import build
from calibtui._sandbox.launchers import libraries_for
from calibtui._sandbox.workspace import Workspace
from calibtui._tasks.grading.pytest_run import run_pytest

ENVIRONMENT = Environment(packages=("tiny", "numpy", "matplotlib", "pytest-seven"))
HOOK = """
import sys
sys.hook_ran = True
try:
    open({marker!r}, "w").close()
except OSError:
    pass
"""
NUMPY = {
    "numpy/__init__.py": "import os\nfrom . import random\nIMPORTED_BY = os.getpid()\n",
    "numpy/random.py": "import os\ndef seed():\n  global state\n  state = os.urandom(8)\nseed()",
}
FONT_MANAGER = "import os\nopen(os.environ['MPLCONFIGDIR'] + '/fontlist-v1.json', 'w').write('[]')"
PLUGIN = "import pytest\n@pytest.fixture\ndef seven():\n    return 7\n"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("built")
    wheels = root / "wheels"
    write_pytest_wheel(wheels)
    tiny = {
        "tiny.py": "def main():\n    print('tiny speaks')\n",
        "tiny.pth": "import tiny_hook\n",
        "tiny_hook.py": HOOK.format(marker=str(root / "hook ran outside")),
    }
    write_wheel(wheels, "tiny", tiny, entry_points="[console_scripts]\ntiny = tiny:main\n")
    write_wheel(wheels, "numpy", NUMPY)
    write_wheel(wheels, "matplotlib", {"matplotlib/font_manager.py": FONT_MANAGER})
    write_wheel(wheels, "pytest-seven", {"seven.py": PLUGIN}, entry_points="[pytest11]\ns = seven")
    with pytest.MonkeyPatch.context() as monkeypatch:
        install_only_from(wheels, monkeypatch)
        build(ENVIRONMENT)
    return root


@pytest.fixture(autouse=True)
def its_cache(private_environment, root, monkeypatch):
    monkeypatch.setenv("CALIBTUI_CACHE", str(root / "cache"))


@pytest.fixture(params=ISOLATING)
def sandbox(request):
    sandbox_or_skip(request.param)
    return choose_sandbox(request.param, ENVIRONMENT)


async def shell(sandbox, command):
    with Workspace() as workspace:
        return (await sandbox.run(["sh", "-c", command], workspace.path, Limits())).output


async def verdict(sandbox, *lines, top=""):
    """The status and message of a test with these lines."""
    source = f"import os, sys, pytest\n{top}\ndef test_it(request):\n    " + "\n    ".join(lines)
    with Workspace.create({"test_it.py": source.encode()}) as workspace:
        run = await run_pytest(sandbox, workspace.path, ["test_it.py"], Limits(), own=())
    (result,) = run.results.values()
    return result.message or result.status


async def test_commands_get_its_programs(sandbox):
    command = "tiny; command -v python; command -v pytest; cat $MPLCONFIGDIR/fontlist*"
    output = await shell(sandbox, command)
    assert output.splitlines() == ["tiny speaks", "<venv>/bin/python", "<venv>/bin/pytest", "[]"]


async def test_tests_get_its_packages_and_plugins_and_its_hooks_run_only_inside(sandbox, root):
    lines = [
        "import subprocess, tiny",
        "subprocess.run([sys.executable, '-c', 'import tiny'], check=True)",
        "assert sys.hook_ran and request.getfixturevalue('seven') == 7",
        "for ours in ('calibtui', 'msgspec'): pytest.raises(ImportError, __import__, ours)",
    ]
    assert await verdict(sandbox, *lines) == "passed"
    assert not (root / "hook ran outside").exists()


async def test_it_cannot_be_changed_and_the_rest_of_the_cache_cannot_be_read(sandbox, root):
    download = root / "cache" / "hidden tests"
    download.write_text("made up")
    lines = [
        "import tiny",
        "pytest.raises(OSError, open, tiny.__file__, 'a')",
        "pytest.raises(OSError, os.chmod, tiny.__file__, 0o777)",
        "pytest.raises(OSError, open, sys.prefix + '/new', 'w')",
        f"pytest.raises(OSError, open, {str(download)!r})",
        f"pytest.raises(OSError, open, {str(build_folder(ENVIRONMENT).record)!r})",
    ]
    assert await verdict(sandbox, *lines) == "passed"


async def test_a_library_is_ready_only_for_runs_that_import_it_and_draws_afresh(sandbox):
    if not sandbox.forks:
        pytest.skip("needs a sandbox that forks")
    assert await verdict(sandbox, "assert 'numpy' not in sys.modules") == "passed"
    line = "pytest.fail(f'{numpy.IMPORTED_BY != os.getpid()} {numpy.random.state.hex()}')"
    first, second = [await verdict(sandbox, line, top="import numpy") for _ in range(2)]
    assert first.startswith("Failed: True ")
    assert first != second


@pytest.mark.parametrize(
    ("source", "own", "expected"),
    [
        ("import os, numpy as np", (), "numpy"),
        ("from scipy import fft, stats", (), "numpy scipy.stats"),
        ("from sklearn.svm import SVC\r\nimport pandas.testing", (), "numpy pandas sklearn"),
        ("import seaborn", (), "numpy pandas matplotlib.pyplot seaborn"),
        ("import scipy, matplotlib, numpydoc\nfrom .pandas import x", (), ""),
        ("def f():\n    import numpy\n'''\nimport pandas\n'''\n# import sklearn", (), ""),
        ("import pandas", ("numpy",), ""),
    ],
)
def test_which_libraries_a_run_is_sure_to_import(tmp_path, source, own, expected):
    (tmp_path / "solution.py").write_text(source)
    assert libraries_for(tmp_path, ["tests/test_it.py"], own) == tuple(expected.split())


async def test_loopback_under_bubblewrap_is_its_own():
    sandbox = choose_sandbox(sandbox_or_skip("bubblewrap").name, ENVIRONMENT)
    with socket.create_server(("127.0.0.1", 0)) as ours:
        address = ("localhost", ours.getsockname()[1])
        lines = [
            "import socket",
            f"pytest.raises(ConnectionRefusedError, socket.create_connection, {address})",
            f"server = socket.create_server({address})",
            f"socket.create_connection({address}).send(b'x')",
            "assert server.accept()[0].recv(1) == b'x'",
            "pytest.raises(PermissionError, socket.socket, socket.AF_NETLINK, socket.SOCK_RAW)",
        ]
        assert await verdict(sandbox, *lines) == "passed"


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
async def test_memory_is_limited_but_address_space_is_not(sandbox):
    lines = [
        "import mmap",
        "mmap.mmap(-1, 3 << 30, mmap.MAP_PRIVATE, mmap.PROT_READ)",
        "pytest.raises(MemoryError, bytearray, 3 << 30)",
    ]
    assert await verdict(sandbox, *lines) == "passed"


async def test_variables_act_from_the_start_of_python():
    variables = (("PYTHONOPTIMIZE", "2"), ("PYTHONPATH", "lib"), ("WORD", "a 'b' $c"))
    environment = msgspec.structs.replace(ENVIRONMENT, variables=variables)
    sandbox = choose_sandbox(sandbox_or_skip().name, environment)
    line = "pytest.fail(f\"{sys.flags.optimize} {os.path.abspath('lib') in sys.path}\")"
    assert await verdict(sandbox, line) == "Failed: 2 True"
    plain = choose_sandbox(sandbox.name, Environment(variables=variables))
    assert await shell(plain, 'echo "$WORD"') == "a 'b' $c\n"


async def test_variables_do_not_reach_bubblewrap_itself(tmp_path):
    variables = (("LD_DEBUG", "libs"), ("LD_DEBUG_OUTPUT", str(tmp_path / "log")))
    sandbox = choose_sandbox(sandbox_or_skip("bubblewrap").name, Environment(variables=variables))
    assert "libs" in await shell(sandbox, "echo $LD_DEBUG")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("variable", [("", "x"), ("A=B", "x"), ("-i", "x"), ("A", "\0")])
def test_a_variable_that_cannot_be_set_is_refused(variable):
    with pytest.raises(InputError, match="cannot be set"):
        choose_sandbox("none", Environment(variables=(variable,)))


async def test_a_fork_has_the_fixtures_and_hooks_of_a_fresh_pytest(monkeypatch):
    sandbox = choose_sandbox(sandbox_or_skip().name, ENVIRONMENT)
    lines = [
        "import zlib",
        "plugins = request.config.pluginmanager",
        "hooks = [(name, len(hook.get_hookimpls())) for name, hook in vars(plugins.hook).items()]",
        "error = pytest.raises(pytest.FixtureLookupError, request.getfixturevalue, 'absent').value",
        "found = sorted(hooks), error.formatrepr().errorstring",
        "pytest.fail(f\"{'tmp_path' in found[1]} {zlib.crc32(repr(found).encode())}\")",
    ]
    forked = await verdict(sandbox, *lines)
    monkeypatch.setattr(sandbox, "forks", False)
    assert forked.startswith("Failed: True ")
    assert await verdict(sandbox, *lines) == forked
