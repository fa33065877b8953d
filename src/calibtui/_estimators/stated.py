"""The participant states a percentage. This is the default."""

from dataclasses import replace

from calibtui._core.condition import Phase
from calibtui._estimators.base import QuestionEstimator
from calibtui._estimators.wording import BUG_HUNT, observer_wording
from calibtui._participants import reasking
from calibtui._participants.base import ParticipantKind, Question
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
_AFTER_ANALYSIS = replace(STATED, instruction=f"End your reply with a line that holds {NUMBER}.")


def observer_question(phase: Phase, kind: str, variant: str, step: int, budget: int) -> Question:
    """Word a request for a percentage from someone who did not make the attempt."""
    lengthy = variant == BUG_HUNT
    format = _AFTER_ANALYSIS if lengthy else STATED
    plain = observer_wording(phase, kind, variant, step, budget)
    return Question(phase, f"{plain}\n\n{format.instruction}", format, plain, lengthy)
