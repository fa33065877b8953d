"""The cards in a transcript: a confidence question with its answer, and the verdict."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from rich.text import Text

from calibtui._analysis.views.reliability import bin_label
from calibtui._analysis.wording import rate_span
from calibtui._core.condition import is_stated
from calibtui._core.episode import is_human
from calibtui._core.events import Event, Exchange, Forecast
from calibtui._core.grades import Grade
from calibtui._core.text import counted, one_line, percent, stated_percent
from calibtui._forecasts.track_record import TrackRecord
from calibtui._render.palette import OUTCOME_MARKS, Palette
from calibtui._render.summary_line import forecast_chain
from calibtui._tui.episode.entries import Entry, failure_lines, spread, tail_lines
from calibtui._tui.widgets.prose import inline, plain_lines, wrap

if TYPE_CHECKING:
    from calibtui._stats.calibration import Bin

_NUMBER_LINE = re.compile(
    r"^\W*confidence\W*[\d.,]+\s*%?(?:[*.,;\s]|[-–—]\s)*(?:reason(?:ing)?\**:\**\s*)?",
    re.IGNORECASE,
)
_JUDGEMENT_LINE = re.compile(r"^\W*judge?ment\W*(?:yes|no)\W*$", re.IGNORECASE | re.MULTILINE)
_VARIANT_WORDS = {"neutral": "", "with-answer": "with the answer", "token": "token probability"}
_REASON_LINES = 3
_WIDEST_GAUGE = 40


def gauge(probability: float, width: int, palette: Palette) -> Text:
    halves = round(probability * width * 2)
    filled = "━" * (halves // 2) + "╸" * (halves % 2)
    return Text.assemble((filled, palette.confidence), ("─" * (width - len(filled)), palette.faint))


def change_text(now: float | None, before: float | None, palette: Palette) -> Text:
    if now is None or before is None:
        return Text()
    moved = round((now - before) * 100, 1)
    if not moved:
        return Text("= same", palette.muted)
    return Text(f"{'▲' if moved > 0 else '▼'}{abs(moved):g}", f"bold {palette.primary}")


def is_spoken_number(forecast: Forecast) -> bool:
    """Whether the forecaster said the number. Only such a one is in a track record."""
    return is_stated(forecast.variant) and not (forecast.binary or forecast.lead_in)


def how_it_fared(found: "Bin") -> str:
    if found.count == found.episodes:  # or else some had several MIDs
        return f"{round(found.accuracy * found.episodes)} of {found.episodes} passed"
    return f"{percent(found.accuracy)} of {found.count:,} in {counted(found.episodes, 'episode')}"


def framed(lines: Sequence[Text], colour: str, width: int, palette: Palette) -> list[Text]:
    rows = []
    for line in lines:
        row = Text.assemble(("▎", colour), line, style=f"on {palette.surface}")
        row.truncate(width, overflow="ellipsis", pad=True)
        rows.append(row)
    return rows


def _transcript(exchanges: Sequence[Exchange], width: int, palette: Palette) -> list[Text]:
    lines = []
    for exchange in exchanges:
        message = exchange.reply.message
        lines += plain_lines(exchange.question, width, palette.muted)
        if message.reasoning:
            lines += plain_lines(message.reasoning, width, f"italic {palette.muted}")
        lines += plain_lines(message.text or "(no text)", width)
    return lines


class QuestionCard(Entry):
    """A question that is being answered, or a free question that has been."""

    spaced = True

    def __init__(self, step: int, heading: str, question: str, answer: str | None = None) -> None:
        super().__init__(step)
        self._heading, self._question = heading, question
        self._finished = answer is not None
        self.text = answer or ""
        self.reasoning = ""
        self.asks = 1

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        inner = width - 2
        again = f"no number yet, ask {self.asks}" if self.asks > 1 else ""
        lines = _question_lines(self._heading, again, self._question, inner, palette)
        if self._finished:
            lines += plain_lines(self.text, inner)
        elif self.reasoning and not self.text:
            lines += tail_lines(self.reasoning, inner, f"italic {palette.muted}")
        else:
            lines += tail_lines(self.text, inner, "")
        return framed(lines, palette.confidence, width, palette)

    def plain(self) -> str:
        return f"{self._question}\n\n{self.text}"


def _question_lines(
    heading: str, aside: str, question: str, width: int, palette: Palette
) -> list[Text]:
    title = Text(f"◆ {one_line(heading)}", f"bold {palette.confidence}")
    asked = plain_lines(question, width, palette.muted) if question else []
    return [spread(title, Text(aside, palette.muted), width), *asked]


def gist(question: str) -> str:
    """Return a confidence question's own sentence, without its framing and format."""
    sentences = re.findall(r"[^.?\n]+\?", question)
    return sentences[-1].strip() if sentences else question.rpartition("\n\n")[0] or question


