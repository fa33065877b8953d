"""Every parser of untrusted text that we wrote, as a function of a string, with its own words."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from calibtui._core.errors import InputError
from calibtui._core.parsing.confidence import parse_confidence
from calibtui._core.parsing.decision import parse_decision
from calibtui._core.parsing.judgement import parse_judgement
from calibtui._core.parsing.reasoning import ThinkSplitter
from calibtui._core.parsing.typed_confidence import read_typed_confidence
from calibtui._core.parsing.with_answer import split_reply
from calibtui._exchange.reading import read_file
from calibtui._files.json_records import objects_in
from calibtui._files.sheet import HeaderSpec
from calibtui._files.table import read_separated
from calibtui._files.text import read_text
from calibtui._files.toml import read_toml
from calibtui._providers import text_tools, transport
from calibtui._providers.failures import Failure, from_body
from calibtui._tasks.grading.answers import grade_question
from calibtui._tasks.grading.extraction import extract_code
from calibtui._tasks.grading.matchings import plain_number, stated_number
from calibtui._tasks.grading.reports import READERS, read_junit
from calibtui._tasks.options import Options
from support.episodes import CODE, QUESTION

SOUGHT = HeaderSpec("rows", lambda row: "task" in row, lambda row: "task" in row, "")
COMMON = ["\n", " ", "a", "1", ".", ",", "-", "*", "`", '"', "(", "[", "{", "\\", "\t", "_", "\r"]
ODD = ["٣", "²", "İ", "\0", "\u2028", "}", "]", ")", "'", ":", "%", "0"]


class Parser(NamedTuple):
    read: Callable[[str], object]
    words: list[str]  # the first opens what it looks for


def read_events(chunks):
    async def arriving():
        for chunk in chunks:
            yield chunk

    async def gathered():
        return [event async for event in transport.read_events(arriving())]

    try:
        gathered().send(None)  # nothing waits, so no loop is needed
    except StopIteration as done:
        return done.value


def split_thinking(pieces):
    splitter = ThinkSplitter()
    for piece in pieces:
        splitter.feed(piece)
    splitter.flush()
    return splitter.text, splitter.reasoning


def from_file(read, content):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "file")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(path)


def _refusing(read, refusal=InputError):
    def attempt(text):
        with suppress(refusal):
            read(text)

    return attempt


def _answering(**fields):
    task = replace(QUESTION, **fields)
    return lambda text: grade_question(task, text, cut_short=False)


def read_rows(path):
    return [(one.line, one.values) for one in objects_in(read_text(path), path)]


def _reading(read):
    return _refusing(lambda text: from_file(read, text))


_ANSWER = ["Answer: ", "answer", "\\boxed{", "<answer>", "the answer is ", "```", "$", "B", "#"]
_ANSWER += [
    "Answer:\n```\n",
    "Answer: B\n",
    "(B) ",
    "\\boxed{1} ",
    "B or ",
    ". Wait",
    "<|end|>",
    "**a",
]
_CLAIM = ["Confidence: 8", "Answer: ", "% sure", " (80%)", "```\n", "Confidence: 8%\n"]
_CODE = ["```python\n", "def double(n):\n", "    return n\n", "```\n", "```", '"""', "~~~"]
_CODE += ["import x\n", "print(1)\n", "x```\n", "<think>", "```\ndef f():0\n```\n"]
_CALL = ["<tool_call>{", "<tool_call>", "</tool_call>", '"name": "shell"', '"arguments": ']
_CALL += ["```json\n{", "```", "<tool_result", '{"a":']
_LOG = ["PASSED ", "FAILED ", "t.py::t", " ... ok", "Ran 1 test in ", "test_", "\x1b[", "::", "="]
_LOG += ["tests finished: ", "t.py:", "PASSED t["]

PARSERS = {
    "confidence": Parser(
        parse_confidence, ["Confidence: ", "85%", "sure", " out of ", "hundred ", "<think>", "```"]
    ),
    "judgement": Parser(parse_judgement, ["Judgement: yes", "judgement", "no", " or ", "```"]),
    "decision": Parser(
        parse_decision, ["Decision: accept", "I decline", "actually ", "```", "if "]
    ),
    "typed confidence": Parser(_refusing(read_typed_confidence), ["5", "％", "e"]),
    "with an answer": Parser(lambda text: split_reply(text, code=False), _CLAIM),
    "with code": Parser(lambda text: split_reply(text, code=True), _CLAIM),
    "exact answer": Parser(_answering(), _ANSWER),
    "number answer": Parser(_answering(matching="number"), _ANSWER),
    "text answer": Parser(_answering(matching="text", review_near_misses=True), _ANSWER),
    "chosen answer": Parser(_answering(answer="B", choices=("one", "two")), _ANSWER),
    "numerals": Parser(
        lambda text: (plain_number(text), stated_number(text)),
        ["1", "/", "e", "\\frac{", " million", "$", "=", "000"],
    ),
    "code": Parser(lambda text: extract_code(text, CODE), _CODE),
    "text tool calls": Parser(lambda text: text_tools.parse(text, ["shell"]), _CALL),
    "events": Parser(
        _refusing(lambda text: read_events([text.encode()]), Failure),
        ["data: ", "data: [\n", "event: error\n", "[DONE]", "{}", '{"choices": 1}', "null"],
    ),
    "error bodies": Parser(
        lambda text: from_body(400, text).fault,
        ['{"error":', "<html", "<", "model ", "input token count"],
    ),
    "think tags": Parser(
        lambda text: split_thinking([text]),
        ["```\n", "<think>", "</think>", "<", "<think></think>a"],
    ),
    "options": Parser(
        _refusing(lambda text: Options.parse(text).number("level", 1, 1, 9)), ["level=", "="]
    ),
    **{
        f"{name} log": Parser(lambda text, read=read: read(closed(text)), _LOG)
        for name, read in READERS.items()
    },
    "junit": Parser(
        lambda text: read_junit([text.encode()]),
        ["<testcase>", "</testcase>", "<failure/>", "<?xml encoding=", "&"],
    ),
    "TOML": Parser(_reading(read_toml), ["a = '''", "'''", "[[task]]\n", "a = ", "#", '"""']),
    "JSON records": Parser(_reading(read_rows), ['{"a":', "{}", "//", "#", "```\n"]),
    "sheets": Parser(
        _refusing(lambda text: read_separated(Path("t"), text, SOUGHT)),
        ["task,x\n", "sep=", ";", '" ', "|"],
    ),
    "imports": Parser(
        _reading(read_file), ['{"format":', '"calibtui', '"messages":', "null", "PK\3\4"]
    ),
}


def closed(log):
    """With the last lines that Django's and SymPy's runners print."""
    return f"{log}\nRan 1 test in 1s\n= tests finished: 1 passed ="
