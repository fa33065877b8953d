from pathlib import Path

from support.app import running_app

from calibtui._runs.runner import Setup
from calibtui._tasks import needs
from calibtui._tasks.catalog import load_tasks
from calibtui._tui.episode.tabs import tabs_of

PACKAGES = ", ".join(["tinylib"] * 300)  # more than a screen holds
QUESTION = '[[task]]\nid = "{}"\nprompt = "Two?"\nanswer = "2"\n'


async def test_the_next_task_asks_before_installing_and_is_passed_over_once_declined(monkeypatch):
    lacking = {"b", "d"}

    def unmet_needs(tasks):
        return {
            task.id: [needs.Need("packages", PACKAGES, lambda _, one=task.id: lacking.remove(one))]
            for task in tasks
            if task.id in lacking
        }

    monkeypatch.setattr(needs, "may_break_here", lambda task: True)
    monkeypatch.setattr(needs, "unmet_needs", unmet_needs)
    monkeypatch.setattr("calibtui._runs.task_checks.unmet_needs", unmet_needs)
    Path("four.toml").write_text("".join(map(QUESTION.format, "abcd")))
    four = load_tasks("four.toml")
    async with running_app(size=(80, 24)) as app:
        await tabs_of(app.app).start(Setup("sim/expert"), four.tasks[0], four.source)
        await app.finish()
        await app.press("n")
        await app.see("For four/b", "outside the sandbox", "Install tinylib", "Cancel")
        await app.press("escape")
        await app.see("four/b was not started")
        await app.press("n")
        await app.until(lambda: app.tab.episode.task == "c")
        await app.finish()
        await app.press("n")
        await app.see("Install tinylib")
        await app.press("enter")
        await app.until(lambda: app.tab.episode.task == "d")
        await app.finish()
    assert lacking == {"b"}
