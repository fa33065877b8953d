"""Made-up figures of every kind, for the tests of drawing."""

import random

from calibtui._analysis.figure import Axis, Blank, Matrix, Plot, Series

HOSTILE = "[/b] $\\x$ <script>&\x1b]0;X\x07\x00\n漢字"
SAID, PASSED = Axis("stated", (0, 1), percent=True), Axis("passed", (0, 1), percent=True)


def matrix(count):
    rng = random.Random(count)
    loadings = sorted((rng.uniform(-0.5, 1) for _ in range(count)), reverse=True)
    values = [[a * b for b in loadings] for a in loadings]
    if count > 2:
        values[0][2] = values[2][0] = None
    return Matrix([f"maker/model-{index}" for index in range(count)], values)


def gallery():
    rng = random.Random(0)
    xs = [0.15, 0.35, 0.55, 0.75, 0.95]
    grid = [index / 50 for index in range(51)]

    def around(values):
        return [(max(0, value - 0.12), min(1, value + 0.12)) for value in values]

    def measured(name, x, y, kind):
        return Series(name, x, y, kind, around(y))

    def slope(tone, drift):
        start = rng.uniform(0.4, 0.9)
        ys = [min(1, max(0, start + drift * step + rng.gauss(0, 0.04))) for step in range(3)]
        return Series(tone, range(3), ys, "line", tone=tone)

    models = [f"maker/model-{size}b" for size in (1, 7, 13, 70, 405)]
    return {
        "reliability": Plot(
            SAID,
            PASSED,
            [
                measured("alpha", xs, [x**2 for x in xs], "line and points"),
                measured("beta (simulated)", [x - 0.04 for x in xs], xs, "line and points"),
                Series("share", xs, [0.02, 0.05, 0.1, 0.2, 0.3], "bars", tone="reference"),
            ],
            diagonal=True,
        ),
        "curves": Plot(
            SAID,
            PASSED,
            [Series(f"root {k}", grid, [x ** (1 / k) for x in grid], "line") for k in (2, 4, 8)]
            + [Series("half", xs, [x / 2 for x in xs], "line")],
            diagonal=True,
            marks=[(0.6, "accept")],
        ),
        "bars": Plot(
            Axis("", categories=models),
            PASSED,
            [
                measured(name, range(5), [low + 0.08 * i for i in range(5)], "bars")
                for name, low in (("accuracy", 0.2), ("PRE", 0.55), ("MID", 0.45))
            ],
        ),
        "signed": Plot(
            Axis("factor"),
            Axis("change"),
            [Series("", [1, 2, 3, 4], [0.3, -0.12, 0.05, 0], "bars")],
            levels=[0],
        ),
        "slopes": Plot(
            Axis("phase", categories=["PRE", "MID", "POST"]),
            SAID,
            [slope("pass", 0.08) for _ in range(25)] + [slope("fail", -0.15) for _ in range(8)],
        ),
        "labelled": Plot(
            Axis("accuracy", percent=True),
            Axis("AUROC"),
            [Series("", xs, [0.52, 0.61, 0.58, 0.7, 0.66], labels=models)],
            levels=[0.5],
        ),
        "cloud": Plot(
            SAID,
            Axis("tokens"),
            [
                Series(
                    "",
                    cloud := [rng.betavariate(4, 2) for _ in range(3000)],
                    [x * 9000 + rng.gauss(0, 900) for x in cloud],
                )
            ],
        ),
        "hostile": Plot(
            Axis(HOSTILE, categories=[HOSTILE, "b"]),
            Axis(HOSTILE),
            [Series(HOSTILE, [0, 1], [0, 1], labels=[HOSTILE, HOSTILE])],
            marks=[(0.5, HOSTILE)],
        ),
        "small matrix": matrix(5),
        "large matrix": matrix(33),
        "blank": Blank("Every episode passed, so there is nothing to rank. Try harder tasks."),
    }
