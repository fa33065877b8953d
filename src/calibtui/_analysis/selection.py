"""Which forecasts a question is asked of. The screen, the commands and the report all ask here.

It also describes a selection in words and as JSON, so that an answer can be reproduced.
"""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace

from calibtui._analysis.figure import Blank
from calibtui._analysis.panel import Answer, Options, Panel, Table, View
from calibtui._analysis.views.corrected import correction_notes
from calibtui._core.condition import PHASES
from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.text import counted, listed, one_line
from calibtui._forecasts.frame import Frame, Part
from calibtui._forecasts.groups import ON_REQUEST, Group, Key
from calibtui._forecasts.levels import levels_note
from calibtui._forecasts.tally import is_binary

FILTERS = (
    *("participant", "solver", "task_set", "tier", "domain", "kind", "condition", "variant"),
    *("session", "origin", "numbers", "estimator"),
)
_MOST_LISTED = 8
_YES_NO = (
    "Yes/no judgements are not probabilities, so they are left out here. See the Detection panel"
    " of the ranking view."
)


@dataclass(frozen=True)
class Selection:
    """Filters on forecasts.

    A row must have one of the values of every filter, and a filter with no values lets all through.
    """

    filters: Mapping[str, Collection[str]] = field(default_factory=dict)  # by a key in FILTERS
    phase: str | None = None  # None leaves it to `phase_of`
    include: Collection[str] = ()  # labels from `_forecasts.groups.ON_REQUEST`

    def having(self, key: str, *values: str) -> "Selection":
        """Replace that filter; or lift it, if no value is given."""
        filters = {**self.filters, key: frozenset(values)}
        return replace(self, filters={name: kept for name, kept in filters.items() if kept})


def values_of(frame: Frame, key: str) -> list[str]:
    """List what a filter, or "phase", can be set to. "" stands for no tier, and so on."""
    return [str(value) for value in frame.values(key)]


def check(frame: Frame, selection: Selection) -> None:
    """Raises InputError for a value that no forecast has."""
    _require("filter", selection.filters, FILTERS)
    _require("label to include", selection.include, ON_REQUEST)
    _require("phase", [selection.phase] if selection.phase else [], PHASES)
    for key, wanted in selection.filters.items():
        _require(key.replace("_", " "), wanted, values_of(frame, key))


def select(frame: Frame, selection: Selection) -> Frame:
    """Return the rows that pass the filters, at every phase."""
    return filtered(frame, selection).counted(included(selection)).rebased()


def phase_of(frame: Frame, selection: Selection) -> str:
    """Return the phase that was chosen, or else the earliest with half as many episodes as any."""
    return selection.phase or _default_phase(select(frame, selection))


def answer(
    panel: Panel, frame: Frame, selection: Selection, options: Options
) -> tuple[Answer, Frame]:
    """Return the panel's answer, and the frame that it was given, for `Row.behind`."""
    rows = select(frame, selection)
    notes = []
    if len(rows) and not panel.all_phases:
        phase = selection.phase or _default_phase(rows)
        others = [str(each).upper() for each in rows.scored.values("phase") if each != phase]
        also = f"; also recorded: {' and '.join(others)}" if others else ""
        rows = rows.only(phase=phase).rebased()
        notes.append(f"{phase.upper()} forecasts{_origins(rows)}{also}.")
    elif origins := _origins(rows):
        notes.append(f"Forecasts{origins}.")
    if panel.needs_probabilities and (binary := rows.where(is_binary)).any():
        notes.append(_YES_NO)
        rows = rows.take(~binary).rebased()
    found = panel.answer(rows, options) if len(rows) or _YES_NO not in notes else _only_yes_no()
    notes += [*found.notes, *correction_notes(rows), *filter(None, [levels_note(rows)])]
    if panel.conditions == "grouped" and found.table.rows and rows.pools_conditions(options.by):
        notes.append("Conditions are pooled. Group or filter by condition to keep them apart.")
    notes += _not_applied(panel, options)
    if aside := set_aside(frame, selection):
        notes.append(not_shown(aside))
    notes += filter(None, [frame.background.provenance.sentence])
    return replace(found, notes=tuple(note for note in notes if note != found.sentence)), rows


def not_shown(aside: Mapping[str, int]) -> str:
    """Say which forecasts are left out by default, and how to see them."""
    kinds = [f"{counted(n, 'forecast')} {ON_REQUEST[label]}" for label, n in aside.items()]
    labels = listed([f"“{label}”" for label in aside], most=None)
    return f"Not shown: {listed(kinds, most=None)}. Include {labels} to see them."


