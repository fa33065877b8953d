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
    """Install the flat modules of a project's folder, with its pyproject.toml's entry points."""
    declared = tomllib.loads(Path(project, "pyproject.toml").read_text())["project"]
    install(folder, declared["name"], declared["entry-points"])
    for module in Path(project).glob("*.py"):
        shutil.copy(module, folder)
