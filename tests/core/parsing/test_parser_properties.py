"""What holds of each parser whatever it is given. tests/stress/test_loops.py has long inputs."""

import ast
import csv
import io
import json
import os
from contextlib import suppress
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.episodes import CODE, QUESTION
from support.parsers import (
    COMMON,
    ODD,
    PARSERS,
    SOUGHT,
    closed,
    from_file,
    read_events,
    read_rows,
    split_thinking,
)
from support.shared import ROOT

from calibtui._core.errors import InputError
from calibtui._core.parsing.confidence import parse_confidence
from calibtui._core.parsing.decision import parse_decision
from calibtui._core.parsing.judgement import parse_judgement
from calibtui._core.parsing.typed_confidence import read_typed_confidence
from calibtui._core.parsing.with_answer import split_reply
from calibtui._exchange.reading import read_file
from calibtui._files.table import read_separated
from calibtui._files.toml import read_toml
from calibtui._providers import text_tools
from calibtui._tasks.grading.answers import extract_answer
from calibtui._tasks.grading.extraction import extract_code
from calibtui._tasks.grading.matchings import plain_number, stated_number
from calibtui._tasks.grading.reports import READERS, read_junit
from calibtui._tasks.options import Options

# For a deeper search: CALIBTUI_EXAMPLES=2000 pytest tests/core/test_parser_properties.py
quick = settings(
    max_examples=int(os.environ.get("CALIBTUI_EXAMPLES", "20")),
    deadline=None,
    derandomize=True,
    suppress_health_check=list(HealthCheck),
)


def made_of(words, most=20):
    return st.lists(st.sampled_from(words), max_size=most).map("".join)


def cut(whole, places):
    edges = sorted({0, len(whole), *(place % (len(whole) + 1) for place in places)})
    return [whole[start:end] for start, end in pairwise(edges)]


NOISE = made_of([*COMMON, *ODD], 8)
PROSE = made_of(["The loop is simple. ", "It has 3 cases.\n", "Sorting comes first.\n\n"], 3)
PLACES = st.lists(st.integers(0, 500), max_size=12)
NAMES = st.text("abc_", min_size=1, max_size=5)
OBJECTS = st.dictionaries(NAMES, NOISE | st.sampled_from([1, None, [], "</tool_call>", "```"]))


@pytest.mark.parametrize("name", PARSERS)
@quick
@given(data=st.data())
def test_nothing_is_raised_but_a_refusal(name, data):
    parser = PARSERS[name]
    parser.read(data.draw(made_of([*parser.words * 5, *COMMON, *ODD], 40)))


@quick
@given(st.integers(0, 1000), PROSE)
def test_a_confidence_is_read_as_stated_or_typed(tenths, prose):
    assert parse_confidence(f"{prose}\nConfidence: {tenths / 10}%") == tenths / 1000
    assert read_typed_confidence(f"{tenths / 10}%") == tenths / 1000


@pytest.mark.parametrize(
    ("parse", "lines"),
    [
        (parse_judgement, ["Judgement: no", "Judgement: yes"]),
        (parse_decision, ["Decision: decline", "Decision: accept"]),
    ],
)
@quick
@given(st.lists(st.booleans(), min_size=1, max_size=3), PROSE)
def test_the_last_choice_stands(parse, lines, choices, prose):
    reply = "\n".join(f"{prose}\n{lines[choice]}" for choice in choices)
    assert parse(reply) is choices[-1]
    assert parse(f"<think>{reply}</think>") is None


@quick
@given(st.integers(0, 100), st.integers(0, 100), st.sampled_from(["\n", ", ", "\n\n"]), PROSE)
def test_an_answer_in_percent_and_its_confidence_are_never_confused(answer, stated, gap, prose):
    parts = split_reply(f"{prose}\nAnswer: {answer}%{gap}Confidence: {stated}%", code=False)
    assert extract_answer(parts.answer, QUESTION) == f"{answer}%"
    assert parse_confidence(parts.confidence) == stated / 100


@quick
@given(NOISE, NAMES)
def test_the_last_answer_stands(noise, answer):
    assert extract_answer(f"Answer: 1\n{noise}\nAnswer: x{answer}x", QUESTION) == f"x{answer}x"


@quick
@given(st.decimals(-(10**12), 10**12, places=2), st.sampled_from(["{:f}", "{:,f}", "${:,f}"]))
def test_a_number_keeps_its_value_however_it_is_written(number, form):
    written = form.format(number)
    assert plain_number(written).value == Fraction(number)
    assert stated_number(f"{written} apples").value == Fraction(number)
    assert stated_number(f"not {written}") is None


@quick
@given(NOISE, PROSE, st.sampled_from(["```python\n{}```", "~~~\n{}~~~", "```\n{}print(1)\n```"]))
def test_code_comes_out_as_it_went_in(literal, prose, fence):
    code = f"def double(n):\n    return {literal!r}\n"
    found = extract_code(f"{prose}\n{fence.format(code)}\n{prose}", CODE)
    assert ast.dump(ast.parse(found)) == ast.dump(ast.parse(code))


