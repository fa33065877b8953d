"""Writes a report as one HTML file, with no script and nothing to fetch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from importlib.util import find_spec
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from calibtui import __version__
from calibtui._analysis.catalog import VIEWS
from calibtui._analysis.figure import Blank
from calibtui._analysis.findings import answerable, is_raised_by, says_something
from calibtui._analysis.panel import Answer, Options, Panel, Row, Table, View
from calibtui._analysis.selection import (
    Selection,
    answer,
    filters_in_words,
    phase_of,
    select,
    set_aside,
)
from calibtui._core.background import OnProgress
from calibtui._core.errors import CalibError, to_install
from calibtui._core.text import counted, one_line, percent
from calibtui._forecasts.frame import Frame
from calibtui._render.pictures import check_destination, inline_svg, require_matplotlib, write_whole

_PHASES = {"pre": "before the attempt", "mid": "during the attempt", "post": "after the attempt"}
_MOST_NAMED = 12
_MOST_FIGURES = 12


@dataclass(frozen=True)
class _Result:
    """An answer, with its picture."""

    answer: Answer
    svg: str  # empty where the figure is blank
    phase: str | None = None  # None where the panel sets phases side by side
    condition: str = ""  # the only one that it shows

    @property
    def why_blank(self) -> str:
        return self.answer.figure.reason if isinstance(self.answer.figure, Blank) else ""

    @property
    def answered(self) -> bool:
        return says_something(self.answer)

    @property
    def tags(self) -> list[tuple[str, str]]:
        """Each with its explanation first."""
        tags = [(_PHASES[self.phase], self.phase.upper())] if self.phase else []
        return tags + [("condition", self.condition)] * bool(self.condition)


class _Article(NamedTuple):
    title: str
    results: Sequence[_Result]
    method: str = ""


@dataclass(frozen=True)
class _Section:
    id: str
    title: str
    articles: Sequence[_Article]
    summary: _Result | None  # for the table of contents
    notes: Sequence[str] = ()
    unanswered: Mapping[str, str] = field(default_factory=dict)  # the panels, under each reason


class Chapter(NamedTuple):
    """Answers about one subject, each with its own title."""

    title: str
    notes: Sequence[str]
    answers: Sequence[Answer]


def require_libraries() -> None:
    require_matplotlib()
    if find_spec("jinja2") is None:
        raise CalibError("Reports need jinja2", to_install("report"))


def write_chapters(title: str, lead: str, chapters: Sequence[Chapter], path: Path) -> None:
    """Write a report of answers that are already worked out. It blocks."""
    require_libraries()
    check_destination(path)
    sections = [_chapter(chapter, f"part-{at}") for at, chapter in enumerate(chapters, 1)]
    _write(path, title=title, lead=lead, sections=sections, origins=(), data=None, more=False)


def _chapter(chapter: Chapter, name: str) -> _Section:
    answers = enumerate(chapter.answers)
    results = [_Result(one, _svg(one, one.title, f"{name}-{at}")) for at, one in answers]
    articles = [_Article(one.answer.title, [one]) for one in results]
    return _Section(name, chapter.title, articles, next(iter(results), None), chapter.notes)


def write_report(
    frame: Frame,
    selection: Selection,
    options: Options,
    path: Path,
    on_progress: OnProgress | None = None,
    *,
    whole: bool = False,
    own: Sequence[Answer] = (),
) -> None:
    """Write a study's `own` figures, then the first panel of each view that the data can answer.

    The `whole` report has every panel, for each phase with data unless the selection names one.
    It blocks. `on_progress` is called before each panel, and may raise to stop it.
    """
    require_libraries()
    check_destination(path)
    rows = select(frame, selection)
    recorded = [str(phase) for phase in rows.scored.values("phase")]
    usual = phase_of(frame, selection)
    phases = recorded if recorded and not selection.phase else [usual]

    def first_panel(view: View) -> list[Panel]:
        found = answerable(view, frame, selection, options)
        return [one.panel for one in islice(found, is_raised_by(view, rows.scored))]

    plan = [
        (view, panel, phase, condition)
        for view in VIEWS
        for panel in (view.panels if whole else first_panel(view))
        for phase in (
            [None] if panel.all_phases else phases if whole or view is VIEWS[0] else [usual]
        )
        for condition in _conditions_apart(rows, panel, phase, options)
    ]
    plan = plan if whole else plan[: max(_MOST_FIGURES - len(own), 3)]
    results: dict[str, list[tuple[Panel, _Result]]] = {view.name: [] for view in VIEWS}
    for done, (view, panel, phase, condition) in enumerate(plan):
        if on_progress:
            doing = f"{view.name}: {panel.name} {(phase or '').upper()}".strip()
            on_progress(doing, done, len(plan))
        chosen, asked = replace(selection, phase=phase or selection.phase), options
        if condition:
            chosen = chosen.having("condition", condition)
            asked = replace(options, by=tuple(key for key in options.by if key != "condition"))
        found, _ = answer(panel, frame, chosen, asked)
        result = _Result(found, _svg(found, panel.title, done), phase, condition)
        results[view.name].append((panel, result))
    origins = [str(origin) for origin in rows.values("origin")]
    _write(
        path,
        title="Does it know when it will succeed?",
        lead=_lead(rows, selection),
        origins=origins if set(origins) - {"live"} else (),
        data=_data_table(rows),
        facts=_facts(frame, rows, selection, options),
        sections=[
            *(_chapter(Chapter(one.title, (), [one]), f"own{at}") for at, one in enumerate(own)),
            *(
                _section(one, results[one.name], usual)
                for one in VIEWS
                if whole or results[one.name]
            ),
        ],
        more=not whole,
    )


def _write(path: Path, **parts: object) -> None:
    import jinja2

    def printable(value: object) -> object:
        """Remove the control characters that escaping lets through."""
        plain = isinstance(value, str) and not hasattr(value, "__html__")
        return one_line(str(value), 10_000) if plain else value

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("calibtui._render", "."),
        autoescape=True,
        finalize=printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    template = environment.get_template("report.html")
    page = template.render(version=__version__, today=date.today().isoformat(), **parts)
    write_whole(path, page.lstrip().encode())


def _svg(found: Answer, title: str, number: int | str) -> str:
    return "" if isinstance(found.figure, Blank) else inline_svg(found.figure, f"f{number}", title)


def _conditions_apart(rows: Frame, panel: Panel, phase: str | None, options: Options) -> list[str]:
    """List the conditions to show one by one, if a panel cannot group by them. "" is all."""
    if panel.conditions != "pooled" or "condition" not in options.by:
        return [""]
    present = (rows.only(phase=phase) if phase else rows).scored.values("condition")
    return [str(condition) for condition in present] or [""]


def _lead(rows: Frame, selection: Selection) -> str:
    scored, only = rows.scored, filters_in_words(selection)
    return (
        f"{counted(len(scored), 'scored forecast')} by "
        f"{counted(len(scored.values('participant')), 'participant')}, from "
        f"{counted(scored.episodes, 'episode')} on {counted(scored.tasks, 'task')}. "
        f"{rows.background.provenance.sentence} {only and f'Only {only}.'}"
    )


def _data_table(rows: Frame) -> Table:
    listed = []
    for part in rows.groups(["participant"]):
        scored, tally = part.scored, part.frame.tally
        passed = float(scored.passed.mean()) if len(scored) else None
        names = [part.keys["participant"], part.keys["origin"], str(part.keys["phase"]).upper()]
        ungraded = tally.errors + tally.interrupted + tally.waiting + tally.unattempted
        counts = (len(scored), scored.episodes, scored.tasks, tally.missing, ungraded)
        cells = [*map(str, names), *(f"{count:,}" for count in counts)]
        listed.append(Row([*cells[:6], percent(passed), *cells[6:]]))
    headings = ("participant", "origin", "phase", "forecasts", "episodes", "tasks", "passed")
    return Table((*headings, "missing", "ungraded"), listed, names=3)


def _facts(frame: Frame, rows: Frame, selection: Selection, options: Options) -> dict[str, str]:
    aside = ", ".join(f"{n:,} {label}" for label, n in set_aside(frame, selection).items())
    split = "each median" if options.threshold is None else f"{options.threshold * 100:g}%"
    units = "tasks"
    if options.resample == "seeds":
        units = "seeds in the reliability and isotonic diagrams, and over tasks everywhere else"
    return {
        "Hash of the freeze": frame.background.provenance.digest,
        "Task sets": _some_of(rows, "task_set"),
        "Conditions": _some_of(rows, "condition"),
        "Phases": "; ".join(f"{name.upper()} is {when}" for name, when in _PHASES.items()),
        "Included on request": ", ".join(selection.include),
        "Forecasts set aside": aside,
        "Grouped by": ", ".join(options.by).replace("_", " "),
        "Intervals": f"95%, over {units}" if options.intervals else "not computed",
        "Settings": f"equal-{'mass' if options.equal_mass else 'width'} bins; confidences split at "
        f"{split}; a failure costs {options.failure_cost:g}; escalation to "
        f"{options.escalate_to or 'the most accurate'}, at a cost of {options.handover_cost:g}; "
        "wanted precision "
        f"±{options.precision * 100:g} points; seed {options.seed}",
    }


def _some_of(rows: Frame, key: str) -> str:
    names = [str(value) for value in rows.values(key) if value]
    more = f" and {counted(len(names) - _MOST_NAMED, 'other')}" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _section(view: View, results: Sequence[tuple[Panel, _Result]], usual_phase: str) -> _Section:
    answered = [(panel, one) for panel, one in results if one.answered]
    articles = [
        _Article(panel.title, [one for _, one in own], panel.method)
        for panel, own in groupby(answered, lambda pair: pair[0])
    ]
    usual_first = sorted(answered, key=lambda pair: pair[1].phase not in (None, usual_phase))
    summary = usual_first[0][1] if answered else None
    return _Section(view.name, view.question, articles, summary, unanswered=_unanswered(results))


def _unanswered(results: Sequence[tuple[Panel, _Result]]) -> dict[str, str]:
    """Give each reason once, with the panels and phases that it holds for."""
    reasons: dict[str, dict[str, list[str]]] = {}
    for panel, one in results:
        if not one.answered:
            places = reasons.setdefault(one.why_blank, {}).setdefault(panel.title, [])
            places += filter(None, [" · ".join(words for _, words in one.tags)])
    return {
        reason: "; ".join(
            f"{title} ({', '.join(at)})" if at else title for title, at in panels.items()
        )
        for reason, panels in reasons.items()
    }
