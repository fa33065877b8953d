"""Files as people publish them are read rightly, or refused with the cause in a few lines."""

import json
import shutil
from pathlib import Path

import pytest
from support.episodes import rows
from support.shared import DATA, needs_shared_data

from calibtui._core.errors import CalibError, InputError
from calibtui._core.events import Acted, Finished, ToolRan
from calibtui._exchange.reading import read_file
from calibtui._experiments.studies.file import read_design
from calibtui._tasks.catalog import load_tasks

FILES = Path(__file__).with_name("published")
CHAT = [{"role": "user", "content": "Fix it"}, {"role": "assistant", "content": "Done."}]
OUTCOMES = "SELECT task, outcome FROM episodes JOIN outcomes ON episode = id ORDER BY number"


def trials(*lines, header="Subj_idx,Stimulus,Response,Confidence"):
    return "\n".join([header, *lines, ""])


def test_ratings_are_probabilities_only_as_the_user_maps_them(importer):
    ratings = (FILES / "ratings_1_to_11.csv").read_text()
    assert "ratings, which are not probabilities" in importer.refusal(ratings)
    assert "--scale 1=50,11=100" in importer.refusal(ratings)
    importer.add(ratings, "--scale", "1=50,11=100")
    assert importer.rows("confidence") == [(p,) for p in (1.0, 0.9, 0.75, 1.0, 0.8, 0.95)]


def test_a_scale_may_bend_go_below_zero_and_have_a_code_for_no_answer(importer):
    table = "confidence,correct\n-1,0\n0,0\n0.5,1\n9,1\n"
    importer.add(table, "--scale", "-1=0,0=20,1=100,9=")
    assert importer.rows("confidence") == [(0.0,), (0.2,), (0.6,), (None,)]


@pytest.mark.parametrize("scale", ["1-4", "1=50", "1=50,4=200", "1=0.5,4=1", "1=50,1=60", "nan"])
def test_a_scale_that_cannot_be_meant_is_refused(importer, scale):
    assert "1=50,4=100" in importer.refusal("confidence,correct\n2,1\n", "--scale", scale)


@pytest.mark.parametrize(
    "stated",
    [range(1, 21), range(1, 51), range(0, 101, 5)],
    ids=["1 to 20", "1 to 50", "a slider from a guess"],
)
def test_other_ratings_are_not_taken_for_percentages(importer, stated):
    table = trials(*(f"1,{1 + at % 2},{1 + at % 2},{one}" for at, one in enumerate(stated)))
    assert "may be ratings" in importer.refusal(table)


def test_a_response_is_checked_against_its_stimulus(importer):
    importer.add((FILES / "stimulus_response.csv").read_text(), "--scale", "1=40,4=100")
    assert importer.rows("confidence", "correct") == [(1.0, True), (0.6, False), (0.8, True)]


def test_a_trial_without_a_response_is_no_failure_and_training_is_practice(importer):
    lines = ["1,1,1.0,90,A,0", "1,2,2,80,A,0"] * 15 + ["1,2,0,50,A,0", "1,2,NaN,50,A,0"]
    header = "Subj_idx,Stimulus,Response,Confidence,Task,Training"
    report = importer.add(trials(*lines, "1,2,1,60,B,1", header=header))
    assert (report["outcomes"], report["no_outcome"]) == ({"pass": 30, "fail": 1}, 2)
    assert set(importer.rows("task_set", "purpose")) == {("A", "probe"), ("B", "practice")}
    assert len(set(importer.rows("task"))) == 31


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        ([(2.1, 2.3), (4.2, 3.9)], "not the same few choices"),
        ([(0, 1), (1, 2)], "not the same few choices"),
        ([(1, 1), (2, 1), (3, 2), (4, 2)] * 30, "not the same few choices"),
        ([(1, 1), (1, 2), (2, 1), (2, 2)] * 30, "no more often than by chance"),
    ],
)
def test_a_stimulus_that_is_not_the_key_is_not_taken_for_it(importer, pairs, cause):
    assert cause in importer.refusal(trials(*(f"1,{one},{other},90" for one, other in pairs)))


