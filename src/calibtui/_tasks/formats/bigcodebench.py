"""BigCodeBench's records: a function that uses libraries, and a unittest class."""

import ast
import textwrap

from calibtui._files.fields import Fields
from calibtui._sandbox.base import Environment
from calibtui._tasks.formats.base import TEST_FILE, BuiltInFormat, TaskFile, unique
from calibtui._tasks.grading.suite import CHECKS_FILE
from calibtui._tasks.python_source import fenced, parse_field
from calibtui._tasks.task import SOLUTION_FILE, Task

# The benchmark's own Python and pins. Their dependencies are pinned too, as they stood on 1 July
# 2024, so that a grade does not drift. docs/benchmarks/public.md lists where they differ.
_PINS = """
    aniso8601==9.0.1 asgiref==3.8.1 attrs==23.2.0 beautifulsoup4==4.8.2 blake3==0.4.1
    blinker==1.8.2 branca==0.7.2 certifi==2024.6.2 cffi==1.16.0 chardet==5.2.0
    charset-normalizer==3.3.2 click==8.1.7 click-plugins==1.1.1 cligj==0.7.2 contourpy==1.2.1
    cryptography==38.0.0 cssselect==1.2.0 cycler==0.12.1 django==4.2.7 et-xmlfile==1.1.0
    faker==20.1.0 fiona==1.9.6 flask==3.0.3 flask-login==0.6.3 flask-mail==0.10.0
    flask-restful==0.3.10 flask-wtf==1.2.1 folium==0.16.0 fonttools==4.53.0 gensim==4.3.2
    geographiclib==2.0 geopandas==0.13.2 geopy==2.4.1 holidays==0.29 html5lib==1.1 idna==3.7
    imageio==2.34.2 itsdangerous==2.2.0 jinja2==3.1.4 joblib==1.4.2 kiwisolver==1.4.5
    levenshtein==0.25.0 lxml==4.9.3 markupsafe==2.1.5 matplotlib==3.7.0 mechanize==0.4.9
    mpmath==1.3.0 natsort==7.1.1 networkx==2.6.3 nltk==3.8 numpy==1.21.6
    opencv-python-headless==4.9.0.80 openpyxl==3.1.2 pandas==2.0.3 patsy==0.5.6 pillow==10.3.0
    prettytable==3.10.0 psutil==5.9.5 pyasn1==0.6.0 pycparser==2.22 pycryptodome==3.14.1
    pyfakefs==5.4.1 pyparsing==3.1.2 pyproj==3.6.1 pyquery==1.4.3 pytesseract==0.3.10
    python-dateutil==2.9.0 python-docx==1.1.0 python-http-client==3.3.7 pytz==2023.3.post1
    pywavelets==1.4.1 pyyaml==6.0.1 rapidfuzz==3.9.3 regex==2024.5.15 requests==2.31.0
    requests-mock==1.11.0 rsa==4.9 scikit-image==0.19.3 scikit-learn==1.3.1 scipy==1.7.3
    seaborn==0.13.2 sendgrid==6.11.0 shapely==2.0.4 six==1.16.0 smart-open==7.0.4 soupsieve==2.5
    sqlparse==0.5.0 starkbank-ecdsa==2.2.0 statsmodels==0.14.0 sympy==1.12 textblob==0.18.0
    texttable==1.7.0 threadpoolctl==3.5.0 tifffile==2024.6.18 tqdm==4.66.4
    typing-extensions==4.12.2 tzdata==2024.1 urllib3==2.2.2 wcwidth==0.2.13 webencodings==0.5.1
    werkzeug==3.0.1 wikipedia==1.4.0 wordcloud==1.9.3 wordninja==2.0.0 wrapt==1.16.0
    wtforms==3.1.2 xlrd==2.0.1 xlwt==1.3.0 xmltodict==0.13.0 xyzservices==2024.6.0
"""

ENVIRONMENT = Environment(
    python="3.10",
    packages=tuple(_PINS.split()),
    variables=(("MPLBACKEND", "Agg"), ("OMP_NUM_THREADS", "1"), ("OPENBLAS_NUM_THREADS", "1")),
)


_SECONDS = 240.0  # the benchmark's own limit

