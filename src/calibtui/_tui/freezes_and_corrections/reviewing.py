"""Judging near misses one by one, without seeing who gave them or how sure they were."""

from __future__ import annotations

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from calibtui._core.text import one_line, printable
from calibtui._render.corrections import review_summary
from calibtui._runs.review import Case, cases_to_review, decide, new_review
from calibtui._tui.base import BaseApp, Dialog, key
from calibtui._tui.widgets.bars import KeyBar


async def review(app: BaseApp) -> None:
    batch, decided = new_review(""), 0
    cases = await cases_to_review(app.store, batch=batch)
    for number, case in enumerate(cases, 1):
        choice = await app.answer_to(ReviewDialog(case, f"{number} of {len(cases)}"))
        if choice is None:
            break
        if choice != "skip":
            await decide(app.store, case, choice == "right", batch)
            decided += 1
    app.say(review_summary(decided, len(cases) - decided))


class ReviewDialog(Dialog[str]):
    BINDINGS = [
        key("plus", "choose('right')", "right", "Pass everyone who gave this answer"),
        key("minus", "choose('wrong')", "wrong", "Fail everyone who gave this answer"),
        key("space", "choose('skip')", "skip", "Leave this answer waiting"),
    ]
    # Opaque, since the screen behind may show names and confidences.
    CSS = """
    ReviewDialog { background: $background; }
    ReviewDialog .form { padding: 1 2; }
    ReviewDialog #question { height: auto; max-height: 12; margin-bottom: 1; }
    """

    def __init__(self, case: Case, place: str) -> None:
        super().__init__()
        self._case, self._place = case, place

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog form") as box:
            box.border_title = Content(one_line(f"Is this answer right? · {self._case.task}"))
            box.border_subtitle = self._place
            with VerticalScroll(id="question"):
                yield Static(Text(printable(self._case.question)))
            yield Static(Text(printable(self._case.answer), "bold"))
        yield KeyBar()

    def action_choose(self, choice: str) -> None:
        self.dismiss(choice)
