"""Downloads a benchmark into the cache. Its folder appears whole, by one rename, or not at all."""

import gzip
import hashlib
import json
import os
import shutil
import ssl
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import httpx

from calibtui._core.background import OnProgress, unwatched
from calibtui._core.errors import CalibError, InputError
from calibtui._files.writing import locked
from calibtui._tasks.benchmarks import MB, RECEIPT, Benchmark, RemoteFile, folder_of, is_downloaded


class _BadDownload(Exception):
    """Why a file cannot be used, as a clause. `download` adds which file, and what to do."""


_SILENCE_SECONDS = 30
_LOOPBACK = {"localhost", "127.0.0.1", "::1"}
_WEB_PAGE_STARTS = (b"<!doctype", b"<html", b"<head", b"<body", b"<?xml", b"<!--", b"<meta")


def _open_client(mirror: str) -> httpx.Client:
    url = httpx.URL(mirror)
    direct = url.scheme == "http" and url.host in _LOOPBACK
    try:
        return httpx.Client(
            # Loading the root certificates is slow, and plain HTTP to this machine needs none.
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if direct else True,
            trust_env=not direct,  # a proxy cannot reach this machine's own ports
            timeout=_SILENCE_SECONDS,
            follow_redirects=True,
            headers={"Accept-Encoding": "identity"},
        )
    except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
        raise _BadDownload(f"the proxy or certificate settings cannot be used ({error})") from None


def _transfer(
    client: httpx.Client, url: str, file: RemoteFile, to: Path, text: str, on_progress: OnProgress
) -> str:
    """Download one file, check it, and return its SHA-256."""
    try:
        with client.stream("GET", url) as response:
            if response.status_code != 200:
                raise _BadDownload(f"the server answered {response.status_code}")
            arrived = _save(response, file, to, text, on_progress)
    except httpx.TimeoutException:
        raise _BadDownload(f"the server was silent for {_SILENCE_SECONDS} s") from None
    except (httpx.ConnectError, httpx.ProxyError) as error:
        raise _BadDownload(f"the server cannot be reached ({error})") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise _BadDownload(f"the transfer broke off ({error})") from None
    with to.open("rb") as saved:
        start = saved.read(1024).removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if not start:
        raise _BadDownload("the file is empty")
    if start.startswith(_WEB_PAGE_STARTS):
        raise _BadDownload("a web page came in its place, as from a proxy or a network's login")
    if start.startswith(b"version https://git-lfs"):
        raise _BadDownload("a Git LFS pointer came in its place")
    if file.sha256 and arrived != file.sha256:
        raise _BadDownload(f"its checksum is {arrived[:12]}…, not {file.sha256[:12]}…")
    if not (file.sha256 or file.unpack_to or _has_marked_end(response)):
        raise _BadDownload("the server gave no length, so the file may have been cut short")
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
                raise _BadDownload(f"it is larger than the {file.largest / MB:g} MB that it can be")
            digest.update(chunk)
            output.write(chunk)
            on_progress(text, response.num_bytes_downloaded, total)
    return digest.hexdigest()


def _has_marked_end(response: httpx.Response) -> bool:
    return "Content-Length" in response.headers or "Transfer-Encoding" in response.headers


MOST_BYTES = 1000 * MB
MOST_ENTRIES = 50_000


def _unpack(archive: Path, to: Path, text: str, on_progress: OnProgress) -> None:
    """Unpack the contents of the archive's one top folder into `to`."""
    try:
        _check_compression(archive, text, on_progress)
        with tarfile.open(archive, "r:gz") as tar:
            members = _checked_members(tar)
            for done, member in enumerate(members):
                on_progress(text, done, len(members))
                _write(tar, member, to.joinpath(*PurePosixPath(member.name).parts[1:]))
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise _BadDownload(f"the archive is damaged ({error})") from None
    except (FileExistsError, NotADirectoryError, IsADirectoryError):
        raise _BadDownload("the archive holds two things of one name") from None


def _check_compression(archive: Path, text: str, on_progress: OnProgress) -> None:
    """Check the gzip stream's checksum and size.

    tarfile neither reads as far as gzip's own checksum nor bounds the size of a header.
    """
    size = 0
    with gzip.open(archive) as stream:
        while block := stream.read(MB):
            on_progress(text)
            size += len(block)
            _check_size(size)


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise _BadDownload(f"the archive unpacks to more than {MOST_BYTES / MB:g} MB")


