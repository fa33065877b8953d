"""The participant states a percentage. This is the default."""

from calibtui._estimators.base import QuestionEstimator
from calibtui._participants import reasking
from calibtui._participants.base import ParticipantKind
from calibtui._participants.reasking import stated_confidence

# No example number, which would be an anchor.
NUMBER = "the word Confidence, a colon, then a number from 0 to 100 and a percent sign"
REASK = (
    "I could not read a probability in that. Reply with one line only: the word Confidence, a "
    "colon, then your probability of success as a number from 0 to 100 and a percent sign."
)
LAST_ASK = (
    'Reply with only a JSON object with the one key "confidence", whose value is your '
    "probability of success as a whole number from 0 to 100."
)


class _Stated(QuestionEstimator):
    def suits(self, kind: ParticipantKind) -> bool:
        return True


STATED = _Stated(
    instruction=f"Begin your reply with {NUMBER}. Then give your reason in one sentence.",
    read=stated_confidence,
    wanted="number",
    reasks=((REASK, None), (LAST_ASK, reasking.schema(["confidence"]))),
    imitate=lambda percent, why: (f"Confidence: {percent}%\n{why}", percent / 100),
)
