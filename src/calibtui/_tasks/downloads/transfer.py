"""Get one file over HTTP, whole and unaltered, or raise."""

import hashlib
import ssl
from pathlib import Path

import httpx

from calibtui._core.background import OnProgress
from calibtui._tasks.downloads.errors import Unusable
from calibtui._tasks.downloads.registry import MB, RemoteFile

SILENCE_SECONDS = 30
_LOOPBACK = {"localhost", "127.0.0.1", "::1"}
_WEB_PAGE_STARTS = (b"<!doctype", b"<html", b"<head", b"<body", b"<?xml", b"<!--", b"<meta")


def open_client(mirror: str) -> httpx.Client:
    url = httpx.URL(mirror)
    direct = url.scheme == "http" and url.host in _LOOPBACK
    try:
        return httpx.Client(
            # Loading the root certificates is slow, and plain HTTP to this machine needs none.
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if direct else True,
            trust_env=not direct,  # a proxy cannot reach this machine's own ports
            timeout=SILENCE_SECONDS,
            follow_redirects=True,
            headers={"Accept-Encoding": "identity"},
        )
    except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
        raise Unusable(f"the proxy or certificate settings cannot be used ({error})") from None


def transfer(
    client: httpx.Client, url: str, file: RemoteFile, to: Path, text: str, on_progress: OnProgress
) -> str:
    """Returns the file's sha256."""
    try:
        with client.stream("GET", url) as response:
            if response.status_code != 200:
                raise Unusable(f"the server answered {response.status_code}")
            arrived = _save(response, file, to, text, on_progress)
    except httpx.TimeoutException:
        raise Unusable(f"the server was silent for {SILENCE_SECONDS} s") from None
    except (httpx.ConnectError, httpx.ProxyError) as error:
        raise Unusable(f"the server cannot be reached ({error})") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Unusable(f"the transfer broke off ({error})") from None
    with to.open("rb") as saved:
        start = saved.read(1024).removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if not start:
        raise Unusable("the file is empty")
    if start.startswith(_WEB_PAGE_STARTS):
        raise Unusable("a web page came in its place, as from a proxy or a network's login")
    if start.startswith(b"version https://git-lfs"):
        raise Unusable("a Git LFS pointer came in its place")
    if file.sha256 and arrived != file.sha256:
        raise Unusable(f"its checksum is {arrived[:12]}…, not {file.sha256[:12]}…")
    if not (file.sha256 or file.unpack_to or _has_marked_end(response)):
        raise Unusable("the server gave no length, so the file may have been cut short")
    return arrived


def _save(
    response: httpx.Response, file: RemoteFile, to: Path, text: str, on_progress: OnProgress
) -> str:
    length = response.headers.get("Content-Length", "")
    total = int(length) if length.isdigit() else 0
    digest, saved = hashlib.sha256(), 0
    # Some servers call a .gz file's own compression an encoding, which must not be undone.
    chunks = response.iter_raw() if file.name.endswith(".gz") else response.iter_bytes()
    with to.open("wb") as output:
        for chunk in chunks:
            saved += len(chunk)
            if max(saved, total) > file.largest:
                raise Unusable(f"it is larger than the {file.largest / MB:g} MB that it can be")
            digest.update(chunk)
            output.write(chunk)
            on_progress(text, response.num_bytes_downloaded, total)
    return digest.hexdigest()


def _has_marked_end(response: httpx.Response) -> bool:
    return "Content-Length" in response.headers or "Transfer-Encoding" in response.headers
