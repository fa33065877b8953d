import gzip
import io
import json
from pathlib import Path

import openpyxl
import pytest

from calibtui._files import sheet

HEAD = "model,task,confidence,correct\n"
PLAIN = HEAD + "Zoé,a,85,true\nZoé,b,72.5,false\n"
READ = [("Zoé", "a", 0.85, True), ("Zoé", "b", 0.725, False)]
RECORDS = [
    {"model": "Zoé", "task": "a", "confidence": 0.85, "correct": True},
    {"model": "Zoé", "task": "b", "confidence": 0.725, "correct": False},
]
BY_COLUMN = {name: [record[name] for record in RECORDS] for name in RECORDS[0]}
FOUR = ("participant", "task", "confidence", "correct")


def workbook(*pages, percent=False):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in pages:
        page = book.create_sheet()
        for row in rows:
            page.append(row)
        for cell in page["C"] if percent else ():
            cell.number_format = "0.0%"
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


CELLS = [list(RECORDS[0]), *(list(record.values()) for record in RECORDS)]
COPIES = {
    "bom.csv": b"\xef\xbb\xbf" + PLAIN.replace("\n", "\r\n").encode(),
    "legacy.csv": PLAIN.encode("cp1252"),
    "wide.txt": PLAIN.replace(",", "\t").encode("utf-16"),
    "packed.csv.gz": gzip.compress(PLAIN.encode()),
    "german.csv": "sep=;\nModel;Task;Confidence;Correct\nZoé;a;0,85;WAHR\nZoé;b;0,725;FALSCH\n",
    "quoted.csv": HEAD + 'Zoé,a,"0,85",YES\nZoé,b,"72,5 %",No\n',
    "titled.csv": "Results, May\n\n" + HEAD + ",,,\nZoé,a,85%,Pass\n" + HEAD + "Zoé,b,.725,FAIL",
    "named.csv": "Is Correct,Confidence (%),LLM,Question ID\n0.0,72.5,Zoé,b\n1.0,85,Zoé,a\n",
    "lines.jsonl": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "lines.json": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "array.json": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"accuracy": 0.5, "results": RECORDS}),
    "lists.json": json.dumps(BY_COLUMN),
    "pandas.json": json.dumps({name: dict(enumerate(one)) for name, one in BY_COLUMN.items()}),
    "split.json": json.dumps({"columns": CELLS[0], "data": CELLS[1:]}),
    "book.xlsx": workbook([["Notes"]], [["Results"], [], *CELLS]),
}


@pytest.mark.parametrize("name", COPIES)
def test_every_way_of_saving_a_table_reads_the_same_and_adds_nothing_twice(importer, name):
    importer.add(COPIES[name], name=name)
    assert sorted(importer.rows(*FOUR)) == READ
    again = importer.add(PLAIN)
    assert (again["added"], again["repeated"]) == (0, 2)


def table(*confidences):
    return HEAD + "".join(f"m,t{n},{one},1\n" for n, one in enumerate(confidences))


@pytest.mark.parametrize(
    ("stated", "options", "read"),
    [
        ((0, 1, 85), (), [0, 0.01, 0.85]),
        ((0.5, 1), (), [0.5, 1]),
        (("0.5%", "85%", 0.3), (), [0.005, 0.85, 0.3]),
        ((72.3, "1e2"), (), [0.723, 1]),
        ((3, 10), ("--scale", "10"), [0.3, 1]),
        ((0.5, 85), ("--scale", "100"), [0.005, 0.85]),
        (("", "NA", "NaN", 85), (), [None, None, None, 0.85]),
    ],
)
def test_scales(importer, stated, options, read):
    assert importer.add(table(*stated), *options)["missing"] == read.count(None)
    assert importer.rows("confidence") == [(one,) for one in read]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (table(85, 0.85), ["line 3", "--scale"]),
        (table(1, 5, 3), ["line 3", "ratings", "--scale"]),
        (table("85%", 1), ["line 3", "--scale 1"]),
        (table(0.5, 0.9).replace("confidence", "confidence (%)"), ["--scale"]),
        (table(85, 150), ["line 3", "outside 0 to 100"]),
        (table(85, -5), ["line 3", "is below 0"]),
        (table(0, 1, 1), ["line 3", "ratings", "--scale 1."]),
        (HEAD + "m,a,85,1\nn,a,4,1\n", ["line 3", "n, who never stated over 10", "--scale 100"]),
        (table(85, "inf"), ["line 3", "not a confidence"]),
        (table(85, "high"), ["line 3", "--column confidence="]),
        (table("0,85"), ["line 2", "quotes"]),
        ("correct,confidence,note\n1,0,85,\n", ["line 2", "quotes"]),
        (HEAD + 'm,"two\nlines",85,1\nm,b,85,0.5\n', ["line 4", "partial credit"]),
        (HEAD + 'm,"a,85,1\nm,b,85,1\n', ["line 2", "quoted"]),
        (HEAD + "m,a,85,1\n,b,85,1\n", ["line 3", "no participant"]),
        (HEAD + "m,a,85,\n", ["no row has an outcome"]),
        ("confidence,answer\n0.9,True\n", ["--column correct="]),
        ("belief,correct\n0.9,True\n", ["--column confidence=", "belief"]),
        ("confidence,probability,correct\n0.9,0.8,1\n", ["confidence or probability"]),
        ("confidence,passed,correct\n0.9,0,1\n", ["--column correct="]),
        ("confidence,confidence,correct\n0.9,0.8,1\n", ["Rename"]),
        ("subject,confidence,correct\ns1,0.9,1\n", ["--column participant=subject"]),
        ("phase,confidence,correct\nlearning,0.9,1\n", ["line 2", "--column phase="]),
        ("episode,confidence,correct\n1,0.9,1\n1,0.9,0\n", ["line 3", "another outcome"]),
        ("pre,post,correct\n0.9,90,1\n", ["different scales"]),
        (b"\xd0\xcf\x11\xe0\x00\x00", [".xlsx"]),
        ("", ["empty"]),
    ],
)
def test_what_could_be_misread_is_refused(importer, content, words):
    said = importer.refusal(content)
    assert [word for word in words if word not in said] == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("task,confidence,correct\na,85,1\n", "--participant NAME"),
        ("model,confidence,correct\nm,85,1\n", "--column task=NAME"),
        ("model,task,confidence,token_confidence,correct\nm,a,85,9,1\n", "token_confidence"),
        ("model,id,question,confidence,correct\nm,1,Why?,85,1\nn,1,How?,85,1\n", "--task-set"),
    ],
)
def test_a_doubt_is_told(importer, content, words):
    (warning,) = importer.add(content)["warnings"]
    assert words in warning