# The benchmark's tests use and patch the solution's globals, and some patch what pytest itself
# needs. So unittest runs them all in one go, and pytest only reports on each.
_HARNESS = f'''\
import contextlib
import importlib
import io
import logging
import os
import random
import re
import sys
import tempfile
import types
import unittest
import warnings
from pathlib import Path
from unittest import mock

import pytest


class _Result(unittest.TestResult):
    def __init__(self):
        super().__init__()
        self.passed = set()
        self.faults = dict()

    def addSuccess(self, test):
        self.passed.add(test._testMethodName)

    def addError(self, test, error):
        self._note(test, f"{{error[0].__name__}}: {{error[1]}}")

    addFailure = addError

    def addSubTest(self, test, subtest, error):
        if error:
            self.addError(test, error)

    def addSkip(self, test, reason):
        self._note(getattr(test, "test_case", test), f"Skipped: {{reason}}")

    def _note(self, test, message):
        # The class's own set-up and tear-down have no method's name.
        self.faults.setdefault(getattr(test, "_testMethodName", ""), message)


def _seed(source):
    """Many tasks draw unseeded numbers, and a grade should be repeatable."""
    random.seed(0)
    with contextlib.suppress(ImportError):
        if re.search(rb"numpy|pandas|scipy|sklearn|seaborn", source):
            importlib.import_module("numpy.random").seed(0)
        if b"faker" in source:
            importlib.import_module("faker").Faker.seed(0)


def _run():
    here = Path(__file__).parent
    paths = [here / "{SOLUTION_FILE}", here / "{CHECKS_FILE}"]
    module = sys.modules["__test__"] = types.ModuleType("__test__")
    vars(module).update(__file__="__test__.py", sys=sys, os=os, environ=os.environ)
    result = _Result()
    with contextlib.ExitStack() as stack:
        stack.callback(os.chdir, here)
        stack.callback(mock.patch.stopall)
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        # Undo pytest's settings. With its handlers there, logging.basicConfig does nothing.
        stack.callback(setattr, logging.root, "handlers", logging.root.handlers)
        logging.root.handlers = []
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.simplefilter("ignore", PendingDeprecationWarning)
        os.chdir(tempfile.mkdtemp())
        try:
            sources = [path.read_bytes() for path in paths]
            _seed(b"".join(sources))
            for path, source in zip(paths, sources):
                exec(compile(source, str(path), "exec"), vars(module))
            unittest.TestLoader().loadTestsFromTestCase(module.TestCases).run(result)
        except BaseException as error:
            result.faults[""] = f"{{type(error).__name__}}: {{error}}"
    return result


_result = _run()


def _report(name):
    fault = _result.faults.get(name) or _result.faults.get("")
    if fault or name not in _result.passed:
        pytest.fail(fault or "It did not run.", pytrace=False)
'''
_TEST = '\n\ndef {name}():\n    _report("{name}")\n'


def _load(file: TaskFile) -> list[Task]:
    instruct = file.options.flag("instruct")
    name = f"{file.set_name}-instruct" if instruct else file.set_name
    return unique([_task(one, name, instruct) for one in file.records], file.records, "task_id")


FORMAT = BuiltInFormat(
    "BigCodeBench", _load, ("task_id", "complete_prompt", "code_prompt", "entry_point", "test")
)


def _task(fields: Fields, set_name: str, instruct: bool) -> Task:
    task_id = fields.name("task_id", fields.label("task_id", "an id, such as BigCodeBench/0"))
    entry_point = fields.required("entry_point", "the function's name").strip()
    documented = _code(fields, "complete_prompt", "the function's signature and docstring")
    opening = _code(fields, "code_prompt", "the imports and the function's signature")
    checks = _code(fields, "test", "a unittest class called TestCases")
    solution = fields.text("canonical_solution").replace("\r\n", "\n")

    bare = f"{opening}    pass\n"
    if getattr(parse_field(fields, "code_prompt", bare).body[-1], "name", "") != entry_point:
        problem = f"is {entry_point!r}, which is not the function that code_prompt ends with"
        raise fields.error("entry_point", problem, "Use the same name in both.")
    title = _title(parse_field(fields, "complete_prompt", documented)) or entry_point
    if instruct:
        prompt = _code(fields, "instruct_prompt", "the task in words").rstrip()
    else:
        prompt = f"Complete the Python function `{entry_point}`.\n\n{fenced(documented)}"
    tests = "".join(_TEST.format(name=name) for name in _test_names(fields, checks))
    return Task(
        set=set_name,
        id=task_id,
        kind="code",
        title=title,
        prompt=prompt,
        domain="python",
        timeout=_SECONDS,
        preamble=opening,
        entry_point=entry_point,
        files={SOLUTION_FILE: (bare if instruct else documented).encode()},
        hidden={TEST_FILE: (_HARNESS + tests).encode(), CHECKS_FILE: checks.encode()},
        reference={SOLUTION_FILE: (documented + solution).encode()} if solution.strip() else {},
        environment=ENVIRONMENT,
    )


def _code(fields: Fields, key: str, purpose: str) -> str:
    return fields.required(key, purpose).replace("\r\n", "\n").rstrip() + "\n"


def _title(module: ast.Module) -> str:
    """Make a title from the docstring's first words, since every function has the same name."""
    functions = [node for node in module.body if isinstance(node, ast.FunctionDef)]
    docstring = ast.get_docstring(functions[-1]) if functions else None
    words = "".join(c if c.isprintable() else " " for c in (docstring or "")[:200])
    return textwrap.shorten(words, 60, placeholder="…")


def _test_names(fields: Fields, checks: str) -> list[str]:
    """List the tests of TestCases, the only class that the benchmark runs, in unittest's order."""
    module = parse_field(fields, "test", checks)
    classes = {node.name: node for node in module.body if isinstance(node, ast.ClassDef)}
    methods = classes["TestCases"].body if "TestCases" in classes else []
    names = {node.name for node in methods if isinstance(node, ast.FunctionDef)}
    tests = sorted(name for name in names if name.startswith("test"))
    if not tests:
        hint = "Add class TestCases(unittest.TestCase), with a test_ method."
        raise fields.error("test", "has no tests in a class called TestCases", hint)
    return tests
