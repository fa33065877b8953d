"""Check a whole task set, as in: grading.py HumanEval.jsonl.gz"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from calibtui._core.machine import usable_cores


def seconds_for(command: list[str], folder: str) -> tuple[float, str]:
    variables = {**os.environ, "CALIBTUI_CACHE": folder, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    began = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, check=True)
    return time.perf_counter() - began, done.stdout.decode()


def main(source: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_one.py").write_text("def test_one(): pass\n")
        cold = min(seconds_for([sys.executable, "-m", "pytest"], folder)[0] for _ in range(5))
        check = ["-m", "calibtui", "tasks", "check", str(Path(source).resolve()), "--json"]
        seconds, output = seconds_for([sys.executable, *check], folder)
    report = json.loads(output)
    one_by_one = cold * 2 * report["total"] / usable_cores()
    print(f"{report['valid']} of {report['total']} valid, in {seconds:.1f} s")
    print(f"That is {seconds / one_by_one:.2f} of the time of a cold pytest for each, on all cores")


if __name__ == "__main__":
    main(sys.argv[1])
