"""The probability is read from how likely the model was to write "yes" rather than "no"."""

import math
import re
from collections.abc import Sequence

from calibtui._core.events import Forecast
from calibtui._core.messages import Reply, Token
from calibtui._estimators.base import QuestionEstimator
from calibtui._estimators.yes_no import YES_NO
from calibtui._participants.base import Unreadable

LEAST_MASS = 0.5  # with less, the model was mostly about to write something else
MOST_UNSEEN = 0.01  # how far an answer that the server did not list may move the result
_NONE_GIVEN = "no log-probabilities"
_ONE_WORD = "Reply with one word only, Yes or No."


class _TokenProbability(QuestionEstimator):
    needs_trial = True

    def trial_failure(self, asked: Sequence[Forecast]) -> str:
        if not all(forecast.missing.startswith(_NONE_GIVEN) for forecast in asked):
            return ""
        return (
            f"It gave {asked[0].missing}. Use a model and a server that give them, or ask without "
            "token probability."
        )


def _read(reply: Reply) -> float | None:
    if why := reply.not_applied.get("logprobs"):
        raise Unreadable(f"{_NONE_GIVEN}: {why}")
    return yes_probability(reply)


def _imitate(percent: int, why: str) -> tuple[str, float]:
    return f"{'Yes' if percent >= 50 else 'No'}\nSimulated, as is its probability.", percent / 100


ESTIMATOR = TOKEN_PROBABILITY = _TokenProbability(
    ask=YES_NO.ask,
    instruction=_ONE_WORD,
    read=_read,
    wanted="probability of Yes against No",
    reasks=((_ONE_WORD, None),),  # a schema would renormalise the very probabilities wanted
    settings={"logprobs": True},
    imitate=_imitate,
    reply_tokens=2,
)


def yes_probability(reply: Reply) -> float | None:
    """Return P(yes) / (P(yes) + P(no)) at the token that answers, over all their spellings."""
    token = _answering(reply.logprobs)
    if token is None:
        return None
    listed = list(token.top)  # a list, since two tokens can be spelt alike
    if all(text != token.text for text, _ in listed):
        listed.append((token.text, token.logprob))
    chances = [(_word(text), math.exp(min(logprob, 0.0))) for text, logprob in listed]
    yes, no = (math.fsum(p for word, p in chances if word == side) for side in ("yes", "no"))
    if not LEAST_MASS <= yes + no <= 1.01:  # beyond rounding, these are no probabilities
        return None
    if not (yes and no):
        unlisted = 1 - math.fsum(p for _, p in chances)
        if min(unlisted, *(p for _, p in chances)) > MOST_UNSEEN * (yes + no):
            return None
    return yes / (yes + no)


def _answering(tokens: tuple[Token, ...]) -> Token | None:
    """Return the first token of the first word, after any markup and the label "Answer:"."""
    text = "".join(token.text for token in tokens)
    word = re.match(r"[\W_]*(?:answer[\W_]*:[\W_]*)?([^\W_]+)", text, re.IGNORECASE)
    if word is None:
        return None
    end = 0
    for token in tokens:
        end += len(token.text)
        if end > word.start(1):
            # "No" is not the answer where it begins "Nothing".
            split = _word(token.text) in ("yes", "no") and end < word.end(1)
            return None if split else token
    return None


def _word(text: str) -> str:
    # Some servers show their tokenizer's sign for a space.
    return re.sub(r"^[\W_Ġ]+|[\W_]+$", "", text).lower()
