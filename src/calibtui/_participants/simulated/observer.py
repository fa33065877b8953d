"""A simulated onlooker. It cannot read a transcript, so it is the baseline that ignores one."""

import random

from calibtui._core.events import Exchange
from calibtui._core.messages import Message, Reply, Usage
from calibtui._core.visibility import View
from calibtui._participants.base import Answer, OnAnswer, Question
from calibtui._participants.simulated.traits import traits_of


class SimulatedObserver:
    def __init__(self, name: str) -> None:
        self.name = name
        self._traits = traits_of(name)

    async def forecast(self, view: View, question: Question, on_stream: OnAnswer) -> Answer:
        stated = self._traits.stated(self._traits.skill, random.Random())
        text = f"Confidence: {stated}%\nSimulated, from my set skill, without reading the attempt."
        reply = Reply(Message("assistant", text), usage=Usage(), cost=0.0, reasoning_off=True)
        return Answer(stated / 100, (Exchange(question.text, reply),))
