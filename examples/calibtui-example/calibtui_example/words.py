"""An estimator that asks for a word in place of a number."""

from calibtui.extend import QuestionEstimator, Reply

CHANCES = {"certain": 0.95, "likely": 0.75, "even": 0.5, "unlikely": 0.25, "hopeless": 0.05}
INSTRUCTION = f"Reply with one word only, from these: {', '.join(CHANCES)}."


def read(reply: Reply) -> float | None:
    return CHANCES.get(reply.message.text.strip(" .*\n").lower())


ESTIMATOR = QuestionEstimator(
    instruction=INSTRUCTION, read=read, reasks=[(INSTRUCTION, None)], reply_tokens=3
)
