"""`calibtui people` and `calibtui merge`: the researcher's side of a human baseline."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from calibtui._cli import common
from calibtui._cli.answers import print_answer
from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.text import counted, listed, printable

if TYPE_CHECKING:
    from calibtui._analysis.panel import Answer
    from calibtui._experiments.people.export import Format
    from calibtui._lab.lab import Lab
    from calibtui._lab.people import Bonus

_study_option = click.option("--study", metavar="NAME", help="Only this study.")


@click.group(invoke_without_command=True)
@_study_option
@common.db_option
@common.json_option
@click.pass_context
def people(context: click.Context, study: str | None, as_json: bool) -> None:
    """Show each person's progress, or compare, pay, export or erase people."""
    if context.invoked_subcommand:
        if study or as_json:
            raise click.UsageError(f"--study and --json go after '{context.invoked_subcommand}'.")
        return
    import msgspec

    from calibtui._render.palette import EITHER
    from calibtui._render.people import progress_table

    rows = common.with_lab(lambda lab: lab.people.progress(study))
    if as_json:
        common.print_json(msgspec.to_builtins(rows))
    elif rows:
        common.print_whole(progress_table(rows, EITHER))
    everyone = [] if study else common.with_lab(lambda lab: lab.people.everyone())
    if others := len(set(everyone) - {row.person for row in rows}):
        who = counted(others, "person has", "people have")
        common.note(f"{who} records outside any study, such as from a table or a game.")
    elif not rows:
        _note_nobody()


@people.command()
@_study_option
@click.option("--person", metavar="ID", help="Show this person's own results instead.")
@click.option("--pool-conditions", is_flag=True, help="Count all of people's conditions together.")
@click.option("--keep-inattentive", is_flag=True, help="Also count people who failed a check.")
@common.db_option
@common.json_option
def results(
    study: str | None,
    person: str | None,
    pool_conditions: bool,
    keep_inattentive: bool,
    as_json: bool,
) -> None:
    """Compare people with each model, on the tasks that both met."""
    from calibtui._analysis.views import people as view

    if person is not None and (pool_conditions or keep_inattentive):
        raise click.UsageError("--pool-conditions and --keep-inattentive do not go with --person.")
    if person is not None:
        _print_own(person, study, as_json=as_json)
        return
    found = common.with_lab(
        lambda lab: lab.people.compare(
            study, attentive_only=not keep_inattentive, pooled=pool_conditions
        )
    )
    if as_json:
        common.print_json(view.comparisons_record(found))
    else:
        _print_answers(view.comparison_answers(found))
        if left_out := view.left_out_reading(found):
            print(left_out)
    if not common.with_lab(lambda lab: lab.people.everyone()):
        _note_nobody()
    elif not (found.baselines or found.onlookers or found.levels):
        common.note(
            "Nothing to compare yet. For people's own figures, run `calibtui stats --participant "
            "'human/*'`. To compare them with a model, give it the same tasks and phases with "
            "`calibtui run`."
        )


@people.command()
@click.option(
    "--max",
    "maximum",
    type=float,
    metavar="AMOUNT",
    help="What a perfect score earns, if the protocol sets no bonus.",
)
@click.option(
    "--accuracy-share",
    type=float,
    default=0.5,
    show_default=True,
    metavar="SHARE",
    help="The part of a solver's bonus, from 0 to 1, that pays for right answers.",
)
@_study_option
@click.option("--prolific", is_flag=True, help="Print the list that Prolific's bulk bonus takes.")
@common.db_option
@common.json_option
def bonus(
    maximum: float | None, accuracy_share: float, study: str | None, prolific: bool, as_json: bool
) -> None:
    """Work out each person's bonus, from their Brier score or their profit in the game."""
    import msgspec

    from calibtui._lab.people import EFFORT_PAYS_FROM
    from calibtui._render.palette import EITHER
    from calibtui._render.people import bonus_reading, bonus_table

    rows = common.with_lab(
        lambda lab: lab.people.bonuses(maximum, study, accuracy_share=accuracy_share)
    )
    if prolific and as_json:
        raise click.UsageError("--prolific does not go with --json.")
    if prolific:
        _print_for_prolific(rows)
    elif as_json:
        common.print_json(msgspec.to_builtins(rows))
    elif rows:
        common.print_whole(bonus_table(rows, EITHER))
        print()
        print(bonus_reading(rows))
    if not rows:
        _note_nobody()
    if any(row.role == "solver" and row.accuracy_share < EFFORT_PAYS_FROM for row in rows):
        common.note(
            "A solver can earn by failing on purpose and saying 0%. "
            f"With --accuracy-share {EFFORT_PAYS_FROM} or more, trying never earns less."
        )


