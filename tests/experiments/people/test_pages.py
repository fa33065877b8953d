"""Instructions, checks, questions, pay and the recap. Every answer is scripted."""

import asyncio
import csv
import io
from pathlib import Path

import pytest
from support.browser import protocol
from support.commands import cli, records
from support.episodes import rows
from support.host import ScriptedHost, toy_tasks

from calibtui._core.errors import InputError
from calibtui._experiments.people.host import Page, PageAnswer, Said
from calibtui._experiments.people.protocol import QUICK_TEST
from calibtui._experiments.people.recap import _luck
from calibtui._lab.lab import Lab
from calibtui._participants.human import Prompt, Response
from calibtui._tasks.catalog import load_tasks

ONE = 'tasks = "everyday"\nlimit = 1\n'
CHECK = '[[comprehension]]\nquestion = "Which?"\nchoices = ["this", "that"]\nanswer = "that"\n'


class Answering(ScriptedHost):
    def __init__(self, *answers, work=lambda item: "Answer: A", **options):
        super().__init__(work, **options)
        self.answers = list(answers)

    async def read(self, page):
        await self.move(page)
        given = self.answers.pop(0) if page.choices or page.wants_text else ""
        return PageAnswer(given) if isinstance(given, int) else PageAnswer(text=given)


def sit(study, host, person="p1"):
    async def run():
        lab = Lab("a.db")
        await asyncio.wait(
            [sitting := asyncio.create_task(lab.people.sitting(study, person, host).run())]
        )
        await lab.close()
        return sitting.cancelled() or sitting.result()

    asyncio.run(run())
    return [page.title for page in host.of_type(Page)]


def export(*words):
    return list(csv.DictReader(io.StringIO(cli("people", "export", *words).stdout)))


@pytest.mark.parametrize("tries, failed", [((1,), 0), ((0, 1), 0), ((0, 0), 1)])
def test_a_comprehension_check_has_two_tries(tries, failed):
    titles = sit(protocol(ONE + CHECK), Answering(*tries))
    assert titles.count("Instructions") == len(tries)
    assert records("people")[0][0]["checks_failed"] == failed
    assert records("people", "results")[0]["inattentive"] == ["human/p1"] * failed


def test_quitting_gives_no_further_try():
    sit(protocol(ONE + CHECK), Answering(0, quit_at=1))
    sit(protocol(ONE + CHECK), Answering(0))
    assert rows("a.db", "SELECT passed FROM background") == [(0,), (0,)]


def test_numbers_and_scales_come_before_or_after_and_reach_the_export():
    keys = """[[background]]\nquestion = "Effort?"\nscale = 7\nends = ["None", "All"]
    when = "after"
    [[background]]\nquestion = "Hours?"\nrange = [0, 2000]"""
    host = Answering("nan", "2001", "1,500", "7,5", 6)
    titles = sit(protocol(ONE + keys), host)
    assert titles[-3:] == ["Last questions, 1 of 1", "How it went", "How you did"]
    assert host.of_type(Page)[-3].choices[::6] == ("1 (None)", "7 (All)")
    row = export("--background")[0]
    assert (row["background: Hours?"], row["background: Effort?"], row["answer"]) == (
        "7.5",
        "7",
        "A",
    )


@pytest.mark.parametrize(
    "keys, refusal",
    [
        ("[[background]]\nquestion = 'a'\nscale = 5\nrange = [1, 2]", "cannot go with scale"),
        ("[[background]]\nquestion = 'a'\nrange = [2, 1]", "the lowest and the highest"),
        ("[[background]]\nquestion = 'a'\nends = ['x', 'y']", "two ends of a scale"),
        ("[[comprehension]]\nquestion = 'a'\nanswer = 'b'", "choices"),
        (CHECK * 2, "twice"),
        ("currency = '£'", "would go unused"),
        ("preview = 3\nphases = ['post']", "PRE, which is not asked"),
        ("completion_url = 'javascript:x()'", "not a web address"),
    ],
)
def test_a_protocol_that_cannot_be_meant_is_refused(keys, refusal):
    with pytest.raises(InputError, match=refusal):
        protocol(ONE + keys)


@pytest.mark.parametrize("work, lowest", [("Answer: B", [50, 50]), ("", [50, 0])])
def test_two_choices_start_the_scale_at_a_half_unless_neither_was_chosen(work, lowest):
    host = Answering(work=lambda item: Response(work, 1.0, stop="end" if work else "gave up"))
    sit(protocol(ONE), host)
    assert [one.lowest for one in host.of_type(Prompt) if one.wants == "confidence"] == lowest


def test_a_contractor_is_paid_by_profit_and_earns_nothing_for_what_is_unplayed():
    keys = (
        f'role = "contractor"\ntasks = "{toy_tasks(Path())}"\ncontracts = 4\npenalty = 3\nbonus = 8'
    )
    work = {"work": lambda item: "Answer: 42" if item.number > 1 else "Answer: 0"}
    keys += '\ncurrency = "£"'
    assert "Your bonus" in sit(protocol(keys), Answering(**work))
    sit(protocol(keys), Answering(**work, quit_at=7), "p2")
    paid = [(row["currency"], row["amount"]) for row in records("people", "bonus")[0]]
    assert paid == [("£", 6.0), ("£", 2.0)]


def test_the_quiz_ends_on_its_answers_by_confidence_beside_a_real_models():
    keys = {task.prompt + str(task.choices): task.answer for task in load_tasks("everyday").tasks}

    def right(item):
        host.probability = 0.9 + item.number / 100
        return f"Answer: {keys[item.brief.prompt + str(item.brief.choices)]}"

    sit(QUICK_TEST, host := Answering(work=right))
    page = host.of_type(Page)[-1]
    assert [row.own for row in page.recap.rows] == [
        Said(0.9 + n / 100, True) for n in range(10, 0, -1)
    ]
    assert "right 10 times in 10" in page.text and "1.7B-Instruct, a real model, was" in page.text
    assert page.recap.headline.endswith("the model's.")


@pytest.mark.parametrize(
    "sure, right, verdict", [(0.9, 7, "Luck"), (0.9, 6, "too sure"), (0.5, 9, "too modest")]
)
def test_the_recap_claims_only_what_luck_cannot_explain(sure, right, verdict):
    assert verdict in _luck([Said(sure, at < right) for at in range(10)])


def test_people_from_a_table_are_compared_and_erased_as_people():
    cli("run", "--model", "sim/noisy", "--tasks", "everyday", "--limit", 4, "--phases", "post")
    tasks = [task.id for task in load_tasks("everyday").tasks[:4]]
    lines = [f"{who},{task},80,1" for who in ("P01", "P02") for task in tasks]
    Path("t.csv").write_text("\n".join(["participant,task,confidence,correct", *lines]))
    cli("import", "t.csv", "--people", "--task-set", "everyday")
    (baseline,) = records("people", "results")[0]["baselines"]
    assert (baseline["people"], baseline["tasks"]) == (2, 4)
    assert "2 people have records" in cli("people").stderr
    cli("people", "erase", "P01", "--yes")
    assert {row["person"] for row in export("--keep-ids")} == {"P02"}


def test_a_wrong_answer_in_words_is_exported_only_on_request():
    typed = {1: "42", 2: "41.5", 3: "I am Jo"}
    host = Answering(work=lambda item: f"Answer: {typed[item.number]}")
    sit(protocol(f'tasks = "{toy_tasks(Path(), 3)}"\nphases = ["post"]'), host)
    assert [row["answer"] for row in export()] == ["42", "41.5", "[typed]"]
    assert export("--typed")[2]["answer"] == "I am Jo"
