import pytest
from platformdirs import user_data_path

from calibtui._core.errors import InputError
from calibtui._tasks.catalog import added_sets, forget, remember


def test_a_slip_in_the_file_of_names_loses_none_of_them():
    remember("one", "/one")
    remember("two", "/two")
    forget("two")
    assert added_sets() == {"one": "/one"}
    path = user_data_path("calibtui") / "tasksets.json"
    path.write_text('{"one": "/one",}')
    with pytest.raises(InputError, match=r"tasksets\.json cannot be read.*line 1"):
        remember("three", "/three")
    assert path.read_text() == '{"one": "/one",}'
