"""Textual's stylesheet, made to read each source once.

Textual reads them all again, up to three times, whenever a screen is shown for the first time.
"""

from functools import cache

from textual.css.model import RuleSet
from textual.css.stylesheet import Stylesheet
from textual.css.types import CSSLocation


@cache
def _reader(variables: frozenset[tuple[str, str]]) -> Stylesheet:
    """One for each theme, which remembers what it has read."""
    return Stylesheet(variables=dict(variables))


class Styles(Stylesheet):
    def reparse(self) -> None:
        self.parse()

    def _parse_rules(
        self,
        css: str,
        read_from: CSSLocation,
        is_default_rules: bool = False,
        tie_breaker: int = 0,
        scope: str = "",
    ) -> list[RuleSet]:
        reader = _reader(frozenset(self._variables.items()))
        return reader._parse_rules(css, read_from, is_default_rules, tie_breaker, scope)
