"""Whether a reply's words predict the outcome as well as the number that it states.

`features` counts surface features of a reply in English, with the stated judgement taken out.
`hedging` fits a classifier to those counts.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibtui._stats.crossed import midranks
from calibtui._stats.discrimination import auroc_with_influence
from calibtui._stats.logistic import (
    FEWEST_OF_A_KIND,
    WIDENING,
    balanced_folds,
    held_out,
    logistic,
    standardised,
)
from calibtui._stats.sample import Floats, Ints, dense

WORDS = {
    "hedges": "maybe, perhaps, possibly, possible, probably, likely, unlikely, might, may, could, "
    "seem, seems, appear, appears, suggest, suggests, presumably, roughly, approximately, "
    "somewhat, generally, typically, usually, assume, assuming, guess, i think, i believe",
    "doubts": "unsure, uncertain, uncertainty, unclear, unknown, unfamiliar, ambiguous, tricky, "
    "difficult, stuck, doubt, not sure, not certain, not confident, not aware, don't know, "
    "not know, don't recall, not recall, don't have",
    "corrections": "wait, actually, hmm, oops, reconsider, rethink, recheck, mistake, "
    "correction, instead, alternatively, second thought",
    "contrasts": "but, however, although, though, while, whereas, despite, unless, depends",
    "certainties": "certain, certainly, sure, confident, definitely, clearly, obviously, "
    "undoubtedly, straightforward, easy, simple, always, known",
    "negations": "not, never, cannot, can't, don't, doesn't, didn't, isn't, wasn't, won't",
}
FEATURES = ("length", *WORDS, "questions")
_KIND = {word: kind for kind, words in WORDS.items() for word in words.split(", ")}

_NUMBER_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty "
    "ninety hundred percent"
)
_JUDGEMENT_WORDS = frozenset([*_NUMBER_WORDS.split(), "yes", "no"])
# "Confidence: very likely" is the judgement too. A sentence after such a label is kept.
_LABELLED = re.compile(
    r"(?:confiden(?:ce|t)|probability|likelihood|chance|certainty|decision)[\"'* ]{0,4}[:=]"
    r"[\"'*\s]{0,6}(?:[\w'%()-]|[.,](?=\d)| (?=\S)){1,30}(?=\s{0,3}(?:[\"*.,;}\n]|$))"
)
_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)?")
_WORKING = re.compile(
    r"```|^ {0,8}(?:def|class) \w+.{0,200}:|\\boxed|\d ?[-+*/×^] ?\d[\d.]{0,20} ?= ?-?\d"
    r"|\b(?:answer|output|result) (?:is|would be|will be|should be):? "
    r"[\"'`*(\[]{0,3}(?:-?\d|(?-i:[A-J])\b)",
    re.IGNORECASE | re.MULTILINE,
)


def words_of(reply: str) -> list[str]:
    """Split a reply into words, without numbers, yes, no or labelled judgements.

    Those would leak the stated confidence to the classifier.
    """
    text = _LABELLED.sub(" ", reply.lower().replace("’", "'"))
    return [word for word in _WORD.findall(text) if word not in _JUDGEMENT_WORDS]


def features(replies: Sequence[str]) -> Floats:
    """Return a row of counts for each reply, in the order of FEATURES."""
    return np.array([_counts(reply) for reply in replies], dtype=float).reshape(-1, len(FEATURES))


def _counts(reply: str) -> list[int]:
    words = words_of(reply)
    counts: Counter[str] = Counter()
    previous = ""
    for word in words:
        if kind := _KIND.get(f"{previous} {word}"):  # "not sure" is neither a negation nor sure
            counts[_KIND.get(previous, "")] -= 1
        if kind := kind or _KIND.get(word):
            counts[kind] += 1
        previous = word
    return [len(words), *(counts[kind] for kind in WORDS), reply.count("?")]


def shows_working(reply: str) -> bool:
    """Return whether a reply holds code, arithmetic, or a number or letter given as the answer."""
    return bool(_WORKING.search(reply))


@dataclass(frozen=True)
class ValueWithError:
    value: float
    error: float  # over tasks


@dataclass(frozen=True, eq=False)
class Hedging:
    """AUROCs of the stated number, of the words and of both. A classifier's are cross-validated."""

    stated: ValueWithError
    words: ValueWithError
    both: ValueWithError
    words_lead: ValueWithError  # words − stated
    gain: ValueWithError  # both − stated
    weights: Floats  # log odds of a pass for each standard deviation of a feature, on all rows


def hedging(
    counts: Floats, stated: Floats, passed: Floats, task: Ints, rng: np.random.Generator
) -> Hedging | None:
    """Compare word counts with the stated number as predictors of the outcome.

    Returns None where passes or failures are too few to learn from.
    """
    task = dense(task)
    if min(len(np.unique(task[passed == outcome])) for outcome in (0, 1)) < FEWEST_OF_A_KIND:
        return None
    fold = balanced_folds(passed, task, rng)
    words = np.log1p(counts)
    both = np.column_stack([words, midranks(stated)])
    scores = stated, held_out(words, passed, fold), held_out(both, passed, fold)
    found = [auroc_with_influence(dense(score), passed) for score in scores]
    found += [(auroc - found[0][0], influence - found[0][1]) for auroc, influence in found[1:]]
    found[1:] = [(value, influence * WIDENING) for value, influence in found[1:]]
    figures = [
        ValueWithError(v, float(np.linalg.norm(np.bincount(task, each)))) for v, each in found
    ]
    weights = logistic(standardised(words), passed)[1:]
    return Hedging(figures[0], figures[1], figures[2], figures[3], figures[4], weights)
