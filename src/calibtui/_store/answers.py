"""The answer that each graded question was given, for the figures that need the option chosen."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite_utils import Database

# As the grader writes it, "Answered B; the key is C", or an imported table, "Answered: B".
_ANSWERED = re.compile(r"Answered:? ([^;]*)")


def answers(db: Database) -> dict[str, str]:
    """By episode. An episode whose answer was not kept is absent."""
    rows = db.execute("SELECT episode, detail FROM outcomes WHERE detail LIKE 'Answered%'")
    found = ((episode, _ANSWERED.match(detail)) for episode, detail in rows)
    return {episode: match[1].strip().upper() for episode, match in found if match}
