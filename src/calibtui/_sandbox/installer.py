"""Running uv and Python for a build, so that it can be watched and cancelled.

uv is given the user's settings for indexes and compilers, and none of their keys.
"""

import configparser
import contextlib
import errno
import os
import shutil
import sys
import tomllib
from pathlib import Path

import msgspec

from calibtui._core.background import OnProgress
from calibtui._core.errors import CalibError
from calibtui._sandbox.built import DESCRIBE, Interpreter
from calibtui._sandbox.launcher.folders import remove_tree
from calibtui._sandbox.watching import run_watched

_NEWS = ("Resolved ", "Downloading ", "Building ", "Prepared ", "Installed ")
_ROOM_TO_SPARE = 2**20


class Installer:
    def __init__(self, folder: Path, lock: int, on_progress: OnProgress) -> None:
        self._folder = folder
        self._lock = lock
        self._on_progress = on_progress

    def find_python(self, version: str) -> Interpreter:
        """Return an installed Python of that version, or else one that uv downloads."""
        trial = self._folder / "trial"
        command = [*_uv(), "venv", "--no-project", "--python", version, str(trial)]
        status, output = self._run(command, f"Finding Python {version}")
        if status == 0:
            describe = [str(trial / "bin" / "python"), "-I", "-c", DESCRIBE]
            status, output = self._run(describe, f"Finding Python {version}")
        remove_tree(trial)
        if status != 0:
            raise CalibError(
                f"Python {version} is not installed, and uv could not get it: {_gist(output)}",
                f"Install Python {version}, on PATH or with pyenv, and try again.",
            )
        return msgspec.json.decode(output.splitlines()[-1], type=Interpreter)

    def install(self, requirements: list[str], venv: Path) -> None:
        command = [*_uv(), "pip", "install", "--python", str(venv / "bin" / "python")]
        # Links into uv's cache would dangle in the sandbox, and uv's compiling runs .pth files.
        command += ["--link-mode", "hardlink", "--no-compile-bytecode", *index_options()]
        status, output = self._run([*command, "--", *requirements], "Installing packages")
        if status != 0:
            raise CalibError(
                f"The packages could not be installed: {_gist(output)}",
                "Check their names and versions, the connection, and pip's or uv's index settings.",
            )

    def compile(self, interpreter: Interpreter, venv: Path) -> None:
        """Compile the packages to bytecode, which the sandbox cannot write.

        Files that do not compile are passed over.
        """
        command = [interpreter.executable, "-I", "-S", "-m", "compileall", "-q", "-j0"]
        # Libraries' own tests are a third of their source.
        command += ["-x", "/site-packages/.*/tests/", str(interpreter.packages(venv))]
        self._run(command, "Compiling packages")
        # Python cuts bytecode short without a word, and every import of it would then fail.
        if shutil.disk_usage(venv).free < _ROOM_TO_SPARE:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _run(self, command: list[str], doing: str) -> tuple[int, str]:
        def watch(output: str) -> None:
            lines = reversed([line.strip() for line in output.splitlines()])
            news = next((one for one in lines if one.startswith(_NEWS) and one.isprintable()), "")
            self._on_progress(f"{doing}: {news}" if news else doing)

        # It holds the lock too, so that if we are killed the next build waits for it to end.
        return run_watched(
            command, watch, cwd=self._folder, env=uv_environment(), pass_fds=[self._lock]
        )


def _uv() -> list[str]:
    try:
        from uv import find_uv_bin

        return [find_uv_bin(), "--color", "never"]
    except (ImportError, OSError):
        raise CalibError("Building an environment needs uv", "Reinstall calibtui.") from None


def _gist(output: str) -> str:
    """Extract uv's error, without its progress lines, box drawing or a compiler's whole log."""
    lines = [line.strip() for line in output.splitlines()]
    first = next((at for at, line in enumerate(lines) if line.startswith(("error", "×"))), 0)
    text = " ".join(line.lstrip("×├╰─▶│ ") for line in lines[first:]).removeprefix("error: ")
    text = "".join(filter(str.isprintable, " ".join(text.split()))) or "no reason was given"
    return text if len(text) <= 700 else f"{text[:350]} … {text[-350:]}"


