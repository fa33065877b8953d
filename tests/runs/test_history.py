import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from support.episodes import QUESTION, RIGHT, WRONG

from calibtui._store.connection import connect
from calibtui._store.history import Note, list_episodes, set_note


@pytest.fixture
async def tasks_found(bench):
    runs = {
        "sure-wrong": ("compat/gpt-4.1", f"A hashmap will do.\n{WRONG}", "90%"),
        "doubtful-right": ("compat/haiku", f"Café maths.\n{RIGHT}", "5%"),
        "doubtful-wrong": ("compat/haiku", WRONG, "20%"),
        "sure-right": ("compat/gpt-4.1", RIGHT, "99%"),
    }
    for task, (model, answer, stated) in runs.items():
        live = await bench.run(replace(QUESTION, id=task), ["50%", answer, stated], model=model)
    await bench.store.write(set_note, live.episode.id, Note("Worth a slide", ("talk",)))

    async def found(search="", order="newest"):
        listings = await bench.store.read(list_episodes, search, order)
        return " ".join(listing.task for listing in listings)

    found.last_id = live.episode.id
    return found


async def test_search_by_each_field(tasks_found):
    expected = {
        "participant:haiku": "doubtful-wrong doubtful-right",
        "model:gpt-4.1 outcome:fail": "sure-wrong",
        "task:sure-r": "sure-right",
        "toy/doubtful pass": "doubtful-right",
        "hashm": "sure-wrong",
        "text:cafe": "doubtful-right",
        "tag:talk": "sure-right",
        "#talk": "sure-right",
        'note:"a slide"': "sure-right",
        "note:hashmap": "",
        tasks_found.last_id[:8]: "sure-right",
    }
    assert {search: await tasks_found(search) for search in expected} == expected


async def test_surprise_puts_confident_failures_first(tasks_found):
    everything = "sure-wrong doubtful-right doubtful-wrong sure-right"
    assert await tasks_found(order="surprise") == everything
    assert await tasks_found("haiku", "surprise") == "doubtful-right doubtful-wrong"


EMPTY = connect(None, 1)


@given(st.text(st.sampled_from(list('ab:"*()-^+{}# ')) | st.characters()) | st.just("NOT OR tag:"))
def test_no_search_is_a_syntax_error(typed):
    assert list_episodes(EMPTY, typed) == []
