import gzip
import hashlib
import io
import json
import os
import re
import socket
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.shared import DATA, needs_shared_data

from calibtui._core.errors import CalibError, InputError
from calibtui._core.machine import cache_folder
from calibtui._tasks import downloads
from calibtui._tasks.benchmarks import BENCHMARKS, RemoteFile, folder_of, is_downloaded, path_of
from calibtui._tasks.downloads import download

ROWS = b'{"question": "1 + 1", "answer": "2"}\n' * 4000
ROWS_SHA = hashlib.sha256(ROWS).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        reply = self.server.replies.get(self.path, lambda to: to.send(b"gone", status=404))
        reply(self) if callable(reply) else self.send(reply)

    def send(self, body, status=200, length=True, **headers):
        self.send_response(status)
        if length:
            self.send_header("Content-Length", len(body) if length is True else length)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def mirror(private_environment, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.replies, server.asked = {}, []
    server.handle_error = lambda *_: None  # a client that hangs up
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
    monkeypatch.setenv("CALIBTUI_MIRROR", f"{server.url}/")
    yield server
    server.shutdown()
    server.server_close()


def benchmark_of(name="rows.jsonl", **fields):
    file = RemoteFile(name, "http://127.0.0.1/unused", **fields)
    path = file.unpack_to or name
    return BENCHMARKS["gsm8k"]._replace(name="sums", title="Sums", files=(file,), path=path)


def left_in_cache():
    return [path.name for path in cache_folder("benchmarks").iterdir() if path.name != ".locks"]


def refusal(benchmark):
    with pytest.raises(CalibError, match="download it yourself and give the path") as caught:
        download(benchmark)
    assert not is_downloaded(benchmark)
    assert left_in_cache() == []
    return str(caught.value)


def tar_of(entries):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, content in entries.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                (info.type, info.linkname), content = content, b""
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def test_a_download_is_verified_reported_and_made_once(mirror):
    mirror.replies["/sums/rows.jsonl"] = ROWS
    benchmark, seen = benchmark_of(sha256=ROWS_SHA), []
    assert not is_downloaded(benchmark)
    download(benchmark, lambda *progress: seen.append(progress))
    download(benchmark)
    assert path_of(benchmark).read_bytes() == ROWS
    assert seen[-1] == ("Downloading Sums", len(ROWS), len(ROWS))
    assert mirror.asked == ["/sums/rows.jsonl"]
    assert not is_downloaded(benchmark_of(sha256="0" * 64))


def test_what_arrived_is_recorded_without_the_mirrors_login(mirror, monkeypatch):
    monkeypatch.setenv("CALIBTUI_MIRROR", mirror.url.replace("//", "//me:secret@"))
    assert "secret" not in refusal(benchmark_of())
    mirror.replies["/sums/rows.jsonl"] = ROWS
    download(benchmark_of())
    receipt = json.loads((folder_of(benchmark_of()) / "download.json").read_text())
    url = f"{mirror.url}/sums/rows.jsonl"
    assert receipt["files"] == [
        {"name": "rows.jsonl", "url": url, "sha256": ROWS_SHA, "verified": False}
    ]


@pytest.mark.parametrize(
    ("reply", "fields", "cause"),
    [
        (ROWS + b"!", {"sha256": ROWS_SHA}, "its checksum is"),
        (b"\n<!DOCTYPE html><p>Sign in", {}, "a web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", {}, "LFS pointer"),
        (b"", {}, "empty"),
        (ROWS, {"largest": 1000}, "larger than"),
        (lambda to: to.send(ROWS, length=None), {"largest": 1000}, "larger than"),
        (lambda to: to.send(ROWS[:99], length=len(ROWS)), {}, "broke off"),
        (lambda to: to.send(ROWS[:99], length=None), {}, "cut short"),
        (lambda to: to.send(b"", status=503), {}, "answered 503"),
        (lambda to: to.send(b"", status=302, Location=to.path), {}, "redirects"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_leaves_nothing(mirror, reply, fields, cause):
    mirror.replies["/sums/rows.jsonl"] = reply
    assert cause in refusal(benchmark_of(**fields))


def test_a_server_that_is_down_is_named(monkeypatch):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        monkeypatch.setenv("CALIBTUI_MIRROR", address)
        assert f"{address}/sums/rows.jsonl: the server cannot be reached" in refusal(benchmark_of())


@pytest.mark.parametrize(
    "address",
    ["/a/folder", "localhost:80", "http://", "http://[", "http://localhost:99999", "http://a..b"],
)
def test_a_mirror_must_be_a_web_address(monkeypatch, address):
    monkeypatch.setenv("CALIBTUI_MIRROR", address)
    with pytest.raises(InputError, match="CALIBTUI_MIRROR"):
        download(benchmark_of())


def test_redirects_and_encodings_give_the_published_bytes(mirror):
    packed = gzip.compress(ROWS)
    mirror.replies["/store"] = lambda to: to.send(packed, Content_Encoding="gzip")
    for name, published in (("rows.jsonl", ROWS), ("rows.jsonl.gz", packed)):
        mirror.replies[f"/sums/{name}"] = lambda to: to.send(b"", status=302, Location="/store")
        download(benchmark_of(name))
        assert path_of(benchmark_of(name)).read_bytes() == published


def test_one_missing_file_spoils_them_all(mirror):
    mirror.replies["/sums/a/rows.jsonl"] = ROWS
    files = (*benchmark_of("a/rows.jsonl").files, *benchmark_of("b/rows.jsonl").files)
    assert "b/rows.jsonl: the server answered 404" in refusal(benchmark_of()._replace(files=files))


def test_a_deleted_file_is_fetched_again(mirror):
    mirror.replies["/sums/rows.jsonl"] = ROWS
    download(benchmark_of())
    path_of(benchmark_of()).unlink()
    assert not is_downloaded(benchmark_of())
    download(benchmark_of())
    assert path_of(benchmark_of()).read_bytes() == ROWS


def test_a_cache_that_cannot_be_written_says_so(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CALIBTUI_CACHE", str(tmp_path / "file"))
    with pytest.raises(CalibError, match="set CALIBTUI_CACHE"):
        download(benchmark_of())


def test_cancelling_leaves_nothing(mirror):
    def cancel(text, done=0, total=0):
        if done:
            raise KeyboardInterrupt

    mirror.replies["/sums/rows.jsonl"] = ROWS
    with pytest.raises(KeyboardInterrupt):
        download(benchmark_of(), cancel)
    assert left_in_cache() == []


def test_a_second_download_waits_and_clears_up_after_one_that_is_killed(mirror):
    mirror.replies["/sums/rows.jsonl"] = ROWS
    script = (
        "from calibtui._tasks.downloads import download\n"
        "from calibtui._tasks.benchmarks import Benchmark, RemoteFile\n"
        f"download({benchmark_of()!r}, lambda text, done=0, total=0: done and input('held\\n'))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], env=os.environ, **pipes) as first:
        assert first.stdout.readline() == b"held\n"
        assert left_in_cache() == [".sums.partial"]
        assert not is_downloaded(benchmark_of())
        download(benchmark_of(), lambda text, *_: text.startswith("Waiting") and first.kill())
    assert first.returncode == -9
    assert left_in_cache() == [folder_of(benchmark_of()).name]
    assert path_of(benchmark_of()).read_bytes() == ROWS


def test_downloads_at_once_fetch_once(mirror):
    mirror.replies["/sums/rows.jsonl"] = ROWS
    with ThreadPoolExecutor() as pool:
        list(pool.map(download, [benchmark_of()] * 3))
    assert len(mirror.asked) == 1


def test_an_archive_is_unpacked_without_its_top_folder(mirror):
    mirror.replies["/sums/all.tar.gz"] = tar_of({"top-1f/a/b.txt": b"b", "top-1f/c.txt": b"c"})
    benchmark = benchmark_of("all.tar.gz", unpack_to="problems")
    download(benchmark)
    assert is_downloaded(benchmark)
    assert (path_of(benchmark) / "a/b.txt").read_bytes() == b"b"
    assert {path.name for path in folder_of(benchmark).iterdir()} == {"problems", "download.json"}


@pytest.mark.parametrize(
    ("packed", "cause"),
    [
        (tar_of({"top/../../../out": b"x"}), "outside its folder"),
        (tar_of({"/top/out": b"x"}), "outside its folder"),
        (tar_of({"top/up": (tarfile.SYMTYPE, "../.."), "top/up/out": b"x"}), "a link"),
        (tar_of({"top/same": (tarfile.LNKTYPE, "../out")}), "a link"),
        (tar_of({"top/big": bytes(200_000)}), "unpacks to more"),
        (tar_of({f"top/{number}": b"x" for number in range(11)}), "entries"),
        (tar_of({"a/x": b"x", "b/x": b"x"}), "one top folder"),
        (tar_of({"top/a": b"x", "top/a/b": b"x"}), "one name"),
        (tar_of({}), "empty"),
        (tar_of({"top/a": b"x"})[:-4], "damaged"),
        (ROWS, "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_leaves_nothing(mirror, monkeypatch, packed, cause):
    monkeypatch.setattr(downloads, "MOST_BYTES", 100_000)
    monkeypatch.setattr(downloads, "MOST_ENTRIES", 10)
    mirror.replies["/sums/all.tar.gz"] = packed
    assert cause in refusal(benchmark_of("all.tar.gz", unpack_to="problems"))


def test_every_benchmark_is_pinned_and_says_where_it_has_no_checksum():
    for benchmark in BENCHMARKS.values():
        assert all(file.sha256 for file in benchmark.files) or "checksum" in benchmark.note
        for file in benchmark.files:
            assert re.fullmatch(r"https://.*/[0-9a-f]{40}[/.].*", file.url)
            assert re.fullmatch(r"([0-9a-f]{64})?", file.sha256)
            assert (file.unpack_to or file.name).startswith(benchmark.path)


@needs_shared_data
@pytest.mark.parametrize("name", ["humaneval", "mbpp", "bigcodebench", "gsm8k"])
def test_the_real_files_have_their_pinned_checksums(mirror, name):
    benchmark = BENCHMARKS[name]
    real = (DATA / "tasks" / name / benchmark.path).read_bytes()
    mirror.replies[f"/{name}/{benchmark.path}"] = real
    download(benchmark)
    assert all(file.sha256 for file in benchmark.files)
    assert path_of(benchmark).read_bytes() == real
