"""What `calibtui study` prints: the list, the plan, the progress and the figures."""

import shlex
from dataclasses import replace

from calibtui._cli import common
from calibtui._cli.plans import Printer, estimate_record, how_to_raise, print_episode
from calibtui._cli.progress import progress_bar
from calibtui._core.background import OnProgress
from calibtui._core.episode import is_simulated
from calibtui._core.messages import Retry
from calibtui._core.review import waiting_for_review
from calibtui._core.text import counted, one_line, percent, printable
from calibtui._core.timeline import verdict
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Signal
from calibtui._experiments.games.match import Match
from calibtui._experiments.studies import ready_made
from calibtui._experiments.studies.design import DEFAULT_CONDITION, Design
from calibtui._lab.lab import Lab
from calibtui._lab.studies import StudyListing, StudyPlan

_MOST_ERRORS_TOLD = 20
_MOST_CELLS, _MOST_ROWS = 40, 12


def list_studies(stored: list[StudyListing], as_json: bool) -> None:
    ready = ready_made.ready_made()
    if as_json:
        records = [{"name": d.name, "about": d.about, "original": d.original} for d in ready]
        common.print_json({"ready_made": records, "stored": [one._asdict() for one in stored]})
        return
    names = [one_line(name) for name in (*ready_made.ready_names(), *(s.name for s in stored))]
    width = max(map(len, names))
    print("Ready-made")
    for design in ready:
        print(f"  {design.name:{width}}  {design.about}")
        print(f"  {'':{width}}  --original: {', '.join(design.original)}")
    if stored:
        print("In this database")
    files = {design.file: f"ready-made: {design.name}" for design in ready}
    for one in stored:
        file = one_line(files.get(ready_made.stored_file(one.file), one.file), 500)
        print(f"  {one_line(one.name):{width}}  {one.done:,} of {one.jobs:,} done; {file}")
    common.note("Run one with `calibtui study NAME --model PROVIDER/ID`, or --copy it to edit.")


def print_plan(plan: StudyPlan, as_json: bool) -> None:
    progress = plan.progress
    if not as_json:
        print(printable(plan.summary))
        return
    common.print_json(
        {
            "study": progress.name,
            "jobs": progress.layout.size,
            "done": progress.done,
            "to_run": progress.left,
            **({"to_solve": progress.solving.left} if progress.solving else {}),
            **estimate_record(plan.cap),
            "to_seal": [one.prediction._asdict() | {"late": one.late} for one in progress.to_seal],
        }
    )


async def run_showing_progress(plan: StudyPlan, as_json: bool) -> int:
    """Run a study, say how it went, and return the exit status."""
    progress, cap = plan.progress, plan.cap
    common.note(plan.summary)
    await plan.check_models()  # which may ask the user, so it comes before the bar
    try:
        with progress_bar() as bar:
            await plan.run(_StudyPrinter(plan, bar, as_json))
    except BaseException:
        if not cap.estimate.free and cap.spend.tokens:
            common.note(f"Spent {cap.total}.")
        raise
    for stop in plan.scheduler.stops:
        common.note(str(stop))
    tally = f"{progress.done:,} of {progress.layout.size:,} done: {progress.tally or 'none'}."
    common.note(f"{tally} Spent {cap.total}." if cap.total else tally)
    if ungraded := progress.total["ungraded"]:
        common.note(f"Left out: {waiting_for_review(ungraded)}.")
    for remark in plan.remarks:
        common.note(remark)
    if plan.refused:
        return common.EXIT_USAGE
    if plan.left:
        common.note(f"The same command goes on with the other {plan.left:,}.{how_to_raise(cap)}")
    return common.EXIT_ERROR if plan.errors or (cap.stopped and cap.default) else 0


class _StudyPrinter(Printer):
    def __init__(self, plan: StudyPlan, bar: OnProgress, as_json: bool) -> None:
        super().__init__(as_json=as_json)
        self._plan, self._bar = plan, bar
        self._errors: set[str] = set()
        plan.cap.on_spend = self._draw
        self.progress(0, 0)

    def progress(self, done: int, total: int) -> None:
        """Count afresh, which takes a while in a large study. A solving pass has its own bar."""
        self._tally, *self._counts = self._plan.status
        self._draw()

    def signal(self, signal: Signal) -> None:
        if not isinstance(signal, Retry):  # of which a large study has thousands
            super().signal(signal)

    def episode_ended(self, live: LiveEpisode) -> None:
        grade = verdict(live.events)
        if self.as_json and not self._plan.progress.design.game:
            print_episode(live.episode, live.events, as_json=True)
        elif grade and grade.outcome == "error":
            self._tell(grade.detail, f"{live.episode.solver} on {live.episode.task_name}")

    def match_ended(self, match: Match) -> None:
        if self.as_json:
            from calibtui._lab.games import game_record

            common.print_json(game_record(match, 0))
        for contract in match.ledger(0):
            if contract.outcome == "error":
                why = match.trouble(0, contract.offer.position) or "See `calibtui history`."
                self._tell(why, f"A contract of {match.players[0]} is void")

    def _draw(self) -> None:
        words = " · ".join(filter(None, [self._tally, self._plan.cap.total]))
        self._bar(words or "Starting…", *self._counts)

    def _tell(self, error: str, where: str) -> None:
        if error not in self._errors and len(self._errors) < _MOST_ERRORS_TOLD:
            self._errors.add(error)
            common.note(f"{where}: {error}")


