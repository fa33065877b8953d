"""Choose the `max_tokens` of a request, and a smaller one when the server refuses it.

Unless the user sets a limit, a reply may be as long as the model allows: a lower limit of ours
would turn a long, right answer into a failure.
"""

import re
from typing import NamedTuple

from calibtui._providers.failures import Failure

# Where leaving the limit out is refused, or means less than the model can write.
_LARGEST = {"anthropic": 128_000, "deepseek": 393_216}
_SMALLEST = 256  # no model's own limit is lower
_NAME = r"max.?(new.?|output.?|completion.?)?tokens"
_TOO_LARGE = r"large|exceed|at most|less than|cannot be greater|maximum|range|<=| > "
_ABOUT_OUTPUT = rf"{_NAME}|output tokens|in the (completion|output)"
# The size of the context and of the prompt, in Anthropic's words and in OpenAI's.
_SIZES = (
    r"(?P<prompt>\d+) \+ \d+ > (?P<context>\d+)",
    r"context length is (?P<context>\d+).*\((?P<prompt>\d+) in the messages, \d+ in the completion",
)


class OutputLimit(NamedTuple):
    tokens: int | None  # None sends no limit
    models_own: bool = False


def first_limit(asked: int | None, models_own: int | None, service: str) -> OutputLimit:
    """Return the user's limit or the model's, whichever is lower."""
    if models_own and (asked is None or asked > models_own):
        return OutputLimit(models_own, models_own=True)
    return OutputLimit(asked or _LARGEST.get(service))


def next_limit(
    failure: Failure, sent: int | None, *, asked: int | None, required: bool
) -> OutputLimit | None:
    """Return a limit to try instead of `sent`, or None if the failure is about something else."""
    if not sent or failure.status not in (200, 400, 422, 500):
        return None
    halved = OutputLimit(sent // 2) if sent // 2 >= _SMALLEST else None
    if failure.fault == "context":
        for pattern in _SIZES:
            if sizes := re.search(pattern, failure.message):
                room = int(sizes["context"]) - int(sizes["prompt"])
                return OutputLimit(room) if 0 < room < sent else None
        if not failure.says(_ABOUT_OUTPUT):
            return None
        # With no limit the reply gets the room that is left, which is less than was asked for.
        return halved if required else OutputLimit(None)
    if not (failure.says(_NAME) and failure.says(_TOO_LARGE)):
        return None
    numbers = map(int, re.findall(r"(?<![\w.-])\d{3,7}(?![\w-])", failure.message))
    if allowed := max((n for n in numbers if _SMALLEST <= n < sent), default=0):
        return OutputLimit(allowed, models_own=True)
    if asked:
        return None
    return halved if required else OutputLimit(None)
