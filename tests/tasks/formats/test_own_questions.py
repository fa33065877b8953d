import csv
import datetime
import io
import json
import sys
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from calibtui._core.errors import InputError
from calibtui._tasks.catalog import load_tasks
from calibtui._tasks.grading import equivalence
from calibtui._tasks.grading.answers import is_right

ROWS = [
    ["ID", "Question", "Correct Answer", "Topic"],
    ["q1", 'Which "shop" sells coffee, in French?', "café", "words"],
    ["q2", "Half of 7;\nas a decimal?", "3.5", "sums"],
]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(content, options="", name="quiz.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load_tasks(f"{name}:{options}" if options else name)


def separated(rows, separator=","):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows(rows)
    return out.getvalue()


def workbook(*pages):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for rows in pages:
        page = book.create_sheet()
        for row in rows:
            page.append(row)
    book.save(out)
    return out.getvalue()


def parquet(records):
    out = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), out)
    return out.getvalue()


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
SAVED = {
    "title.csv": separated([["My quiz", "", "", ""], [], *ROWS, [""] * 4]).encode("utf-8-sig"),
    "german.csv": separated(ROWS, ";").replace("3.5", "3,5").encode("cp1252"),
    "unicode.tsv": separated(ROWS, "\t").encode("utf-16"),
    "book.xlsx": workbook([["Notes"]], [*ROWS[:2], [*ROWS[2][:2], 3.5, "sums"]]),
    "lines.jsonl": lines(*RECORDS),
    "wrapped.json": json.dumps({"title": "Quiz", "questions": RECORDS}),
    "table.parquet": parquet(RECORDS),
}


@pytest.mark.parametrize("name", SAVED)
def test_however_it_was_saved(name):
    found = load(SAVED[name], name=name)
    assert found.name == Path(name).stem
    assert [[t.id, t.prompt, t.answer, t.domain] for t in found.tasks] == ROWS[1:]
    assert [task.matching for task in found.tasks] == ["text", "number"]
    assert ("Windows-1252" in " ".join(found.remarks)) == (name == "german.csv")


def test_columns_named_by_options():
    options = "prompt=Puzzle,answer=final,context=Story,matching=exact"
    (task,) = load("Quiz\nPuzzle,Answer,Final,Story\nWho?,x,Ann,Ann ran.\n", options).tasks
    assert (task.prompt, task.answer, task.context) == ("Who?", "Ann", "Ann ran.")
    assert task.matching == "exact"


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("question,B,A,C,D,answer\nQ,y,x,z,,b\n", ""),
        ("question,Option 1,Option 2,Option 3,answer\nQ,x,y,z,Y\n", ""),
        ("question,choices,answer\nQ,x|y|z,(B)\n", ""),
        ('question,choices,answer\nQ,"A) x\nB) y\nC) z",B) y\n', ""),
        ("question,options,answer\nQ,['x' 'y' 'z'],1\n", "keys=0"),
        ("question,options,answer\nQ,\"['x', 'y', 'z']\",2\n", "keys=1"),
        ("question,options,answer\nQ,x;y;z,1\nR,x;y,0\n", ""),
        ("question,options,answer\nQ,x;y;z,2\nR,x;y,2\n", ""),
        ("question,u,v,w,answer\nQ,x,y,z,B\n", "choices=u+v+w"),
        (lines({"question": "Q", "options": {"B": "y", "A": "x", "C": "z"}, "answer": "B"}), ""),
    ],
)
def test_choices(content, options):
    task = load(content, options).tasks[0]
    assert (task.choices, task.answer) == (("x", "y", "z"), "B")


def test_a_choice_that_repeats_the_right_one_is_right():
    assert load("question,choices,answer\nQ,x|y|x,A\n").tasks[0].also_right == ("C",)


