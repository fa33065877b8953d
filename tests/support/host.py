"""A scripted stand-in for the screen and the person at it."""

import asyncio

from calibtui._experiments.people import enrolment
from calibtui._experiments.people.host import Draft, Page, PageAnswer, Pause
from calibtui._experiments.people.sitting import LiveSitting
from calibtui._experiments.people.study import person_name
from calibtui._participants.human import Response


class ScriptedHost:
    """Agrees, gives `work(item)` and says 70%, each in one second.

    `log` has all that reached the screen, in order. With `quit_at`, it quits in place of giving
    that answer or key press, counted from 0.
    """

    def __init__(self, work=None, *, pages=None, quit_at=None):
        self.work = work or (lambda item: "Answer: 42")
        self.pages = pages or {}  # by title: the text of a choice, or what is typed
        self.quit_at = quit_at
        self.sitting = None
        self.probability = 0.7
        self.log = []
        self.item = None
        self.moves = 0

    def of_type(self, kind):
        return [entry for entry in self.log if isinstance(entry, kind)]

    async def read(self, page):
        await self.move(page)
        if page.choices:
            return PageAnswer(page.choices.index(self.pages.get(page.title, page.choices[0])))
        return PageAnswer(text=self.pages.get(page.title, "typed words" * page.wants_text))

    def begin(self, item):
        self.item = item
        self.log.append(item)

    def show(self, signal):
        self.log.append(signal)

    async def ask(self, prompt):
        await self.move(prompt)
        if prompt.wants == "preview":
            return Response("", prompt.time_left)
        if prompt.wants != "work":
            return Response(f"{self.probability:.0%}", 1.0, self.probability, accepted=True)
        work = self.work(self.item)
        return work if isinstance(work, Response) else Response(work, 1.0)

    async def proceed(self):
        await self.move("proceed")

    async def keep_draft(self, text, seconds):
        await self.sitting.save(Draft(self.item.id, text, seconds))

    async def record_pause(self, seconds):
        await self.sitting.save(Pause(self.item.id, seconds))

    async def move(self, entry):
        if isinstance(entry, Page) and entry.text.endswith("cannot be changed."):
            self.log.append(entry)  # the default instructions, which are not counted
            return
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


async def sit(runner, study, person, host):
    host.sitting = LiveSitting(runner, study, person, host)
    return await host.sitting.run()


async def check_sitting(runner, study, person):
    await enrolment.check(runner, study, person_name(person))


async def sit_until_it_quits(runner, study, person, host):
    """The ending, or None if the host quit first."""
    sitting = asyncio.create_task(sit(runner, study, person, host))
    await asyncio.wait([sitting])
    return None if sitting.cancelled() else sitting.result()