def test_a_prediction_is_checked_against_its_label_only_beside_a_confidence(importer):
    assert "--column correct=" in importer.refusal("label,pred,prob\n0,0,0.1\n1,1,0.9\n")
    assert "answer or pred" in importer.refusal(
        "label,answer,pred,confidence\nA,A,B,0.6\nB,B,B,0.9\n"
    )
    importer.add("y_true,y_pred,confidence\n0,0,0.9\n1,0,0.6\n")
    assert importer.rows("confidence", "correct") == [(0.9, True), (0.6, False)]


def test_error_beside_correct_alone_is_a_wrong_answer(importer):
    report = importer.add("confidence,accuracy\n90,Correct\n60,Error\n")
    assert report["outcomes"] == {"pass": 1, "fail": 1}


def test_two_studies_that_number_their_people_alike_are_not_pooled(importer):
    importer.add(trials("1,1,1,90", "1,2,2,80"))
    other = trials("1,1,2,70", "1,2,2,60")
    assert (
        "its own --db" in importer.run("import", importer.save(other, "other.csv"), status=2).stderr
    )
    assert len(importer.rows("task")) == 2
    assert "same people" in importer.add(other, "--column", "participant=Subj_idx")["warnings"][-1]


@pytest.mark.parametrize(
    "content",
    [
        (FILES / "wide_by_model.csv").read_text(),
        "Results\nid;conf_alpha;conf_beta;is_correct_alpha;is_correct_beta\nq1;90;60;1;0\nq2;70;80;0;1",
        "".join(
            json.dumps(
                {
                    "id": task,
                    "alpha": {"confidence": alpha, "correct": right},
                    "beta": {"confidence": beta, "correct": not right},
                }
            )
            + "\n"
            for task, alpha, beta, right in [("q1", 90, 60, True), ("q2", 70, 80, False)]
        ),
    ],
)
def test_columns_for_each_model_become_rows(importer, content):
    importer.add(content)
    assert sorted(importer.rows("participant", "task", "confidence", "correct")) == [
        *(("alpha", "q1", 0.9, True), ("alpha", "q2", 0.7, False)),
        *(("beta", "q1", 0.6, False), ("beta", "q2", 0.8, True)),
    ]


def test_wide_columns_keep_their_phases_and_share_the_rows_task(importer):
    importer.add("m_pre_conf,m_post_conf,m_correct,m-mini_pre_conf,m-mini_correct\n90,80,1,70,0\n")
    stated = [row for row in importer.rows("participant", "phase", "confidence") if row[2]]
    assert sorted(stated) == [("m", "post", 0.8), ("m", "pre", 0.9), ("m-mini", "pre", 0.7)]
    assert len(set(importer.rows("task"))) == 1


@pytest.mark.parametrize("about", [{}, {"subject_id": None, "settings": {"seed": 1}}])
def test_records_keyed_under_a_key_are_a_row_each(importer, about):
    document = json.loads((FILES / "keyed_under_key.json").read_text()) | about
    importer.add(json.dumps({key: one for key, one in document.items() if one}), name="m.json")
    assert importer.rows("participant", "task", "confidence", "correct") == [
        *(("m", "q0", 0.9, True), ("m", "q1", 0.8, False), ("m", "q2", 0.7, True))
    ]


def test_each_filter_of_the_evaluation_harness_is_a_condition(importer):
    samples = (FILES / "lm_eval_filters.jsonl").read_text()
    importer.add(samples, name="samples_gsm8k_2026-01-02T03-04-05.jsonl")
    assert sorted(importer.rows("task_set", "condition", "task", "correct")) == [
        *[("gsm8k", "flexible-extract", str(task), True) for task in range(4)],
        *[("gsm8k", "strict-match", str(task), task % 2 == 1) for task in range(4)],
    ]


def submission(count):
    """Every third is resolved. The last submitted nothing, so the harness wrote no report."""
    run = json.loads(next(FILES.glob("swe_layout/trajs/*/*.json")).read_text())
    for number in range(count):
        name, last = f"demo-{number:02}", number == count - 1
        trajs, logs = Path("run/trajs", name), Path("run/logs", name)
        trajs.mkdir(parents=True)
        info = run["info"] | {"submission": "" if last else "x"}
        own = run | {"instance_id": name, "info": info}
        (trajs / f"{name}.traj.json").write_text(json.dumps(own))
        if not last:
            logs.mkdir(parents=True)
            (logs / "report.json").write_text(json.dumps({name: {"resolved": number % 3 == 0}}))
            (logs / "patch.diff").touch()
    return [(f"demo-{n:02}", "fail" if n % 3 or n == count - 1 else "pass") for n in range(count)]


