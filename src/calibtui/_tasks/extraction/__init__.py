"""Finding the solution in a reply to a code task."""

from calibtui._tasks.extraction.solution import extract_code, sounds_like_refusal, with_preamble

__all__ = ["extract_code", "sounds_like_refusal", "with_preamble"]
