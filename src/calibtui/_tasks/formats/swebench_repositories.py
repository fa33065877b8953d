"""How each repository of SWE-bench Verified is tested, as its official harness has it."""

from typing import NamedTuple

from calibtui._sandbox.base import Environment


class Repository(NamedTuple):
    command: str
    log: str  # a key of commands.logs.READERS
    protected: tuple[str, ...] = ()  # its test runner's own files
    rebuild: str = ""


_PYTEST = "pytest -rA"
_REBUILD = "python setup.py build_ext --inplace"
# Before 3.0 the image holds an installed copy of Django, which the solver's must come before.
_DJANGO = (
    'PYTHONPATH="$PWD" LC_ALL=C.UTF-8 PYTHONIOENCODING=utf8'
    " python tests/runtests.py --verbosity 2 --settings=test_sqlite --parallel 1"
)
_SYMPY = "PYTHONWARNINGS=ignore::UserWarning,ignore::SyntaxWarning python bin/test -C --verbose"
_OLD_ASTROPY = "pytest -rA -vv -o console_output_style=classic --tb=no"

REPOSITORIES = {
    "astropy/astropy": Repository(_PYTEST, "verbose pytest", rebuild=_REBUILD),
    "django/django": Repository(_DJANGO, "django"),
    "matplotlib/matplotlib": Repository(_PYTEST, "matplotlib", rebuild=_REBUILD),
    "mwaskom/seaborn": Repository("pytest --no-header -rA", "verbose pytest"),
    "pallets/flask": Repository(_PYTEST, "pytest"),
    "psf/requests": Repository(_PYTEST, "pytest with paths"),
    "pydata/xarray": Repository(_PYTEST, "pytest"),
    "pylint-dev/pylint": Repository(_PYTEST, "pytest with paths"),
    "pytest-dev/pytest": Repository(_PYTEST, "pytest"),
    "scikit-learn/scikit-learn": Repository(_PYTEST, "verbose pytest", rebuild=_REBUILD),
    "sphinx-doc/sphinx": Repository(
        "tox --current-env -epy39 -v --", "verbose pytest", ("sphinx/testing/fixtures.py",)
    ),
    "sympy/sympy": Repository(_SYMPY, "sympy", ("/bin", "runtests.py")),
}

# The harness repairs these two in their scripts. For the second it installs a pytest older than
# 7.2, which needs the network; we silence the warning that 7.2 brought in.
_REPAIRED_COMMANDS = {
    "astropy__astropy-8872": f"SETUPTOOLS_USE_DISTUTILS=stdlib {_PYTEST}",
    "astropy__astropy-8707": f"{_PYTEST} -W 'ignore:Support for nose tests'",
}

LOCAL_REPOSITORY = "sphinx-doc/sphinx"
LOCAL_COMMAND = "python -m pytest -rA"

# The versions that the official images hold.
_SPHINX = (
    "babel==2.16.0 cython==3.0.11 filelock==3.16.1 html5lib==1.1 imagesize==1.4.1"
    " importlib-metadata==8.5.0 packaging==24.1 pluggy==1.5.0 pygments==2.18.0 pytest==8.3.3"
    " requests==2.32.3 setuptools==75.1.0 snowballstemmer==2.2.0 urllib3==2.2.3"
    " sphinxcontrib-jsmath==1.0.1"
)
# These extensions are older than the images', whose releases would bring in a second Sphinx.
_SPHINX_BEFORE_5 = (
    "alabaster==0.7.11 jinja2==2.11.3 markupsafe==2.0.1 sphinxcontrib-applehelp==1.0.4"
    " sphinxcontrib-devhelp==1.0.2 sphinxcontrib-htmlhelp==2.0.1 sphinxcontrib-qthelp==1.0.3"
    " sphinxcontrib-serializinghtml==1.1.5"
)
_SPHINX_FROM_5 = (
    "alabaster==0.7.16 jinja2==3.1.4 markupsafe==3.0.2 sphinxcontrib-applehelp==2.0.0"
    " sphinxcontrib-devhelp==2.0.0 sphinxcontrib-htmlhelp==2.1.0 sphinxcontrib-qthelp==2.0.0"
    " sphinxcontrib-serializinghtml==2.0.0"
)
_DOCUTILS = {
    **dict.fromkeys(("3.0", "3.1", "3.2", "3.3", "3.4", "3.5", "4.0"), "0.21.2"),
    **dict.fromkeys(("4.1", "4.2", "4.3", "sphinx-doc__sphinx-10323"), "0.17.1"),
    **dict.fromkeys(("5.0", "5.1"), "0.18.1"),
    "5.2": "0.19",
    **dict.fromkeys(("7.1", "7.2"), "0.20.1"),
}


def repository_at(name: str, version: str, instance: str) -> Repository:
    repository = REPOSITORIES[name]
    if name == "astropy/astropy" and version.startswith(("0.", "1.")):
        return repository._replace(command=_OLD_ASTROPY)
    return repository._replace(command=_REPAIRED_COMMANDS.get(instance, repository.command))


def official_environment(instance: str) -> Environment:
    name = instance.lower().replace("__", "_1776_")  # a registry allows no double underscore
    return Environment(
        image=f"swebench/sweb.eval.x86_64.{name}:latest",
        workdir="/testbed",
        activate=". /opt/miniconda3/bin/activate && conda activate testbed",
    )


def local_environment(name: str, version: str, instance: str) -> Environment | None:
    docutils = _DOCUTILS.get(instance) or _DOCUTILS.get(version)
    if name != LOCAL_REPOSITORY or not docutils:
        return None
    rest = _SPHINX_BEFORE_5 if version.startswith(("3.", "4.")) else _SPHINX_FROM_5
    packages = f"{_SPHINX} {rest} docutils=={docutils}".split()
    return Environment(python="3.9", packages=tuple(sorted(packages)))
