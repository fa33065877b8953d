import pytest

from calibtui._core.errors import InputError
from calibtui._experiments.people.study import person_name


@pytest.mark.parametrize(
    "typed",
    [
        "zoé-7",
        " ZOÉ-7\n",
        "Zoe\u0301 - 7",
        "ｚｏé－７",
        "zo\u200bé\u20137",
        "Human/Zoé-7",
        "zoé-7\ufe0f",
    ],
)
def test_one_id_is_one_person_however_it_is_typed(typed):
    assert person_name(typed) == "human/zoé-7"


def test_different_ids_stay_apart_and_a_name_is_its_own_id():
    names = [person_name(typed) for typed in ("p7", "p07", "p-7", "Straße", "参加者1", "ǰ", "राम")]
    assert len(set(names)) == len(names)
    assert [person_name(name) for name in names] == names


@pytest.mark.parametrize(
    "typed",
    [
        "",
        " \u3164",
        "human/",
        "a/b",
        "=1+1",
        "-p",
        "a\x1b[2J",
        "[b]",
        "me@x.org",
        "\udc80",
        "p" * 41,
    ],
)
def test_an_unusable_id_is_refused_in_words_that_are_safe_to_show(typed):
    with pytest.raises(InputError) as refusal:
        person_name(typed)
    assert str(refusal.value).isprintable()
