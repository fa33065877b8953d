"""What a newcomer can do, shown on the first screen until a model is chosen."""

from rich.style import Style
from rich.text import Text

from calibtui._render.palette import Palette
from calibtui._tui.picker.tasks import Pick, preview
from calibtui._tui.widgets.bars import NAVIGATION

TITLE = "Does it know when it will succeed?"

# A key, what it leads to, and the action that a click on it runs.
_WAYS_IN = (
    ("enter", "Choose a model, then a task, and watch. `sim/` needs no key", ""),
    ("type", "A real model: `anthropic`, `openai`, `ollama`, or `local` to run one here", ""),
    ("tab", "Tasks: bundled, generated, benchmarks to download, or your own", ""),
    *(
        (NAVIGATION[name].key.upper(), NAVIGATION[name].meaning, f"app.go('{name}')")
        for name in ("game", "people", "study")
    ),
    ("F9", "Test yourself, on ten questions", "app.test_yourself"),
    ("", "From the shell, `calibtui demo` plays recordings for a room", ""),
)


def guide(pick: Pick | None, width: int, palette: Palette) -> list[Text]:
    """With the preview of a task underneath, if one is given."""
    lines = []
    for keys, meaning, action in _WAYS_IN:
        line = Text.assemble((f"{keys:<7}", f"bold {palette.primary}"))
        for index, piece in enumerate(meaning.split("`")):
            line.append(piece, palette.measured if index % 2 else palette.text)
        if action:
            line.stylize(Style(meta={"@click": action}))
        line.truncate(width, overflow="ellipsis")
        lines.append(line)
    if pick:
        lines += [Text("─" * width, palette.faint), *preview(pick, width, palette)]
    return lines
