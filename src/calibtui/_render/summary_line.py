"""One episode in a line: its forecasts beside its verdict."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from calibtui._core.episode import short_id
from calibtui._core.events import Event, Forecast
from calibtui._core.grades import Grade
from calibtui._core.text import one_line, stated_percent
from calibtui._core.timeline import own_forecasts
from calibtui._render.palette import OUTCOME_MARKS, Palette
from calibtui._store.history import Listing

_MOST_MIDS = 3

FORCED_KEY = "* forced by a schema"
_INHERITED_KEY = "( ) another solver's, before the fork"


def outcome_text(outcome: str, reason: str, palette: Palette) -> Text:
    text = Text(f"{OUTCOME_MARKS.get(outcome, '?')} {outcome}", palette.of_outcome(outcome))
    return text.append(f" ({one_line(reason)})", palette.muted) if reason else text


def grade_text(grade: Grade | None, palette: Palette) -> Text:
    if grade is None:
        return outcome_text("running", "", palette)
    return outcome_text(grade.outcome, grade.reason, palette)


def said(forecast: Forecast) -> str:
    if forecast.binary and forecast.probability is not None:
        return "yes" if forecast.probability else "no"
    return "missing" if forecast.probability is None else stated_percent(forecast.probability)


def forecast_chain(events: Sequence[Event], palette: Palette) -> Text:
    """Such as `PRE 90% → MID 75% → 60% → POST 95%`; of many MIDs, only the first and last."""
    forecasts = own_forecasts(events)
    mids = [forecast for forecast in forecasts if forecast.phase == "mid"]
    skipped = mids[1:-1] if len(mids) > _MOST_MIDS else []
    skipped_at = {forecast.seen for forecast in skipped}
    parts = []
    for forecast in forecasts:
        if forecast.seen not in skipped_at:
            colour = palette.warning if forecast.probability is None else palette.confidence
            named = forecast.phase != "mid" or forecast is mids[0]
            parts.append(
                Text.assemble(
                    (f"{forecast.phase.upper()} " * named, palette.muted),
                    (said(forecast), f"bold {colour}"),
                    (" (forced)" if forecast.constrained else "", palette.warning),
                )
            )
        elif forecast is skipped[0]:
            parts.append(Text("…", palette.muted))
    return Text.assemble((" → ", palette.muted)).join(parts)


def stated_cells(listing: Listing, palette: Palette) -> list[Text]:
    return [
        Text(f"({stated_percent(listing.inherited[phase])})", palette.muted, justify="right")
        if phase in listing.inherited
        else Text.assemble(
            ("*" * (phase in listing.forced), palette.warning),
            (stated_percent(stated), palette.confidence),
            justify="right",
        )
        for phase, stated in listing.stated.items()
    ]


def listing_keys(listings: Sequence[Listing]) -> list[str]:
    """What the marks in these listings' `stated_cells` mean."""
    forced, inherited = any(one.forced for one in listings), any(one.inherited for one in listings)
    return [FORCED_KEY] * forced + [_INHERITED_KEY] * inherited


def listing_table(listings: Sequence[Listing], palette: Palette) -> Table:
    table = Table(box=None, pad_edge=False, header_style=palette.muted)
    for heading in ("episode", "participant", "task", "PRE", "MID", "POST", "outcome", ""):
        table.add_column(heading, no_wrap=True, justify="right" if heading.isupper() else "left")
    for listing in listings:
        remarks = [*(f"[{label}]" for label in listing.labels), listing.hashtags, listing.note]
        table.add_row(
            Text(short_id(listing.id), palette.muted),
            Text(one_line(listing.solver)),
            Text(listing.branch or one_line(listing.task_name)),
            *stated_cells(listing, palette),
            outcome_text(listing.outcome, listing.reason, palette),
            Text(one_line(" ".join(remarks)), palette.warning),
        )
    if keys := listing_keys(listings):
        table.caption, table.caption_justify = Text(" · ".join(keys), palette.warning), "left"
    return table