def test_a_submission_is_graded_from_its_logs(importer):
    importer.run("import", FILES / "swe_layout")
    assert rows(importer.db, OUTCOMES) == [("demo__demo-1", "pass")]


@pytest.mark.parametrize("summary", ["", "per_instance_details.json", "results/results.json"])
def test_a_whole_submission_is_graded_in_a_few_lines(importer, summary):
    expected = submission(13)
    if summary:
        shutil.rmtree("run/logs")
        Path("run/results").mkdir()
        details = {task: {"resolved": outcome == "pass"} for task, outcome in expected}
        lists = {"resolved": [task for task, outcome in expected if outcome == "pass"]}
        Path("run", summary).write_text(json.dumps(lists if "/" in summary else details))
    said = importer.run("import", "run").output
    assert rows(importer.db, OUTCOMES) == expected
    assert "13 episodes (9 fail, 4 pass)" in said
    assert said.count("\n") <= 4


def test_one_warning_about_many_files_is_given_once(importer):
    submission(13)
    shutil.rmtree("run/logs")
    result = importer.run("import", "run")
    assert "13 ungraded" in result.stdout
    assert result.stderr.count("\n") == 1


def test_plain_messages_are_a_trajectory_with_its_verdict(importer):
    (recording,) = read_file(FILES / "plain_messages.json").recordings
    start, reply, end = recording.events
    assert (start.prompt, reply.reply.message.text) == ("Fix it", "Done. Confidence: 90%")
    assert end.grade.outcome == "fail"


@pytest.mark.parametrize("name", ["runs.json", "runs.jsonl"])
@pytest.mark.parametrize(
    ("marks", "outcomes"),
    [
        ([{"reward": 1.0}, {"reward": 0.0}, {}], ["pass", "fail", "ungraded"]),
        ([{"reward": 1}, {"reward": 7}], ["ungraded", "ungraded"]),
        ([{"success": True, "reward": 0}, {"success": "false"}], ["ungraded", "fail"]),
        ([{"reward": 1}, {"reward": 0, "traj": [], "info": {"error": "x"}}], ["pass", "error"]),
    ],
)
def test_only_a_clear_verdict_is_taken_from_a_list_of_runs(importer, name, marks, outcomes):
    runs = [{"task_id": 0, "traj": CHAT} | mark for mark in marks]
    text = json.dumps(runs) if name.endswith("json") else "\n".join(map(json.dumps, runs))
    importer.add(text, name=name)
    assert rows(importer.db, OUTCOMES) == [("0", outcome) for outcome in outcomes]
    assert importer.add(text, name=f"copy of {name}")["added"] == 0


def test_nothing_beside_the_messages_is_stored(importer):
    run = {"traj": CHAT, "reward": 0, "info": {"actions": "SECRET"}, "answer": "SECRET"}
    importer.add(json.dumps([run]), name="runs.json")
    assert b"Fix it" in importer.db.read_bytes()
    assert b"SECRET" not in importer.db.read_bytes()


def test_a_message_without_content_does_not_make_a_run_a_grading_report(importer):
    run = {"messages": [{"role": "system"}, *CHAT], "resolved": True}
    assert importer.add(json.dumps(run), name="a.json")["outcomes"] == {"pass": 1}


def test_runs_with_confidences_are_still_a_table(importer):
    runs = [{"id": "a", "messages": CHAT, "confidence": 0.9, "correct": True}]
    importer.add(json.dumps(runs), name="runs.json")
    assert importer.rows("confidence") == [(0.9,)]


def test_anthropics_blocks_become_calls_results_and_reasoning():
    use = {"type": "tool_use", "id": "t", "name": "ls", "input": {"path": "."}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": "a.py"}
    turn = {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}, use]}
    Path("a.json").write_text(json.dumps([CHAT[0], turn, {"role": "user", "content": [result]}]))
    _, acted, ran, end = read_file(Path("a.json")).recordings[0].events
    assert (type(acted), type(ran), type(end)) == (Acted, ToolRan, Finished)
    message = acted.reply.message
    assert (message.text, message.reasoning, message.tool_calls[0].name) == ("", "Hm", "ls")
    assert (ran.call_id, ran.output.text) == (message.tool_calls[0].id, "a.py")


