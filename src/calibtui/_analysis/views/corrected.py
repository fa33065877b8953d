"""Which of these results were corrected after the fact, and why."""

from collections import defaultdict

import numpy as np

from calibtui._analysis.figure import Blank
from calibtui._analysis.panel import Answer, Options, Panel, Row, Table
from calibtui._analysis.wording import empty_answer, sample_notes
from calibtui._core.text import counted, one_line
from calibtui._forecasts.frame import Frame
from calibtui._store.corrections import CorrectionListing


def correction_notes(frame: Frame) -> list[str]:
    """Return the notes that every answer carries about corrected episodes and reversed grades."""
    background = frame.background
    if not background.corrections:
        return []
    moved = {one.episode for one in background.corrections if one.moves_a_figure}
    episodes = frame.take(frame.among(moved)).episodes
    contracts = frame.take(frame.among(background.overruled)).episodes
    return [
        *[f"Includes {counted(episodes, 'corrected episode')}: see checks."] * bool(episodes),
        *[overruled_note(contracts)] * bool(contracts),
    ]


def overruled_note(contracts: int) -> str:
    return f"Counted as played: {counted(contracts, 'contract')} settled on a grade since reversed."


def _answer(frame: Frame, options: Options) -> Answer:
    if not len(frame):
        return empty_answer(frame)
    here = set(frame.episode_ids()) if frame.background.corrections else set()
    batches: dict[str, list[CorrectionListing]] = defaultdict(list)
    for one in frame.background.corrections:
        if one.episode in here:
            batches[one.batch].append(one)
    if not batches:
        return empty_answer(frame, "Nothing here has been corrected.")
    lines, records = [], []
    for changes in batches.values():
        first, moved = changes[0], [one for one in changes if one.moves_a_figure]
        counts = {
            "forecasts": sum(one.kind == "reply" for one in moved),
            "to_pass": sum(one.new_outcome == "pass" for one in moved),
            "to_fail": sum(one.new_outcome == "fail" for one in moved),
        }
        rows = frame.rows[np.flatnonzero(frame.among({one.episode for one in moved or changes}))]
        words = first.made[:10], one_line(first.selection, 40), one_line(first.reason, 60)
        lines.append(Row([*words, *(f"{count:,}" for count in counts.values())], rows))
        named = {key: getattr(first, key) for key in ("batch", "made", "selection", "reason")}
        records.append(named | counts)
    changed = {one.episode for each in batches.values() for one in each if one.moves_a_figure}
    sentence = (
        f"{counted(len(batches), 'correction')} changed a forecast or a grade in "
        f"{len(changed):,} of {counted(frame.episodes, 'episode')}."
    )
    headings = "made", "selection", "reason", "forecasts", "to pass", "to fail"
    return Answer(
        Blank(sentence),
        Table(headings, lines, names=3),
        sentence,
        [*sample_notes(frame), "`calibtui correct --list` gives each old and new value."],
        {"corrections": records},
    )


PANEL = Panel(
    "Corrections",
    "What was corrected after the fact",
    "Stored replies can be parsed again and stored attempts graded again, for a whole selection"
    " that is chosen without regard to outcome. Every other panel shows the corrected values.",
    _answer,
    all_phases=True,
    conditions="own",
)