def _only_yes_no() -> Answer:
    return Answer(Blank(_YES_NO), Table(), _YES_NO)


def set_aside(frame: Frame, selection: Selection) -> dict[str, int]:
    """Count the forecasts that pass the filters but come only on request, by label."""
    return filtered(frame, selection).set_aside(included(selection))


def overview(frame: Frame, selection: Selection) -> list[tuple[str, str]]:
    """List each (participant, origin), in order."""
    parts = select(frame, selection).groups(["participant", "origin"])
    return list(dict.fromkeys((str(p.keys["participant"]), str(p.keys["origin"])) for p in parts))


def group_of(
    frame: Frame, participant: str, origin: str, phase: str, *, intervals: bool = True
) -> Group:
    """Measure one pair from `overview`. Pass `select(frame, selection)` to filter first."""
    keys: dict[str, Key] = {"participant": participant, "phase": phase, "origin": origin}
    part = Part(keys, participant, frame.only(**keys))
    return part.measured(intervals=intervals, m_ratio=intervals)


def filtered(frame: Frame, selection: Selection) -> Frame:
    """Apply the filters alone, keeping the rows that come only on request."""
    check(frame, selection)
    for key, wanted in selection.filters.items():
        if wanted:
            frame = frame.take(frame.has(key, wanted))
    return frame


def _not_applied(panel: Panel, options: Options) -> list[str]:
    """Return a note for each option that was asked for and that this panel does not follow."""
    notes = []
    if options.resample == "seeds" and not panel.over_seeds:
        notes.append("Any interval or test here is over tasks, not seeds.")
    if options.equal_mass and panel.equal_width:
        notes.append("Bins here are of equal width, not equal mass.")
    return notes


def included(selection: Selection) -> set[str]:
    """Return the labels to include. Filtering on an origin includes it."""
    named = {label for each in selection.filters.get("origin", ()) for label in each.split(", ")}
    return {*selection.include, *named}


def _default_phase(rows: Frame) -> str:
    counted_in = rows.scored if len(rows.scored) else rows
    sizes = {phase: counted_in.only(phase=phase).episodes for phase in PHASES}
    return next(phase for phase in PHASES if 2 * sizes[phase] >= max(sizes.values()))


def _origins(rows: Frame) -> str:
    """Name an origin that all groups share, since their titles leave it out."""
    origins = rows.values("origin")
    return f" ({origins[0]})" if len(origins) == 1 and origins != ["live"] else ""


def _require(what: str, wanted: Collection[str], known: Collection[str]) -> None:
    for value in sorted(set(wanted) - set(known)):
        names = [one_line(name, 60) for name in known if name]
        more = len(names) - _MOST_LISTED if len(names) > _MOST_LISTED + 3 else 0
        choices = ", ".join(names[: len(names) - more])
        choices += f" and {counted(more, 'other')}" if more else ""
        raise InputError(
            f"There is no {what} called '{one_line(value, 60)}'",
            f"{did_you_mean(value, names)}Choose from {choices}."
            if names
            else "No forecast has one, so drop that filter.",
        )


def filters_in_words(selection: Selection) -> str:
    """Describe the filters, or return "" if there are none."""
    return "; ".join(
        f"{key.replace('_', ' ')} {' or '.join(one_line(one) or 'none' for one in sorted(kept))}"
        for key, kept in selection.filters.items()
        if kept
    )


def answer_record(
    view: View, panel: Panel, answer: Answer, selection: Selection, options: Options
) -> dict[str, object]:
    return {
        "view": view.name,
        "question": view.question,
        "panel": panel.name,
        "title": panel.title,
        "filters": {key: sorted(kept) for key, kept in selection.filters.items() if kept},
        "phase": None if panel.all_phases else selection.phase,
        "include": list(selection.include),
        "options": asdict(options),
        "sentence": answer.sentence,
        "notes": list(answer.notes),
        "table": {
            "headings": list(answer.table.headings),
            "rows": [list(map(str, row.cells)) for row in answer.table.rows],
        },
        "values": dict(answer.values),
    }


def records_in_words(study: str, selection: Selection) -> str:
    parts = [study and f"study {study}", filters_in_words(selection)]
    return "; ".join(filter(None, parts)) or "all"
