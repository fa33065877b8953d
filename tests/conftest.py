import gc
import os
import sys
from urllib.parse import urlsplit

import pytest

from calibtui._providers.catalog import PRESETS

# Before numpy loads. Its idle threads would spin against the other test processes.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


HOSTED = {urlsplit(one.default_url).hostname for one in PRESETS.values() if one.needs_key}


def refuse_hosted_providers(event, arguments):
    """A test that forgets its base URL fails before it has looked the real provider up."""
    if event == "socket.getaddrinfo":
        host = arguments[0].decode() if isinstance(arguments[0], bytes) else arguments[0]
        if host in HOSTED:
            pytest.fail(f"This test was about to reach {host}. Give it a base URL.")


def pytest_configure():
    if not os.environ.get("CALIBTUI_TEST_MODELS"):  # see test_hosted.py
        sys.addaudithook(refuse_hosted_providers)


def pytest_collection_finish():
    """Otherwise each full collection walks every test and every imported library."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path_factory):
    """No test sees the developer's keys, endpoints, settings or database."""
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_AUTH_TOKEN", "_BASE_URL")) or name.startswith("CALIBTUI_"):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / "cache"))
    monkeypatch.chdir(home)
