"""Help and the command palette, both made from the keys that work just now."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.command import CommandList, CommandPalette, DiscoveryHit, Hit, Hits, Provider
from textual.content import Content
from textual.dom import DOMNode
from textual.screen import ModalScreen, Screen

from calibtui._render.palette import Palette
from calibtui._tui.base import BaseScreen, app_of
from calibtui._tui.widgets.dialogs import TextDialog
from calibtui._tui.widgets.lists import Menu
from calibtui._tui.widgets.prose import wrap

_KEY_COLUMN = 10

_WORDS = """
## Words
`PRE`, `MID`, `POST`: the chance of success that the solver states before, during and after its \
attempt. Unless the condition is inline, it is asked on a side branch that the solver never sees.
`missing`: no number could be read after three asks. It is left out, never taken as 0 or 50.
`forced`: the number came only when the server constrained the reply. Trust it less.
`error`, `interrupted`: the provider, the machine or you stopped the episode. Never a failure.
`simulated`: a `sim/` participant, which tells you about this tool and nothing about any model.
"""


class Help(TextDialog):
    """The help page. F1 closes it again."""


class _Keys(Provider):
    """Offers the palette a line for each key, with the screen's own first."""

    async def discover(self) -> Hits:
        for keys, meaning, run in self._working():
            yield DiscoveryHit(keys + meaning, run, text=meaning)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for keys, meaning, run in self._working():
            if score := matcher.match(meaning):
                yield Hit(score, keys + matcher.highlight(meaning), run, text=meaning)

    def _working(self) -> Iterator[tuple[Content, str, Callable[[], Awaitable[bool]]]]:
        app, seen = self.app, set()
        for node, binding, enabled, _ in self.screen.active_bindings.values():
            if enabled and binding.id and binding.tooltip and binding.tooltip not in seen:
                seen.add(binding.tooltip)
                keys = Content.styled(_key_of(app, binding).ljust(_KEY_COLUMN), "$primary")
                yield keys, binding.tooltip, partial(self._run, binding.action, node)

    async def _run(self, action: str, node: DOMNode) -> bool:
        """Run the action, unless a key that was typed ahead has closed its screen."""
        still_open = self.screen in self.app.screen_stack and node.is_attached
        return still_open and await self.app.run_action(action, node)


class _Hits(CommandList, Menu, can_focus=False):
    pass


class KeyPalette(CommandPalette, BaseScreen[None]):
    def __init__(self) -> None:
        super().__init__(
            [_Keys], placeholder="Search the keys that work now", id="--command-palette"
        )

    def _refresh_command_list(self, command_list: CommandList, *rest: Any, **more: Any) -> None:
        """A search can end after closing has taken the list away."""
        if self.query(CommandList):
            super()._refresh_command_list(command_list, *rest, **more)

    def compose(self) -> ComposeResult:
        for widget in super().compose():
            yield _Hits() if isinstance(widget, CommandList) else widget


def help_for(screen: Screen[Any]) -> Help:
    """Build a screen's help, with its keys by purpose. Those that do not work now come last."""
    focused = screen.focused.ancestors_with_self if screen.focused else [screen, screen.app]
    working = {one.binding.tooltip for one in screen.active_bindings.values() if one.enabled}
    meanings: dict[str, str] = {}
    sections: dict[tuple[bool, str], list[str]] = {}
    for node in sorted(focused, key=lambda node: node is not screen):
        for kind in type(node).__mro__:
            for binding in Binding.make_bindings(vars(kind).get("BINDINGS", ())):
                shut_out = isinstance(screen, ModalScreen) and not binding.priority
                action = binding.action.partition("(")[0]
                closed = node is screen.app and (shut_out or not node.check_action(action, ()))
                closed |= action == "own_editor" and not app_of(screen).allows_editor
                if binding.id and binding.tooltip and not (closed or binding.tooltip in meanings):
                    meanings[binding.tooltip] = _key_of(screen.app, binding)
                    section = binding.tooltip not in working, _purpose(binding, node)
                    sections.setdefault(section, []).append(binding.tooltip)

    def layout(width: int, palette: Palette) -> list[Text]:
        lines = _paragraphs(screen.HELP, width, palette) if screen.HELP else []
        for later, purpose in sorted(sections, key=lambda section: section[0]):
            heading = f"{purpose}, at other times" if later else purpose
            lines += _paragraphs("\n" * bool(lines) + f"## {heading}", width, palette)
            for meaning in sections[later, purpose]:
                words = Text(meaning, palette.muted if later else "")
                for index, line in enumerate(wrap(words, width - _KEY_COLUMN)):
                    lead = f"{'' if index else meanings[meaning]:<{_KEY_COLUMN}}"
                    lines.append(
                        Text.assemble((lead, palette.muted if later else palette.primary), line)
                    )
        return lines if app_of(screen).locked else lines + _paragraphs(_WORDS, width, palette)

    return Help("Help", layout)


def _purpose(binding: Binding, node: DOMNode) -> str:
    if binding.group:
        return binding.group.description
    if node is node.app:
        return "Go to" if binding.action.startswith(("go(", "test_yourself")) else "Anywhere"
    return "On this screen" if isinstance(node, Screen) else "Move and select"


def _key_of(app: App[Any], binding: Binding) -> str:
    """Name a key alone, even where the footer shows a pair as one."""
    paired = binding.key in ("left", "right", "up", "down")
    return app.get_key_display(replace(binding, key_display=None) if paired else binding)


def _paragraphs(text: str, width: int, palette: Palette) -> list[Text]:
    lines = []
    for row in text.split("\n"):
        pieces = enumerate(row.removeprefix("## ").split("`"))
        styled = [(piece, palette.measured if index % 2 else "") for index, piece in pieces]
        lines += wrap(Text.assemble(*styled, style="bold" if row.startswith("## ") else ""), width)
    return lines
