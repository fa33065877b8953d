"""A study's progress, as the lines and rows of its board."""

from rich.text import Text

from calibtui._core.episode import is_simulated
from calibtui._core.games import money
from calibtui._core.text import one_line, percent, stated_percent
from calibtui._core.timeline import own_forecasts
from calibtui._experiments.studies.layout import Cell
from calibtui._experiments.studies.progress import StudyProgress
from calibtui._experiments.studies.run import RunningEpisode, RunningGame
from calibtui._lab.studies import StudyPlan
from calibtui._render.layout import shortened_apart
from calibtui._render.palette import Palette

_WIDEST_BAR = 40


def heading(plan: StudyPlan, state: str, width: int, palette: Palette) -> Text:
    """Return two lines: how far it has got, and what holds it up or how it is going."""
    progress, stage = plan.progress, plan.progress.stage
    tally, done, size = plan.status
    name = one_line(progress.name, 30)
    count = f" {done:,}/{size:,} {'solved for the pools, ' * (stage is not progress)}{state}"
    room = max(min(width - len(name) - len(count) - 2, _WIDEST_BAR), 4)
    filled = room * done // size
    first = Text.assemble(
        (f"{name} ", "bold"),
        ("━" * filled, palette.good if done == size else palette.primary),
        ("─" * (room - filled), palette.muted),
        count,
    )
    slowed = [
        f"{limiter.provider} slowed to {limiter.width} at once by rate limits"
        for limiter in plan.scheduler.limiters.values()
        if limiter.throttled and limiter.running
    ]
    going = " · ".join(filter(None, [tally, plan.cap.total]))
    warning = one_line(" ".join([*map(str, plan.scheduler.stops), *slowed]), 300)
    second = Text(going, palette.muted)
    return Text("\n").join([first, second, *([Text(warning, palette.warning)] if warning else [])])


def cell_rows(progress: StudyProgress, room: int, palette: Palette) -> list[list[Text]]:
    """Return the headings, and a row for each cell. A name that all share is left out."""
    cells = progress.layout.cells
    columns = {
        "model": [cell.model.participant for cell in cells],
        "tasks": [cell.task_set.name for cell in cells],
        "condition": [cell.condition for cell in cells],
    }
    shown = {key: names for key, names in columns.items() if len(set(names)) > 1}
    shown = shown or {"model": columns["model"]}
    result = "profit" if progress.design.game else "pass"
    figures = [[Text("done", justify="right"), Text(result, justify="right")]]
    figures += [_numbers(progress, cell, palette) for cell in cells]
    spare = room - sum(max(row[at].cell_len for row in figures) + 2 for at in range(2)) - 5

    def fits(widths: dict[str, int]) -> bool:
        return sum(widths.values()) + len(widths) - 1 <= spare

    def full_widths() -> dict[str, int]:
        return {key: max(map(len, (key, *names))) for key, names in shown.items()}

    if "model" in shown and not fits(full_widths()):
        shown["model"] = _without_providers(shown["model"])
    widths = full_widths()
    while not fits(widths) and max(widths.values()) > 4:
        widths[max(widths, key=widths.__getitem__)] -= 1
    named = []
    for key, names in shown.items():
        distinct = [one_line(name) for name in dict.fromkeys(names)]
        short = dict(zip(dict.fromkeys(names), shortened_apart(distinct, widths[key]), strict=True))
        texts = [key[: widths[key]], *(short[name] for name in names)]
        named.append([text.ljust(widths[key]) for text in texts])
    return [[Text(" ".join(names)), *row] for *names, row in zip(*named, figures, strict=True)]


def cells_title(progress: StudyProgress) -> str:
    simulated = all(is_simulated(cell.model.participant) for cell in progress.layout.cells)
    return "Progress (simulated)" if simulated else "Progress"


def _without_providers(models: list[str]) -> list[str]:
    """Drop the providers, unless two would be alike or a simulation would pass for a model."""
    short = [model.rpartition("/")[2] for model in models]
    alike = len(set(map(is_simulated, models))) == 1
    return short if alike and len(set(short)) == len(set(models)) else models


def running_line(running: RunningEpisode, palette: Palette) -> Text:
    live = running.live
    stated = [one.probability for one in own_forecasts(live.events)]
    step = f" step {live.step}" if live.task.kind == "repo" else ""
    return Text.assemble(
        (f"{stated_percent(stated[-1]) if stated else '':>5} ", palette.confidence),
        one_line(live.episode.task_name),
        (f"{step} {one_line(live.episode.solver)}", palette.muted),
    )


def playing_line(playing: RunningGame, palette: Palette) -> Text:
    match, attempt = playing.match, playing.attempt
    count = match.rules.contracts
    doing = f"attempts {attempt.live.task.id}" if attempt else "decides"
    return Text.assemble(
        (f"{money(match.profit(0), signed=True):>3} ", palette.confidence),
        one_line(f"game {playing.number}, {min(match.position, count)}/{count} {doing}"),
        (f" {one_line(match.players[0])}", palette.muted),
    )


def _numbers(progress: StudyProgress, cell: Cell, palette: Palette) -> list[Text]:
    tally, size = progress.tallies[cell], progress.layout.size_of(cell)
    graded = tally["pass"] + tally["fail"]
    done = Text(f"{size - progress.left_in(cell):,}/{size:,}", justify="right")
    if tally["error"]:
        done = Text.assemble((f"!{tally['error']} ", palette.bad), done, justify="right")
    result = percent(tally["pass"] / graded if graded else None)
    if progress.design.game and (games := size - progress.left_in(cell)):
        result = f"{round(progress.profits[cell] / games, 2) + 0.0:+.2f}"
    return [done, Text(result, justify="right")]
