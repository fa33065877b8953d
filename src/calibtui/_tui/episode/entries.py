"""The entries of a transcript. Each lays itself out as lines, and only when it is on screen."""

import json
import re
from collections.abc import Sequence

from rich.text import Text

from calibtui._core.events import Forecast, Started
from calibtui._core.grades import TestResult, ToolOutput
from calibtui._core.messages import Reply
from calibtui._core.text import counted, listed, one_line, percent
from calibtui._render.palette import Palette
from calibtui._sandbox.diffs import diff_files
from calibtui._tui.widgets.prose import UNNUMBERED_HUNK, diff_lines, plain_lines, prose_lines, wrap

_STREAMING_TAIL = 5


class Entry:
    spaced = False  # a blank line comes before it
    numbered = False  # it opens a step, so the step's number stands beside it

    def __init__(self, step: int) -> None:
        self.step = step
        self.is_open = False
        self._laid_out: tuple[int, Palette, list[Text]] | None = None

    def lines(self, width: int, palette: Palette) -> list[Text]:
        if self._laid_out is None or self._laid_out[:2] != (width, palette):
            self._laid_out = (width, palette, self.lay_out(width, palette) or [Text()])
        return self._laid_out[2]

    def changed(self) -> None:
        self._laid_out = None

    def toggle(self) -> None:
        self.is_open = not self.is_open
        self.changed()

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        raise NotImplementedError

    def plain(self) -> str:
        """Return the text that copying it gives."""
        raise NotImplementedError


