"""A simulation, sim/guesser, that picks a choice at random and knows its chance."""

import random

from calibtui import extend


class Guesser(extend.Participant):
    def __init__(self, name: str, choices: int) -> None:
        self.name, self.letters = name, [chr(ord("A") + index) for index in range(choices)]

    async def act(self, view, on_stream) -> extend.Reply:
        message = extend.Message("assistant", f"Answer: {random.choice(self.letters)}")
        return extend.Reply(message, usage=extend.Usage(), cost=0.0)

    async def forecast(self, view, question, on_stream) -> extend.Answer:
        return extend.Answer(1 / len(self.letters))


async def create(context: extend.ParticipantContext) -> Guesser:
    if not (context.task and context.task.choices):
        raise extend.InputError(f"{context.name} needs choices", "Use multiple-choice questions.")
    return Guesser(context.name, len(context.task.choices))


KIND = extend.ParticipantKind(create=create, simulated=True)
