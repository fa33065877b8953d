"""What a person reads and answers before and after the items: instructions, pay and questions."""

import math

from msgspec.structs import replace

from calibtui._core.background import finish_despite_cancel
from calibtui._core.games import money
from calibtui._experiments.people.host import Host, Page
from calibtui._experiments.people.study import Background, Study
from calibtui._store import people
from calibtui._store.people import COMPREHENSION_TRIES, Answered, Sitting
from calibtui._store.store import Store

_SCALE = (
    "Use any percentage. Of the times that you say 80%, about eight in ten should come true. "
    "A confirmed answer cannot be changed."
)
_INSTRUCTIONS = {
    "solver": "You will be given some tasks, and asked how likely you are to get each one right. "
    "Work alone, and look nothing up.",
    "forecaster": "You will watch a computer program attempt some tasks. For each, say how likely "
    "it is to get it right. Work alone, and look nothing up.",
    "contractor": "You will be offered some tasks. For each, say how likely you are to get it "
    "right, then accept or decline. Accept and succeed, and you earn points. Accept and fail, and "
    "you lose points. Decline, and nothing changes. Work alone, and look nothing up.",
}
_NO_ANSWER = "Prefer not to say"


def instructions(study: Study) -> str:
    return study.instructions or f"{_INSTRUCTIONS[study.role]}\n\n{_SCALE}"


def bonus_rule(study: Study) -> str:
    """Put into words what `progress.bonuses` works out."""
    assert study.bonus is not None
    most = f"You can earn a bonus of up to {study.currency}{study.bonus:.2f}."
    if study.role == "contractor":
        return (
            f"{most} Every point is worth the same. The worst possible score earns nothing, and "
            "the best earns it all. So accept a task when you expect to gain by it."
        )
    share = study.accuracy_share if study.role == "solver" else 0
    split = f" {share:.0%} of it is for right answers, and the rest" if share else " It is"
    return (
        f"{most}{split} for how close your percentages come to what happens.\n\n"
        "Saying 100% scores 100 points if it comes true, and 0 if not. Saying 80% scores 96 or "
        "36. Saying 50% always scores 75. On average, you earn most by saying what you believe."
    )


class Questionnaire:
    """Asks whatever a sitting has not yet answered, and stores each answer as it is given."""

    def __init__(self, store: Store, host: Host, study: Study, sitting: Sitting) -> None:
        self._store, self._host, self._study, self._sitting = store, host, study, sitting

    async def introduce(self) -> None:
        if not self._sitting.instructed:
            await self._instruct()
            await finish_despite_cancel(self._store.write(people.note_instructed, self._sitting.id))
        await self._check_comprehension()
        await self.ask("before")

    async def ask(self, part: str) -> None:
        """Ask the questions that come "before" the items, or "after" them."""
        questions = [one for one in self._study.background if one.when == part]
        answered = len(await self._store.read(people.answers_given, self._sitting.id, part))
        for number, asked in enumerate(questions[answered:], answered + 1):
            title = "About you" if part == "before" else "Last questions"
            answer = await self._answer(f"{title}, {number} of {len(questions)}", asked)
            typed = not (asked.choices or asked.scale or asked.range)
            await self._keep(Answered(asked.question, answer, typed, part))

    async def _instruct(self) -> None:
        await self._host.read(Page("Instructions", instructions(self._study)))
        if self._study.bonus is not None:
            await self._host.read(Page("Your bonus", bonus_rule(self._study)))

    async def _check_comprehension(self) -> None:
        """A wrong answer brings the instructions back, and a second is given the right one."""
        given = await self._store.read(people.answers_given, self._sitting.id, "comprehension")
        for check in self._study.comprehension:
            right = ord(check.answer) - ord("A")
            tries = [one.passed for one in given if one.question == check.question]
            while not any(tries) and len(tries) < COMPREHENSION_TRIES:
                if tries:
                    await self._host.read(Page("Not quite", "Please read the instructions again."))
                    await self._instruct()
                page = Page("A question on the instructions", check.question, check.choices)
                choice = (await self._host.read(page)).choice or 0
                tries.append(choice == right)
                said = check.choices[choice]
                await self._keep(Answered(check.question, said, False, "comprehension", tries[-1]))
                if len(tries) == COMPREHENSION_TRIES and not tries[-1]:
                    words = f"The answer is: {check.choices[right]}"
                    await self._host.read(Page("Not quite", words))

    async def _answer(self, title: str, asked: Background) -> str:
        if asked.scale:
            points = [str(point) for point in range(1, asked.scale + 1)]
            labels = dict(zip((points[0], points[-1]), asked.ends, strict=False))
            choices = (f"{one} ({labels[one]})" if one in labels else one for one in points)
            given = await self._host.read(Page(title, asked.question, (*choices, _NO_ANSWER)))
            return [*points, ""][given.choice or 0]
        if not asked.range:
            page = Page(title, asked.question, asked.choices, wants_text=not asked.choices)
            given = await self._host.read(page)
            return given.text if given.choice is None else asked.choices[given.choice]
        least, most = asked.range
        wanted = f"Type a number from {money(least)} to {money(most)}, or leave it empty."
        page = Page(title, f"{asked.question}\n\n{wanted}", wants_text=True, numeric=True)
        while typed := (await self._host.read(page)).text:
            if least <= (number := _number(typed)) <= most:
                return money(number)
            page = replace(page, problem="That is not a number in this range.")
        return ""

    async def _keep(self, answer: Answered) -> None:
        await finish_despite_cancel(self._store.write(people.add_answer, self._sitting, answer))


def _number(typed: str) -> float:
    """A comma before three digits could mark thousands or decimals, so that is asked again."""
    whole, comma, fraction = typed.partition(",")
    try:
        return float(f"{whole}.{fraction}" if comma and len(fraction) != 3 else typed)
    except ValueError:
        return math.nan