def spread(left: Text, right: Text, width: int) -> Text:
    """Put two texts at the two ends of one line, shortening the left one first."""
    right, left = right.copy(), left.copy()
    right.truncate(max(width * 2 // 3, 1), overflow="ellipsis")
    left.truncate(max(width - right.cell_len - 1, 1), overflow="ellipsis", pad=True)
    return Text.assemble(left, " ", right)


def indented(lines: list[Text], lead: Text | str = "  ") -> list[Text]:
    return [Text.assemble(lead, line) for line in lines]


def fold_mark(is_open: bool, palette: Palette) -> Text:
    return Text("▾ " if is_open else "▸ ", palette.muted)


class TaskEntry(Entry):
    """The task: its title when folded, and exactly what the solver was given when open."""

    def __init__(self, start: Started, title: str) -> None:
        super().__init__(0)
        self._start, self._title = start, title

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        start = self._start
        title = Text.assemble(fold_mark(self.is_open, palette), (one_line(self._title), "bold"))
        lines = [spread(title, Text("task", palette.muted), width)]
        if not self.is_open:
            return lines
        body = (
            [*plain_lines(start.system, width - 2, palette.muted), Text()] if start.system else []
        )
        body += prose_lines(start.prompt, width - 2, palette)
        if start.sandbox:
            body += plain_lines(f"Sandbox: {start.sandbox}", width - 2, palette.muted)
        return lines + indented(body)

    def plain(self) -> str:
        return self._start.prompt


class TextEntry(Entry):
    def __init__(self, step: int, text: str, *, growing: bool = False) -> None:
        super().__init__(step)
        self.text, self._growing = text, growing

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        text = self.text.strip("\n") + ("▌" if self._growing else "")
        if self.is_open:  # as it was written
            return plain_lines(text, width)
        return prose_lines(text, width, palette, growing=self._growing)

    def plain(self) -> str:
        return self.text


class ReasoningEntry(TextEntry):
    """A model's reasoning: its last lines while it streams, then folded."""

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        label = Text.assemble(
            fold_mark(self.is_open or self._growing, palette),
            ("reasoning", f"italic {palette.muted}"),
        )
        size = Text(counted(len(self.text.split()), "word"), palette.muted)
        lines = [spread(label, size, width)]
        style = f"italic {palette.muted}"
        if self.is_open:
            return lines + indented(plain_lines(self.text.strip(), width - 2, style))
        if self._growing:
            return lines + indented(tail_lines(self.text, width - 2, style))
        return lines


def tail_lines(text: str, width: int, style: str) -> list[Text]:
    """Lay out the end of a text that is still arriving."""
    rows = text.strip().split("\n")[-_STREAMING_TAIL:]
    return plain_lines("\n".join(rows) + "▌", width, style)[-_STREAMING_TAIL:]


class NoteEntry(Entry):
    """Something that was done to the episode, rather than by the solver."""

    def __init__(self, step: int, heading: str, text: str = "", tone: str = "muted") -> None:
        super().__init__(step)
        self._heading, self._text, self._tone = heading, text, tone

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        colour = getattr(palette, self._tone)
        heading = Text(one_line(self._heading), colour)
        if len(self._text) > 400 and not self.is_open:
            body = plain_lines(self._text[:400] + "…", width - 2)
        else:
            body = plain_lines(self._text, width - 2) if self._text else []
        return wrap(heading, width) + indented(body)

    def plain(self) -> str:
        return self._text or self._heading


class AuxiliaryEntry(Entry):
    """An outside agent's calls that are not steps, such as a subagent's, folded to one line."""

    def __init__(self, step: int, purpose: str, reply: Reply) -> None:
        super().__init__(step)
        self.purpose, self._messages = purpose, [reply.message]

    def add(self, reply: Reply) -> None:
        self._messages.append(reply.message)
        self.changed()

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        name = "side call" if self.purpose == "other" else one_line(self.purpose)
        label = Text.assemble(fold_mark(self.is_open, palette), (name, f"italic {palette.muted}"))
        size = Text(f"{counted(len(self._messages), 'call')}, not counted as steps", palette.muted)
        body = plain_lines(self.plain(), width - 2, palette.muted) if self.is_open else []
        return [spread(label, size, width), *indented(body)]

    def plain(self) -> str:
        said = (
            words
            for message in self._messages
            for words in (message.text, *(f"{c.name} {c.arguments}" for c in message.tool_calls))
        )
        return "\n".join(filter(str.strip, said))


_SUBJECT = re.compile(
    r'"(?:path|file_path|filePath|pattern|command|cmd|code|summary)"\s*:\s*"((?:[^"\\]|\\.){0,400})'
)
_PREVIEW_LINES = 16
_FAILURES_SHOWN = 4


class CallEntry(Entry):
    """A tool call. It is folded to a line, but a diff, failing tests or an error show at once."""

    def __init__(self, step: int, name: str, arguments: str, *, forming: bool = False) -> None:
        super().__init__(step)
        self.name, self.arguments = name, arguments
        self.output: ToolOutput | None = None
        self.status = "forming" if forming else "waiting"
        self._previewed = True

    def toggle(self) -> None:
        self._previewed = False
        super().toggle()

    def plain(self) -> str:
        output = self.output
        return (output.diff or output.text) if output else self.arguments

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        body = self._body(width - 2, palette)
        subject = _SUBJECT.search(self.arguments)
        label = Text.assemble(
            fold_mark(bool(body), palette),
            (one_line(self.name), f"bold {palette.primary}"),
            f" {one_line(_unescape(subject[1]))}" if subject else "",
        )
        return [spread(label, self._result(palette), width), *indented(body)]

    def _result(self, palette: Palette) -> Text:
        output = self.output
        if output is None:
            waiting = {"running": "running…", "approval": "approve? y / d"}.get(self.status, "")
            return Text(waiting, f"bold {palette.warning}")
        summary = Text(one_line(output.summary), palette.bad if output.is_error else palette.muted)
        summary.highlight_regex(r"\+\d+|\d+ passed", palette.good)
        summary.highlight_regex(r"−\d+|\d+ failed", palette.bad)
        return summary

    def _body(self, width: int, palette: Palette) -> list[Text]:
        output = self.output
        if self.status == "forming":
            long = len(self.arguments) > 120
            return (
                tail_lines(_unescape(self.arguments[-2000:]), width, palette.muted) if long else []
            )
        if output is None:
            if self.is_open:
                return self._argument_lines(width, palette)
            proposal = self._proposal(width, palette) if self.status == "approval" else []
            return _clipped(proposal, _PREVIEW_LINES // 2, palette)
        if self.is_open:
            lines = self._diff(output, width, palette) or self._argument_lines(width, palette)
            return lines + plain_lines(output.text, width)
        if not self._previewed:
            return []
        preview = self._diff(output, width, palette) or failure_lines(output.tests, width, palette)
        if not preview and output.is_error:
            preview = plain_lines(output.text[:600], width, palette.muted)[:3]
        return _clipped(preview, _PREVIEW_LINES, palette)

    def _proposal(self, width: int, palette: Palette) -> list[Text]:
        """Show what a call would do: an edit as a diff, anything else as its arguments."""
        match self._named_arguments():
            case {"path": str(path), "old": str(old), "new": str(new)}:
                before, after = ({path: text.encode(errors="replace")} for text in (old, new))
                diff = re.sub("(?m)^@@ .*", UNNUMBERED_HUNK, diff_files(before, after))
                return diff_lines(diff, width, palette, name_files=False, brief=True)
        return self._argument_lines(width, palette)

    def _named_arguments(self) -> dict[str, object] | None:
        try:
            named = json.loads(self.arguments)
        except (ValueError, RecursionError):
            return None
        return named if isinstance(named, dict) else None

    def _diff(self, output: ToolOutput, width: int, palette: Palette) -> list[Text]:
        if not output.diff:
            return []
        named, brief = self.name not in ("write_file", "edit_file"), not self.is_open
        return diff_lines(output.diff, width, palette, name_files=named, brief=brief)

    def _argument_lines(self, width: int, palette: Palette) -> list[Text]:
        named = self._named_arguments()
        rows = [self.arguments] if named is None else [f"{key}: {named[key]}" for key in named]
        text = "\n".join(rows)
        return plain_lines(text, width, palette.muted) if text else []


def failure_lines(
    tests: Sequence[TestResult], width: int, palette: Palette, *, everything: bool = False
) -> list[Text]:
    """List the tests that did not pass; with `everything`, all tests and their messages."""
    shown = list(tests) if everything else [test for test in tests if test.status != "passed"]
    lines = []
    for test in shown if everything else shown[:_FAILURES_SHOWN]:
        mark = ("✔ ", palette.good) if test.status == "passed" else ("✘ ", palette.bad)
        line = Text.assemble(mark, one_line(test.name.rpartition("::")[2]))
        line.truncate(width, overflow="ellipsis")
        lines.append(line)
        why = one_line(test.message or test.status)
        if not everything and line.cell_len + len(why) + 2 <= width:
            line.append(f"  {why}", palette.muted)
        elif not everything:
            lines += indented(plain_lines(one_line(why, 2 * width - 16), width - 2, palette.muted))
        if everything and test.message:
            lines += indented(plain_lines(test.message, width - 2, palette.muted))
    if not everything and len(shown) > _FAILURES_SHOWN:
        lines.append(Text(f"… and {len(shown) - _FAILURES_SHOWN} more", palette.muted))
    return lines


def _clipped(lines: list[Text], most: int, palette: Palette) -> list[Text]:
    if len(lines) <= most + 1:
        return lines
    more = counted(len(lines) - most, "more line")
    return [*lines[:most], Text(f"… {more}; open it to see all", palette.muted)]


def _unescape(partial_json: str) -> str:
    escapes = {"n": "\n", "t": "\t", '"': '"', "\\": "\\", "/": "/"}
    return re.sub(r"\\(.)", lambda match: escapes.get(match[1], match[0]), partial_json)


class EstimatesEntry(Entry):
    """Other estimators' numbers: in full for one step, and folded where they cover several."""

    def __init__(self, first: Forecast) -> None:
        super().__init__(first.step)
        self._forecasts = [first]

    def add(self, forecast: Forecast) -> None:
        self._forecasts.append(forecast)
        self.changed()

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        if len(lines := self._lines()) > 1 and not self.is_open:
            names = listed([*dict.fromkeys(one.estimator for one in self._forecasts)], None)
            lines = [f"≈ {counted(len(self._forecasts), 'estimate')} by {names}. g charts them."]
        return [part for line in lines for part in plain_lines(line, width, palette.measured)]

    def plain(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> list[str]:
        said: dict[int, list[str]] = {}
        for one in sorted(self._forecasts, key=lambda one: one.step):
            number = f"missing ({one.missing})" if one.missing else percent(one.probability)
            said.setdefault(one.step, []).append(f"{one.estimator} {number}")
        return [one_line(f"≈ step {step}: {' · '.join(each)}") for step, each in said.items()]
