"""What outside code and stored files depend on, as plain statements that can be compared.

Each name has what it `takes` and what it `requires`. A later version may take more and require
less, and never the reverse.
"""

import inspect

import click
import msgspec

import calibtui
from calibtui import extend
from calibtui._cli.main import main
from calibtui._core.games import GameEvent
from calibtui._exchange import bundles
from calibtui._experiments.people.study import Study
from calibtui._forecasts.export import COLUMNS
from calibtui._store import schema
from calibtui._store.freezes import Extract
from calibtui._store.transfer import Recording


def surface():
    return {
        "python": dict(python_names()),
        "commands": dict(commands("calibtui", main)),
        "export": {"columns": entry(f"{n} {name}" for n, name in enumerate(COLUMNS))},
        "records in bundles": records(Recording),
        "other records": records(GameEvent, Study, Extract),
    }


def formats():
    return {"database": len(schema.NAMES), "bundle": bundles.VERSION}


def broken_promises(released, today):
    for part, entries in released.items():
        for name, was in entries.items():
            now = today[part].get(name)
            if now is None:
                yield f"{name} is gone"
                continue
            yield from (f"{name} lost {one}" for one in was["takes"] if one not in now["takes"])
            yield from (f"{name} now needs {one}" for one in {*now["needs"]} - {*was["needs"]})


def entry(takes=(), needs=()):
    return {"takes": sorted(takes), "needs": sorted(needs)}


def python_names():
    names = {name: getattr(calibtui, name) for name in calibtui.__all__}
    names |= {f"extend.{name}": getattr(extend, name) for name in extend.__all__}
    for name, value in names.items():
        yield name, function(value) if inspect.isfunction(value) else entry(attributes(value))
        for method, body in vars(value).items() if inspect.isclass(value) else ():
            if inspect.isfunction(body) and not method.startswith("_"):
                yield f"{name}.{method}", function(body)


def attributes(value):
    classes = getattr(value, "__mro__", ())
    ours = [one for one in classes if one.__module__.startswith("calibtui")]
    held = {name for one in ours for name in (*vars(one), *inspect.get_annotations(one))}
    return [name for name in held if not name.startswith("_")]


def function(body):
    takes, needs = [], []
    for place, one in enumerate(inspect.signature(body).parameters.values()):
        takes += [one.name, *[f"{one.name} at {place}"] * (one.kind != one.KEYWORD_ONLY)]
        if one.default is one.empty:
            needs.append(one.name)
        else:
            takes.append(f"{one.name} = {one.default!r}")
    return entry(takes, needs)


def commands(name, command):
    takes, needs = [], []
    arguments = [one for one in command.params if isinstance(one, click.Argument)]
    for one in command.params:
        if one in arguments:
            names, manners = [f"argument {arguments.index(one) + 1}"], []
        else:
            names, manners = one.opts + one.secondary_opts, ["alone" if one.is_flag else "VALUE"]
        manners += ["repeated"] * (one.multiple or one.nargs == -1)
        manners += getattr(one.type, "choices", ())
        takes += [f"{name} {manner}".strip() for name in names for manner in manners or [""]]
        takes += names * (one in arguments and bool(manners))
        needs += [max(names, key=len)] * one.required
    yield name, entry(takes, needs)
    for word, below in sorted(getattr(command, "commands", {}).items()):
        yield from commands(f"{name} {word}", below)


def records(*kinds):
    found = {}
    for name, shape in sorted(msgspec.json.schema_components(kinds)[1].items()):
        takes = {
            f"{field}{detail}"
            for field, details in shape["properties"].items()
            for detail in details_of(details)
        }
        found[name] = entry(takes, shape["required"])
    return found


def details_of(shape):
    """The default, and each type or value that a JSON schema allows."""
    yield ""
    if "default" in shape:
        yield f" = {msgspec.json.encode(shape['default'], order='sorted').decode()}"
    yield from (f": {value!r}" for value in shape.get("enum", ()))
    if kind := shape.get("type") or shape.get("$ref", "").rpartition("/")[2]:
        yield f": {kind}"
    for inner in [*shape.get("anyOf", ()), *shape.get("prefixItems", ()), shape.get("items")]:
        yield from details_of(inner) if inner else ()
