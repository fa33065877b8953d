"""`calibtui history`: list and search episodes."""

import click

from calibtui._cli import common


@click.command()
@click.argument("words", nargs=-1, metavar="[SEARCH]...")
@click.option("--surprise", is_flag=True, help="Confident failures first, rather than the newest.")
@click.option(
    "--limit",
    type=common.POSITIVE,
    default=20,
    show_default=True,
    metavar="N",
    help="The most to list.",
)
@common.db_option
@common.json_option
def history(words: tuple[str, ...], surprise: bool, limit: int, as_json: bool) -> None:
    """List stored episodes, with their ids.

    Search by any word, or by a field, as in outcome:fail. The fields are participant, task,
    outcome, origin, tag and note.
    """
    import msgspec

    from calibtui._render.palette import EITHER
    from calibtui._render.summary_line import listing_table

    listings = common.with_lab(
        lambda lab: lab.episodes.search(
            " ".join(words), "surprise" if surprise else "newest", limit
        )
    )
    if as_json:
        common.print_json(msgspec.to_builtins(listings))
    elif listings:
        common.print_whole(listing_table(listings, EITHER))
    else:
        common.note("No episode matches." if words else "No episodes yet. Try `calibtui run`.")