HEAD = "question,answer\n"
REFUSED = {
    "line 2: 'answer' is '1', and the keys could be": "question,choices,answer\nQ,x|y|z,1\n",
    "could be the choices' own text or positions": "question,choices,answer\nQ,3|7|5,3\n",
    "could be letters or the choices' own text": "question,choices,answer\nQ,B|A,A\n",
    "line 3: 'answer' is 'D', which is none": "question,choices,answer\nQ,x|y,A\nR,x|y,D\n",
    "'B' leaves a gap": "question,A,B,C,answer\nQ,x,,z,C\n",
    "holds 1 choice": 'question,choices,answer\nQ,"x, y",A\n',
    "which columns hold the choices": "question,A,B,D,answer\nQ,x,y,z,A\n",
    "could be the column question or prompt": "question,prompt,answer\nQ,P,1\n",
    "two columns named 'answer'": "question,answer,answer\nQ,1,2\n",
    "line 3: 'id' repeats": "id,question,answer\n1,Q,x\n1,R,y\n",
    "line 2: 'answer' is empty": HEAD + "Q,\n",
    "line 2: 'question' is empty": HEAD + ",4\n",
    "3 cells under 2": HEAD + "Q,1,000\n",
    "for a date": HEAD + "Q,2-Jan\n",
    "row 2: 'answer' is '2025-01-02": workbook(
        [["question", "answer"], ["Q", datetime.date(2025, 1, 2)]]
    ),
    "has rounded": HEAD + "Q,1.23457E+15\n",
    "spreadsheet's error": "question,A,B,answer\nQ,#NAME?,y,B\n",
    "'1.000', which depends on the decimal mark": "question;answer\nQ;1.000\n",
    "'3,5', which depends on the decimal mark": HEAD + 'Q,"3,5"\n',
    "not UTF-8": (HEAD + "Q,Москва\n").encode("cp1251"),
    "several sheets hold tasks": workbook(ROWS, ROWS),
    "damaged or cut short": parquet(RECORDS)[:-20],
    "one answer or several": lines({"question": "Q", "answer": [1, 2]}),
    "is a worked solution": "problem,solution\nQ,First add them and then get four.\n",
    "not a known task format": "puzzle,final\nQ,4\n",
}


@pytest.mark.parametrize("expected", REFUSED)
def test_what_is_doubtful_is_refused(expected):
    with pytest.raises(InputError) as caught:
        load(REFUSED[expected])
    assert "quiz.csv" in caught.value.cause
    assert expected in caught.value.cause
    assert caught.value.hint


@pytest.mark.parametrize(
    ("written", "options", "key"),
    [
        ("2-Jan", "verbatim", "2-Jan"),
        ("'1/2", "", "1/2"),
        ('"=""007"""', "", "007"),
        ('"1.234,5"', "decimal=comma", "1234.5"),
        ('"1,000"', "", "1,000"),
        ("6.02E+23", "verbatim", "6.02E+23"),
        ("NA", "", "NA"),
    ],
)
def test_keys_that_were_protected_or_vouched_for(written, options, key):
    assert load(f"{HEAD}Q,{written}\n", options).tasks[0].answer == key


MATH = {
    "problem": "P",
    "level": "Level 2",
    "type": "Algebra",
    "solution": r"So $\boxed{\frac{1}{2}}$.",
}


def test_maths_layouts():
    Path("MATH/test/algebra").mkdir(parents=True)
    Path("MATH/test/algebra/7.json").write_text(json.dumps(MATH, indent=2))
    (task,) = load_tasks("MATH").tasks
    assert (task.name, task.tier, task.domain) == ("MATH/algebra/7", "level 2", "Algebra")
    assert (task.answer, task.matching) == (r"\frac{1}{2}", "math")
    assert load(lines(MATH), name="m.jsonl").tasks[0].digest() == task.digest()


def test_omni_maths_layout_leaves_out_what_needs_a_judge():
    shared = {"domain": ["Mathematics -> Geometry -> Angles"], "difficulty": 7.0, "solution": "…"}
    keys = [r"2\pi", "12", r"All odd $n$ that are not prime", ""]
    found = load(lines(*({**shared, "problem": "P", "answer": key} for key in keys)), "geometry")
    assert [(task.answer, task.matching) for task in found.tasks] == [(k, "math") for k in keys[:2]]
    assert found.tasks[0].tier == "difficulty 7"
    assert "Left out 2 questions" in " ".join(found.remarks)


def test_a_missing_extra_is_refused_on_loading(monkeypatch):
    monkeypatch.setattr(equivalence, "find_spec", lambda name: None)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match="pip install 'math-verify"):
        load(lines(MATH))
    with pytest.raises(InputError, match="pip install 'pyarrow"):
        load(SAVED["table.parquet"])
    assert load(HEAD + "Q,$18.00\n").tasks[0].matching == "number"


def test_a_decimal_comma_may_be_typed_back():
    half, whole = load("question;answer\nQ;3,5\nR;1,000\n", "decimal=comma").tasks
    assert is_right("3,5", half) and is_right("3.5", half) and not is_right("35", half)
    assert is_right("1", whole) and not is_right("1000", whole)
