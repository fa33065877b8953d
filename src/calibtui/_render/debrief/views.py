"""The debrief's tabs: each a question, with a chart, a table and a sentence that answer it."""

from collections.abc import Callable
from dataclasses import dataclass

from rich.table import Table
from rich.text import Text

from calibtui._render.debrief import charts, sentences, tables
from calibtui._render.debrief.analysis import Debrief
from calibtui._render.debrief.wording import NOTHING
from calibtui._render.palette import Palette


@dataclass(frozen=True)
class View:
    name: str
    title: str
    chart: Callable[[Debrief, int, int, Palette], Text]
    table: Callable[[Debrief, Palette], Table]
    parts: tuple[Callable[[Debrief], str], ...]

    def sentence(self, d: Debrief) -> str:
        if not len(d.ledger):
            return NOTHING
        return " ".join(filter(None, (part(d) for part in self.parts)))


VIEWS = (
    View(
        "Losses",
        "Where was profit lost?",
        charts.losses,
        tables.losses,
        (sentences.losses, sentences.deal, sentences.best_threshold),
    ),
    View(
        "Profit",
        "Does profit grow as a game goes on?",
        charts.profit,
        tables.profit,
        (sentences.result, sentences.learning),
    ),
    View(
        "Caution",
        "Do forecasts and acceptance fall with experience?",
        charts.caution,
        tables.caution,
        (sentences.forecasts, sentences.caution),
    ),
    View(
        "AUROC",
        "Do forecasts tell passes from failures?",
        charts.ranking,
        tables.ranking,
        (sentences.ranking,),
    ),
    View(
        "Threshold",
        "How sure must the player be to accept?",
        charts.thresholds,
        tables.thresholds,
        (sentences.threshold, sentences.decisions),
    ),
    View(
        "Utility",
        "What attitude to risk do the decisions imply?",
        charts.utility,
        tables.utility,
        (sentences.utility,),
    ),
)
