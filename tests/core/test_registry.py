import pytest
from support.plugins import install

from calibtui._core.errors import CalibError, InputError
from calibtui._core.registry import Registry


@pytest.fixture
def formats(tmp_path, monkeypatch):
    entries = {"mine": "good:FORMAT", "gsm8k": "good:FORMAT", "bad": "broken:FORMAT"}
    modules = {"good": "FORMAT = 'theirs'", "broken": "import absent_library"}
    install(tmp_path, "extra-formats", {"test.formats": entries}, modules)
    monkeypatch.syspath_prepend(tmp_path)
    return Registry("format", "calibtui._tasks.formats", "FORMAT", "test.formats")


def test_an_installed_one_comes_after_ours_and_cannot_replace_one(formats):
    assert formats.get("mine") == "theirs"
    assert formats.get("gsm8k") != "theirs"
    assert list(formats.all())[-1] == "mine" and "mmlu-pro" in formats.all()
    assert formats.find("base") is None


def test_an_unknown_name_gets_the_nearest(formats):
    with pytest.raises(InputError, match=r"no format called 'mines'\. Did you mean mine\?"):
        formats.get("mines")


def test_a_broken_one_names_its_package_and_leaves_the_rest_working(formats):
    with pytest.raises(CalibError, match=r"absent_library.*uninstall extra-formats"):
        formats.get("bad")
    assert "bad" not in formats.all() and len(formats.failures()) == 1
