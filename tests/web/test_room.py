"""A room's votes. They are scripted, so none of it is human data."""

import asyncio

import pytest
from support.browser import browsers

from calibtui._core.errors import InputError
from calibtui._experiments import room as rooms
from calibtui._experiments.room import Room
from calibtui._web.room import serving_room


async def test_phones_vote_once_each_and_learn_nothing_before_the_reveal():
    room = Room()
    async with serving_room(room, "127.0.0.1", 0) as address, browsers() as new:
        assert (await new(address[:-1]).load()).status == 404
        one, two = await new(address).load(), new(address)
        news = asyncio.create_task(new(f"{address}/news?stage=waiting").load())
        room.follow("a", "Will it pass?", "<b>task</b>")
        assert (await news).html == room.stage
        await (await one.load()).send(text=10)
        assert "Your 20% is in" in (await one.send(text=20)).text and "<b>task</b>" in one.text
        assert "0 to 100" in (await (await two.load()).send(text=200)).text
        late = (await two.send(text=62)).copy()
        assert room.current.mean == pytest.approx(0.41) and "20%" not in two.text
        room.reveal(False, 0.9)
        assert "had closed" in (await late.send(text=0)).text
        shown = (await one.load()).text
        assert "You said20% The room said41% The solver said90%" in shown and "62" not in shown
        assert "score is 0.04 and the solver's 0.81" in shown


def test_only_rounds_that_both_sides_forecast_and_that_were_tried_are_scored():
    room = Room()
    rounds = [((0, 0, 0, 1, 1), True, 0.5), ((1, 0, 0, 0, 0), False, 0.9)]
    rounds += [((1, 0, 0, 0, 0), None, 0.9), ((1, 0, 0, 0, 0), True, None), ((0,) * 5, True, 0.1)]
    for number, (hands, passed, model) in enumerate(rounds):
        room.follow(str(number), "?", "")
        room.count_hands(room.current.id, hands)
        room.reveal(passed, model)
    assert room.score() == pytest.approx((2, (0.04 + 0.01) / 2, (0.25 + 0.81) / 2))
    room.follow("0", "?", "")
    assert room.current.state == "revealed"
    room.follow("over already", "?", "", closed=True)
    assert room.current is None


def test_a_full_room_takes_no_new_voter(monkeypatch):
    monkeypatch.setattr(rooms, "MOST_VOTERS", 1)
    room = Room()
    room.follow("a", "?", "")
    for said in (0.2, 0.4):
        room.vote("one", room.current.id, said)
    with pytest.raises(InputError, match="full"):
        room.vote("two", room.current.id, 1)
    assert room.current.probabilities == [0.4]
