"""`calibtui correct`: parse stored replies again, grade attempts again, or review near misses."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from calibtui._cli import common
from calibtui._cli.progress import progress_bar
from calibtui._core.text import one_line, printable

if TYPE_CHECKING:
    from calibtui._lab.lab import Lab
    from calibtui._runs.corrections import Proposal
    from calibtui._runs.review import ReviewCase


@click.command()
@click.option("--replies", is_flag=True, help="Parse the stored replies again.")
@click.option(
    "--grades", is_flag=True, help="Grade the attempts again, on the tasks as they are now."
)
@click.option(
    "--review",
    is_flag=True,
    help="Judge the answers that are close to the key, without seeing who gave them.",
)
@click.option("--again", is_flag=True, help="With --review, also show those already judged.")
@click.option(
    "--study", default="", metavar="NAME", help="Only this study's episodes, and their forks."
)
@click.option(
    "--session", default="", metavar="ID", help="Only this session's episodes, and their forks."
)
@click.option("--participant", default="", metavar="NAME", help="Only this participant's attempts.")
@click.option("--task-set", default="", metavar="NAME", help="Only this task set.")
@click.option("--condition", default="", metavar="LABEL", help="Only this condition.")
@click.option("--all", "everything", is_flag=True, help="Every episode.")
@click.option(
    "--reason", default="", metavar="TEXT", help="The reason, which is stored with each change."
)
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@click.option("--list", "listing", is_flag=True, help="List the corrections that have been made.")
@common.db_option
@common.sandbox_option
@common.json_option
def correct(
    replies: bool,
    grades: bool,
    review: bool,
    again: bool,
    everything: bool,
    reason: str,
    dry_run: bool,
    listing: bool,
    as_json: bool,
    **chosen: str,
) -> None:
    """Correct forecasts or grades for many episodes at once. The old values are kept.

    So that a correction cannot favour a result, you cannot choose a single episode, or choose by
    outcome or probability.
    """
    from calibtui._render.corrections import change_line, proposal_lines

    narrowed = {name for name, value in chosen.items() if value}
    if listing:
        if replies or grades or review or again or dry_run or reason or narrowed:
            raise click.UsageError("--list lists them all, and takes only --db and --json.")
        _list(as_json)
        return
    if review:
        if replies or grades or narrowed - {"task_set"}:
            raise click.UsageError(
                "--review hides who answered, and each decision covers the whole database. "
                "It can be narrowed only with --task-set."
            )
        _review(chosen["task_set"], reason, again, only_list=dry_run or as_json, as_json=as_json)
        return
    if again or not (replies or grades):
        raise click.UsageError("Give --replies, --grades, --review (perhaps --again) or --list.")
    if everything == bool(narrowed):
        raise click.UsageError(
            "Give either --all, or any of --study, --session, --participant, --task-set and "
            "--condition."
        )

    async def work(lab: Lab) -> Proposal:
        with progress_bar() as show:
            proposal = await lab.corrections.propose(
                replies=replies, grades=grades, reason=reason, dry_run=dry_run, show=show, **chosen
            )
        if not dry_run:
            await lab.corrections.apply(proposal)
        return proposal

    proposal = common.with_lab(work)
    if as_json:
        common.print_json([one._asdict() for one in proposal.changes])
    for change in [] if as_json else proposal.changes:
        print(change_line(change))
    for line in proposal_lines(proposal, applied=not dry_run):
        common.note(line)
    if proposal.troubles:
        sys.exit(common.EXIT_ERROR)


def _review(task_set: str, reason: str, again: bool, *, only_list: bool, as_json: bool) -> None:
    from calibtui._render.corrections import review_summary

    review = common.with_lab(
        lambda lab: lab.corrections.review(task_set, reason, again=again, dry_run=only_list)
    )
    cases = review.cases
    if as_json:
        shown = ("task", "question", "answer", "decided")
        common.print_json([{name: getattr(case, name) for name in shown} for case in cases])
        return

    def decide(case: ReviewCase, right: bool) -> None:
        common.with_lab(lambda lab: lab.corrections.decide(review, case, right))

    for number, case in enumerate(cases, 1):
        common.console().print(one_line(f"{case.task} ({number} of {len(cases)})"), style="bold")
        so_far = f" (so far a {case.decided})" if case.decided else ""
        print(printable(f"{case.question.strip()}\n\n{case.answer}{so_far}"))
        if (choice := "s" if only_list else _ask()) == "q":
            break
        if choice != "s":
            decide(case, choice == "y")
        print()
    common.note(review_summary(review))


def _ask() -> str:
    choices = click.Choice(["y", "n", "s", "q"], case_sensitive=False)
    try:
        words = "Is it right? y yes, n no, s skip, q quit"
        return str(click.prompt(words, type=choices, show_choices=False))
    except click.Abort:  # the input ended, or Ctrl-C. What was decided is stored already.
        print()
        return "q"


def _list(as_json: bool) -> None:
    from calibtui._render.corrections import batches

    found = common.with_lab(lambda lab: lab.corrections.history())
    if as_json:
        common.print_json([one._asdict() for one in found])
        return
    for heading, lines in batches(found):
        common.console().print(heading, style="bold")
        print(*lines, "", sep="\n")
    if not found:
        common.note("Nothing has been corrected.")
