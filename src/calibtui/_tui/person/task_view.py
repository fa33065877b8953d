"""The transcript that a person reads while the keyboard is in the answer box."""

from calibtui._tui.episode.transcript import Transcript


class TaskView(Transcript):
    """Says when there is more, or a question under a long passage would never be found."""

    def redraw(self) -> None:
        super().redraw()
        if not self.is_attached:
            return
        rows, last = self._rows(), len(self.viewport.entries) - 1
        editing = self.screen.has_class("-working")  # an editor takes the page keys
        hint = ""
        if rows and rows[-1] != (last, self._height(last) - 1):
            hint = f"▼ more below · {'ctrl+f' if editing else 'pgdn'}"
        elif rows and rows[0] != (0, 0) and not editing:
            hint = "▲ more above · pgup"
        if hint != (self.border_subtitle or ""):
            self.border_subtitle = hint
