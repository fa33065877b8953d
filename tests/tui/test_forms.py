from support.app import running_app
from support.keys import burst

from calibtui._tui.widgets.dialogs import Field, Form

BURSTS = [
    (["tab", "2", "5", "enter"], "every 2", "25"),
    (["4", "tab", "2", "5", "ctrl+s"], "4", "25"),
    (["tab", "backspace", "7", "enter"], "every 2", "7"),
    (["tab", "end", "backspace", "backspace", "3", "0", "enter"], "every 2", "30"),
    (["tab", *"123456789" * 5, "shift+tab", "enter"], "every 2", "123456789" * 5),
]


async def test_a_form_takes_what_was_typed_however_quickly():
    answers = []
    fields = [Field("steps", "From step", "every 2"), Field("rollouts", "Rollouts", "10")]
    async with running_app() as app:
        for count, (keys, *_) in enumerate(BURSTS, 1):
            await app.app.push_screen(Form("Measure", fields, dict), answers.append)
            await app.see("From step")
            burst(app, *keys)
            await app.until(lambda count=count: len(answers) == count)
    assert answers == [{"steps": steps, "rollouts": rollouts} for _, steps, rollouts in BURSTS]