@quick
@given(st.lists(OBJECTS, min_size=1, max_size=3), PROSE)
def test_calls_written_as_text_keep_their_arguments(arguments, prose):
    calls = [json.dumps({"name": "shell", "arguments": one}) for one in arguments]
    reply = prose + "".join(f"<tool_call>\n{call}\n</tool_call>\n" for call in calls)
    text, found = text_tools.parse(reply, ["shell"])
    assert (text, [json.loads(call.arguments) for call in found]) == (prose.strip(), arguments)


@quick
@given(st.lists(OBJECTS, max_size=3), PLACES, st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_events_are_the_same_wherever_the_stream_is_cut(events, places, ending, indented):
    texts = [json.dumps(one, ensure_ascii=False, indent=indented or None) for one in events]
    stream = "".join("data: " + text.replace("\n", "\ndata: ") + "\n\n" for text in texts)
    assert read_events(cut(stream.replace("\n", ending).encode(), places)) == events


@quick
@given(made_of(["<think>", "</think>", "<", "think>", "a", "\n", " ", "```", '"', "'"]), PLACES)
def test_reasoning_is_the_same_wherever_the_stream_is_cut(reply, places):
    assert split_thinking(cut(reply, places)) == split_thinking([reply])
    plain = reply.replace("<", "")
    assert split_thinking([f"<think>{plain}</think>a{plain}"]) == (f"a{plain}", plain)


@quick
@given(st.dictionaries(NAMES, st.none() | st.text("aB/=:", max_size=4)), st.sampled_from(["", " "]))
def test_options_are_read_as_written(options, gap):
    parts = [name if value is None else f"{name}{gap}={value}" for name, value in options.items()]
    assert Options.parse(f",{gap}".join(parts)).given == options


LOG_LINES = {
    **dict.fromkeys(READERS, ("FAILED {} - assert 0", "PASSED {}")),
    "verbose pytest": ("{} FAILED [ 50%]", "{} PASSED"),
    "django": ("{} ... FAIL", "{} ... ok"),
    "sympy": ("{} F", "{} ok"),
}


@quick
@given(st.dictionaries(NAMES.map("test_a.py::{}".format), st.booleans()), NOISE)
def test_each_log_gives_each_test_its_own_status_amid_noise(passes, noise):
    expected = {name: ("failed", "passed")[passed] for name, passed in passes.items()}
    for runner, forms in LOG_LINES.items():
        lines = [forms[passed].format(name) for name, passed in passes.items()]
        assert READERS[runner](closed(f"\n{noise}\n".join(lines))) == expected
    cases = "".join(
        f"<testcase name={quoteattr(name)}>{'<failure/>' * (not passed)}</testcase>"
        for name, passed in passes.items()
    )
    document = f"<testsuite>{cases}</testsuite>".encode()
    assert {test.name: test.status for test in read_junit([document]).tests} == expected
    assert read_junit([document[:-1]]) is None


@quick
@given(st.lists(made_of(["[[task]]\n", "id = 1\n", '"""', "#", "\n", "\\"], 6), max_size=3))
def test_a_field_is_placed_on_its_own_line_whatever_the_text_before_it_holds(prompts):
    text, lines = "# '''\n", []
    for prompt in prompts:
        text += f"[[task]]\nprompt = '''{prompt}'''\n"
        lines.append(text.count("\n") + 1)
        text += "id = 2\n"
    tables = from_file(read_toml, text).tables("task")
    assert [int(table.where("id").split()[-1]) for table in tables] == lines


@quick
@given(st.lists(OBJECTS, max_size=3), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_records_keep_their_fields_and_lines(records, encoding):
    text = "\r\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    assert from_file(read_rows, text.encode(encoding)) == list(enumerate(records, 1))


@quick
@given(
    st.lists(made_of(['"', " ", "\n", ",", ";", "\t", "é", "a"], 6), max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_sheet_keeps_its_cells(cells, separator, quoting):
    rows, text = [[f"t{n}", f"x{cell}x", "1"] for n, cell in enumerate(cells)], io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writerows([["task", "reply", "outcome"], *rows])
    assert read_separated(Path("t"), text.getvalue(), SOUGHT).rows == rows


@quick
@given(st.integers(0, 10**6), st.integers(1, 255), st.booleans())
def test_a_damaged_bundle_is_refused_or_is_read_unchanged(place, bits, cut_short):
    path = ROOT / "sessions" / "2-model.calib"
    data = bytearray(path.read_bytes())
    place %= len(data)
    data[place] ^= bits
    with suppress(InputError):
        assert from_file(read_file, bytes(data[:place] if cut_short else data)) == read_file(path)