def test_options_name_columns_and_fill_in_for_them(importer):
    options = ["--column", "confidence=Belief", "--column", "correct=ok", "--column", "task=q"]
    options += ["--participant", "me", "--phase", "PRE", "--task-set", "quiz", "--condition", "c"]
    importer.add("q,belief,confidence,ok,phase\n7.0,40,90,no,x\n", *options)
    assert importer.rows(*FOUR, "phase", "task_set", "condition") == [
        ("me", "7", 0.4, False, "pre", "quiz", "c")
    ]


@pytest.mark.parametrize(
    "option", ["--column=x", "--column=cofidence=x", "--column=task=x", "--scale=0", "--scale=nan"]
)
def test_a_bad_option_is_named(importer, option):
    assert option.partition("=")[0] in importer.refusal(PLAIN, option)


def test_a_row_with_no_outcome_is_counted_and_left_out(importer):
    report = importer.add(HEAD + "m,a,85,1\nm,b,85,\nm,c,85,NA\nm,d,85,error\n")
    assert (report["rows"], report["no_outcome"]) == (4, 2)
    assert importer.rows("task", "outcome") == [("a", "pass"), ("d", "error")]


def test_one_bad_file_imports_nothing(importer):
    assert "bad.csv, line 3" in importer.refusal(
        table(85, "x"), importer.save(PLAIN), name="bad.csv"
    )


def test_a_folder_gives_its_tables_and_skips_the_rest(importer):
    Path("runs").mkdir()
    importer.save(PLAIN, "runs/a.csv")
    importer.save("model,auroc\nm,0.7\n", "runs/summary.csv")
    said = importer.run("import", "runs").stdout
    assert "Skipped runs/summary.csv" in said and "Imported 2 episodes" in said


def test_percent_cells_keep_their_meaning_whatever_the_scale(importer):
    importer.add(workbook(CELLS, percent=True), "--scale", "100", name="a.xlsx")
    assert importer.rows(*FOUR) == READ


def test_workbooks_that_need_a_word(importer):
    assert "damaged" in importer.refusal(
        workbook(CELLS).replace(b"sheet1", b"sheet9", 1), name="a.xlsx"
    )
    assert "calculated" in importer.refusal(
        workbook([CELLS[0], ["m", "a", 1, "=1=1"]]), name="a.xlsx"
    )
    both = workbook(CELLS, CELLS[:2])
    assert "--sheet" in importer.refusal(both, name="a.xlsx")
    assert importer.add(both, "--sheet", "sheet1", name="a.xlsx")["added"] == 1


@pytest.mark.parametrize("name", ["bom.csv", "array.json", "book.xlsx"])
@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_CELLS"])
def test_limits(importer, monkeypatch, name, limit):
    monkeypatch.setattr(sheet, limit, 1)
    assert "limit" in importer.refusal(COPIES[name], name=name)


def test_names_that_differ_only_in_spelling_get_a_warning(importer):
    report = importer.add(HEAD + "Ann,a,0.9,1\nＡＮＮ.,b,0.8,0\ngpt-4.1,a,0.7,1\ngpt-41,a,0.7,1\n")
    (warning,) = report["warnings"]
    assert "'Ann' and 'ＡＮＮ.' are kept as two participants" in warning
