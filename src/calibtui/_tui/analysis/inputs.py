"""What an answer on the analysis screen depends on. It never changes, so a thread can read it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from calibtui._analysis import selection as selecting
from calibtui._analysis.panel import Answer, Options, Panel
from calibtui._analysis.records import filters_in_words
from calibtui._analysis.selection import Selection
from calibtui._core.background import OnProgress
from calibtui._forecasts.frame import Frame
from calibtui._forecasts.groups import Group
from calibtui._store.freezes import SHOWN_DIGITS

Who = tuple[str, str]  # a participant and an origin


@dataclass(frozen=True)
class Inputs:
    frame: Frame = field(default_factory=lambda: Frame.of_observations([]))
    selection: Selection = field(default_factory=Selection)
    options: Options = field(default_factory=Options)

    def with_frame(self, frame: Frame) -> "Inputs":
        """Without any chosen value that has gone from the database, as an erased person has."""
        selection = self.selection
        for name, values in selection.filters.items():
            selection = selection.having(name, *set(values) & set(selecting.values_of(frame, name)))
        if selection.phase not in selecting.values_of(frame, "phase"):
            selection = replace(selection, phase=None)
        return Inputs(frame, selection, self.options)

    def answer(self, panel: Panel, intervals: bool) -> tuple[Answer, Frame]:
        options = replace(self.options, intervals=intervals)
        return selecting.answer(panel, self.frame, self.selection, options)

    def phase(self, who: Who | None) -> str:
        """Until one is chosen, each participant is shown at a phase that they have."""
        return selecting.phase_of(self.frame, self._of(who) if who else self.selection)

    def figures(self, who: Who, intervals: bool) -> tuple[Group, str]:
        """One participant's figures, and a sentence on the forecasts that they leave out."""
        rows = selecting.select(self.frame, self._of(who))
        counts = selecting.set_aside(self.frame, self._of(who))
        aside = ", ".join(f"{count:,} {label}" for label, count in counts.items())
        group = selecting.group_of(rows, *who, self.phase(who), intervals=intervals)
        levels = selecting.levels_notes(rows.only(origin=who[1]))
        return group, " ".join([*levels, *[f"Set aside: {aside}."] * bool(aside)])

    def episodes_of(self, who: Who) -> list[str]:
        rows = selecting.select(self.frame, self.selection)
        return rows.only(participant=who[0], origin=who[1]).episode_ids()

    def narrowing(self, *, grouped: bool) -> list[str]:
        """Each way in which this is not simply the whole database."""
        study, freeze, digest = self.frame.background.provenance
        named = {"study": study, "freeze": freeze, "hash": digest[:SHOWN_DIGITS]}
        parts = [f"{name}: {value}" for name, value in named.items() if value]
        for name, values in self.selection.filters.items():
            chosen = ", ".join(sorted(values)) if len(values) <= 2 else f"{len(values)} chosen"
            parts.append(f"{name}: {chosen}")
        if self.selection.include:
            parts.append(f"with {', '.join(self.selection.include)}")
        if grouped and self.options.by != Options().by:
            parts.append(f"by {', '.join(self.options.by)}")
        return parts

    def save_figure(self, panel: Panel, path: Path, show: OnProgress) -> None:
        from calibtui._render.pictures import save_figure

        show(panel.title)
        answer, only = self.answer(panel, True)[0], filters_in_words(self.selection)
        notes = [f"Only {only}.", *answer.notes] if only else answer.notes
        save_figure(replace(answer, notes=notes), panel.title, path)

    def write_report(self, path: Path, show: OnProgress) -> None:
        from calibtui._render.report import write_report

        write_report(self.frame, self.selection, self.options, path, show)

    def _of(self, who: Who) -> Selection:
        return self.selection.having("participant", who[0])
