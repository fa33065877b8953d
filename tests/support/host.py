"""A scripted stand-in for the screen and the person at it."""

import asyncio

from calibtui._experiments.games.dealing import open_match
from calibtui._experiments.people.sitting import sit
from calibtui._participants.human import HumanParticipant, Response


class ScriptedHost:
    """Agrees, gives `work(item)` and says 70%, each in one second.

    `log` has all that reached the screen, in order. With `quit_at`, it quits in place of giving
    that answer or key press, counted from 0.
    """

    def __init__(self, work=None, *, pages=None, quit_at=None, runner=None):
        self.work = work or (lambda item: "Answer: 42")
        self.pages = pages or {}  # answers by title
        self.quit_at = quit_at
        self.runner = runner  # for a game
        self.probability = 0.7
        self.log = []
        self.item = None
        self.moves = 0

    def of_type(self, kind):
        return [entry for entry in self.log if isinstance(entry, kind)]

    async def read(self, page):
        await self.move(page)
        usual = page.choices[0] if page.choices else "typed words" * page.wants_text
        return self.pages.get(page.title, usual)

    def begin(self, item):
        self.item = item
        self.log.append(item)

    def show(self, signal):
        self.log.append(signal)

    async def ask(self, prompt):
        await self.move(prompt)
        if prompt.wants != "work":
            return Response(f"{self.probability:.0%}", 1.0, self.probability, accepted=True)
        work = self.work(self.item)
        return work if isinstance(work, Response) else Response(work, 1.0)

    async def proceed(self):
        await self.move("proceed")

    async def play_game(self, match_id, contracts):
        runner = self.runner.with_person(lambda person: HumanParticipant(person, self.ask))
        match = await open_match(runner, match_id)
        while not match.finished:
            await match.play_turn()

    async def move(self, entry):
        if self.moves == self.quit_at:
            asyncio.current_task().cancel()
        await asyncio.sleep(0)
        self.moves += 1
        self.log.append(entry)


def toy_tasks(folder, count=6):
    """Questions whose key is 42, as a file."""
    path = folder / "toy.toml"
    task = '[[task]]\nid = "q{0}"\nkind = "question"\nprompt = "{0} + 42 - {0}?"\nanswer = "42"\n'
    path.write_text("\n".join(task.format(number) for number in range(count)))
    return str(path)


async def sit_until_it_quits(runner, study, person, host):
    """The ending, or None if the host quit first."""
    sitting = asyncio.create_task(sit(runner, study, person, host))
    await asyncio.wait([sitting])
    return None if sitting.cancelled() else sitting.result()
