from pathlib import Path
from typing import Annotated, Literal

import pytest
from msgspec import Meta, Struct

from calibtui._core.errors import InputError
from calibtui._files.fields import Label, Labels, Verbatim
from calibtui._files.toml import read_toml

TEXT = """\
note = "a # b = [" # c = {
models = [
    "one",  # "two"
    { model = "two", limits = [1, {deep = 2}] },
    "three",
]
"a.b".c = 1979-05-27 07:32:00
[[task]]
[task.inner]
x = []
[[ task ]]
y = {}
[task.inner]
x = 2
"""


def read(text):
    Path("f.toml").write_text(text)
    return read_toml(Path("f.toml"))


@pytest.mark.parametrize(
    ("keys", "line"),
    [
        (("note",), 1),
        (("models",), 2),
        (("models", "two"), 4),
        (("models", 1, "limits", 1, "deep"), 4),
        (("models", "three"), 5),
        (("models", "four"), 2),
        (("a.b", "c"), 7),
        (("task", 0, "inner", "x"), 10),
        (("task", 1, "absent"), 11),
        (("task", 1, "inner", "x"), 14),
    ],
)
def test_each_value_is_placed_on_its_line(keys, line):
    assert read(TEXT).where(*keys) == f"f.toml, line {line}"


def test_an_inherited_key_is_blamed_where_it_was_written():
    top = read("size = 'big'\n[[task]]\nid = 1")
    task = top.tables("task")[0].inheriting(top, ["size"])
    with pytest.raises(InputError, match="line 1: 'size' cannot be 'big'"):
        task.get("size", int, 0)


class Keys(Struct):
    name: Label = ""
    only: Labels = ()
    code: Verbatim = ""
    speed: Literal["slow", "fast"] = "slow"
    share: Annotated[float, Meta(gt=0, le=1)] = 1.0


def test_values_are_read_as_people_write_them():
    table = read("name = 7\nonly = ' a '\ncode = ' x '\nspeed = 'Fast'\nshare = 1")
    assert table.convert(Keys, "a test") == Keys("7", ("a",), " x ", "fast", 1.0)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Share = 1", "'Share' is not a key of a test. Did you mean share?"),
        ("speed = 'fats'", 'Did you mean fast? Give "fast" or "slow".'),
        ("share = nan", "Give a number above 0 and up to 1, without quotes."),
        ("name = true", "'name' cannot be True. Give text"),
        ("only = [[1]]", "Give a list of text"),
    ],
)
def test_a_bad_value_gets_its_line_and_remedy(text, words):
    with pytest.raises(InputError) as caught:
        read(f"\n{text}").convert(Keys, "a test")
    assert str(caught.value).startswith("f.toml, line 2: ") and words in str(caught.value)
