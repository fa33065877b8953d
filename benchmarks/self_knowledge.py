"""How often the shared-difficulty view claims self-knowledge in simulated populations."""

import argparse
import sys
from pathlib import Path

from calibtui._analysis.panel import Options
from calibtui._analysis.views.shared.self_knowledge import VERDICT

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.populations import KINDS, crossed_frame, population


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--participants", type=int, default=8)
    parser.add_argument("--tasks", type=int, default=400)
    parser.add_argument("--seeds", type=int, default=30, help="for each kind of population")
    parser.add_argument("--private", type=float, nargs="+", default=[0, 0.1, 0.3])
    asked = parser.parse_args()
    size = {"people": asked.participants, "items": asked.tasks}
    for private in asked.private:
        claims, covered, values = dict.fromkeys(KINDS, 0), 0, []
        for seed in range(asked.seeds * len(KINDS)):
            kind = KINDS[seed % len(KINDS)]
            frame = crossed_frame(*population(seed, private=private, kind=kind, **size))
            if found := VERDICT.answer(frame, Options()).values:
                claims[kind] += found["verdict"] in ("private", "some")
                covered += found["interval"][0] <= 0 <= found["interval"][1]
                values.append(found["private"])
        print(
            f"private {private}: claimed in {sum(claims.values())} of {len(values)}; mean signal "
            f"{sum(values) / max(len(values), 1):.3f}; the interval held 0 in {covered}\n  {claims}"
        )


if __name__ == "__main__":
    main()
