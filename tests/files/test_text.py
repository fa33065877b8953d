from pathlib import Path

import pytest

from calibtui._core.errors import InputError
from calibtui._files.sheet import HeaderSpec
from calibtui._files.table import read_table
from calibtui._files.text import read_text

ANY_HEADER = HeaderSpec("rows", lambda cells: 0, lambda cells: False, "")
# Judged by how natural they look, several of these are Windows-1252 or UTF-16.
SHORT_KEYS = ["€5", "√2×√2", "½+¼", "\u200bé\xa0x", "ÅÄÖ", "π", "東京"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_is_never_taken_for_another_encoding(encoding):
    for key in SHORT_KEYS:
        Path("t").write_text(f"q,a\nQ,{key}\n", encoding=encoding)
        table = read_table(Path("t"), ANY_HEADER)
        assert (table.rows, table.notes) == ([["Q", key]], ())


@pytest.mark.parametrize("key", ["€5", "½+¼", "“é”"])
def test_windows_1252_is_read_with_a_note_in_a_table_and_refused_elsewhere(key):
    Path("t").write_text(f"q,a\nQ,{key}\n", encoding="cp1252")
    table = read_table(Path("t"), ANY_HEADER)
    assert table.rows == [["Q", key]]
    assert "Windows-1252" in table.notes[0]
    with pytest.raises(InputError, match="not UTF-8"):
        read_text(Path("t"))


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbf", b"\xff\xfe"])
def test_an_empty_file_is_empty_text(data):
    Path("t").write_bytes(data)
    assert read_text(Path("t")) == ""


def test_a_coding_line_in_the_text_changes_nothing():
    text = "# coding: cp1252\né"
    Path("t").write_text(text, encoding="utf-8")
    assert read_table(Path("t"), ANY_HEADER).rows == [["é"]]