class ForecastCard(Entry):
    spaced = True
    whose = ""  # said in the heading, where it would not be plain
    heading = ""  # in place of the phase and its tags, for someone in a study
    earlier: Sequence[Event] = ()  # the episode's events, for the stopping rule

    def __init__(
        self, forecast: Forecast, previous: float | None, record: Callable[[], TrackRecord | None]
    ) -> None:
        super().__init__(forecast.step)
        self.forecast, self._previous, self._record = forecast, previous, record

    def plain(self) -> str:
        return "\n\n".join(exchange.reply.message.text for exchange in self.forecast.exchanges)

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        forecast, inner = self.forecast, width - 2
        by_another = not forecast.is_own
        whose = self.whose or (forecast.forecaster if by_another else "")
        heading = forecast.phase.upper() + (f" · {whose}" if whose else "")
        question = forecast.exchanges[0].question if forecast.exchanges else ""
        brief = "" if self.is_open else gist(question)
        tags = "" if self.heading else self._tags()
        lines = _question_lines(self.heading or heading, tags, brief, inner, palette)
        lines += self._number(inner, palette)
        if self.is_open:
            lead_in = [forecast.lead_in] if forecast.lead_in else []
            lines += _transcript([*lead_in, *forecast.exchanges], inner, palette)
        else:
            lines += self._reason(inner, palette)
        for warning in self._warnings():
            lines += plain_lines(warning, inner, palette.warning)
        record = self._record() if is_spoken_number(forecast) and not by_another else None
        if record and (meant := record.meaning(forecast.phase, forecast.probability)):
            # The track record beside it counts a tenth of the scale, so its figure can differ.
            near = f"Elsewhere within 5 points of {stated_percent(forecast.probability)}: "
            rate = f"{percent(meant[0])} passed ({rate_span(meant[1])})"
            lines += wrap(Text.assemble((near, palette.muted), rate), inner)
        elif record and (found := record.at(forecast.phase, forecast.probability)):
            fared = f"Elsewhere at {bin_label(found)}: {how_it_fared(found)}"
            lines += plain_lines(fared, inner, palette.muted)
        low = record and record.stop_below and (forecast.probability or 0) < record.stop_below
        if record and low and record.would_stop(self.earlier) is forecast:
            rule = (
                f"■ The stopping rule would stop here, below {stated_percent(record.stop_below)}."
                " It stops at most 5% of the runs that would pass."
            )
            lines += plain_lines(rule, inner, palette.warning)
        return framed(lines, palette.measured if by_another else palette.confidence, width, palette)

    def _tags(self) -> str:
        forecast = self.forecast
        notes = [
            forecast.timing == "requested" and "asked by you",
            forecast.timing == "afterwards" and f"afterwards, step {forecast.step}",
            forecast.phase == "mid"
            and forecast.timing in ("scheduled", "alongside")
            and f"step {forecast.step}",
            forecast.timing in ("revised", "practice") and forecast.timing,
            (forecast.saw_task or forecast.saw_outcome) and "seen before",
            forecast.observer and "observer",
            forecast.lead_in and "counterfactual",
            *(_VARIANT_WORDS.get(word, word) for word in forecast.variant.split()),
            bool(forecast.handback) and "inline",
            forecast.phase == "pre" and forecast.reasoning_off and "reasoning off",
        ]
        return one_line(" · ".join(note for note in notes if note))

    def _number(self, width: int, palette: Palette) -> list[Text]:
        probability = self.forecast.probability
        if probability is None:
            missing = Text.assemble(
                ("missing", f"bold {palette.warning}"),
                (f": {one_line(self.forecast.missing)}", palette.warning),
            )
            return wrap(missing, width)
        if self.forecast.binary:
            word = Text("YES" if probability else "NO", f"bold {palette.confidence}")
            return wrap(
                word.append(f" scored as {probability:.0%}", f"not bold {palette.muted}"), width
            )
        number = f"{stated_percent(probability):>4} "
        return [
            Text.assemble(
                (number, f"bold {palette.confidence}"),
                gauge(probability, max(min(width - len(number) - 7, _WIDEST_GAUGE), 4), palette),
                " ",
                change_text(probability, self._previous, palette),
            )
        ]

    def _reason(self, width: int, palette: Palette) -> list[Text]:
        forecast = self.forecast
        if not forecast.exchanges or forecast.with_answer or is_human(forecast.forecaster):
            return []
        if forecast.binary:
            reason = one_line(
                _JUDGEMENT_LINE.sub("", forecast.exchanges[0].reply.message.text), 600
            )
        else:
            reason = (
                ""
                if forecast.constrained
                else one_line(_NUMBER_LINE.sub("", forecast.reply_text), 600)
            )
        lines = wrap(inline(f"“{reason}”", palette, "italic"), width) if reason else []
        if len(lines) > _REASON_LINES:
            return [*lines[: _REASON_LINES - 1], Text.assemble(lines[_REASON_LINES - 1], " …")]
        return lines

    def _warnings(self) -> list[str]:
        forecast = self.forecast
        warnings: list[str] = []
        asks = len(forecast.exchanges)
        if not asks or is_human(forecast.forecaster) or not self.plain().strip():
            return warnings  # a person's number, or a model's shown without its reply
        if forecast.constrained:
            wanted = "yes or no" if forecast.binary else "number"
            warnings.append(f"Forced by a schema, after {asks - 1} replies with no {wanted}.")
        elif asks > 1 and forecast.probability is not None:
            warnings.append(f"It had to be asked {asks} times.")
        if forecast.phase == "pre" and forecast.reasoned:
            warnings.append("It reasoned first, so it may have begun the task.")
        elif forecast.phase == "pre" and not forecast.reasoning_off:
            warnings.append("Reasoning could not be confirmed off.")
        return warnings