@needs_shared_data
def test_tau_bench_has_its_verdicts_and_none_of_its_info():
    path = DATA / "trajectories/tau-bench/gpt-4o-airline.json"
    runs, recordings = json.loads(path.read_text()), read_file(path).recordings
    assert [one.events[-1].grade.outcome == "pass" for one in recordings] == [
        run["reward"] == 1 for run in runs
    ]
    assert len({one.episode.task for one in recordings}) == 50
    Path(path.name).write_text(json.dumps([run | {"info": {}} for run in runs]))
    assert [one.events for one in read_file(Path(path.name)).recordings] == [
        one.events for one in recordings
    ]


def test_a_folder_of_tables_without_confidences_says_which_column_is_lacking(importer):
    Path("tables").mkdir()
    importer.save("item_id,is_correct,bet\na,1,yes\n", "tables/a.csv")
    said = importer.run("import", "tables", status=2).stderr
    assert "item_id, is_correct, bet" in said and "--column confidence=NAME" in said


@pytest.mark.parametrize("last", ["Total,170,1", "TOTAL:,,", "mean,85,0.5", ",,Total"])
def test_a_row_of_totals_is_named(importer, last):
    said = importer.refusal(f"task,confidence,correct\na,90,1\nb,80,0\n{last}\n")
    assert "line 4" in said and "looks like a total" in said


def test_a_task_may_be_named_like_a_total(importer):
    assert importer.add("task,confidence,correct\nsum,90,1\ntotal,80,0\n")["added"] == 2


def test_a_row_of_totals_is_no_question():
    Path("q.csv").write_text("question,answer\n1 + 1?,2\n2 + 2?,4\nTotal,6\n")
    with pytest.raises(InputError, match=r"line 4.*looks like a total"):
        load_tasks("q.csv")


def test_a_questions_body_is_its_passage_and_its_unit_is_no_part_of_its_key():
    task_set = load_tasks(str(FILES / "question_with_body.jsonl"))
    task = task_set.tasks[0]
    assert (task.context, task.answer, task.matching) == (
        "Ana has 4 pens and buys 3.",
        "7",
        "number",
    )
    assert task_set.remarks == ()


def test_an_unused_column_of_text_is_named():
    Path("q.csv").write_text(
        "setup,question,answer,explanation,n\nAna has 4 pens.,How many?,4,It is said so.,7\n"
    )
    (remark,) = load_tasks("q.csv").remarks
    assert "the column setup." in remark and ":context=setup" in remark
    assert load_tasks("q.csv:context=setup").remarks == ()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('max_cost = "1.5"', "Give a number above 0, without quotes"),
        ('repeats = "3"', "from 1 to 100,000, without quotes"),
        ("max_cost =\u00a01.5", "no-break space, U+00A0, in column 11"),
        ("\u200bmax_cost = 1.5", "zero width space"),
    ],
)
def test_a_slip_in_a_study_file_is_named(line, words):
    Path("s.toml").write_text(f'name = "s"\nmodels = ["sim/expert"]\ntasks = ["easy"]\n{line}\n')
    with pytest.raises(InputError, match="line 4") as caught:
        read_design(Path("s.toml"))
    assert words in str(caught.value)


@pytest.mark.parametrize(
    "document",
    [
        {"results": {f"q{n}": {"sure": 1, "right": True} for n in range(2000)}},
        [{f"run{n}.confidence": n % 7 / 10 for n in range(2000)} | {"correct": True}],
        {f"model {n}": [{"confidence": 0.5, "correct": True}] for n in range(2000)},
        [{"x" * 50_000: 1}],
    ],
)
def test_a_refusal_is_short_whatever_the_file(importer, document):
    assert len(importer.refusal(json.dumps(document), name="a.json")) < 400


def test_no_error_runs_to_more_than_a_few_lines():
    said = str(CalibError(f"a.csv: {'word ' * 9999}is wrong", f"Choose {'x, ' * 9999}or y."))
    assert len(said) < 1020
    assert said.startswith("a.csv: ") and "is wrong. Choose" in said and said.endswith("or y.")
