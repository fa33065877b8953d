"""The options that set a cap."""

import click

from calibtui._cli import common


def cap_options(command: common.F) -> common.F:
    cap = click.option(
        "--max-cost",
        "cap",
        metavar="USD|none",
        help="The spending limit: dollars, '5M tokens' or none.  [default: three times the high "
        "estimate, and at least $5]",
    )
    tokens = click.option(
        "--token-cap", type=common.POSITIVE, metavar="N", help="Short for --max-cost 'N tokens'."
    )
    return cap(tokens(command))
