import re
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.figures import PASSED, SAID, gallery

from calibtui._analysis.figure import Plot, Series
from calibtui._analysis.panel import Answer, Row, Table
from calibtui._core.errors import CalibError, InputError
from calibtui._render.pictures import inline_svg, matplotlib_figure, save_figure

GALLERY = gallery()
TINY = Plot(SAID, PASSED, [Series("_first\uffff", [0.5], [0.5])])


def texts_of(svg):
    return [one.text for one in ElementTree.fromstring(svg).iter() if one.tag.endswith("text")]


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("reliability", "beta (simulated)"),
        ("curves", "accept"),
        ("bars", "model-405b"),
        ("slopes", "POST"),
        ("labelled", "model-13b"),
        ("cloud", "10,000"),
        ("hostile", "[/b] $\\x$ <script>&␛]0;X␇␀ 漢字"),
        ("small matrix", ".63"),
        ("large matrix", "– negative    × undefined"),
    ],
)
def test_a_figure_is_real_svg_whose_references_all_resolve(name, wanted):
    svg = inline_svg(GALLERY[name], "one", 'a "figure"')
    assert wanted in texts_of(svg)
    ids = set(re.findall(r' id="([^"]+)"', svg))
    assert ids == set(re.findall(r'(?:href="|url\()#([\w-]+)', svg))
    assert all(one.startswith("one-") for one in ids)
    assert not re.search("<image|<script|<style|http", svg)


def test_a_saved_picture_carries_its_labels_and_notes(tmp_path):
    table = Table(["who"], [Row(["sim/a · simulated"])])
    notes = ["POST forecasts (imported).", "The null (forked) is not an origin."]
    save_figure(Answer(TINY, table, "It is sure.", notes), "Title", tmp_path / "a.SVG")
    texts = texts_of((tmp_path / "a.SVG").read_bytes())
    assert {"Title (imported, simulated)", "It is sure.", "_first", *notes} <= set(texts)


def test_threads_draw_the_same_file_and_leave_matplotlib_as_it_was(tmp_path):
    import matplotlib

    def save(name):
        save_figure(Answer(TINY, Table(), "Words."), "Title", tmp_path / name)
        return (tmp_path / name).read_bytes()

    with matplotlib.rc_context({"text.usetex": True}), ThreadPoolExecutor(3) as pool:
        before = dict(matplotlib.rcParams.copy())
        first, second, png = pool.map(save, ["a.svg", "b.svg", "c.png"])
        assert dict(matplotlib.rcParams.copy()) == before
    assert first == second
    assert png.startswith(b"\x89PNG")


def test_without_matplotlib_one_line_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(CalibError, match=r"pip install .*matplotlib"):
        save_figure(Answer(TINY, Table(), ""), "Title", tmp_path / "a.png")


def test_no_database_is_overwritten_whatever_its_name(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.svg")) as db:
        db.execute("create table kept (x)")
    with pytest.raises(InputError, match="is a database"):
        save_figure(Answer(TINY, Table(), ""), "Title", tmp_path / "a.svg")


def test_a_failed_write_keeps_the_old_file_and_leaves_no_draft(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "a.svg").write_text("old")
    monkeypatch.setattr(Path, "replace", full)
    with pytest.raises(CalibError, match="No space left"):
        save_figure(Answer(GALLERY["blank"], Table(), ""), "Title", path)
    assert [one.read_text() for one in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["curves", "small matrix"])
def test_a_matplotlib_figure_holds_all_its_parts_when_saved_plainly(name, tmp_path):
    sheet = matplotlib_figure(Answer(GALLERY[name], Table(), "Words.", title="Title"))
    assert [text.get_text() for text in sheet.texts] == ["Title", "Words."]
    drawn = sheet.get_tightbbox()
    assert sheet.bbox_inches.contains(*drawn.min) and sheet.bbox_inches.contains(*drawn.max)
    assert not matplotlib_figure(Answer(GALLERY[name], Table(), "Words."), "T", bare=True).texts
