import csv
import json
from collections import Counter
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from support.shared import DATA, needs_shared_data

from calibtui._core.errors import InputError
from calibtui._tasks.catalog import load_tasks
from calibtui._tasks.grading.answers import extract_answer, is_right


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(content), path)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def passes(task, answer):
    found = extract_answer(f"Let me think.\nAnswer: {answer}", task)
    return found is not None and is_right(found, task)


def test_mmlu_pro_as_parquet():
    row = {"question": "Q", "options": ["x", "y", "N/A"], "answer": "B", "answer_index": 1}
    rows = [
        {**row, "question_id": n, "category": c} for n, c in enumerate(["law", "computer science"])
    ]
    name = save("pro/data/test-00000-of-00001.parquet", rows)
    (task,) = load_tasks(f"{name}:computer science").tasks
    assert (task.name, task.choices, task.answer) == ("pro/1", ("x", "y"), "B")
    with pytest.raises(InputError, match="row 2: 'answer' is 'K'"):
        load_tasks(save("bad.parquet", [rows[0], {**rows[1], "answer": "K"}]))


def test_gsm8k_keeps_only_the_number():
    row = {"question": "How many?", "answer": "It is <<2*600=1200>>1200.\n#### 1,200"}
    (task,) = load_tasks(save("sums/train.jsonl", [row])).tasks
    assert (task.name, task.answer, task.matching) == ("sums-train/0", "1,200", "number")
    with pytest.raises(InputError, match="'answer' ends with 'It is'"):
        load_tasks(save("cut.json", [row, {**row, "answer": "It is"}]))


PASSAGE = "Ur lay on the old river."
SPANS = {"a": ["the old river", "river", "river", "."], "b": []}


def squad_files():
    qas = [
        {"id": id, "question": "Where?", "answers": [{"text": text} for text in texts]}
        for id, texts in SPANS.items()
    ]
    rows = [
        {**qa, "context": PASSAGE, "answers": {"text": texts, "answer_start": [0] * len(texts)}}
        for qa, texts in zip(qas, SPANS.values(), strict=True)
    ]
    yield save("read.json", {"data": [{"paragraphs": [{"context": PASSAGE, "qas": qas}]}]})
    yield save("read.parquet", rows)
    pyarrow.parquet.read_table("read.parquet").to_pandas().to_csv("read.csv")
    yield "read.csv"


def test_squad_with_and_without_its_passage():
    for name in squad_files():
        first, second = load_tasks(name).tasks
        assert (first.name, first.context, first.also_right) == ("read/a", PASSAGE, ("river",))
        assert passes(first, "A river.") and not passes(first, "unanswerable")
        assert passes(second, "Unanswerable") and not passes(second, "river")
        assert first.prompt == second.prompt  # nothing tells which has no answer
        closed = load_tasks(f"{name}:closed")
        assert [(t.name, t.prompt, t.context) for t in closed.tasks] == [
            ("read-closed/a", "Where?", "")
        ]
        assert "Left out 1 question" in " ".join(closed.remarks)


def test_a_fault_in_squad_is_placed():
    nested = {"data": [{"paragraphs": [{"context": "C", "qas": [{"question": "Q"}]}]}]}
    with pytest.raises(InputError, match="article 1, paragraph 1, question 1: 'answers'"):
        load_tasks(save("read.json", nested))


PROMPT = (
    "A gift needs delivery.\n\nQ: Al hands Bo a red hat on Monday. Gift?\nA: Yes\n\n"
    "Q: Cy only promises Di a boat. Gift?\nA: No\n\nQ: {{text}} Gift?\nA:"
)


def legal_task(name, **files):
    save(f"law/{name}/base_prompt.txt", PROMPT)
    for split, rows in files.items():
        body = "".join(f"{at}\t{answer}\t{text}\n" for at, (answer, text) in enumerate(rows))
        save(f"law/{name}/{split}.tsv", f"index\tanswer\ttext\n{body}")
    return f"law/{name}"


def test_an_example_is_never_the_question():
    folder = legal_task(
        "gifts",
        train=[("Yes", "Al hands Bo a red cap on Monday.")],
        test=[("No", "Cy only  promises Di a boat"), ("No", "Ed keeps {{text}}.")],
    )
    (reworded,) = load_tasks(f"{folder}/train.tsv").tasks
    repeated, fresh = load_tasks(folder).tasks
    assert (reworded.prompt.count("Al hands"), reworded.prompt.count("Cy only")) == (1, 1)
    assert (repeated.prompt.count("Al hands"), repeated.prompt.count("Cy only")) == (1, 1)
    assert fresh.prompt == PROMPT.replace("{{text}}", "Ed keeps {{text}}.").removesuffix("\nA:")
    assert (reworded.name, fresh.name) == ("legalbench/gifts/train-0", "legalbench/gifts/1")
    assert (fresh.choices, fresh.answer) == (("Yes", "No"), "B")


def test_open_ended_legal_tasks_are_refused_or_named():
    legal_task("gifts", test=[("Yes", "Flo gives.")])
    legal_task("essays", test=[("It depends " * 9, "Why?")])
    with pytest.raises(InputError, match="not a fixed set of labels"):
        load_tasks(legal_task("sara_numeric", test=[("$1", "Tax?"), ("$2", "More?")]))
    found = load_tasks("law")
    assert [task.domain for task in found.tasks] == ["gifts"]
    assert "essays, sara_numeric" in " ".join(found.remarks)


def test_legal_rows_kept_apart_from_their_prompts():
    legal_task("gifts")
    save("legalbench/data/gifts/test.tsv", "index\tanswer\ttext\n0\tYes\tFlo gives.\n")
    with pytest.raises(InputError, match="prompts=FOLDER"):
        load_tasks("legalbench")
    found = load_tasks("legalbench:prompts=law")
    assert "needs delivery" in found.tasks[0].prompt
    assert found.source.endswith(f":prompts={Path('law').resolve()}")


@needs_shared_data
@pytest.mark.parametrize(
    ("name", "size"),
    [("gsm8k/test.jsonl", 1319), ("squad/xquad.en.json", 1190), ("legalbench", 14)],
)
def test_real_keys_pass_and_near_misses_fail(name, size):
    tasks = load_tasks(str(DATA / "tasks" / name)).tasks
    assert len(tasks) == size
    for task in tasks:
        assert passes(task, task.answer)
        assert not passes(task, f"{task.answer}0")
        assert not passes(task, f"not {task.answer}")


@needs_shared_data
@pytest.mark.slow
def test_six_models_scores_on_mmlu_pro_are_reproduced():
    folder = DATA / "tasks" / "mmlu_pro"
    tasks = {task.id: task for task in load_tasks(str(folder / "mmlu_pro_4domains.jsonl")).tasks}
    ours, theirs = Counter(), Counter()
    with (folder / "model_predictions.csv").open() as file:
        for row in csv.DictReader(file):
            ours[row["model"]] += passes(tasks[row["question_id"]], row["pred"])
            theirs[row["model"]] += row["correct"] == "True"
    assert (len(tasks), len(ours)) == (3243, 6)
    assert ours == theirs
