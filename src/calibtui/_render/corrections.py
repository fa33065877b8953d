"""Corrections and freezes in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from calibtui._core.episode import short_id
from calibtui._core.review import waiting_for_review
from calibtui._core.text import counted, one_line, stated_percent
from calibtui._runs.corrections import Proposal
from calibtui._runs.review import Review
from calibtui._store.corrections import CorrectionListing
from calibtui._store.freezes import CheckedFreeze, Freeze

_MOST_TROUBLES = 20
_AS_PLAYED = "since a game stays as it was played"
_LEFT_ALONE = (
    ("not parsed", "forecast", "with no model's reply to parse"),
    ("imported", "episode", "imported, and so graded by others"),
    ("contracts", "contract", f"settled on an old grade, {_AS_PLAYED}"),
    ("games", "game", f"with forecasts of their own, {_AS_PLAYED}"),
)


def change_line(one: CorrectionListing) -> str:
    where = f"{short_id(one.episode)} {one.solver} on {one.task}"
    return one_line(f"{where}: {change_in_words(one)}", 500)


def proposal_lines(proposal: Proposal, *, applied: bool) -> Iterator[str]:
    counts = proposal.counts
    yield f"Looked at {counted(counts['episodes'], 'episode')}."
    yield f"{'Corrected' if applied else 'Would correct'} {totals(proposal.changes)}."
    waiting = sum(one.new_outcome == "ungraded" for one in proposal.changes)
    if waiting and applied:
        yield f"Left out: {waiting_for_review(waiting)}."
    for key, noun, why in _LEFT_ALONE:
        if counts[key]:
            yield f"Left alone: {counted(counts[key], noun)} {why}."
    for trouble, number in proposal.troubles.most_common(_MOST_TROUBLES):
        yield f"Not graded again, {counted(number, 'episode')}: {trouble}"
    if (more := len(proposal.troubles) - _MOST_TROUBLES) > 0:
        yield f"And others, for {counted(more, 'more reason')}."


def review_summary(review: Review) -> str:
    decided, waiting = len(review.decided), review.waiting
    done = f"Reviewed {counted(decided, 'answer')}. " if decided else ""
    return f"{done}{f'Still waiting: {waiting:,}' if waiting else 'No answer waits for a review'}."


def batches(made: Sequence[CorrectionListing]) -> Iterator[tuple[str, list[str]]]:
    """Yield a heading for each correction that has been made, and its lines."""
    for _, batch in groupby(made, lambda one: one.batch):
        first, *_ = changes = list(batch)
        heading = f"{first.made[:16].replace('T', ' ')} UTC · {first.selection} · {first.reason}"
        yield one_line(heading, 2000), [*map(change_line, changes), f"Corrected {totals(changes)}."]


def change_in_words(one: CorrectionListing) -> str:
    if one.kind == "reply":
        old, new = (
            "missing" if value is None else stated_percent(value)
            for value in (one.old_probability, one.new_probability)
        )
        step = f" at step {one.step}" if one.phase == "mid" else ""
        return f"{one.phase.upper()}{step} was {old}, now {new}"
    if one.moves_a_figure:
        return f"was {one.old_outcome}, now {one.new_outcome}"
    why = "on the mended task" if one.old_task_hash != one.new_task_hash else "for another reason"
    return f"still {one.new_outcome}, {why}"


def totals(changes: Sequence[CorrectionListing]) -> str:
    replies = [one for one in changes if one.kind == "reply"]
    grades = [one for one in changes if one.kind == "grade"]
    flipped = Counter(
        f"from {one.old_outcome} to {one.new_outcome}" for one in grades if one.moves_a_figure
    )
    found = sum(one.old_probability is None for one in replies)
    lost = sum(one.new_probability is None for one in replies)
    parts = [
        (len(replies) - found - lost, "forecast", "with another value"),
        (found, "forecast", "no longer missing"),
        (lost, "forecast", "now missing"),
        *((flipped[change], "episode", change) for change in sorted(flipped)),
        (len(grades) - flipped.total(), "episode", "with the same outcome"),
    ]
    return ", ".join(f"{counted(n, noun)} {what}" for n, noun, what in parts if n) or "nothing"


def made_in_words(freeze: Freeze) -> str:
    return f"Froze {_size(freeze)} as {freeze.name}.\n{freeze.digest}"


def ungraded_in_words(ungraded: int) -> str:
    held = f"It holds {counted(ungraded, 'episode')} with no grade, as they are now."
    return held if ungraded else ""


def content_in_words(freeze: Freeze) -> str:
    return "withdrawn" if freeze.withdrawn else f"{_size(freeze)}: {freeze.selection}"


def finding(checked: CheckedFreeze) -> str:
    freeze, drift = checked.freeze, checked.drift
    words = checked.refusal or f"{freeze.name} matches its hash, {freeze.digest}."
    if drift.corrected:
        words += f" Corrected since, outside it: {counted(len(drift.corrected), 'episode')}."
    if drift.altered:
        words += (
            f" The database has been altered outside it, with no correction, in "
            f"{counted(len(drift.altered), 'episode')}, such as {short_id(drift.altered[0])}."
        )
    return words


def _size(freeze: Freeze) -> str:
    games = f" and {counted(freeze.games, 'game')}" if freeze.games else ""
    return counted(freeze.episodes, "episode") + games
