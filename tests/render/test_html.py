import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest
from support.figures import HOSTILE, PASSED, SAID
from support.frames import frame_of

from calibtui import __version__
from calibtui._analysis.figure import Blank, Plot, Series
from calibtui._analysis.panel import Answer, Options, Panel, Row, Table, View
from calibtui._analysis.selection import Selection
from calibtui._render import report

SHOWN = "[/b] $\\x$ <script>&␛]0;X␇␀ 漢字"
FRAME = frame_of(
    [0.9, 0.2, None, 0.8, 0.6, 0.7],
    [True, False, True, "error", True, True],
    participant=[HOSTILE] * 5 + ["sim/a"],
    phase=["pre"] * 4 + ["post"] * 2,
    domain=["law"] * 5 + ["maths"],
)


def counting(frame, options):
    rows = frame.scored
    if not len(rows):
        return Answer(Blank("No forecasts."), Table(), "Nothing.")
    figure = Plot(SAID, PASSED, [Series(HOSTILE, rows.probability, rows.passed)])
    return Answer(figure, Table([HOSTILE], [Row([HOSTILE])]), f"Saw {len(rows)}.", [HOSTILE])


def refusing(frame, options):
    return Answer(Blank(f"It needs {HOSTILE}"), Table(), "Nothing.")


@pytest.fixture(autouse=True)
def views(monkeypatch):
    found = (
        View("one", "First?", [Panel("count", HOSTILE, f"By {HOSTILE}", counting)]),
        View("two", "Second?", [Panel("none", "Refused", "Unused", refusing)]),
    )
    monkeypatch.setattr(report, "VIEWS", found)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.words = [], [], []
        self.source = path.read_text(encoding="utf-8")
        self.feed(self.source)
        self.text = " ".join(" ".join(self.words).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.words.append(data)


def test_the_report_is_whole_offline_and_escaped(tmp_path):
    steps = []
    path = tmp_path / "r.html"
    report.write_report(
        FRAME, Selection(), Options(), path, lambda *step: steps.append(step), whole=True
    )
    page = Page(path)

    assert [step[1:] for step in steps] == [(0, 4), (1, 4), (2, 4), (3, 4)]
    assert page.tags.count("svg") == 2  # PRE and POST
    assert not {"script", "img", "image", "iframe"} & set(page.tags)
    assert not re.search(r"https?:|@import|url\([^#]", page.source)
    ids = [value for name, value in page.attributes if name == "id"]
    assert len(ids) == len(set(ids))
    links = {value for name, value in page.attributes if name in ("href", "src")}
    assert links - {"data:,"} <= {f"#{one}" for one in ids}
    for wanted in (
        "4 scored forecasts by 2 participants",
        f"{SHOWN} live PRE 2 2 2 50% 1 1",
        "sim/a simulated POST 1 1 1 100% 0 0",
        f"Method. By {SHOWN}",
        f"Refused (PRE, POST) It needs {SHOWN}",
        f"calibtui {__version__}",
    ):
        assert wanted in page.text


def test_the_report_keeps_to_its_selection_and_says_what_that_was(tmp_path):
    selection = Selection({"domain": ["law"]}, "post")
    report.write_report(FRAME, selection, Options(), tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert page.tags.count("svg") == 1
    assert "Only domain law." in page.text
    assert "POST Saw 1." in page.text
    assert "sim/a" not in page.text


def test_the_report_does_not_say_that_every_interval_is_over_seeds():
    report.write_report(frame_of([], []), Selection(), Options(resample="seeds"), Path("r.html"))
    assert "and over tasks everywhere else" in Page(Path("r.html")).text


def test_a_report_of_nothing_says_why(tmp_path):
    report.write_report(frame_of([], []), Selection(), Options(), tmp_path / "r.html", whole=True)
    assert "No forecasts." in Page(tmp_path / "r.html").text


def test_stopping_leaves_the_earlier_report(tmp_path):
    def stop(*_):
        raise KeyboardInterrupt

    (path := tmp_path / "r.html").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        report.write_report(FRAME, Selection(), Options(), path, stop)
    assert [one.read_text() for one in tmp_path.iterdir()] == ["old"]


def test_conditions_are_kept_apart_on_request_and_otherwise_said_to_be_pooled(monkeypatch):
    panels = [Panel("a", "A", "", counting, conditions="pooled"), Panel("b", "B", "", counting)]
    monkeypatch.setattr(report, "VIEWS", [View("one", "First?", panels)])
    monkeypatch.setattr(report, "inline_svg", lambda *_: "")
    conditions = ["default", "default", "humility"]
    frame, path = frame_of([0.9, 0.2, 0.6], [True] * 3, condition=conditions), Path("r.html")
    report.write_report(
        frame, Selection(), Options(by=("participant", "condition")), path, whole=True
    )
    text = Page(path).text
    assert "default Saw 2." in text and "humility Saw 1." in text and "are pooled" not in text
    report.write_report(frame, Selection(), Options(), path, whole=True)
    assert "Conditions are pooled." in Page(path).text


def test_a_report_leads_with_a_studys_figures_and_keeps_to_a_dozen(monkeypatch):
    panels = [Panel("none", "Refused", "", refusing), *[Panel("a", "A", "", counting)] * 2]
    monkeypatch.setattr(
        report, "VIEWS", [View(f"v{n}", f"Question {n}?", panels) for n in range(20)]
    )
    monkeypatch.setattr(report, "inline_svg", lambda *_: "<svg></svg>")
    own = [replace(counting(FRAME, Options()), title="The study's own")]
    report.write_report(FRAME, Selection(), Options(), Path("r.html"), own=own)
    page = Page(Path("r.html"))
    assert page.tags.count("svg") == 12 and "Refused" not in page.text and "--all" in page.text
    assert page.text.index("The study's own") < page.text.index("Question 0?")