_PASSED = {
    *("PATH", "HOME", "USER", "LANG", "TMPDIR", "NETRC", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("SSL_CLIENT_CERT", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "PKG_CONFIG_PATH", "SDKROOT"),
}
# These would send the packages elsewhere, run them, or give away a credential to no purpose.
_WITHHELD = {"UV_PYTHON", "UV_SYSTEM_PYTHON", "UV_COMPILE_BYTECODE", "UV_GITHUB_TOKEN"}
_INDEX_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
_INDEX_KEYS = {"index", "index-url", "extra-index-url", "no-index"}


def uv_environment() -> dict[str, str]:
    """Return the variables to run uv with, including pip's settings translated for it."""
    variables = {name: value for name, value in os.environ.items() if _is_passed(name)}
    pip = _pip_settings()
    carried = {
        "SSL_CERT_FILE": pip.get("cert"),
        "SSL_CLIENT_CERT": pip.get("client-cert"),
        "ALL_PROXY": pip.get("proxy"),
        "UV_INSECURE_HOST": " ".join(pip.get("trusted-host", "").split()),
        "UV_HTTP_TIMEOUT": pip.get("timeout", pip.get("default-timeout", "")).partition(".")[0],
    }
    if not _uv_has_indexes():
        carried["UV_DEFAULT_INDEX"] = pip.get("index-url")
        if "find-links" not in _uv_keys():
            places = filter(_is_there, pip.get("find-links", "").split())
            carried["UV_FIND_LINKS"] = ",".join(places)
        if extra := " ".join(filter(_is_there, pip.get("extra-index-url", "").split())):
            # pip takes the best version from any index; uv would stop at the first with the name.
            carried |= {"UV_EXTRA_INDEX_URL": extra, "UV_INDEX_STRATEGY": "unsafe-best-match"}
    variables = {name: value for name, value in carried.items() if value} | variables
    variables["PATH"] = os.pathsep.join([os.environ.get("PATH", os.defpath), *_pyenv_folders()])
    return variables


def index_options() -> list[str]:
    """Return uv's options for those of pip's settings that no variable can carry."""
    no_index = _pip_settings().get("no-index", "").lower() in ("1", "true", "yes", "on")
    return ["--no-index"] if no_index and not _uv_has_indexes() else []


def _is_passed(name: str) -> bool:
    if name in _WITHHELD or name.startswith("UV_PUBLISH_") or name.endswith("_API_KEY"):
        return False
    return name.upper() in _PASSED or name.startswith(("UV_", "XDG_", "LC_", "PYENV_"))


def _is_there(place: str) -> bool:
    """Return whether an index is a URL or a folder that exists.

    pip passes over a folder that is gone, where uv would give up.
    """
    path = place.removeprefix("file://")
    return "://" in path or os.path.exists(path)  # noqa: PTH110 (it never raises)


def _home() -> Path:
    return Path(os.path.expanduser("~"))  # noqa: PTH111 (it never raises)


def _config_folders() -> tuple[list[Path], Path]:
    """Return the system's configuration folders, and the user's."""
    system = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    return list(map(Path, system)), Path(os.environ.get("XDG_CONFIG_HOME") or _home() / ".config")


def _uv_has_indexes() -> bool:
    return any(map(os.environ.get, _INDEX_VARIABLES)) or not _INDEX_KEYS.isdisjoint(_uv_keys())


def _uv_keys() -> set[str]:
    """Return the names of the settings in uv's own configuration files."""
    keys: set[str] = set()
    system, user = _config_folders()
    files = [folder / "uv" / "uv.toml" for folder in (*system, Path("/etc"), user)]
    for file in [Path(named)] if (named := os.environ.get("UV_CONFIG_FILE")) else files:
        with contextlib.suppress(OSError, ValueError):  # uv will say what is wrong with it
            settings = tomllib.loads(file.read_text(encoding="utf-8"))
            keys.update(settings, settings.get("pip", ()))
    return keys


def _pip_settings() -> dict[str, str]:
    """Read pip's settings as `pip install` would see them. pip itself may not be installed."""
    system, user = _config_folders()
    files = [*(folder / "pip" / "pip.conf" for folder in system), Path("/etc/pip.conf")]
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if not os.path.exists(named):  # noqa: PTH110
        folders = (_home() / ".pip", user / "pip", _home() / "Library/Application Support/pip")
        files += [folder / "pip.conf" for folder in folders]
    files += [Path(sys.prefix, "pip.conf"), Path(named)]
    parser = configparser.RawConfigParser()
    for file in [] if named == os.devnull else files:
        with contextlib.suppress(configparser.Error, ValueError):
            parser.read(file, encoding="utf-8")
    pairs = [
        pair for name in ("global", "install") if name in parser for pair in parser.items(name)
    ]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value.strip() for name, value in pairs if value}


def _pyenv_folders() -> list[str]:
    """List the `bin` folder of every pyenv Python.

    pyenv's shims offer only the versions that are switched on.
    """
    root = Path(os.environ.get("PYENV_ROOT") or _home() / ".pyenv")
    return sorted(map(str, root.glob("versions/3.*/bin")), reverse=True)
