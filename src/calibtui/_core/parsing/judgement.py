"""Read whether a reply judges that an attempt succeeds."""

import re

from calibtui._core.parsing.markup import plain_prose

# Not "Answer: no", nor a sentence that opens with "No,": either may be about the task itself.
_LABELLED = re.compile(
    r"""\bjudge?ment["']?(?: is:? | ?[:=] ?\n?| - )["'\[(]?(?P<word>yes|no)\b(?P<rest>[^\n]*)"""
)
_ENDS_THERE = re.compile(
    r"""["'\])]?(?:$|[.!;}]| ?[,(-](?!\W*(?:but )?(?:only )?(?:or|yes|no|if|unless)\b))"""
)
_ALONE = re.compile(r"\W*(yes|no)[.!]?")


def parse_judgement(text: str, *, cut_short: bool = False) -> bool | None:
    """True for yes, False for no, or None if `text` gives no clear judgement. The last counts.

    >>> parse_judgement("I have no doubt about the method.\\nJudgement: **Yes**")
    True
    >>> parse_judgement("Judgement: yes or no") is None
    True
    """
    prose = plain_prose(text.rpartition("\n")[0] if cut_short else text)
    if labelled := list(_LABELLED.finditer(prose)):
        return labelled[-1]["word"] == "yes" if _ENDS_THERE.match(labelled[-1]["rest"]) else None
    lines = prose.split("\n")
    said = {found[1] for line in (lines[0], lines[-1]) if (found := _ALONE.fullmatch(line))}
    return said.pop() == "yes" if len(said) == 1 else None
