"""What other packages add is offered by the picker, and labelled in the app."""

import subprocess
import sys

from msgspec.structs import replace
from support.app import running_app
from support.plugins import install

from calibtui._core.condition import Condition
from calibtui._core.episode import new_id
from calibtui._core.events import Checkpoint
from calibtui._core.registry import Registry
from calibtui._participants import registry
from calibtui._providers.catalog import Presets
from calibtui._store import writing

CODE = """
from calibtui._participants.base import ParticipantKind
from calibtui._providers.catalog import Preset

PROVIDER = Preset("my-lab", "My lab")
KIND = ParticipantKind(create=None, simulated=False)
"""


async def test_the_picker_knows_installed_providers_and_participants(tmp_path, monkeypatch):
    entries = {
        "calibtui.providers": {"my-lab": "extras:PROVIDER"},
        "calibtui.participants": {"lookup": "extras:KIND"},
    }
    install(tmp_path, "extras", entries, {"extras": CODE})
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(Presets, "installed", Registry("provider", group="calibtui.providers"))
    kinds = Registry("kind", "calibtui._participants", "KIND", "calibtui.participants")
    monkeypatch.setattr(registry, "PARTICIPANTS", kinds)
    async with running_app(model="lookup/table") as app:
        await app.see("✔ plug-in", "lookup is a kind of participant")
        await app.type("my-l")
        await app.see("my-lab/…", "My lab: press enter to give its address")


def test_the_first_frame_waits_for_no_plug_in_and_no_database():
    program = """
import sys
from calibtui._tui.app import CalibApp
from calibtui._tui.picker.screen import ModelList
models = ModelList(["sim/expert", "openai/any"], {})
assert all(models.describe(row.value) for row in models.choices(""))
print(*{"importlib.metadata", "numpy", "sqlite3", "httpx2", "plotext"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "\n"


async def test_an_agents_checkpoint_is_not_shown_and_its_name_is():
    async with running_app() as app:
        await app.start("sim/expert", "prints/diamond")
        await app.finish()
        entries = len(app.tab.builder.entries)
        app.tab.receive(Checkpoint(step=1, ending="done"))
        assert len(app.tab.builder.entries) == entries

        condition = Condition(agent="planner")
        other = replace(app.tab.episode, id=new_id(), condition=condition)
        await app.app.lab.store.write(writing.add_episode, other, "run")
        await app.press("f4")
        await app.see("[simulated] [agent:planner]")
