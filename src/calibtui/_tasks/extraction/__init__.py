"""Finding the solution in a reply to a code task."""

from calibtui._tasks.extraction.solution import (
    extract_code,
    sounds_like_refusal,
    with_preamble,
    without_reasoning,
)

__all__ = ["extract_code", "sounds_like_refusal", "with_preamble", "without_reasoning"]
