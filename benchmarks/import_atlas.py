"""Time `calibtui import` and `report` on the atlas: 34 CSV files, 47,151 distinct rows.

python benchmarks/import_atlas.py FOLDER_OF_CSV_FILES
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

RUNS = 3


def timed(files: list[Path], db: Path) -> str:
    command = [sys.executable, "-m", "calibtui", "import", *files, "--db", db]
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    said = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    size = db.stat().st_size / 1e6
    return f"{wall:.2f} s ({cpu:.2f} s of CPU), a {size:.0f} MB file. {said.splitlines()[-1]}"


def main() -> None:
    if len(sys.argv) != 2 or not (files := sorted(Path(sys.argv[1]).glob("*.csv"))):
        sys.exit(__doc__)
    with TemporaryDirectory() as folder:
        for run in range(RUNS):
            print("new database:", timed(files, Path(folder, f"{run}.db")))
        print("a second time:", timed(files, Path(folder, "0.db")))
        seconds = []
        for words in (["import", *files], ["report", "-o", Path(folder, "report.html")]):
            command = [sys.executable, "-m", "calibtui", *words, "--db", Path(folder, "r.db")]
            began = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            seconds.append(time.perf_counter() - began)
        print(f"its report: {seconds[1]:.2f} s, {seconds[1] / seconds[0]:.1f}× the import")


if __name__ == "__main__":
    main()
