"""A benchmark of three sums, served from loopback in place of a real one."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from calibtui._tasks.benchmarks import BENCHMARKS, RemoteFile

_ROWS = "\n".join(
    json.dumps({"question": f"What is {n} and {n}?", "answer": f"Add.\n#### {2 * n}"})
    for n in (1, 2, 3)
).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(200)
        self.send_header("Content-Length", str(len(_ROWS)))
        self.end_headers()
        self.wfile.write(_ROWS)

    def log_message(self, *_):
        pass


@contextmanager
def mirrored_gsm8k(monkeypatch):
    """Yields the paths that were asked for."""
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.asked = []
        address = f"http://127.0.0.1:{server.server_port}"
        file = RemoteFile("test.jsonl", f"{address}/test.jsonl", hashlib.sha256(_ROWS).hexdigest())
        monkeypatch.setitem(BENCHMARKS, "gsm8k", BENCHMARKS["gsm8k"]._replace(files=(file,)))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.asked
        finally:
            server.shutdown()
