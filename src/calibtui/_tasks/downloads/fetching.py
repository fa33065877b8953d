"""Download a benchmark into the cache. Its folder appears whole, by one rename, or not at all."""

import hashlib
import json
import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit

from calibtui._core.background import OnProgress, unwatched
from calibtui._core.errors import CalibError, InputError
from calibtui._core.machine import cache_folder
from calibtui._files.writing import locked
from calibtui._tasks.downloads.errors import Unusable
from calibtui._tasks.downloads.registry import Benchmark

MIRROR_VARIABLE = "CALIBTUI_MIRROR"
RECEIPT = "download.json"


def folder_of(benchmark: Benchmark) -> Path:
    """Named for the files that are pinned, so that another version is never taken for this one."""
    pins = [(file.name, file.url, file.sha256) for file in benchmark.files]
    version = hashlib.sha256(json.dumps(pins).encode()).hexdigest()[:8]
    return cache_folder("benchmarks") / f"{benchmark.name}-{version}"


def path_of(benchmark: Benchmark) -> Path:
    return folder_of(benchmark) / benchmark.path


def is_downloaded(benchmark: Benchmark) -> bool:
    folder = folder_of(benchmark)
    names = [RECEIPT, *(file.unpack_to or file.name for file in benchmark.files)]
    return all(os.path.exists(folder / name) for name in names)  # noqa: PTH110, it never raises


def download(benchmark: Benchmark, on_progress: OnProgress = unwatched) -> None:
    """Blocks. Progress is in bytes of the file that its text names; a total of 0 is unknown."""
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
    from calibtui._tasks.downloads.archives import unpack
    from calibtui._tasks.downloads.transfer import open_client, transfer

    def url_of(name: str, published: str) -> str:
        return f"{mirror}/{benchmark.name}/{name}" if mirror else published

    receipts = []
    url = url_of(benchmark.files[0].name, benchmark.files[0].url)
    try:
        with open_client(mirror) as client:
            for number, file in enumerate(benchmark.files, 1):
                url, path = url_of(file.name, file.url), folder / file.name
                text = f"Downloading {benchmark.title}"
                if len(benchmark.files) > 1:
                    text += f", file {number} of {len(benchmark.files)}"
                on_progress(text)
                path.parent.mkdir(parents=True, exist_ok=True)
                sha256 = transfer(client, url, file, path, text, on_progress)
                if file.unpack_to:
                    text = f"Unpacking {benchmark.title}"
                    unpack(path, folder / file.unpack_to, text, on_progress)
                    path.unlink()
                receipts.append(
                    {
                        "name": file.name,
                        "url": _without_login(url),
                        "sha256": sha256,
                        "verified": bool(file.sha256),
                    }
                )
    except Unusable as why:
        check = f"Check {MIRROR_VARIABLE}" if mirror else "Try again"
        raise CalibError(
            f"Cannot download {benchmark.title} from {_without_login(url)}: {why}",
            f"{check}, or download it yourself and give the path (see {benchmark.homepage}).",
        ) from None
    about = {key: getattr(benchmark, key) for key in ("title", "version", "licence", "credit")}
    (folder / RECEIPT).write_text(json.dumps({**about, "files": receipts}, indent=2) + "\n")


def _mirror() -> str:
    mirror = os.environ.get(MIRROR_VARIABLE, "").strip().rstrip("/")
    if mirror and not _is_web_folder(mirror):
        raise InputError(
            f"{MIRROR_VARIABLE} is not the address of a folder on a web server",
            "Write it as http://HOST:PORT/FOLDER, or unset it.",
        )
    return mirror


def _is_web_folder(address: str) -> bool:
    import httpx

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
