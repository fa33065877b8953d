"""The participant reasons, then says yes or no, which is stored as 1 or 0."""

from calibtui._core.messages import Reply
from calibtui._core.parsing.judgement import parse_judgement
from calibtui._estimators.base import QuestionEstimator
from calibtui._participants import reasking


def _read(reply: Reply) -> float | None:
    judgement = parse_judgement(reply.message.text, cut_short=reply.stop == "length")
    return None if judgement is None else float(judgement)


def _imitate(percent: int, why: str) -> tuple[str, float]:
    return f"{why}\nJudgement: {'yes' if percent >= 50 else 'no'}", float(percent >= 50)


YES_NO = QuestionEstimator(
    ask="Do you think that {event}?",
    instruction=(
        "Give your reasoning in a few sentences. Then end with a line that holds the word "
        "Judgement, a colon, then the one word yes or no."
    ),
    read=_read,
    wanted="yes or no",
    reasks=(
        (reasking.in_words(["judgement"]), None),
        (reasking.in_json(["judgement"]), reasking.schema(["judgement"])),
    ),
    imitate=_imitate,
    reply_tokens=150,
)