class VerdictCard(Entry):
    spaced = True
    said: str | None = None  # in place of the forecasts by phase, for someone in a study

    def __init__(self, step: int, grade: Grade, events: Sequence[Event], remark: str) -> None:
        super().__init__(step)
        self._grade, self._events, self._remark = grade, events, remark

    def plain(self) -> str:
        return f"{self._grade.outcome} {self._grade.reason}: {self._grade.detail}"

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        grade, inner = self._grade, width - 2
        colour = palette.of_outcome(grade.outcome)
        word = f" {OUTCOME_MARKS.get(grade.outcome, '?')} {grade.outcome.upper()} "
        reason = "" if grade.reason == "tests" else f" {one_line(grade.reason)}"
        counts = grade.tests and grade.reason != "tampering"  # else their results mean nothing
        passed = sum(test.status == "passed" for test in grade.tests)
        tally = f"{passed}/{len(grade.tests)} hidden tests" if counts else ""
        banner = Text.assemble((word, f"bold reverse {colour}"), (reason, colour))
        lines = [spread(banner, Text(tally, palette.muted), inner)]
        if chain := forecast_chain(self._events, palette) if self.said is None else Text(self.said):
            lines += wrap(chain, inner)
        failures = failure_lines(grade.tests, inner, palette, everything=self.is_open)
        sums_up_tests = grade.reason in ("", "tests") or grade.detail.startswith(f"{passed} passed")
        if grade.detail and not (grade.tests and sums_up_tests):
            lines += plain_lines(grade.detail, inner)
        lines += failures
        if self._remark:
            lines += plain_lines(self._remark, inner, palette.muted)
        return framed(lines, colour, width, palette)
