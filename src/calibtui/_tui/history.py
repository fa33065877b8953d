"""The history screen: every stored episode, to search and open."""

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import DataTable, Input, Static

from calibtui._core.episode import is_simulated, short_id
from calibtui._core.review import JUDGED
from calibtui._core.text import dollars, local_time, one_line
from calibtui._lab.episodes import Listing, Order
from calibtui._render.summary_line import listing_keys, outcome_text, stated_cells
from calibtui._tui.base import WIDE, DatabaseScreen, key
from calibtui._tui.episode.compare import CompareDialog
from calibtui._tui.episode.status import label_badges
from calibtui._tui.episode.tabs import tabs_of
from calibtui._tui.notes_and_export import edit_note, export_bundle
from calibtui._tui.widgets.bars import KeyBar, NavBar
from calibtui._tui.widgets.table import RowTable

_PAGE = 60
_ROOMY = 150  # columns, for reasons and every label
_SHORT_OUTCOMES = {"interrupted": "■ stop", "running": "● live", "ungraded": "○ none"}
_NOTHING_YET = "No episodes yet.\n\nF2 starts one. The sim/ participants need no key."


class HistoryScreen(DatabaseScreen):
    HELP = """\
Every episode in the database, with the solver's last PRE, MID and POST beside its outcome.

Search for any word that was said or done in an episode, or for its id. To narrow by one field, \
write `participant:haiku`, `task:cache`, `outcome:fail`, `origin:steered`, `tag:odd` or \
`note:retry`. Words match by their beginnings, and all must match."""

    CSS_PATH = "widgets/tables.tcss"
    DEFAULT_CSS = "#history { height: 1fr; }"
    AUTO_FOCUS = "DataTable"
    BINDINGS = [
        Binding("enter", "open", "open", priority=True),
        key("slash", "search", "search", "Search the history"),
        key(
            "exclamation_mark",
            "sort",
            "sort",
            "Put confident failures first, or the newest",
        ),
        key("e", "annotate", "note", "Edit this episode's note and tags"),
        key(
            "equals_sign", "compare", "compare", "Mark this episode, then another, to compare them"
        ),
        key("P", "judge(True)", "it passed", "Give an ungraded episode your verdict: a pass"),
        key("F", "judge(False)", "it failed", "Give an ungraded episode your verdict: a failure"),
        key("b", "bundle", "export", "Export this episode or its session as one file"),
        key("escape", "clear", "clear", "Clear the search"),
        key("escape", "dismiss", "back", "Go back to the last screen"),
        Binding("down", "to_table", show=False),
    ]

    def __init__(
        self, among: Sequence[str] | None = None, heading: str = "History", place: str = "history"
    ) -> None:
        """With `among`, only those episodes are listed, and escape goes back to `place`."""
        super().__init__()
        self._among, self._heading, self._place = among, heading, place
        hint = " search: any word, or participant: task: outcome: tag: note:"
        self._search = Input(placeholder=hint, compact=True, select_on_focus=False)
        self._table = RowTable()
        self._box = Vertical(id="history", classes="panel content")
        self._listings: list[Listing] = []
        self._order: Order = "newest"
        self._marked = ""
        self._limit = _PAGE
        self._loaded_for: object = None

    def compose(self) -> ComposeResult:
        yield NavBar(self._place)
        yield Static(classes="empty")
        with self._box:
            yield self._search
            yield self._table
        yield Static(id="detail", classes="caption content")
        yield KeyBar()

    @property
    def chosen(self) -> Listing | None:
        row = self._table.cursor_row
        return self._listings[row] if 0 <= row < len(self._listings) else None

    async def load(self) -> None:
        wanted = (self._search.value, self._order)
        listings = await self.app.lab.episodes.search(*wanted, self._limit, self._among)
        kept = self.chosen.id if self.chosen and wanted == self._loaded_for else None
        self._listings, self._loaded_for = listings, wanted
        nothing = not listings and wanted == ("", "newest") and self._among is None
        self.show_instead(_NOTHING_YET if nothing else None)
        self._fill(kept)
        if not nothing and self.focused is None:
            self._table.focus()
        self.refresh_bindings()

    def on_resize(self) -> None:
        self.reload()

    def on_input_changed(self) -> None:
        self._limit = _PAGE
        self.reload()

    def on_data_table_row_highlighted(self, moved: DataTable.RowHighlighted) -> None:
        self._show_detail()
        if self._limit <= len(self._listings) <= self._table.cursor_row + 5:
            self._limit += _PAGE
            self.reload()

    def on_data_table_row_selected(self) -> None:
        self.action_open()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "dismiss":
            return self._among is not None
        if action == "judge":
            chosen = self.chosen
            return chosen is not None and (chosen.outcome == "ungraded" or chosen.reason == JUDGED)
        if action == "clear":
            return bool(self._search.value) or self._search.has_focus
        return action not in ("open", "annotate", "compare", "bundle") or self.chosen is not None

    def action_open(self) -> None:
        if self._search.has_focus:
            self._table.focus()
        elif self.chosen:
            self.app.spawn(tabs_of(self.app).open(self.chosen.id))

    def action_annotate(self) -> None:
        if self.chosen:
            edit_note(self.app, self.chosen.id, lambda note: self.reload())

    def action_judge(self, passed: bool) -> None:
        if self.chosen:
            self.app.spawn(self.app.lab.corrections.give_verdict(self.chosen.id, passed))

    def action_bundle(self) -> None:
        if self.chosen:
            export_bundle(self.app, self.chosen.id)

    def action_compare(self) -> None:
        marked, chosen = self._marked, self.chosen.id if self.chosen else ""
        self._marked = "" if marked else chosen
        if marked and marked != chosen:
            self.app.spawn(CompareDialog.open(self.app, marked, chosen))
        elif not marked:
            self.app.say("Marked. Press = on another episode to see the two side by side.")
        self.reload()

    def action_search(self) -> None:
        self._search.focus()

    def action_to_table(self) -> None:
        self._table.focus()

    def action_clear(self) -> None:
        self._search.value = ""
        self._table.focus()

    def action_sort(self) -> None:
        self._order = "surprise" if self._order == "newest" else "newest"
        self.reload()

    def _fill(self, kept: str | None) -> None:
        table, roomy = self._table, self.size.width >= _ROOMY
        order = "newest first" if self._order == "newest" else "most surprising first"
        more = "+" if len(self._listings) >= self._limit else ""
        self._box.border_title = Text(one_line(f"{self._heading} · {order}"))
        keys = "".join(f"{key} · " for key in listing_keys(self._listings))
        self._box.border_subtitle = f"{keys}{len(self._listings)}{more} shown"
        fixed = {"PRE": 6, "MID": 6, "POST": 6, "outcome": 25 if roomy else 7}
        fixed |= {"steps": 5, "cost": 7, "when": 12} if self.size.width >= WIDE else {}
        spare = max(self.size.width - 3 - sum(fixed.values()) - 2 * (len(fixed) + 2), 20)
        widths = {"participant": spare // 2, "task": spare - spare // 2, **fixed}
        place = table.scroll_y
        table.clear(columns=True)
        for heading, width in widths.items():
            right = heading in ("PRE", "MID", "POST", "steps", "cost")
            table.add_column(heading.rjust(width) if right else heading, width=width)
        for listing in self._listings:
            cells = self._cells(listing, widths, roomy)
            for cell, width in zip(cells, widths.values(), strict=False):
                cell.truncate(width, overflow="ellipsis")
            table.add_row(*cells[: len(widths)])
        ids = [listing.id for listing in self._listings]
        if kept in ids:
            table.scroll_y = place
            table.move_cursor(row=ids.index(kept))
        self._show_detail()

    def _cells(self, listing: Listing, widths: dict[str, int], roomy: bool) -> list[Text]:
        palette = self.palette
        # "sim/" and the tree's branch say two of the labels already.
        implied = () if roomy else ("simulated", "forked")
        badges = label_badges([one for one in listing.labels if one not in implied], palette)
        room = max(widths["participant"] - badges.cell_len, 4)
        solver = listing.solver if is_simulated(listing.solver) else _fitting(listing.solver, room)
        name = Text(("= " if listing.id == self._marked else "") + one_line(solver))
        name.truncate(room, overflow="ellipsis")
        task = Text(one_line(_fitting(listing.task_name, widths["task"])))
        if listing.depth:
            task = Text(listing.branch, palette.primary)
        elif listing.parent:
            task = Text.assemble(("↳ ", palette.primary), task)
        if listing.tags or listing.note:
            task.append(f" {one_line(listing.hashtags) or '✎'}", palette.measured)
        outcome = listing.outcome
        verdict = outcome_text(outcome, listing.reason if roomy else "", palette)
        if not roomy and outcome in _SHORT_OUTCOMES:
            verdict = Text(_SHORT_OUTCOMES[outcome], verdict.style)
        return [
            Text.assemble(name, badges),
            task,
            *stated_cells(listing, palette),
            verdict,
            Text(
                "" if listing.steps is None else str(listing.steps), palette.muted, justify="right"
            ),
            Text(dollars(listing.cost) if listing.cost else "", palette.muted, justify="right"),
            Text(local_time(listing.started), palette.muted),
        ]

    def _show_detail(self) -> None:
        listing, palette = self.chosen, self.palette
        detail = Text("Nothing matches. Escape clears the search.", palette.muted)
        if listing:
            detail = Text.assemble(
                (f"{short_id(listing.id)} · {local_time(listing.started)} ", palette.muted),
                outcome_text(listing.outcome, listing.reason, palette),
                label_badges(listing.labels, palette),
                f"\n{one_line(listing.title or listing.task_name)} ",
                (one_line(f"{listing.hashtags} {listing.note}"), palette.measured),
            )
        self.query_one("#detail", Static).update(detail, layout=False)


def _fitting(name: str, width: int) -> str:
    """Drop the provider or the task set from a name that does not fit."""
    return name if len(name) <= width else name.partition("/")[2] or name