async def print_ending(lab: Lab, design: Design) -> None:
    if design.game or not design.figures:
        await _print_cells(lab, design)
    if design.figures:
        await _print_figures(lab, design)
    name = shlex.quote(design.name)
    database = f" --db {shlex.quote(path)}" if (path := common.shared("db")) else ""
    apart = " --by participant,condition" * (len(design.conditions) > 1)
    common.note(
        f"More: `calibtui debrief --plot --study {name}{database}`, or add --report FILE.html."
        if design.game
        else f"More: `calibtui analyse calibration --study {name}{apart}{database}`, or add "
        "--report FILE.html."
    )


async def _print_cells(lab: Lab, design: Design) -> None:
    cells = await lab.studies.cell_figures(design.name)
    profits = await lab.studies.mean_profits(design.name) if design.game else {}
    rows = [["model", "tasks", "condition", "phase", "n", "accuracy", "confidence", "overconf."]]
    rows[0] += ["profit/game"] * bool(profits)
    for cell in cells[:_MOST_CELLS]:
        gap = None if cell.confidence is None else cell.confidence - (cell.accuracy or 0)
        rows.append(
            [
                cell.model + " [simulated]" * is_simulated(cell.model),
                *(cell.task_set, cell.condition_name, cell.phase.upper(), f"{cell.n:,}"),
                *(percent(cell.accuracy), percent(cell.confidence)),
                percent(None) if gap is None else f"{round(100 * gap):+d}",
            ]
        )
        if profits:
            profit = profits.get(cell[:3])
            rows[-1].append(percent(None) if profit is None else f"{round(profit, 2) + 0.0:+.2f}")
    named = any(row[2] != DEFAULT_CONDITION for row in rows[1:])
    shown = rows if named else [row[:2] + row[3:] for row in rows]
    common.print_columns(shown, numbers_from=3 + named)
    if len(cells) > _MOST_CELLS:
        print(f"And {counted(len(cells) - _MOST_CELLS, 'more row')}.")
    if design.game and design.game.dealing == "balanced":
        print("n counts contracts. Dealing imposes the pass rate, so it is not the task set's.")
    elif design.game:
        which = "all" if design.attempt_declined else "accepted"
        print(f"n counts contracts with a forecast and an outcome, of {which} contracts.")
    elif any("adaptive" in choice.source for choice in design.task_sets) and (
        note := await lab.studies.levels_note(design.name)
    ):
        print(printable(note))


async def _print_figures(lab: Lab, design: Design) -> None:
    from calibtui._analysis.panel import Table
    from calibtui._analysis.study_figures import StudyFigure, figures_of
    from calibtui._cli.answers import print_answer
    from calibtui._render.palette import EITHER

    figures, out = figures_of(design), common.console()
    panels = [one for one in figures if isinstance(one, StudyFigure)]
    charts = [one for one in figures if not isinstance(one, StudyFigure)]
    for one in await lab.studies.debriefs(design.name) if charts else ():
        out.print(f"\n{one.title}", style=f"bold {EITHER.primary}")
        for caveat in one.caveats:
            out.print(caveat)
        for chart in charts:
            out.print()
            print_answer(replace(chart.answer(one.measures), table=Table(), notes=()))
    if not panels:
        return
    frame, before = await lab.studies.frame(design.name), None
    for figure in panels:
        found = figure.answer(frame)
        if figure is not panels[-1]:
            source = frame.background.provenance.sentence
            found = replace(found, notes=[note for note in found.notes if note != source])
        if len(found.table.rows) > _MOST_ROWS:
            left_out = f"Its table of {len(found.table.rows):,} rows is in the report."
            found = replace(found, table=Table(), notes=(*found.notes, left_out))
        if first := figure.view is not before:
            out.print()
        print_answer(found, figure.title, question=figure.view.question * first)
        before = figure.view


async def print_predictions(lab: Lab, study: str, *, as_json: bool) -> None:
    """Score the predictions. With --json only the sentence is given, on stderr."""
    from calibtui._analysis.study_figures import scored_predictions
    from calibtui._cli.answers import print_answer

    figure = scored_predictions()
    found = figure.answer(await lab.studies.frame(study))
    if as_json:
        common.note(found.sentence)
    else:
        print_answer(found, figure.panel.title)