@people.command()
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "jsonl"]),
    default="csv",
    show_default=True,
    help="How to write the rows.",
)
@_study_option
@click.option("--keep-ids", is_flag=True, help="Keep people's ids, in place of fresh codes.")
@click.option("--background", is_flag=True, help="Add background answers, except free text.")
@click.option("--typed", is_flag=True, help="Also give wrong answers in words, as they were typed.")
@common.db_option
def export(form: Format, study: str | None, **options: bool) -> None:
    """Print a row for each of people's forecasts, without identifying text."""
    text = common.with_lab(
        lambda lab: lab.people.export(form, study, **options),
    )
    click.echo(text.encode(), nl=False)  # UTF-8, whatever the terminal's encoding
    if text.count("\n") <= (form == "csv"):
        _note_nobody()


@people.command()
@click.argument("person", metavar="ID")
@common.db_option
def link(person: str) -> None:
    """Let someone go on in another browser. Prints the end of a link that works once."""
    print(common.with_lab(lambda lab: lab.people.invite(person)))


@people.command()
@click.argument("person", metavar="ID")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@common.db_option
def erase(person: str, yes: bool) -> None:
    """Remove all that a person did from the database, for good."""
    name = common.with_lab(lambda lab: lab.people.named(person))
    known = common.with_lab(lambda lab: lab.people.everyone())
    if name in known and not yes:
        question = f"Erase {name} from {common.database()}? It cannot be undone. [y/N] "
        click.echo(printable(question), nl=False, err=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InputError("Nothing was erased", "Answer y, or pass --yes.")
    erased = common.with_lab(lambda lab: lab.people.erase(name))
    if name not in known:
        raise InputError(
            f"Nothing of {name} is in {common.database()}",
            f"{did_you_mean(name, known)}`calibtui people` lists who is.",
        )
    print(
        f"Erased {name}: {counted(erased.sittings, 'sitting')}, "
        f"{counted(erased.episodes, 'episode')}, {counted(erased.games, 'game')}, "
        f"{counted(erased.forecasts, 'forecast')} of others' episodes and "
        f"{counted(erased.files, 'stored file')}."
    )
    for freeze, rest in erased.freezes.items():
        kept = f" The rest of it is frozen as {rest}, with a new hash." if rest else ""
        common.note(f"The freeze {freeze} held them, and is withdrawn.{kept}")
    if erased.mentions:
        common.note(
            f"Their id is still in {counted(erased.mentions, 'note')} of yours on other episodes: "
            "edit that in the history, then erase again."
        )
    common.note("Backups, exports and other laptops' files are not touched. Erase them there too.")


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=Path)
@click.option(
    "--rename", multiple=True, metavar="OLD=NEW", help="Give a person in the other file a new id."
)
@click.option("--same", multiple=True, metavar="ID", help="This id is one person in both files.")
@common.db_option
@common.json_option
def merge(
    files: tuple[Path, ...], rename: tuple[str, ...], same: tuple[str, ...], as_json: bool
) -> None:
    """Merge other databases into this one. Each is taken whole, or not at all."""
    import msgspec

    from calibtui._render.people import merge_gains, merge_remarks

    if rename and len(files) > 1:
        raise InputError("--rename cannot tell which file it is for", "Merge that one on its own.")

    async def merge_one(path: Path, lab: Lab) -> None:
        merged = await lab.people.merge(path, rename, same)
        if as_json:
            common.print_json({"file": str(path), **msgspec.to_builtins(merged)})
        else:
            print(printable(f"{path}: {merge_gains(merged)}."), flush=True)
        for remark in merge_remarks(merged):
            common.note(f"{path}: {remark}")

    for path in files:
        common.with_lab(partial(merge_one, path))


def _print_for_prolific(rows: Sequence[Bonus]) -> None:
    ids = common.with_lab(lambda lab: lab.people.outside_ids())
    theirs = [row for row in rows if row.person in ids]
    if len(studies := sorted({row.study for row in theirs})) > 1:
        raise InputError(
            f"People from Prolific took part in {listed(studies)}", "Name one with --study."
        )
    for row in theirs:
        if row.amount:  # Prolific refuses a bonus of nothing
            print(f"{ids[row.person]},{row.amount:.2f}")
    if others := len(rows) - len(theirs):
        common.note(f"Left out {counted(others, 'sitting')} with no Prolific id.")
    if waiting := sum(row.amount is None for row in theirs):
        common.note(f"Left out {counted(waiting, 'sitting')} whose answers wait for a review.")


def _print_answers(answers: list[Answer]) -> None:
    for answer in answers:
        print_answer(answer, chart=False)
        print()


def _print_own(person: str, study: str | None, *, as_json: bool) -> None:
    found = common.with_lab(lambda lab: lab.people.results(person, study))
    if not found:
        raise InputError(
            f"There are no results for {person}{f' in {study}' if study else ''}",
            "They need a graded answer first. `calibtui people` shows each person's progress.",
        )
    if as_json:
        common.print_json([answer.values for answer in found])
    else:
        _print_answers(found)


def _note_nobody() -> None:
    common.note(
        f"Nobody has taken part in {common.database()}. "
        "Use `calibtui human` or `calibtui serve`, or check --db."
    )
