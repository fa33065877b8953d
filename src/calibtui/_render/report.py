"""Reports as one HTML file, with no script and nothing to fetch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from html import escape
from itertools import groupby
from pathlib import Path

from calibtui import __version__
from calibtui._analysis.catalog import VIEWS
from calibtui._analysis.figure import Blank
from calibtui._analysis.panel import Answer, Options, Panel, Row, Table, View
from calibtui._analysis.records import filters_in_words
from calibtui._analysis.selection import Selection, answer, phase_of, select, set_aside
from calibtui._core.background import OnProgress
from calibtui._core.text import counted, one_line, percent
from calibtui._forecasts.frame import Frame
from calibtui._render.pictures import check_destination, inline_svg, require_matplotlib, write_whole

STYLE = """
:root { color-scheme: light; --ink: #1c2230; --muted: #566072; --rule: #dde1e8; --blue: #0b5ca8; }
* { box-sizing: border-box; }
body { margin: 0; background: #fff; color: var(--ink); overflow-wrap: anywhere;
  font: 16px/1.55 system-ui, -apple-system, "Segoe UI", Roboto, Helvetica, Arial, sans-serif;
  -webkit-text-size-adjust: 100%; }
main { max-width: 54rem; margin: 0 auto; padding: 3.5rem 1.5rem 2rem; }
h1, h2 { font-family: Charter, "Iowan Old Style", Georgia, serif; line-height: 1.2; }
h1 { font-size: 2.3rem; margin: .2rem 0 .8rem; }
h2 { font-size: 1.6rem; margin: 3.5rem 0 1rem; padding-top: 1rem; border-top: 2px solid; }
h3 { font-size: 1.1rem; margin: 2.4rem 0 .4rem; line-height: 1.3; }
p { margin: .6rem 0; }
a { color: var(--blue); text-decoration: none; }
a:hover { text-decoration: underline; }
.kicker { color: var(--blue); font-weight: 600; letter-spacing: .04em; margin: 0; }
.lead { font-size: 1.1rem; color: var(--muted); }
.tag { font-size: .75rem; font-weight: 600; letter-spacing: .03em; padding: .1rem .45rem;
  border: 1px solid #b9cfe6; border-radius: .3rem; background: #eef4fb; color: var(--blue);
  vertical-align: .08em; }
header .tag { font-size: .9rem; }
nav ol { margin: 2rem 0 0; padding-left: 1.5rem; }
nav li { margin-bottom: .8rem; }
nav li::marker, .quiet, dt { color: var(--muted); }
nav a { font-weight: 600; }
nav p { margin: .1rem 0; font-size: .95rem; }
.finding ~ .finding { margin-top: 2rem; }
figure { margin: 1.2rem 0; }
svg { display: block; width: 100%; height: auto; margin: 0 auto; }
/* A shadow shows while there is more to the right, lest a half-hidden number be read as whole. */
.table { overflow-x: auto; margin: 1rem 0 .6rem;
  background: linear-gradient(to left, #fff 1rem, #fff0) right / 2rem 100% no-repeat local,
    linear-gradient(to left, #1c223099, #1c223000) right / 1rem 100% no-repeat scroll; }
table { border-collapse: collapse; min-width: 70%; margin: 0 auto; font-size: .82rem;
  font-variant-numeric: tabular-nums; overflow-wrap: normal;
  border-top: 1.5px solid; border-bottom: 1.5px solid; }
th, td { padding: .2rem .45rem; text-align: right; }
td { white-space: nowrap; vertical-align: top; }
th { font-weight: 600; vertical-align: bottom; border-bottom: 1px solid var(--muted); }
.name { text-align: left; }
td.long { white-space: normal; min-width: 16rem; }
details { margin: .8rem 0; }
summary { color: var(--blue); font-size: .9rem; font-weight: 600; cursor: pointer; }
tbody tr:nth-child(even) { background: #1c22300b; }
.notes, .method, aside, dl, footer { font-size: .85rem; }
.notes, .method, footer { color: var(--muted); }
.method { border-left: 3px solid var(--rule); padding-left: .8rem; margin-top: 1rem; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .25rem 1.2rem; }
dd { margin: 0; }
aside { margin-top: 2rem; padding: .8rem 1rem; background: #f5f6f8; border-radius: .4rem; }
aside h3 { font-size: .95rem; margin: 0; }
aside ul { list-style: none; margin: 0; padding: 0; color: var(--muted); }
aside li { margin-top: .5rem; }
aside b { color: var(--ink); font-weight: 500; }
footer { margin-top: 3rem; padding-top: 1rem; border-top: 1px solid var(--rule); }
@media screen and (max-width: 600px) {
  main { padding: 1.8rem .9rem; }
  h1 { font-size: 1.7rem; }
  table { font-size: .75rem; }
  th, td { padding: .2rem .3rem; }
  h2 { font-size: 1.35rem; }
  dl { display: block; }
  dd { margin-bottom: .4rem; }
}
@page { margin: 16mm; }
@media print {
  html { font-size: 12.5px; }
  body { font-size: 1rem; }
  main { max-width: none; padding: 0; }
  h2, h3, .finding { break-after: avoid; }
  figure, tr, aside, nav li, .finding, .method { break-inside: avoid; }
  svg { max-height: 95mm; }
  .table { overflow: visible; background: none; }
  summary { color: var(--muted); list-style: none; break-after: avoid; }
  details::details-content { content-visibility: visible; }
  td.name { white-space: normal; }
  th, td { padding: .15rem .35rem; }
}
"""


# Before each panel: how many are done, how many there are, and which is next. It may raise to stop.

_TITLE = "Does it know when it will succeed?"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_PHASES = {"pre": "before the attempt", "mid": "during the attempt", "post": "after the attempt"}
_MOST_ROWS, _MOST_UNFOLDED = 1000, 12
_LONGEST_UNBROKEN = 48
_MOST_NAMED = 12


@dataclass(frozen=True)
class _Entry:
    view: View
    panel: Panel
    phase: str | None  # None where the panel sets phases side by side
    answer: Answer
    condition: str = ""  # the only one that it shows

    @property
    def answered(self) -> bool:
        return not isinstance(self.answer.figure, Blank) or bool(self.answer.table.rows)


def write_report(
    frame: Frame,
    selection: Selection,
    options: Options,
    path: Path,
    on_progress: OnProgress | None = None,
) -> None:
    """Blocking. Each phase that has data is reported, unless the selection names one."""
    require_matplotlib()
    check_destination(path)
    rows = select(frame, selection)
    recorded = [str(phase) for phase in rows.scored.values("phase")]
    phases = recorded if recorded and not selection.phase else [phase_of(frame, selection)]
    plan = [
        (view, panel, phase, condition)
        for view in VIEWS
        for panel in view.panels
        for phase in ([None] if panel.all_phases else phases)
        for condition in _conditions_apart(rows, panel, phase, options)
    ]
    entries, bodies = [], []
    for done, (view, panel, phase, condition) in enumerate(plan):
        if on_progress:
            doing = f"{view.name}: {panel.name} {(phase or '').upper()}".strip()
            on_progress(doing, done, len(plan))
        chosen, asked = replace(selection, phase=phase or selection.phase), options
        if condition:
            chosen = chosen.having("condition", condition)
            asked = replace(options, by=tuple(key for key in options.by if key != "condition"))
        found, _ = answer(panel, frame, chosen, asked)
        entries.append(entry := _Entry(view, panel, phase, found, condition))
        bodies.append(_result(entry, f"f{done}") if entry.answered else "")

    page = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f'<link rel="icon" href="data:,"><title>{_TITLE} A calibtui report</title>',
        f"<style>{STYLE}</style></head><body><main>",
        *_opening(rows, selection),
        *_contents(entries, phase_of(frame, selection)),
        *_data(frame, rows, selection, options),
        *_views(entries, bodies),
        f"<footer>Made by calibtui {_text(__version__)} on {date.today().isoformat()}.</footer>",
        "</main></body></html>\n",
    ]
    write_whole(path, "\n".join(page).encode())


def _conditions_apart(rows: Frame, panel: Panel, phase: str | None, options: Options) -> list[str]:
    """A panel that cannot group by condition is given each in turn. "" stands for all."""
    if panel.conditions != "pooled" or "condition" not in options.by:
        return [""]
    present = (rows.only(phase=phase) if phase else rows).scored.values("condition")
    return [str(condition) for condition in present] or [""]


def _text(words: str) -> str:
    return escape(one_line(words, 10_000))


def _opening(rows: Frame, selection: Selection) -> Iterator[str]:
    scored = rows.scored
    yield f'<header><p class="kicker">calibtui report</p><h1>{_TITLE}</h1><p class="lead">'
    yield (
        f"{counted(len(scored), 'scored forecast')} by "
        f"{counted(len(scored.values('participant')), 'participant')}, from "
        f"{counted(scored.episodes, 'episode')} on {counted(scored.tasks, 'task')}."
    )
    provenance = rows.background.provenance
    yield _text(provenance.sentence)
    if only := filters_in_words(selection):
        yield f"Only {_text(only)}."
    yield "</p>"
    origins = [str(origin) for origin in rows.values("origin")]
    if set(origins) - {"live"}:
        yield "<p>" + " ".join(f'<span class="tag">{_text(one)}</span>' for one in origins) + "</p>"
    yield "</header>"


def _contents(entries: Sequence[_Entry], usual_phase: str) -> Iterator[str]:
    yield '<nav aria-label="Contents"><ol>'
    for view in VIEWS:
        own = [entry for entry in entries if entry.view is view]
        answered = [entry for entry in own if entry.answered]
        yield f'<li><a href="#{_text(view.name)}">{_text(view.question)}</a>'
        if answered:
            first = min(answered, key=lambda entry: entry.phase not in (None, usual_phase))
            yield f"<p>{_tags(first)}{_text(first.answer.sentence)}</p></li>"
        else:
            yield '<p class="quiet">This data cannot answer it.</p></li>'
    yield "</ol></nav>"


def _data(frame: Frame, rows: Frame, selection: Selection, options: Options) -> Iterator[str]:
    yield '<section id="the-data"><h2>What this rests on</h2>'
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
    yield from _table(Table((*headings, "missing", "ungraded"), listed, names=3))
    yield (
        '<p class="notes">Forecasts, episodes and tasks count what was scored. A missing forecast '
        "had no readable confidence. An ungraded episode ended in an error, was interrupted or was "
        "never attempted, and is not a failure. Phases and origins are never pooled.</p><dl>"
    )
    aside = ", ".join(f"{n:,} {label}" for label, n in set_aside(frame, selection).items())
    split = "each median" if options.threshold is None else f"{options.threshold * 100:g}%"
    units = "tasks"
    if options.resample == "seeds":
        units = "seeds in the reliability and isotonic diagrams, and over tasks everywhere else"
    facts = {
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
    yield from (f"<dt>{name}</dt><dd>{_text(value)}</dd>" for name, value in facts.items() if value)
    yield "</dl></section>"


def _some_of(rows: Frame, key: str) -> str:
    names = [str(value) for value in rows.values(key) if value]
    more = f" and {counted(len(names) - _MOST_NAMED, 'other')}" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _views(entries: Sequence[_Entry], bodies: Sequence[str]) -> Iterator[str]:
    for view in VIEWS:
        own = [(e, body) for e, body in zip(entries, bodies, strict=True) if e.view is view]
        yield f'<section id="{_text(view.name)}"><h2>{_text(view.question)}</h2>'
        for panel, results in groupby(own, lambda pair: pair[0].panel):
            if shown := [body for _, body in results if body]:
                yield f"<article><h3>{_text(panel.title)}</h3>"
                yield from shown
                yield f'<p class="method"><b>Method.</b> {_text(panel.method)}</p></article>'
        yield from _unanswered([entry for entry, body in own if not body])
        yield "</section>"


def _unanswered(entries: Sequence[_Entry]) -> Iterator[str]:
    """Each reason once, with the panels and phases that it holds for."""
    reasons: dict[str, dict[str, list[str]]] = {}
    for entry in entries:
        assert isinstance(entry.answer.figure, Blank)
        phases = reasons.setdefault(entry.answer.figure.reason, {}).setdefault(
            entry.panel.title, []
        )
        where = " · ".join(filter(None, [(entry.phase or "").upper(), entry.condition]))
        phases += [where] if where else []
    if reasons:
        yield "<aside><h3>Not answered by this data</h3><ul>"
        for reason, panels in reasons.items():
            names = [f"{title} ({', '.join(at)})" if at else title for title, at in panels.items()]
            yield f"<li><b>{_text('; '.join(names))}</b><br>{_text(reason)}</li>"
        yield "</ul></aside>"


def _result(entry: _Entry, prefix: str) -> str:
    found = entry.answer
    parts = [f'<p class="finding">{_tags(entry)}{_text(found.sentence)}</p>']
    if not isinstance(found.figure, Blank):
        parts.append(f"<figure>{inline_svg(found.figure, prefix, entry.panel.title)}</figure>")
    elif found.figure.reason != found.sentence:
        parts.append(f'<p class="quiet">{_text(found.figure.reason)}</p>')
    if found.notes:
        parts.append(f'<p class="notes">{" ".join(map(_text, found.notes))}</p>')
    parts += _table(found.table)
    return "\n".join(parts)


def _tags(entry: _Entry) -> str:
    tags = [(_PHASES[entry.phase], entry.phase.upper())] if entry.phase else []
    tags += [("condition", _text(entry.condition))] if entry.condition else []
    return "".join(f'<span class="tag" title="{title}">{words}</span> ' for title, words in tags)


def _table(table: Table) -> Iterator[str]:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "".join(
            f"<{tag}{kind(index, cell)}>{_text(cell)}</{tag}>" for index, cell in enumerate(cells)
        )

    def kind(index: int, cell: str) -> str:
        classes = ["name"] * (index < table.names) + ["long"] * (len(cell) > _LONGEST_UNBROKEN)
        return f' class="{" ".join(classes)}"' if classes else ""

    if not table.rows:
        return
    if folded := len(table.rows) > _MOST_UNFOLDED:
        yield f"<details><summary>Table of {len(table.rows):,} rows</summary>"
    yield '<div class="table" tabindex="0"><table>'
    yield f"<thead><tr>{line('th', table.headings)}</tr></thead><tbody>"
    yield from (f"<tr>{line('td', row.cells)}</tr>" for row in table.rows[:_MOST_ROWS])
    yield "</tbody></table></div>"
    if len(table.rows) > _MOST_ROWS:
        yield f'<p class="notes">These are the first {_MOST_ROWS} of {len(table.rows):,} rows.</p>'
    if folded:
        yield "</details>"
