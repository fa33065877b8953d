"""Keeps a process that types at random to one loopback server and to its own folder."""

import os
import re
import socket
import sys

from textual.widgets import Input

from calibtui._core.errors import CalibError
from calibtui._providers.catalog import PRESETS, Preset
from calibtui._providers.local.provider import LocalProvider
from calibtui._sandbox import environments
from calibtui._sandbox.container import engine
from calibtui._tasks import checkouts
from calibtui._web import serving

_WAY_OUT_OF_THE_FOLDER = re.compile(r"""(?<![^\s'"=:,])[/~]|(?<=\.)\.""")


def variables(folder, server):
    """A whole environment: no key, proxy or editor is inherited."""
    return {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "LANG": "C.UTF-8",
        "HOME": str(folder),
        "TMPDIR": str(folder / "tmp"),
        "CALIBTUI_MIRROR": server.url,
        "CALIBTUI_RETRY_WAIT": "0",
        **{preset.url_variable: server.url for preset in PRESETS.values()},
        **{preset.key_variables[0]: "made-up" for preset in PRESETS.values() if preset.needs_key},
    }


def put_up(port):
    """For the rest of this process. Returns the list of connections that had to be refused."""
    refused = []

    def refuse(*_):
        raise CalibError("Nothing is installed or loaded in this test")

    def check(address):
        if address not in (("127.0.0.1", port), (b"127.0.0.1", port)):
            refused.append(address)
            raise ConnectionRefusedError(f"{address} is not the test's server")
        return address

    # An audit hook would do, but is called for every id() and so slows all drawing.
    connect, look_up = socket.socket.connect, socket.getaddrinfo
    socket.socket.connect = socket.socket.connect_ex = lambda own, to: connect(own, check(to))
    socket.getaddrinfo = lambda host, port, *rest, **more: look_up(
        *check((host, port)), *rest, **more
    )
    # Whatever is typed, it names our server, or a path in this folder.
    Preset.chosen_url = lambda _, base_url=None: (
        f"http://127.0.0.1:{port}{'/untrusted' if 'untrusted' in (base_url or '') else ''}/v1"
    )
    Input.validate_value = lambda _, text: _WAY_OUT_OF_THE_FOLDER.sub("_", text)
    serving.network_addresses = list  # a room is opened on loopback or not at all
    environments.build = checkouts.fetch = engine._working = LocalProvider.start = refuse
    return refused