def _checked_members(tar: tarfile.TarFile) -> list[tarfile.TarInfo]:
    tops: set[str] = set()
    members, size = [], 0
    for member in tar:
        path = PurePosixPath(member.name)
        if path.is_absolute() or ".." in path.parts or "\0" in member.name:
            raise _BadDownload(f"the archive's {member.name!r} would land outside its folder")
        if not (member.isfile() or member.isdir()):
            raise _BadDownload(f"the archive's {member.name!r} is a link or a device")
        tops.update(path.parts[:1])
        if len(tops) > 1 or (member.isfile() and len(path.parts) < 2):
            raise _BadDownload("the archive does not keep everything in one top folder")
        size += member.size  # a sparse file is larger than the room that it takes in the archive
        _check_size(size)
        members.append(member)
        if len(members) > MOST_ENTRIES:
            raise _BadDownload(f"the archive has more than {MOST_ENTRIES:,} entries")
    if not size:
        raise _BadDownload("the archive is empty")
    return members


def _write(tar: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> None:
    if (source := tar.extractfile(member)) is None:
        path.mkdir(parents=True, exist_ok=True)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as output:
        shutil.copyfileobj(source, output)
    if member.mode & 0o100:
        path.chmod(0o755)


_MIRROR_VARIABLE = "CALIBTUI_MIRROR"


def download(benchmark: Benchmark, on_progress: OnProgress = unwatched) -> None:
    """Download a benchmark. Blocks. Progress is in bytes of one file; a total of 0 is unknown."""
    if is_downloaded(benchmark):
        return
    mirror, folder = _mirror(), folder_of(benchmark)
    partial = folder.with_name(f".{benchmark.name}.partial")
    waiting = f"Waiting for another download of {benchmark.title}"
    try:
        with locked(folder.parent / ".locks" / benchmark.name, lambda: on_progress(waiting)):
            if is_downloaded(benchmark):
                return
            _remove(partial)  # from a process that was killed
            try:
                partial.mkdir()
                _fill(partial, benchmark, mirror, on_progress)
                (folder / RECEIPT).unlink(missing_ok=True)
                _remove(folder)  # from which someone deleted a file
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    except OSError as error:
        raise CalibError(
            f"Cannot save {benchmark.title} in {folder.parent}: {error.strerror or error}",
            "Free some space, or set CALIBTUI_CACHE to another folder.",
        ) from None


def _fill(folder: Path, benchmark: Benchmark, mirror: str, on_progress: OnProgress) -> None:

    def url_of(name: str, published: str) -> str:
        return f"{mirror}/{benchmark.name}/{name}" if mirror else published

    receipts = []
    url = url_of(benchmark.files[0].name, benchmark.files[0].url)
    try:
        with _open_client(mirror) as client:
            for number, file in enumerate(benchmark.files, 1):
                url, path = url_of(file.name, file.url), folder / file.name
                text = f"Downloading {benchmark.title}"
                if len(benchmark.files) > 1:
                    text += f", file {number} of {len(benchmark.files)}"
                on_progress(text)
                path.parent.mkdir(parents=True, exist_ok=True)
                sha256 = _transfer(client, url, file, path, text, on_progress)
                if file.unpack_to:
                    text = f"Unpacking {benchmark.title}"
                    _unpack(path, folder / file.unpack_to, text, on_progress)
                    path.unlink()
                receipts.append(
                    {
                        "name": file.name,
                        "url": _without_login(url),
                        "sha256": sha256,
                        "verified": bool(file.sha256),
                    }
                )
    except _BadDownload as why:
        check = f"Check {_MIRROR_VARIABLE}" if mirror else "Try again"
        raise CalibError(
            f"Cannot download {benchmark.title} from {_without_login(url)}: {why}",
            f"{check}, or download it yourself and give the path (see {benchmark.homepage}).",
        ) from None
    about = {key: getattr(benchmark, key) for key in ("title", "version", "licence", "credit")}
    (folder / RECEIPT).write_text(json.dumps({**about, "files": receipts}, indent=2) + "\n")


def _mirror() -> str:
    mirror = os.environ.get(_MIRROR_VARIABLE, "").strip().rstrip("/")
    if mirror and not _is_web_folder(mirror):
        raise InputError(
            f"{_MIRROR_VARIABLE} is not the address of a folder on a web server",
            "Write it as http://HOST:PORT/FOLDER, or unset it.",
        )
    return mirror


def _is_web_folder(address: str) -> bool:
    try:
        url = httpx.URL(address)
        port = urlsplit(address).port  # which, unlike httpx, refuses one out of range
        url.raw_host.decode().encode("idna")
    except (httpx.InvalidURL, ValueError):
        return False
    plain = not (url.query or url.fragment or port == 0)
    return url.scheme in ("http", "https") and bool(url.host) and plain


def _without_login(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def _remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
