"""A study's plan, its progress and its tally, without a screen."""

from functools import partial

from calibtui._cli import common, costs
from calibtui._cli.episode_output import print_episode, setting_warnings
from calibtui._cli.progress import progress_bar
from calibtui._core.review import waiting_for_review
from calibtui._core.text import one_line, printable
from calibtui._core.timeline import verdict
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Notice, Signal
from calibtui._experiments.studies.layout import Job
from calibtui._experiments.studies.run import StudyRun
from calibtui._experiments.studies.summary import plan_lines, tally_words

_MOST_ERRORS_TOLD = 20


def print_plan(run: StudyRun, as_json: bool) -> None:
    standing, plan = run.standing, run.standing.plan
    if not as_json:
        print(printable("\n".join([plan.design.name, *plan_lines(standing, run.cap)])))
        return
    common.print_json(
        {
            "study": plan.design.name,
            "jobs": plan.size,
            "done": plan.size - standing.left,
            "to_run": standing.left,
            **({"to_solve": standing.solving.left} if standing.solving else {}),
            **costs.plan_fields(run.cap),
            "to_seal": [one.prediction._asdict() | {"late": one.late} for one in standing.to_seal],
        }
    )


async def watch(run: StudyRun, as_json: bool) -> None:
    standing, games = run.standing, bool(run.standing.plan.design.game)
    errors: set[str] = set()
    tally = "", 0, 0

    def tell(error: str, where: str) -> None:
        if error not in errors and len(errors) < _MOST_ERRORS_TOLD:
            errors.add(error)
            common.note(f"{where}: {error}")

    def advance(*, counts: bool = True) -> None:
        nonlocal tally
        if counts:  # which takes a while in a large study
            stage = standing.stage
            tally = tally_words(standing), stage.plan.size - stage.left, stage.plan.size
        show(" · ".join(filter(None, [tally[0], run.cap.total])) or "Starting…", *tally[1:])

    def on_end(job: Job, live: LiveEpisode) -> None:
        grade = verdict(live.events)
        if as_json and not games:
            print_episode(live.episode, live.events, as_json=True)
        elif grade and grade.outcome == "error":
            tell(grade.detail, f"{live.episode.solver} on {live.episode.task_name}")
        advance()

    def on_signal(signal: Signal) -> None:
        warn(signal)
        if isinstance(signal, Notice):
            common.note(f"  {one_line(signal.text)}")

    warn = setting_warnings()
    run.on_end, run.on_signal = on_end, on_signal
    if games:
        from calibtui._cli.game_output import Progress
        from calibtui._experiments.games.match import Match
        from calibtui._experiments.studies.game_run import GameRun

        def on_game(match: Match) -> None:
            if as_json:
                Progress(1, as_json=True).report(match)
            for contract in match.ledger(0):
                if contract.outcome == "error":
                    why = match.trouble(0, contract.offer.position) or "See `calibtui history`."
                    tell(why, f"A contract of {match.players[0]} is void")
            advance()

        assert isinstance(run, GameRun)
        run.on_game = on_game
    try:
        with progress_bar() as show:
            run.cap.on_spend = partial(advance, counts=False)
            advance()
            await run.run()
    except BaseException:
        if not run.cap.estimate.free and run.cap.spend.tokens:
            common.note(f"Spent {run.cap.total}.")
        raise


def conclude(run: StudyRun) -> None:
    standing = run.standing
    for trouble in run.troubles:
        common.note(trouble)
    size, spent = standing.plan.size, run.cap.total
    tally = f"{size - standing.left:,} of {size:,} done: {tally_words(standing) or 'none'}."
    common.note(f"{tally} Spent {spent}." if spent else tally)
    if ungraded := standing.total["ungraded"]:
        common.note(f"Left out: {waiting_for_review(ungraded)}.")
    if standing.left and not run.refused:
        raising = f" {costs.how_to_raise(run.cap)}" if run.cap.stopped else ""
        common.note(f"The same command goes on with the other {standing.left:,}.{raising}")


def exit_status(run: StudyRun) -> int:
    if run.refused:
        return common.EXIT_USAGE
    cut_short = run.cap.stopped and run.cap.default
    return common.EXIT_ERROR if run.standing.errors or cut_short else 0
