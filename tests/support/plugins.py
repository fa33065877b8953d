"""Installs a package with entry points, as far as `importlib.metadata` can tell."""

import shutil
import tomllib
from pathlib import Path


def install(folder, name, entry_points, modules=()):
    """Write the package into `folder`, which the caller puts on `sys.path` or in PYTHONPATH.

    `entry_points` maps each group to {name: "module:attribute"}, and `modules` maps names to code.
    """
    info = Path(folder, f"{name.replace('-', '_')}-1.0.dist-info")
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    sections = [
        "\n".join([f"[{group}]", *(f"{key} = {value}" for key, value in entries.items()), ""])
        for group, entries in entry_points.items()
    ]
    (info / "entry_points.txt").write_text("\n".join(sections))
    for module, code in dict(modules).items():
        Path(folder, f"{module}.py").write_text(code)


def install_project(folder, project):
    """Install the package in a project's folder, with the entry points of its pyproject.toml."""
    declared = tomllib.loads(Path(project, "pyproject.toml").read_text())["project"]
    install(folder, declared["name"], declared["entry-points"])
    package = declared["name"].replace("-", "_")
    shutil.copytree(Path(project, package), Path(folder, package))


def use(folder, monkeypatch):
    """Put what is installed in `folder` in reach of the registries, until the test ends."""
    from calibtui._episodes.solvers.registry import SOLVERS
    from calibtui._estimators.registry import ESTIMATORS
    from calibtui._participants.registry import PARTICIPANTS
    from calibtui._providers.catalog import PRESETS
    from calibtui._tasks.reading import FORMATS

    monkeypatch.syspath_prepend(folder)
    for registry in (ESTIMATORS, SOLVERS, PARTICIPANTS, PRESETS.installed, FORMATS):
        cached = ("_everything", "_entry_points")
        kept = {name: value for name, value in vars(registry).items() if name not in cached}
        monkeypatch.setattr(registry, "__dict__", kept | {"_loaded": {}})
