import difflib

from hypothesis import given, settings
from hypothesis import strategies as st

from calibtui._render.palette import DARK
from calibtui._tui.widgets.prose import diff_lines, prose_lines

MARKED = [
    *["```py", "@@ -1 +1 @@", "--- a/x.py", "+++ b/x.py"],
    *["| a | 漢漢漢 bb cc dd ee ff gg |\n|--|--|", "| | x |", "  10. one two three four"],
]


def shown(lines):
    return [line.plain.rstrip() for line in lines]


def test_prose_keeps_every_character():
    text = "__init__ a*b*c <think> list[int] \\n"
    assert shown(prose_lines(text, 80, DARK)) == [text]


def test_an_open_fence_is_still_code():
    assert shown(prose_lines("So:\n```python\nx = 1", 80, DARK)) == ["So:", " x = 1"]


def test_a_diff_numbers_the_new_lines_and_survives_lines_that_look_like_headers():
    before, after = ["a\n", "-- b\n", "c\n"], ["a\n", "++ b\n", "c\n"]
    diff = "".join(difflib.unified_diff(before, after, "a/f.txt", "b/f.txt"))
    assert shown(diff_lines(diff, 40, DARK)) == [
        "f.txt",
        "  1  a",
        "   - -- b",
        "  2+ ++ b",
        "  3  c",
    ]


@settings(max_examples=150, deadline=None)
@given(
    st.lists(st.text() | st.sampled_from(MARKED)),
    st.integers(12, 60),
)
def test_any_text_fits_its_width_without_control_characters(rows, width):
    for lay_out in (prose_lines, diff_lines):
        for line in lay_out("\n".join(rows), width, DARK):
            assert _cells(line) <= width
            assert not any(ord(character) < 32 for character in line.plain)


def _cells(line):
    line = line.copy()
    line.rstrip()
    return line.cell_len


def test_markdown_is_drawn_but_code_and_arithmetic_are_left_alone():
    marked = "# Title\n\n## Part\nA **bold** word\n| a | bb |\n|---|--:|\n| **ccc** | d |"
    drawn = ["Title", "", "Part", "A bold word", "a    bb", "───  ──", "ccc  d"]
    assert shown(prose_lines(marked, 80, DARK)) == drawn
    code = ["# a comment", "2**3**4 f(**a, **b) `**x**` 2 ** 3 ** 4 (a)**b**(c)", "|x| - |y|"]
    assert shown(prose_lines("\n".join(code), 80, DARK)) == code


def test_a_wide_table_and_a_long_list_item_wrap_in_their_columns():
    marked = (
        "| Option | Why |\n|---|---|\n| **A** | It is further north |\n- one two three four five"
    )
    assert shown(prose_lines(marked, 20, DARK)) == [
        "Option  Why",
        "──────  ────────────",
        "A       It is",
        "        further",
        "        north",
        "- one two three four",
        "  five",
    ]
