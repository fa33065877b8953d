"""Finds the estimator that a user names: one of ours, an installed one, or their own code."""

import hashlib
import importlib
import marshal
import os
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from calibtui._configuration.templates import read_templates
from calibtui._core.condition import BUG_HUNT, as_estimator_name, estimator_of, variant_for
from calibtui._core.errors import InputError, did_you_mean, refuse_pasted_key
from calibtui._estimators.base import Estimator
from calibtui._estimators.observer import Observer
from calibtui._estimators.plugin import guarded
from calibtui._estimators.registry import BY_OPTION, ESTIMATORS
from calibtui._files.text import read_bytes

AGREEMENT, FITTED = ACROSS_EPISODES = "agreement", "fitted"  # in the order in which they are run
_OBSERVERS = {"observer": "neutral", BUG_HUNT: BUG_HUNT}
_MOST_BYTES = 10_000_000  # of a file of code
_TEMPLATE = re.compile(r"(.+?\.(?:txt|md))(?::(.+))?")


@dataclass(frozen=True)
class NamedEstimator:
    variant: str  # under which its forecasts are stored
    estimator: Estimator | None = None  # None for one that needs other episodes too
    model: str = ""  # of an observer. Empty for the solver's own

    @property
    def name(self) -> str:
        return estimator_of(self.variant, observer=True)

    @property
    def asks(self) -> str:
        return self.estimator.asks if self.estimator else "nobody"

    @property
    def needs_steps(self) -> bool:
        return self.estimator.needs_steps if self.estimator else self.name == AGREEMENT


def observer(model: str, variant: str = "neutral") -> NamedEstimator:
    return NamedEstimator(variant, Observer(variant), model)


def is_code(written: str) -> bool:
    """Whether finding this estimator would run code that is not installed as a plug-in."""
    return ":" in written and not (
        written.partition(":")[0] in _OBSERVERS or _TEMPLATE.fullmatch(written)
    )


def beside(folder: Path, written: str) -> str:
    """Make the path in an estimator's name absolute, if it has one."""
    template = _TEMPLATE.fullmatch(written)
    path = template[1] if template else written.rpartition(":")[0]
    if not (template or path.endswith(".py")):
        return written
    absolute = os.path.normpath(folder.absolute() / os.path.expanduser(path))  # noqa: PTH111
    return absolute + written.removeprefix(path)


def find_estimators(names: Iterable[str]) -> list[NamedEstimator]:
    """Find each one once. It blocks, and runs any code that is named."""
    found = (_find(name.strip()) for name in names if name.strip() != "stated")
    return list({(one.variant, one.model): one for one in found}.values())


def _find(written: str) -> NamedEstimator:
    refuse_pasted_key(written)
    head, _, model = written.partition(":")
    if head in _OBSERVERS:
        return observer(model, _OBSERVERS[head])
    if found := _TEMPLATE.fullmatch(written):
        path = Path(found[1])
        template = read_templates(path)["question"]
        variant = variant_for(_versioned(path.name, template.encode()), "template")
        return NamedEstimator(variant, Observer(template=template), found[2] or "")
    if is_code(written):
        return _from_code(*written.rsplit(":", 1))
    if written in ACROSS_EPISODES:
        return NamedEstimator(variant_for(written))
    if ESTIMATORS.find(written) is None and written not in BY_OPTION:
        known = ["stated", *_OBSERVERS, *ACROSS_EPISODES, *ESTIMATORS.all()]
        raise InputError(
            f"There is no estimator called {written!r}",
            f"{did_you_mean(written, known)}Choose from {', '.join(known)}, or give "
            "FILE.py:FUNCTION or MODULE:FUNCTION.",
        )
    return NamedEstimator(variant_for(written), guarded(written, ESTIMATORS.get(written)))


def _from_code(place: str, attribute: str) -> NamedEstimator:
    path = Path(os.path.expanduser(place)).absolute() if place.endswith(".py") else None  # noqa: PTH111
    source = read_bytes(path, _MOST_BYTES) if path else b""
    # As for a script, what lies beside it can be imported. Last, so that it hides no library.
    if (folder := str(path.parent if path else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        module = _run_file(path, source) if path else importlib.import_module(place)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"The estimator in {place} failed to load: {type(error).__name__}: {error}",
            "Fix that error, or check the name.",
        ) from None
    if not hasattr(module, attribute):
        raise InputError(
            f"{place} has no function called {attribute!r}",
            f"{did_you_mean(attribute, vars(module))}Write FILE.py:FUNCTION or MODULE:FUNCTION.",
        )
    name, function = f"{path.name if path else place}:{attribute}", getattr(module, attribute)
    if not path:  # a notebook's function has no file
        file, code = getattr(module, "__file__", None), getattr(function, "__code__", None)
        source = Path(file).read_bytes() if file else marshal.dumps(code)
    return NamedEstimator(variant_for(_versioned(name, source)), guarded(name, function))


def _run_file(path: Path, source: bytes) -> ModuleType:
    """Run the very bytes that the version is made from, which a cached .pyc might not be."""
    module = ModuleType(f"calibtui_estimator_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # where dataclasses and pickle look for it
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


def _versioned(name: str, content: bytes) -> str:
    """Add a digest, so that numbers from before and after an edit are never pooled."""
    return f"{as_estimator_name(name)}@{hashlib.sha256(content).hexdigest()[:6]}"
