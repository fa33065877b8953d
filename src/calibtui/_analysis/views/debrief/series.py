"""The debrief of a series: games that share a player, rules, task set, settings and pools."""

from dataclasses import dataclass, replace

from msgspec.structs import asdict

from calibtui._analysis.panel import Answer, slug
from calibtui._analysis.views.corrected import overruled_note
from calibtui._analysis.views.debrief.measures import Debrief, debrief, debrief_record
from calibtui._analysis.views.debrief.panels import PANELS
from calibtui._analysis.views.debrief.sentences import findings
from calibtui._core.episode import is_simulated
from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.games import money
from calibtui._core.text import counted, one_line
from calibtui._store.games import Series
from calibtui._store.scopes import Games, Provenance


@dataclass(frozen=True)
class SeriesDebrief:
    series: Series
    measures: Debrief
    forced: int  # contracts with an answer that only a schema could get
    overruled: int  # contracts settled on a grade that has since been reversed
    provenance: Provenance

    @property
    def title(self) -> str:
        series, rules = self.series, self.series.rules
        stakes = f"+{money(rules.reward)}/-{money(rules.penalty)}"
        games = counted(self.measures.games, f"{rules.dealing} game")
        parts = [
            series.player + " (simulated)" * is_simulated(series.player),
            series.task_set,
            f"{games} of {counted(rules.contracts, 'contract')}",
            f"stakes varied around {stakes}" if rules.varied else stakes,
            series.condition.label.removeprefix("no questions").strip(", "),
            f"pools common to {', '.join(series.pool_of)}" if len(series.pool_of) > 1 else "",
        ]
        return one_line(" · ".join(filter(None, parts)), 1000)

    @property
    def caveats(self) -> list[str]:
        """Warnings that apply to every finding: forced answers and reversed grades."""
        contracts = counted(self.forced, "contract")
        forced = f"In {contracts}, only a schema could force out a readable answer."
        return [forced] * bool(self.forced) + [overruled_note(self.overruled)] * bool(
            self.overruled
        )

    @property
    def findings(self) -> list[str]:
        return findings(self.measures)

    @property
    def record(self) -> dict[str, object]:
        """The JSON form, whose names outside scripts rely on."""
        series = self.series
        keys = {
            "participant": series.player,
            "origin": "simulated" if is_simulated(series.player) else "live",
            "task_set": series.task_set,
            "rules": asdict(series.rules),
            "condition": series.condition.label,
            "pool_of": series.pool_of,
            "constrained": self.forced,
            "overruled": self.overruled,
        }
        return {**keys, **debrief_record(self.measures), **self.provenance.record}

    def answer(self, panel: str = "losses") -> Answer:
        """Answer one panel's question so that it stands alone: titled, with every caveat."""
        panels = {slug(one.name): one for one in PANELS}
        if slug(panel) not in panels:
            hint = f"{did_you_mean(slug(panel), panels)}Choose from {', '.join(panels)}."
            raise InputError(f"The debrief has no panel called '{panel}'", hint)
        found = panels[slug(panel)].answer(self.measures)
        notes = [*found.notes, *self.caveats, *filter(None, [self.provenance.sentence])]
        return replace(found, notes=notes, values=self.record, title=f"{found.title} {self.title}")

    def answers(self) -> list[Answer]:
        return [self.answer(panel.name) for panel in PANELS]

    def sections(self) -> list[Answer]:
        """Answer every panel, to go under one heading that has the title and the caveats."""
        return [panel.answer(self.measures) for panel in PANELS]


def debrief_each(games: Games) -> list[SeriesDebrief]:
    """Debrief each series apart. It blocks."""
    return [
        SeriesDebrief(
            series,
            debrief(played, series.rules.dealing, own_pools=len(series.pool_of) == 1),
            games.forced[series],
            games.overruled[series],
            games.provenance,
        )
        for series, played in games.played.items()
    ]
